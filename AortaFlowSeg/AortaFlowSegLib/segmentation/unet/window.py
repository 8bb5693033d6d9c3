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
    """Cuts fall between the network's coarsest cells, so that it pools voxels as in the whole grid.

    None crosses the body's long axis: past a stent, the aorta's flow is a piece of its own, or unseen.
    """
    if not vessels.any():
        return WHOLE
    spans = grid.spans(exam_grid.box_around(large_pieces(vessels), margin_mm=MARGIN_MM))
    sides = []
    for span, size in zip(spans[:2], grid.shape[:2], strict=True):
        start = span.start - (span.start + zeros_before(size)) % SIZE_MULTIPLE
        stop = span.stop + -(span.stop + zeros_before(size)) % SIZE_MULTIPLE
        sides.append(slice(max(start, 0), min(stop, size)))
    right, anterior = sides
    saves = (right.stop - right.start) * (anterior.stop - anterior.start) < grid.shape[0] * grid.shape[1]
    return (right, anterior, slice(0, grid.shape[2])) if saves else WHOLE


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
