"""The wall's last adjustment: onto the edge of the blood in one frame's own magnitude.

The fitted wall is the right wall, but lies inside a bulge. Its images are averaged over frames in which the
vessel is narrower and elsewhere, and its stiffness pulls it toward a cylinder. Here only the shift is stiff,
so a bulge keeps its height.
"""

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.sampling import values_at
from AortaFlowSegLib.segmentation.level_set.tracing.evidence import Evidence
from AortaFlowSegLib.segmentation.level_set.tracing.score import blood_level
from AortaFlowSegLib.segmentation.level_set.tracing.tube import EQUAL_AREAS, Tube
from AortaFlowSegLib.segmentation.level_set.tracing.wall import agreed_mm, smooth_wall

STEPS_PER_VOXEL = 4
INWARD_MM, OUTWARD_MM = 1.5, 5.0  # farther in lie the leaflets and the rim of a bright jet
USUAL_SHIFT = 0.15  # of the radius, since distension and bulges both grow with it
FIRMNESS = 0.5
SMOOTHING_STATIONS = 0.6
BRIGHTEST_EDGE = 0.95  # magnitudes are shares of the blood's

# Log odds, set on simulated exams.
STEEPNESS_MM = 60.0
DARKER_THAN_EDGE = -60.0
BRIGHTER_THAN_EDGE = -20.0
DARKNESS_BEFORE = -30.0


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
        STEEPNESS_MM * slope
        + DARKER_THAN_EDGE * np.maximum(-off_level, 0)
        + BRIGHTER_THAN_EDGE * np.maximum(off_level, 0)
        + DARKNESS_BEFORE * np.maximum(1 - voxel_before, 0)
        - np.square(shifts / usual_mm) / 2
    )
    return agreed_mm(score, shifts, FIRMNESS)
