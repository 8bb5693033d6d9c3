"""Sums over blocks of voxels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import Grid


@dataclass(frozen=True, eq=False)
class Blocks:
    """Whole numbers of voxels per axis; the last block of an axis may be cut short."""

    fine: Grid
    sides: Integers

    @classmethod
    def of(cls, grid: Grid, side_mm: float, *, fewest: int) -> Self:
        """Blocks of about `side_mm`, or smaller ones where an axis would have under `fewest`."""
        sides = np.minimum(np.rint(side_mm / grid.spacing_mm), np.array(grid.shape) // fewest)
        return cls(grid, np.maximum(sides, 1).astype(int))

    @property
    def grid(self) -> Grid:
        matrix = self.fine.ijk_to_ras @ np.diag([*self.sides[::-1], 1])
        matrix[:3, 3] = self.fine.to_ras((self.sides - 1) / 2)
        k, j, i = (-(-np.array(self.fine.shape) // self.sides)).tolist()
        return Grid((k, j, i), matrix)

    def sums(self, image: np.ndarray) -> Floats:
        """Of an image [k, j, i, ...], per block."""
        for axis, side in enumerate(self.sides):
            source = image.swapaxes(0, axis)
            total = source[::side].astype(np.float32)
            for start in range(1, side):
                total[: len(source[start::side])] += source[start::side]
            image = total.swapaxes(0, axis)
        return image

    def spread(self, image: np.ndarray) -> np.ndarray:
        """Each block's value in each of its voxels."""
        for axis in (2, 1, 0):
            image = image.take(np.arange(self.fine.shape[axis]) // self.sides[axis], axis=axis)
        return image


def neighbourhood_sum(image: Floats) -> Floats:
    """The sum over 3 × 3 × 3 voxels; shifted additions are several times as fast as scipy's filter."""
    for axis in range(3):
        source, image = image.swapaxes(0, axis), image.copy()
        total = image.swapaxes(0, axis)
        total[1:] += source[:-1]
        total[:-1] += source[1:]
    return image
