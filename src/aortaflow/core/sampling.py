"""Values of images at their voxels and between them."""

from itertools import product
from typing import Literal

import numpy as np
from scipy import ndimage, sparse

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import Grid

# Past the outermost voxels: their value, 0, or a fall to 0 within one voxel.
Outside = Literal["nearest", "constant", "grid-constant"]


def series_at(frames: Floats, voxels: Integers) -> Floats:
    """[t, k, j, i, ...] to [t, n, ...], at flat voxel indices."""
    series = np.empty((len(frames), len(voxels), *frames.shape[4:]), frames.dtype)
    for frame, values in zip(frames, series, strict=True):
        values[...] = frame.reshape(-1, *frame.shape[3:]).take(voxels, axis=0)
    return series


def values_at(image: np.ndarray, grid: Grid, points: Floats, *, outside: Outside = "nearest") -> Floats:
    """Trilinear, at RAS points [..., 3] that are used too seldom to repay a `Sampler`."""
    index = np.moveaxis(grid.to_index(points), -1, 0)
    return ndimage.map_coordinates(image, index, np.float32, order=1, mode=outside)


class Sampler:
    """Trilinear interpolation at fixed RAS points, as one matrix that every frame shares.

    Points outside the grid take the nearest voxel's value; `Grid.contains` tells which they are.
    """

    def __init__(self, grid: Grid, points: Floats) -> None:
        self._points_shape = points.shape[:-1]
        last = np.array(grid.shape) - 1
        index = np.clip(grid.to_index(points.reshape(-1, 3)), 0, last)
        low = index.astype(np.intp)
        sides = (low, np.minimum(low + 1, last))
        beyond = (index - low).astype(np.float32)
        shares = (1 - beyond, beyond)
        corners = list(product((0, 1), repeat=3))
        columns = [
            np.ravel_multi_index((sides[k][:, 0], sides[j][:, 1], sides[i][:, 2]), grid.shape)
            for k, j, i in corners
        ]
        weights = [shares[k][:, 0] * shares[j][:, 1] * shares[i][:, 2] for k, j, i in corners]
        self._matrix = sparse.csr_array(
            (np.stack(weights, 1).ravel(), np.stack(columns, 1).ravel(), np.arange(len(index) + 1) * 8),
            shape=(len(index), int(np.prod(grid.shape))),
        )

    def weights_of(self, voxels: Integers) -> sparse.csr_array:
        """[point, voxel], for flat voxel indices."""
        return self._matrix[:, voxels]

    def image(self, image: np.ndarray) -> Floats:
        """[k, j, i, ...] to [points..., ...]."""
        values = self._matrix @ image.reshape(self._matrix.shape[1], -1)
        return values.reshape(self._points_shape + image.shape[3:])

    def frames(self, frames: np.ndarray) -> Floats:
        """[t, k, j, i, ...] to [t, points..., ...]."""
        return np.stack([self.image(frame) for frame in frames])
