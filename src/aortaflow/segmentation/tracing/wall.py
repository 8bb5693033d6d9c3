"""Wall detection: radii that maximise the rays' edge score, by dynamic programming around and along a tube.

The score is our own. The wall is carried to other frames as by Lucas and Kanade (IJCAI, 1981).
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage, special

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.grid import Grid
from aortaflow.core.sampling import values_at
from aortaflow.segmentation.tracing.tube import ANGLES, EQUAL_AREAS, RAYS, Evidence, Tube

# How much each point on a ray from the axis looks like the vessel's wall.
# Blood has an even magnitude and flows along the vessel, so the wall is where the magnitude first changes
# and the last flow dies away. A jet's edge is not: slow flow goes on around it, in the same blood.
# The weights are log odds, set on simulated exams.

STEP_VOXELS = 1 / 3  # along a ray
CORE_MM = 6.0  # of each ray: it tells what blood looks like at a station
CORE_SMOOTHING_STATIONS = 6
# Images blur the wall, so flow is compared across it, and darkness counts only once it is well passed.
BEFORE_STEPS = 2
BEHIND_STEPS = 4

# At the wall:
DARKER_EDGE = 1.6
BRIGHTER_EDGE = 1.0  # fat can outshine blood
STEEPNESS_MM = 7.0  # of a darker edge: the logarithm alone leaves a strong edge's middle vague
FLOW_DROP = 5.5
# Per mm of the ray before the wall:
FLOW = 0.4
STILLNESS = -0.02
DARKNESS = -1.7
BRIGHTER_EDGE_PASSED = -0.55
FLOW_RETURNED = -1.2  # it is another vessel's

EDGE_OVER_ROUGHNESS = 1.5  # an edge counts from this many times the blood's own median gradient
FAINTEST_EDGE_PER_MM = 0.003
DARK = (0.5, 0.9)  # wholly, and not at all, as shares of the blood's magnitude
FULL_SIGNAL = 0.7  # likewise: darker voxels' velocities are believed less
SLOW_OVER_NOISE = 2.0
SLOW_SHARE_OF_CORE = 0.1

# The dynamic programming.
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

# Slow blood may be dimmer than a jet, whose edge then passes for the wall. But flow goes on around it.
AROUND_VOXELS = np.array([2.0, 2.7])  # past the blur of a true wall
AROUND_PERCENTILE = 60  # a jet may lie against one side, and a neighbour covers less of the rest
AROUND_SMOOTHING = (2.0, 1.0)  # stations and rays
AROUND_SHARE_OF_CORE, AROUND_OVER_NOISE = 0.04, 1.0
DIM_BLOOD = (0.5, 0.9)
JET_FADE_STATIONS = 5

# The wall's last adjustment: onto the edge of the blood in one frame's own magnitude.
# The fitted wall is the right wall, but lies inside a bulge. Its images are averaged over frames in which the
# vessel is narrower and elsewhere, and its stiffness pulls it toward a cylinder. Here only the shift is
# stiff, so a bulge keeps its height.

STEPS_PER_VOXEL = 4
INWARD_MM, OUTWARD_MM = 1.5, 5.0  # farther in lie the leaflets and the rim of a bright jet
USUAL_SHIFT = 0.15  # of the radius, since distension and bulges both grow with it
FIRMNESS = 0.5
SMOOTHING_STATIONS = 0.6
BRIGHTEST_EDGE = 0.95  # magnitudes are shares of the blood's

# Log odds, set on simulated exams.
EDGE_STEEPNESS_MM = 60.0
DARKER_THAN_EDGE = -60.0
BRIGHTER_THAN_EDGE = -20.0
DARKNESS_BEFORE = -30.0

# The wall in another frame: the systolic wall, shifted and widened until the magnitudes match.
ACROSS_MM = np.arange(-4.5, 4.6, 1.5)  # the profile through the wall that is compared
MOTION_BLUR_MM = 1.5
MOTION_SMOOTHING_STATIONS = 4
MOTION_ROUNDS = 4
# Widening, and a shift along each of the section's two axes.
MODES = np.column_stack([np.ones_like(ANGLES), np.cos(ANGLES), np.sin(ANGLES)])
# As if every sample also saw this gradient stand still: where no edge shows, the wall stays.
STIFFNESS_PER_MM = 0.012
FARTHEST_MM = 5.0


def wall_score(evidence: Evidence, tube: Tube, radii: Floats) -> Floats:
    """[n, ray, radius], for radii that rise from 0 in steps of STEP_VOXELS."""
    step_mm, central = float(radii[1]), radii < CORE_MM
    points = tube.at(radii)
    seen = evidence.grid.contains(points)
    magnitude, forward = evidence.sample(points)
    lumen = np.minimum(tube.radii[..., None] * EQUAL_AREAS / step_mm, len(radii) - 1).astype(int)
    magnitude /= blood_level(np.take_along_axis(magnitude, lumen, axis=-1))

    slope = np.gradient(magnitude, step_mm, axis=-1)
    faint = (
        EDGE_OVER_ROUGHNESS * _along(np.median(np.abs(slope[..., central]), axis=(1, 2)))
        + FAINTEST_EDGE_PER_MM
    )
    edge = np.log1p(np.square(slope / faint)) / 2
    brighter = edge * (slope > 0)
    dark = np.clip((DARK[1] - magnitude) / (DARK[1] - DARK[0]), 0, 1)

    core = np.maximum(_along(forward[..., central].mean(axis=(1, 2))), 1)
    forward = np.maximum(forward, 0) * np.square(np.clip(magnitude / FULL_SIGNAL, 0, 1))
    ratio = forward / (SLOW_OVER_NOISE * evidence.noise_mm_s + SLOW_SHARE_OF_CORE * core)
    flowing = np.square(ratio) / (1 + np.square(ratio))
    before, behind = (
        np.clip(np.arange(len(radii)) + side, 0, len(radii) - 1) for side in (-BEFORE_STEPS, BEHIND_STEPS)
    )
    drop = (np.log1p(ratio) - flowing)[..., before] - np.log1p(ratio)[..., behind]
    returned = flowing - np.minimum.accumulate(flowing, axis=-1)

    at_wall = (
        DARKER_EDGE * (edge - brighter)
        + BRIGHTER_EDGE * brighter
        + FLOW_DROP * drop
        + STEEPNESS_MM * np.maximum(-slope, 0)
    )
    passed = (
        FLOW * flowing
        + DARKNESS * dark[..., before]
        + BRIGHTER_EDGE_PASSED * brighter
        + FLOW_RETURNED * returned
    )
    passed = (passed + STILLNESS) * seen
    return at_wall * seen + (np.cumsum(passed, axis=-1) - passed / 2) * step_mm


def blood_level(lumen: Floats) -> Floats:
    """[n, 1, 1], from magnitudes [n, ray, m] within the vessel."""
    return _along(np.median(lumen, axis=(1, 2))) + 1e-12


def _along(per_station: Floats) -> Floats:
    return ndimage.gaussian_filter1d(per_station, CORE_SMOOTHING_STATIONS, mode="nearest")[:, None, None]


def fit_wall(evidence: Evidence, tube: Tube, *, widest_mm: float, firmness: float = 1.0) -> Tube:
    step_mm = STEP_VOXELS * float(evidence.grid.spacing_mm.mean())
    radii = np.arange(0, widest_mm, step_mm, dtype=np.float32)
    score = wall_score(evidence, tube, radii)
    score[..., radii < NARROWEST_MM] = -np.inf
    return smooth_wall(tube, best_radii_mm(score, radii, firmness), WALL_SMOOTHING_STATIONS)


def best_radii_mm(score: Floats, choices_mm: Floats, firmness: float) -> Floats:
    """Per ray, the distance that it and its neighbours favour, from scores [n, ray, evenly spaced choice]."""
    step_mm = float(choices_mm[1] - choices_mm[0])
    score = np.maximum(score - score.max(axis=-1, keepdims=True), LEAST_ODDS)
    around = np.concatenate([score[:, RAYS // 2 :], score, score[:, : RAYS // 2]], axis=1).swapaxes(0, 1)
    score = _chain_scores(around, firmness * AROUND_PER_MM * step_mm)[RAYS // 2 : -RAYS // 2].swapaxes(0, 1)
    score = _chain_scores(np.maximum(score, LEAST_ODDS), firmness * ALONG_PER_MM * step_mm)
    odds = np.exp(score / TEMPERATURE)
    return odds @ choices_mm / odds.sum(axis=-1)


def smooth_wall(tube: Tube, radii: Floats, stations: float) -> Tube:
    wall = np.fft.irfft(np.fft.rfft(radii)[:, : HARMONICS + 1], RAYS)
    wall = ndimage.gaussian_filter1d(wall, stations, axis=0, mode="nearest")
    return tube.with_radii(np.maximum(wall, NARROWEST_MM))


def without_jets(evidence: Evidence, tube: Tube) -> Evidence:
    """Where dim blood flows on around the tube, the images with the tube no brighter or faster than it."""
    points = tube.at(tube.radii[..., None] + AROUND_VOXELS * float(evidence.grid.spacing_mm.mean()))
    inner, core = (
        np.median(each, axis=(1, 2)) for each in evidence.sample(tube.at(tube.radii[..., None] / 2))
    )
    magnitude, forward = (each.mean(axis=-1) for each in evidence.sample(points))
    bright = (magnitude > DIM_BLOOD[0] * inner[:, None]) & evidence.grid.contains(points[:, :, -1])
    smooth = ndimage.gaussian_filter(forward * bright, AROUND_SMOOTHING, mode=("nearest", "wrap"))
    around = np.percentile(smooth, AROUND_PERCENTILE, axis=1)
    flowing = bright & (smooth >= around[:, None])
    count = np.maximum(flowing.sum(axis=1), 1)
    level = np.sum(magnitude * flowing, axis=1) / count
    # Noise rises where the coils fade, so it is measured on the spot.
    noise = np.sqrt(_along(np.sum(np.square(forward - smooth) * flowing, axis=1) / count).ravel())
    jets = around > np.maximum(AROUND_SHARE_OF_CORE * core, AROUND_OVER_NOISE * noise)
    jets = ndimage.binary_opening(jets & flowing.any(axis=1) & (level < DIM_BLOOD[1] * inner), np.ones(3))
    if not jets.any():
        return evidence
    weight = ndimage.gaussian_filter1d(jets.astype(float), JET_FADE_STATIONS, mode="nearest")
    rows, distance = tube.owners(evidence.grid)
    share = np.minimum(2.5 * weight, 1)[rows] * (
        distance <= AROUND_VOXELS[0] * evidence.grid.spacing_mm.mean()
    )

    def capped(image: Floats, ceiling: Floats) -> Floats:
        ceiling = ndimage.gaussian_filter1d(ceiling * jets, JET_FADE_STATIONS, mode="nearest") / (
            weight + 1e-9
        )
        return (image - share * np.maximum(image - ceiling[rows], 0)).astype(np.float32)

    return replace(
        evidence, magnitude=capped(evidence.magnitude, level), forward=capped(evidence.forward, 2 * around)
    )


def refitted(evidence: Evidence, tube: Tube, *, margin_mm: float = MARGIN_MM) -> Tube:
    """The wall found again, from an axis through the middle of the last one."""
    tube = Tube.along(tube.centroids, tube.mean_radius_mm, smoothing_mm=AXIS_SMOOTHING_MM)
    return fit_wall(evidence, tube, widest_mm=min(tube.radii.max() + margin_mm, WIDEST_MM))


def _chain_scores(score: Floats, penalty_per_step: float) -> Floats:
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


def on_edge(evidence: Evidence, tube: Tube, grid: Grid, magnitude: Floats) -> Tube:
    # Where flow runs up to the wall, it has placed the wall well.
    flow = evidence.sample(tube.at(tube.radii[..., None]))[1].mean(axis=(1, 2))
    trusted = flow >= np.median(flow)
    shift = _shift_to_edge(tube, grid, magnitude, trusted)
    # A shift that is usual even there is the tissue's doing, as when the wall is as bright as blood.
    # Taking it off pushes no ray inward that did not go there by itself.
    shift = np.maximum(shift - np.median(shift[trusted]), np.minimum(shift, 0))
    return smooth_wall(tube, tube.radii + shift, SMOOTHING_STATIONS)


def _shift_to_edge(tube: Tube, grid: Grid, magnitude: Floats, trusted: Booleans) -> Floats:
    """Per ray, the way to where the magnitude first departs steeply from the blood's, or about 0."""
    step_mm = float(grid.spacing_mm.mean()) / STEPS_PER_VOXEL
    inward, outward = round(INWARD_MM / step_mm), round(OUTWARD_MM / step_mm)
    offsets = np.arange(-inward - STEPS_PER_VOXEL, outward + 2, dtype=np.float32) * step_mm
    wall = tube.radii[..., None]
    lumen, profile = (
        values_at(magnitude, grid, tube.at(np.maximum(radii, 0)))
        for radii in (wall * EQUAL_AREAS, wall + offsets)
    )
    profile /= blood_level(lumen)
    shifts = offsets[STEPS_PER_VOXEL:-1]
    voxel_before, before, here, behind = (
        profile[..., STEPS_PER_VOXEL + steps :][..., : len(shifts)] for steps in (-STEPS_PER_VOXEL, -1, 0, 1)
    )
    # A rise counts only above the blood's level: below it, it is the far side of a dark wall.
    slope = np.maximum(before - behind, np.maximum(behind, 1) - np.maximum(before, 1)) / (2 * step_mm)
    # The edge between wall and lung is often steeper. But the wall's tissue is the same all along, and so
    # is the magnitude halfway to it; and only the inner edge has blood just before it.
    off_level = np.minimum(here, 1) - min(float(np.median(here[trusted, :, inward])), BRIGHTEST_EDGE)
    usual_mm = USUAL_SHIFT * tube.mean_radius_mm.astype(np.float32)[:, None, None]
    score = (
        EDGE_STEEPNESS_MM * slope
        + DARKER_THAN_EDGE * np.maximum(-off_level, 0)
        + BRIGHTER_THAN_EDGE * np.maximum(off_level, 0)
        + DARKNESS_BEFORE * np.maximum(1 - voxel_before, 0)
        - np.square(shifts / usual_mm) / 2
    )
    return best_radii_mm(score, shifts, FIRMNESS)


def moved_wall(tube: Tube, grid: Grid, before: Floats, after: Floats) -> Tube:
    """From one magnitude image to another, by Gauss–Newton steps per station (Lucas and Kanade).

    A fourth unknown, the blood's change in brightness, keeps inflow from passing for distension.
    """
    before, after = (
        ndimage.gaussian_filter(each, MOTION_BLUR_MM / grid.spacing_mm) for each in (before, after)
    )

    def profiles(image: Floats, radii: Floats) -> Floats:
        return values_at(image, grid, tube.at(radii[..., None] + ACROSS_MM))

    def pooled(per_station: Floats) -> Floats:
        return ndimage.gaussian_filter1d(per_station, MOTION_SMOOTHING_STATIONS, axis=0, mode="nearest")

    wanted = profiles(before, tube.radii)
    blood = pooled(wanted[..., 0].mean(axis=1))[:, None, None] + 1e-12
    wanted = wanted / blood
    slope = np.gradient(wanted, ACROSS_MM, axis=-1)
    inside = np.broadcast_to(special.ndtr(-ACROSS_MM / (2 * MOTION_BLUR_MM)), slope.shape)
    effects = np.concatenate([slope[..., None] * MODES[:, None], inside[..., None]], axis=-1).reshape(
        len(tube), -1, 4
    )
    stiffness = effects.shape[1] * STIFFNESS_PER_MM**2 * np.eye(4)
    normal = pooled(effects.swapaxes(1, 2) @ effects) + stiffness
    amounts = np.zeros((len(tube), 4))
    for _ in range(MOTION_ROUNDS):
        found = (
            profiles(after, tube.radii + amounts[:, :3] @ MODES.T) / blood
            + amounts[:, 3, None, None] * inside
        )
        pull = pooled(np.einsum("nmp,nm->np", effects, (wanted - found).reshape(len(tube), -1)))
        amounts += np.linalg.solve(normal, (pull - amounts @ stiffness)[..., None])[..., 0]
    shift = np.clip(pooled(amounts[:, :3]) @ MODES.T, -FARTHEST_MM, FARTHEST_MM)
    return tube.with_radii(np.maximum(tube.radii + shift, tube.radii / 2))
