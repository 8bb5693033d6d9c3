"""The arch's branches, the pulmonary artery and the valve, from a network's output `anatomy`."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import Grid
from aortaflow.core.vessels import LABELS, OTHER_VESSELS, Vessels
from aortaflow.segmentation.unet.features import WorkingGrid
from aortaflow.segmentation.unet.model import CELL, NAME_ROWS, VALVE_ROW, VESSEL_ROWS, Answer

PIECE_SHARE = 0.3  # of a vessel's largest piece: a slab may cut the pulmonary artery in two
LEAST_ML = 0.15  # a centimetre of a child's carotid
FAINTEST_VALVE = 0.3  # of the peak that the network was taught
VALVE_CELLS, NORMAL_VOXELS = 4, 4  # how far to look around the valve
# At the valve the aorta ends, so it fills about half of what lies around.
AORTA_AROUND_VALVE = (0.15, 0.85)


def named_vessels(answer: Answer, grid: WorkingGrid, exam_grid: Grid) -> Vessels | None:
    """None from a network that knows only the aorta."""
    if answer.anatomy is None:
        return None
    centre, normal = _valve(answer.anatomy[VALVE_ROW], answer, grid) or (None, None)
    labels = _labels(answer.anatomy, answer, grid, exam_grid)
    return Vessels(grid=exam_grid, labels=labels, valve_ras_mm=centre, valve_normal=normal)


def _labels(anatomy: Floats, answer: Answer, grid: WorkingGrid, exam_grid: Grid) -> Integers:
    cells, share = anatomy.shape[1:], np.zeros(grid.shape, np.float32)
    near = np.argwhere(anatomy[VESSEL_ROWS].max(0) > -4)  # the rest rounds to nothing
    for logits, offset in zip(anatomy[VESSEL_ROWS], np.ndindex((CELL,) * 3), strict=True):
        index = answer.corner + CELL * near + offset
        inside = np.all((index >= 0) & (index < grid.shape), axis=1)
        share[*index[inside].T] = expit(logits[*near[inside].T])
    found = np.argwhere(grid.to_exam(share) >= 0.5)
    cell = np.rint(grid.to_index(exam_grid.to_ras(found)) - answer.corner).astype(int) // CELL
    names = anatomy[NAME_ROWS][:, *cell.clip(0, np.subtract(cells, 1)).T].argmax(0)

    branches = names != OTHER_VESSELS.index("pulmonary")
    names[branches] = _one_name_each(names[branches], _pieces(found[branches]))

    labels = np.zeros(exam_grid.shape, np.uint8)
    for number, name in enumerate(OTHER_VESSELS):
        pieces = _pieces(own := found[names == number])
        sizes = np.bincount(pieces, minlength=1)
        own = own[sizes[pieces] >= PIECE_SHARE * sizes.max()]
        labels[*own.T] = LABELS[name] * (len(own) * exam_grid.voxel_ml >= LEAST_ML)
    return labels


def _pieces(index: Integers) -> Integers:
    """The number of the connected piece that each of these voxels [n, 3] lies in."""
    if not len(index):
        return np.zeros(0, int)
    within = index - index.min(0)
    voxels = np.zeros(within.max(0) + 1, bool)
    voxels[*within.T] = True
    return ndimage.label(voxels, np.ones((3, 3, 3)))[0][*within.T]


def _one_name_each(names: Integers, pieces: Integers) -> Integers:
    """The branches look alike, so the network may change its mind along one.

    A piece keeps several names only if it has the best claim to each, as a bovine arch's trunk does.
    """
    votes = np.zeros((pieces.max(initial=0) + 1, len(OTHER_VESSELS)), int)
    np.add.at(votes, (pieces, names), 1)
    # By number and by share, or part of a wide branch would outvote the whole of a thin one.
    claims = votes**2 / np.maximum(votes.sum(1, keepdims=True), 1)
    owns = (claims == claims.max(0)) & (votes > 0)
    likeliest = (votes + owns * len(names)).argmax(1)
    return np.where(owns[pieces, names], names, likeliest[pieces])


def _valve(logits: Floats, answer: Answer, grid: WorkingGrid) -> tuple[Floats, Floats] | None:
    """The centre of the network's blob, and the direction in which the aorta lies from there."""
    peak = np.array(np.unravel_index(logits.argmax(), logits.shape))
    cells = _around(peak, VALVE_CELLS, logits.shape)
    blob = expit(logits[*cells.T])
    if blob.max() < FAINTEST_VALVE:
        return None
    cell = np.average(cells, 0, np.maximum(blob - blob.max() / 4, 0))
    centre = answer.corner + CELL * cell + (CELL - 1) / 2

    voxels = _around(np.rint(centre).astype(int), NORMAL_VOXELS, grid.shape)
    aorta = answer.aorta[*voxels.T]
    if not (len(aorta) and AORTA_AROUND_VALVE[0] < aorta.mean() < AORTA_AROUND_VALVE[1]):
        return None
    normal = (aorta - aorta.mean()) @ grid.to_ras(voxels)
    return grid.to_ras(centre), normal / np.linalg.norm(normal)


def _around(centre: Integers, radius: int, shape: tuple[int, ...]) -> Integers:
    """The indices [n, 3] of a ball, as far as they lie in the shape."""
    offsets = np.indices((2 * radius + 1,) * 3).reshape(3, -1).T - radius
    index = centre + offsets[np.square(offsets).sum(1) <= radius * (radius + 1)]
    return index[np.all((index >= 0) & (index < shape), axis=1)]
