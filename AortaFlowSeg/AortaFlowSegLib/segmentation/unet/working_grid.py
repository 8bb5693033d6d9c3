"""The grid on which a network sees an exam, whatever order and signs its axes were stored in.

It keeps the slab's own directions, so that an oblique slab costs no empty corners and is resampled one
axis at a time. Its array axes are those of the slab that point most nearly right, anterior and superior.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from AortaFlowSegLib.arrays import Box, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.grid import Grid

# A 50 cm cube at 2 mm. No scanner covers more, so a larger exam has a wrong voxel size.
MAX_VOXELS = 250**3
# The patient's axes, tilted a little so that a slab at exactly 45° is turned one way however it is stored.
TILTED_AXES = np.array([[1, 0.003, 0.005], [-0.003, 1, 0.007], [-0.005, -0.007, 1]])
BAND_ROWS = 32


class WorkingGrid:
    def __init__(self, exam_grid: Grid, spacing_mm: float) -> None:
        directions = exam_grid.steps / exam_grid.spacing_mm[:, None]
        closeness = np.abs(directions @ TILTED_AXES)
        self._order = max(permutations(range(3)), key=lambda order: closeness[order, range(3)].sum())
        order = list(self._order)
        signs = np.where(np.diag(directions[order]) < 0, -1, 1)
        self.spacing_mm = spacing_mm
        # Rows are the RAS unit vectors of the array axes.
        self.directions = (directions[order] * signs[:, None]).astype(np.float32)

        sizes, steps = np.array(exam_grid.shape)[order], exam_grid.spacing_mm[order]
        self.shape = tuple(np.maximum(np.round(sizes * steps / spacing_mm + 1e-3), 1).astype(int).tolist())
        if np.prod(self.shape, dtype=float) > MAX_VOXELS:
            extent = " × ".join(f"{side:.0f}" for side in sizes * steps)
            raise InputError(f"The exam measures {extent} mm, too large for the U-Net. Check its voxel size.")
        stored = [_centred(size, step) for size, step in zip(sizes, steps * signs, strict=True)]
        working = [_centred(size, spacing_mm) for size in self.shape]
        widths = np.maximum(steps, spacing_mm)  # the coarser grid's, so that shrinking does not alias
        self._there = [_cubic(*each) for each in zip(stored, working, widths, strict=True)]
        self._back = [_cubic(a, b, spacing_mm) for a, b in zip(working, stored, strict=True)]

    def from_exam(self, image: np.ndarray) -> Floats:
        stored_order = [self._there[self._order.index(axis)] for axis in range(3)]
        return along_axes(image, stored_order).transpose(self._order)

    def spans(self, box: Box) -> list[slice]:
        """Per working axis, the voxels that draw on a box of the exam."""
        pairs = zip(self._there, self._order, strict=True)
        return [_used_columns(matrix[:, box[axis]].T) for matrix, axis in pairs]

    def to_exam(self, image: Floats) -> Floats:
        return along_axes(image, self._back).transpose(np.argsort(self._order))


def along_axes(image: np.ndarray, matrices: Sequence[Floats]) -> Floats:
    """A separable linear filter: one [new, old] matrix per axis."""
    image = np.ascontiguousarray(image, np.float32)
    for axis, matrix in enumerate(matrices):
        before, after = image.shape[:axis], image.shape[axis + 1 :]
        old = image.reshape(math.prod(before), -1, math.prod(after))
        new = np.empty((len(old), len(matrix), old.shape[2]), np.float32)
        for rows, columns in _band(matrix):
            if after:
                np.matmul(matrix[rows, columns], old[:, columns], out=new[:, rows])
            else:
                np.matmul(old[:, columns, 0], matrix[rows, columns].T, out=new[:, rows, 0])
        image = new.reshape(*before, -1, *after)
    return image


def _band(matrix: Floats) -> Iterator[tuple[slice, slice]]:
    """Blocks that hold all of a matrix but its zeros."""
    for start in range(0, len(matrix), BAND_ROWS):
        rows = slice(start, start + BAND_ROWS)
        yield rows, _used_columns(matrix[rows])


def _used_columns(matrix: Floats) -> slice:
    used = np.count_nonzero(matrix, axis=0) > 0
    return slice(int(used.argmax()), len(used) - int(used[::-1].argmax()))


def _centred(size: int, step_mm: float) -> Floats:
    return (np.arange(size) - (size - 1) / 2) * step_mm


def _cubic(old_mm: Floats, new_mm: Floats, width_mm: float) -> Floats:
    """Catmull-Rom interpolation, which blurs a wall less than linear interpolation does."""
    x = np.abs(new_mm[:, None] - old_mm) / width_mm
    near, far = (1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    weights = np.select([x < 1, x < 2], [near, far])
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
