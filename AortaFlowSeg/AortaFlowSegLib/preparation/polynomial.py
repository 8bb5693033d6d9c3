"""Polynomials in position, and their robust fit to vectors."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.preparation.angiogram import squared_speed

TRIMMED_SHARE = 0.5  # the trimmed fit follows this share of the points and ignores the rest
TRIMMED_POINTS = 2000
TRIMMED_ROUNDS = 6
CENTRAL = 0.6  # fold-over comes in from two opposite faces and rarely reaches this far to the middle
BIWEIGHT_ROUNDS = 6
BIWEIGHT_LIMIT = 3.0  # times the median residual: 4.6 standard deviations
NOISE_MISFIT = 2.37  # the median of χ² with three components: no scale may be smaller than the noise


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


def least_squares(design: Floats, values: Floats, weights: Floats) -> Floats:
    weighted = design.T * weights
    return np.linalg.lstsq(weighted @ design, weighted @ values, rcond=1e-10)[0]


def robust_fit(points: Floats, values: Floats, weights: Floats, degree: int) -> tuple[Polynomial, Booleans]:
    """Tukey's biweight fit from a least-trimmed-squares start, and the points that agree with it.

    `weights` are 1 / variance of `values`.
    """
    design = terms(points, degree)
    few = np.random.default_rng(0).permutation(len(points))[:TRIMMED_POINTS]
    unusual = squared_speed(values[few] - np.median(values, axis=0))
    starts = [np.ones(len(few), bool), unusual <= np.median(unusual), *(np.abs(points[few]) < CENTRAL).T]
    trimmed = [_trimmed_fit(design[few], values[few], weights[few], start) for start in starts]
    limit, coefficients = min(trimmed, key=lambda each: each[0])
    for _ in range(BIWEIGHT_ROUNDS):
        misfit = squared_speed(values - design @ coefficients) * weights
        usual = np.median(misfit[misfit <= max(limit, misfit.min())])
        limit = BIWEIGHT_LIMIT**2 * max(float(usual), NOISE_MISFIT)
        trust = np.square(np.maximum(1 - misfit / limit, 0))
        coefficients = least_squares(design, values, weights * trust)
    return Polynomial(degree, coefficients), trust > 0.25


def _trimmed_fit(design: Floats, values: Floats, weights: Floats, kept: Booleans) -> tuple[float, Floats]:
    for _ in range(TRIMMED_ROUNDS):
        coefficients = least_squares(design[kept], values[kept], weights[kept])
        misfit = squared_speed(values - design @ coefficients) * weights
        limit = np.sort(misfit)[int(TRIMMED_SHARE * len(misfit))]
        kept = misfit <= limit
    return float(limit), coefficients


def _powers(degree: int) -> np.ndarray:
    return np.array([each for each in product(range(degree + 1), repeat=3) if sum(each) <= degree])
