"""Images along many rays, each read once."""

import numpy as np

from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowSegLib.grid import Grid


def values_at(grid: Grid, points: Floats, *images: Floats) -> list[Floats]:
    """Each image at RAS points [..., 3]: trilinear, and the nearest voxel's value outside the grid.

    Points that are used once do not repay a `Sampler`'s matrix, and `map_coordinates` takes twice as long.
    """
    index = np.ascontiguousarray(grid.to_index(points.reshape(-1, 3)).T, np.float32)
    sizes = np.array(grid.shape, np.float32)[:, None]
    np.clip(index, 0, sizes - 1, out=index)
    low = np.minimum(np.floor(index), np.maximum(sizes - 2, 0))
    corner = np.ravel_multi_index(tuple(low.astype(np.intp)), grid.shape)
    strides = (grid.shape[1] * grid.shape[2], grid.shape[2], 1)
    axes = [
        (stride, share)
        for stride, share, size in zip(strides, index - low, grid.shape, strict=True)
        if size > 1
    ]
    return [
        _blended(np.asarray(each, np.float32).ravel(), corner, axes).reshape(points.shape[:-1])
        for each in images
    ]


def _blended(flat: Floats, corner: Integers, axes: list[tuple[int, Floats]]) -> Floats:
    """From each corner, a share of the way to the next voxel along each axis."""
    if not axes:
        return flat.take(corner)
    (stride, share), *others = axes
    near = _blended(flat, corner, others)
    near += share * (_blended(flat[stride:], corner, others) - near)
    return near
