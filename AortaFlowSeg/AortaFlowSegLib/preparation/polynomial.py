"""Polynomials in position."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from AortaFlowSegLib.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A vector field over positions (k, j, i) that run from -1 to 1 across the image."""

    degree: int
    coefficients: Floats  # [term, 3]

    def on(self, shape: tuple[int, ...]) -> Floats:
        """The field [k, j, i, 3] at every voxel."""
        size = self.degree + 1
        cube = np.zeros((size, size, size, 3), np.float32)
        cube[tuple(_powers(self.degree).T)] = self.coefficients
        k, j, i = (np.vander(positions(np.arange(n), n), size, True).astype(np.float32) for n in shape)
        rows = np.einsum("ka,jb,abcv->kjcv", k, j, cube, optimize=True).reshape(-1, size * 3)
        return (rows @ np.kron(i.T, np.eye(3, dtype=np.float32))).reshape(*shape, 3)


def positions(index: np.ndarray, size: int | tuple[int, ...]) -> Floats:
    """Voxel indices as positions from -1 to 1."""
    return (2 * index + 1) / np.array(size) - 1


def terms(points: Floats, degree: int) -> Floats:
    """The value [n, term] of each monomial at positions [n, 3]."""
    k, j, i = (np.vander(axis, degree + 1, True) for axis in points.T)
    a, b, c = _powers(degree).T
    return k[:, a] * j[:, b] * i[:, c]


def terms_at(voxels: Integers, shape: tuple[int, ...], degree: int) -> Floats:
    """The same at flat voxel indices."""
    return terms(positions(np.stack(np.unravel_index(voxels, shape), axis=1), shape), degree)


def least_squares(design: Floats, values: Floats, weights: Floats) -> Floats:
    weighted = design.T * weights
    return np.linalg.lstsq(weighted @ design, weighted @ values, rcond=1e-10)[0]


def _powers(degree: int) -> np.ndarray:
    return np.array([each for each in product(range(degree + 1), repeat=3) if sum(each) <= degree])
