"""A segmented aorta."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from aortaflow.core.arrays import Booleans
from aortaflow.core.grid import Grid
from aortaflow.core.notices import HasNotices, Notice
from aortaflow.core.vessels import Vessels


@dataclass(frozen=True, kw_only=True, eq=False)
class Mask(HasNotices):
    """The voxels of an aorta on a grid, from `segment`, `read_mask` or your own array.

    Example:
        >>> af.Mask(grid=exam.grid, voxels=labels == 1)  # indexed [k, j, i], as SimpleITK does
    """

    grid: Grid
    voxels: Booleans = field(repr=False)  # [k, j, i]
    frame: int | None = None  # the frame that `voxels` was drawn on, where known
    every_frame: Booleans | None = field(default=None, repr=False)  # [t, k, j, i] of a moving wall
    method: str = ""  # how the product made it; empty for a mask from elsewhere
    edited: bool = False  # changed by hand since
    notices: tuple[Notice, ...] = ()  # what to look at; they travel with the mask into the results
    vessels: Vessels | None = field(default=None, repr=False)  # what the U-Net found around it

    @property
    def automatic(self) -> bool:
        """Whether the product made it, and nobody has changed it."""
        return bool(self.method) and not self.edited

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self.voxels)) * self.grid.voxel_ml

    def on(self, grid: Grid) -> Self:
        """The same shape on another grid."""
        if self.grid.matches(grid):
            return self

        def moved(voxels: Booleans) -> Booleans:
            if not voxels.any():
                return np.zeros(grid.shape, bool)
            # Only the voxels around the shape are interpolated: the rest of a large grid is empty.
            source = self.grid.box_around(voxels, margin_mm=self.grid.spacing_mm.max())
            piece, result = self.grid.cropped(source), np.zeros(grid.shape, bool)
            if (box := grid.box_of(piece)) is not None:
                result[box] = voxels[source]
                return result
            box = grid.box_over(piece)
            if result[box].size:
                result[box] = piece.resample(voxels[source], grid.cropped(box)) >= 0.5
            return result

        frames = None if self.every_frame is None else np.stack([moved(each) for each in self.every_frame])
        return replace(self, grid=grid, voxels=moved(self.voxels), every_frame=frames)
