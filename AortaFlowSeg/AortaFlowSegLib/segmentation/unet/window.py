"""The part of the working grid that the network is run on. Most of a chest is far from any large vessel."""

import numpy as np

from AortaFlowSegLib.arrays import WHOLE, Booleans, Box, Floats
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.segmentation.cleanup.shapes import large_pieces
from AortaFlowSegLib.segmentation.unet.model import SIZE_MULTIPLE, zeros_before
from AortaFlowSegLib.segmentation.unet.working_grid import WorkingGrid

MARGIN_MM = 16.0  # an aneurysm's outer blood is too slow to be among the rough vessels
CLEARANCE_MM = 12.0  # nearer to a cut, the network lacks the surroundings of what it finds
LEAST_ML = 20.0


def window_around(vessels: Booleans, exam_grid: Grid, grid: WorkingGrid) -> Box:
    """Cuts fall between the network's coarsest cells, so that it pools voxels as in the whole grid."""
    if not vessels.any():
        return WHOLE
    spans = grid.spans(exam_grid.box_around(large_pieces(vessels), margin_mm=MARGIN_MM))
    sides = []
    for span, size in zip(spans, grid.shape, strict=True):
        start = span.start - (span.start + zeros_before(size)) % SIZE_MULTIPLE
        stop = span.stop + -(span.stop + zeros_before(size)) % SIZE_MULTIPLE
        sides.append(slice(max(start, 0), min(stop, size)))
    first, second, third = sides
    return WHOLE if sides == [slice(0, size) for size in grid.shape] else (first, second, third)


def holds_aorta(window: Box, found: Floats, grid: WorkingGrid) -> bool:
    """Whether the network's answer is an aorta that keeps clear of the window's cuts."""
    aorta, clearance = found >= 0.5, round(CLEARANCE_MM / grid.spacing_mm)
    clear = tuple(
        slice(side.start + clearance * (side.start > 0), side.stop - clearance * (side.stop < size))
        for side, size in zip(window, grid.shape, strict=True)
    )
    return bool(
        np.count_nonzero(aorta[clear]) == np.count_nonzero(aorta) > 1000 * LEAST_ML / grid.spacing_mm**3
    )
