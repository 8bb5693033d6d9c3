"""The images in which a vessel's wall shows best, drawn from all frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Box, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import dots
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.sampling import Sampler, values_at
from AortaFlowSegLib.segmentation.level_set.tracing.tube import STEP_MM, Tube

CORE_MM = np.array([2.0, 4.0])  # so near the axis, there is only blood
WAVE_SMOOTHING_MM = 25.0  # the pulse takes about 5 ms to travel this far
FAINT_SHARE = 0.15  # of a waveform's peak: such frames add more noise than signal
MAGNITUDE_SMOOTHING_VOXELS = 0.5  # damps the ringing beside strong edges
FLOW_SMOOTHING_VOXELS = 0.7
SMOOTHED_NOISE = 0.25  # the share of noise that this leaves
MAGNITUDE_WINDOW = 0.2  # of a heartbeat: more frames have less noise and inflow, but the wall moves


def matched_filter(waveform: Floats) -> Floats:
    """Weights [..., t] that turn frames which follow the waveform into its peak, with least noise."""
    peak = np.maximum(waveform.max(axis=-1, keepdims=True), 1e-6)
    shape = np.where(waveform > FAINT_SHARE * peak, waveform / peak, 0)
    return (shape / np.maximum(np.square(shape).sum(axis=-1, keepdims=True), 1)).astype(np.float32)


def weighted_sum(frames: Floats, weights: Floats, box: Box | tuple[()] = ()) -> Floats:
    total = np.zeros(frames[0][box].shape, np.float32)
    for frame in np.flatnonzero(weights):
        total += np.float32(weights[frame]) * frames[frame][box]
    return total


def core_velocity(exam: Exam, tube: Tube) -> Floats:
    """[t, n]: the mean velocity along the tube, near its axis."""
    core = tube.at(CORE_MM)[:, ::4].reshape(len(tube), -1, 3)
    velocity = Sampler(exam.grid, core).frames(exam.velocity).mean(axis=2)
    return np.sum(velocity * tube.tangents, axis=-1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    grid: Grid
    magnitude: Floats
    forward: Floats  # peak velocity along the vessel, in mm/s
    noise_mm_s: float  # of `forward`

    @classmethod
    def around(cls, tube: Tube, exam: Exam, box: Box, weights: Floats, noise_mm_s: float) -> Self:
        """Each voxel's frames are weighted by the pulse as it arrives at the nearest station."""
        grid = exam.grid.cropped(box)
        rows = tube.owners(grid)[0].astype(np.intp)
        pulse = ndimage.gaussian_filter1d(core_velocity(exam, tube), WAVE_SMOOTHING_MM / STEP_MM, axis=1)
        filters = matched_filter(pulse.T).T
        velocity = np.zeros((*grid.shape, 3), np.float32)
        for frame in np.flatnonzero(filters.any(axis=1)):
            # Broadcasting over the three components would be much slower than repeating the weights.
            weighted = np.repeat(filters[frame, :, None], 3, axis=1).take(rows, axis=0)
            weighted *= exam.velocity[frame][box]
            velocity += weighted
        systole = ndimage.gaussian_filter1d(weights, len(weights) * MAGNITUDE_WINDOW, mode="wrap", truncate=2)
        magnitude = weighted_sum(exam.magnitude, systole / systole.sum(), box)
        power = np.square(magnitude / max(float(magnitude.max()), 1e-12))
        velocity = ndimage.gaussian_filter(
            velocity * power[..., None], (*[FLOW_SMOOTHING_VOXELS] * 3, 0), truncate=2
        )
        velocity /= ndimage.gaussian_filter(power, FLOW_SMOOTHING_VOXELS, truncate=2)[..., None] + 1e-12
        return cls(
            grid=grid,
            magnitude=ndimage.gaussian_filter(magnitude, MAGNITUDE_SMOOTHING_VOXELS, truncate=2),
            forward=dots(velocity, tube.tangents.astype(np.float32).take(rows, axis=0)),
            noise_mm_s=noise_mm_s * float(np.linalg.norm(weights)) * SMOOTHED_NOISE,
        )

    def sample(self, points: Floats) -> tuple[Floats, Floats]:
        """The magnitude and the forward velocity at RAS points."""
        return values_at(self.magnitude, self.grid, points), values_at(self.forward, self.grid, points)
