"""Where an image's voxels lie in the patient, its boxes, and coarser blocks of its voxels."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Box, Floats, Integers
from aortaflow.core.errors import InputError

# Multiplying points or vectors by this turns LPS into RAS, and back.
LPS_RAS = np.array([-1, -1, 1], np.float32)


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape in [k, j, i] and Slicer's 4 × 4 matrix, which may be oblique or left-handed."""

    shape: tuple[int, int, int]
    ijk_to_ras: Floats

    @property
    def steps(self) -> Floats:
        """One row per array axis (k, j, i): the RAS step from a voxel to the next, in mm."""
        return self.ijk_to_ras[:3, 2::-1].T

    @property
    def spacing_mm(self) -> Floats:
        """Per array axis (k, j, i)."""
        return np.linalg.norm(self.steps, axis=1)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.steps))) / 1000

    def to_ras(self, index: np.ndarray) -> Floats:
        """RAS points [..., 3] of array indices [..., (k, j, i)], which may be fractional."""
        return np.asarray(index) @ self.steps + self.ijk_to_ras[:3, 3]

    def to_index(self, points: Floats) -> Floats:
        """Fractional array indices [..., (k, j, i)] of RAS points [..., 3]."""
        # Laid out an axis at a time, in which this and what follows run several times as fast.
        offsets = np.subtract(np.reshape(points, (-1, 3)).T, self.ijk_to_ras[:3, 3:], order="C")
        return (np.linalg.inv(self.steps).T @ offsets).T.reshape(np.shape(points))

    def nearest_voxels(self, points: Floats) -> tuple[Integers, ...]:
        """An index into images on this grid, for RAS points [..., 3]."""
        index = np.clip(np.rint(self.to_index(points)).astype(int), 0, np.array(self.shape) - 1)
        return tuple(np.moveaxis(index, -1, 0))

    def contains(self, points: Floats) -> Booleans:
        """Which RAS points lie in one of the voxels."""
        index = self.to_index(points)
        return np.all((index >= -0.5) & (index <= np.array(self.shape) - 0.5), axis=-1)

    def matches(self, other: "Grid") -> bool:
        """Whether the voxels coincide, within the rounding of a file's header."""
        corners = np.vstack([np.zeros(3), np.diag(self.shape)])
        return self.shape == other.shape and np.allclose(
            self.to_ras(corners), other.to_ras(corners), rtol=0, atol=0.02 * self.spacing_mm.min()
        )

    def box_around(self, voxels: Booleans, *, margin_mm: float = 0.0) -> Box:
        """The smallest box that holds the set voxels and a margin, as far as the grid reaches."""
        boxes = ndimage.find_objects(voxels.view(np.uint8))
        if not boxes:
            raise InputError("The mask is empty.")
        margins = np.ceil(margin_mm / self.spacing_mm).astype(int).tolist()
        k, j, i = (
            slice(max(side.start - margin, 0), min(side.stop + margin, size))
            for side, margin, size in zip(boxes[0], margins, self.shape, strict=True)
        )
        return k, j, i

    def box_around_points(self, points: Floats, *, margin_mm: float = 0.0, padded: bool = False) -> Box:
        """The box that holds RAS points [..., 3] and a margin: as far as the grid goes, unless `padded`."""
        index, margin = self.to_index(points.reshape(-1, 3)), margin_mm / self.spacing_mm
        limits = np.array(
            [np.floor(index.min(axis=0) - margin), np.ceil(index.max(axis=0) + margin) + 1], int
        )
        k, j, i = map(slice, *(limits if padded else np.clip(limits, 0, self.shape)).tolist())
        return k, j, i

    def box_over(self, *others: "Grid", padded: bool = False) -> Box:
        """Likewise, the box of this grid that covers other grids."""
        sides = np.array(list(product((0, 1), repeat=3)))
        corners = np.vstack([other.to_ras(sides * other.shape - 0.5) for other in others])
        return self.box_around_points(corners, padded=padded)

    def flat_indices(self, index: Integers, box: Box) -> Integers:
        """In this grid, of indices [n, (k, j, i)] in a box of it."""
        return np.ravel_multi_index(tuple((index + [side.start for side in box]).T), self.shape)

    def box_of(self, part: "Grid") -> Box | None:
        """The box whose voxels are those of another grid, if there is one."""
        start = np.rint(self.to_index(part.ijk_to_ras[:3, 3])).astype(int)
        k, j, i = map(slice, start.tolist(), (start + part.shape).tolist())
        within = np.all(start >= 0) and np.all(start + part.shape <= self.shape)
        return (k, j, i) if within and self.cropped((k, j, i)).matches(part) else None

    def cropped(self, box: Box) -> Self:
        """The grid of a box. A box that starts below 0 or stops past the shape pads the grid."""
        matrix = self.ijk_to_ras.copy()
        matrix[:3, 3] = self.to_ras(np.array([side.start for side in box]))
        k, j, i = (int(side.stop - side.start) for side in box)
        return type(self)((k, j, i), matrix)

    def resample(self, image: np.ndarray, target: "Grid") -> Floats:
        """An image on this grid, interpolated linearly on another; 0 outside this grid's voxels."""
        matrix = (target.steps @ np.linalg.inv(self.steps)).T
        offset = self.to_index(target.ijk_to_ras[:3, 3])
        values = ndimage.affine_transform(
            image.astype(np.float32, copy=False), matrix, offset, target.shape, order=1, mode="nearest"
        )
        covered = ndimage.affine_transform(
            np.ones(self.shape, np.uint8), matrix, offset, target.shape, order=0, mode="grid-constant"
        )
        return values * covered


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
