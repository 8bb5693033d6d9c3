"""Vectors and curves in space."""

from itertools import permutations

import numpy as np

from aortaflow.core.arrays import Floats, Integers


def dots(first: Floats, second: Floats) -> Floats:
    """Of vectors [..., 3]. Sums, `einsum` and `norm` are several times slower along so short an axis."""
    products = first * second
    return products @ np.ones(3, products.dtype)


def squared_lengths(vectors: Floats) -> Floats:
    return dots(vectors, vectors)


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(squared_lengths(vectors))


def unit(vectors: Floats) -> Floats:
    """Vectors [..., 3] scaled to length 1; a zero vector stays zero."""
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def plane_axes(normals: Floats) -> Floats:
    """Two unit vectors [..., 2, 3] that make a right-handed frame with each unit normal [..., 3]."""
    first = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=-1)]))
    return np.stack([first, np.cross(normals, first)], axis=-2)


def nearest_axes(axes: Floats, to: Floats) -> tuple[list[int], Integers]:
    """The order of three unit rows, and then their signs, that puts them nearest to the rows of `to`."""
    cosines = axes @ to.T
    order = list(max(permutations(range(3)), key=lambda order: np.abs(cosines[order, range(3)]).sum()))
    return order, np.where(cosines[order, range(3)] < 0, -1, 1)


def arc_length(points: Floats) -> Floats:
    """The distance along a polyline [n, 3] from its first point to each."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def interpolate_rows(wanted: Floats, given: Floats, rows: Floats) -> Floats:
    """`np.interp` for each column of rows [n, m]."""
    return np.stack([np.interp(wanted, given, column) for column in rows.T], axis=-1)
