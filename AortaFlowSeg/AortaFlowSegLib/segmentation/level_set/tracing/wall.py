"""The smooth wall that the rays' scores agree on best."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.segmentation.level_set.tracing.evidence import Evidence
from AortaFlowSegLib.segmentation.level_set.tracing.score import STEP_VOXELS, wall_score
from AortaFlowSegLib.segmentation.level_set.tracing.tube import RAYS, Tube

WIDEST_MM = 48.0  # from a jet at one side of a large aneurysm to the other
NARROWEST_MM = 1.6
MARGIN_MM = 12.0  # searched past the wall of the last round
AXIS_SMOOTHING_MM = 8.0
# Log odds lost per mm of radius between neighbours.
AROUND_PER_MM = 1.5
ALONG_PER_MM = 2.0
LEAST_ODDS = -8.0  # no single ray can forbid a radius: a branch's mouth has no wall at all
TEMPERATURE = 2.0  # chains count each ray many times, so their odds are too sure
HARMONICS = 4  # enough for three sinuses in an oval root
WALL_SMOOTHING_STATIONS = 1.0


def fit_wall(evidence: Evidence, tube: Tube, *, widest_mm: float, firmness: float = 1.0) -> Tube:
    step_mm = STEP_VOXELS * float(evidence.grid.spacing_mm.mean())
    radii = np.arange(0, widest_mm, step_mm, dtype=np.float32)
    score = wall_score(evidence, tube, radii)
    score[..., radii < NARROWEST_MM] = -np.inf
    return smooth_wall(tube, agreed_mm(score, radii, firmness), WALL_SMOOTHING_STATIONS)


def agreed_mm(score: Floats, choices_mm: Floats, firmness: float) -> Floats:
    """Per ray, the distance that it and its neighbours favour, from scores [n, ray, evenly spaced choice]."""
    step_mm = float(choices_mm[1] - choices_mm[0])
    score = np.maximum(score - score.max(axis=-1, keepdims=True), LEAST_ODDS)
    around = np.concatenate([score[:, RAYS // 2 :], score, score[:, : RAYS // 2]], axis=1).swapaxes(0, 1)
    score = _agreed(around, firmness * AROUND_PER_MM * step_mm)[RAYS // 2 : -RAYS // 2].swapaxes(0, 1)
    score = _agreed(np.maximum(score, LEAST_ODDS), firmness * ALONG_PER_MM * step_mm)
    odds = np.exp(score / TEMPERATURE)
    return odds @ choices_mm / odds.sum(axis=-1)


def smooth_wall(tube: Tube, radii: Floats, stations: float) -> Tube:
    wall = np.fft.irfft(np.fft.rfft(radii)[:, : HARMONICS + 1], RAYS)
    wall = ndimage.gaussian_filter1d(wall, stations, axis=0, mode="nearest")
    return tube.with_radii(np.maximum(wall, NARROWEST_MM))


def refitted(evidence: Evidence, tube: Tube) -> Tube:
    """The wall found again, from an axis through the middle of the last one."""
    tube = Tube.along(tube.centroids, tube.mean_radius_mm, smoothing_mm=AXIS_SMOOTHING_MM)
    return fit_wall(evidence, tube, widest_mm=min(tube.radii.max() + MARGIN_MM, WIDEST_MM))


def _agreed(score: Floats, penalty_per_step: float) -> Floats:
    """Per radius, the best total of a chain along the first axis that passes it, less the best of all.

    This is dynamic programming from both ends; a running maximum does each step in linear time.
    """
    ramp = np.arange(score.shape[-1], dtype=np.float32) * np.float32(penalty_per_step)
    both = np.stack([score, score[::-1]], axis=1)
    for last, this in pairwise(both):
        outward = np.maximum.accumulate(last + ramp, axis=-1) - ramp
        this += np.maximum.accumulate((outward - ramp)[..., ::-1], axis=-1)[..., ::-1] + ramp
    total = both[:, 0] + both[::-1, 1] - score
    return total - total.max(axis=-1, keepdims=True)
