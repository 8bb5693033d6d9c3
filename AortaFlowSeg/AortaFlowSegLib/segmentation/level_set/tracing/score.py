"""How much each point on a ray from the axis looks like the vessel's wall.

Blood has an even magnitude and flows along the vessel, so the wall is where the magnitude first changes
and the last flow dies away. A jet's edge is not: slow flow goes on around it, in the same blood.
The weights are log odds, set on simulated exams.
"""

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.segmentation.level_set.tracing.evidence import Evidence
from AortaFlowSegLib.segmentation.level_set.tracing.tube import EQUAL_AREAS, Tube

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
