"""A polynomial in position, fitted robustly through blocks of tissue."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.blocks import Blocks, neighbourhood_sum
from aortaflow.core.geometry import squared_lengths

# Polynomials in position.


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


# A polynomial through blocks of tissue, of which up to half may be steady flow or fold-over.

TRIMMED_BLOCKS = 3000
TRIMMED_ROUNDS = 6
CENTRAL = 0.6  # fold-over comes in from two opposite faces and rarely reaches this far to the middle
FEWEST_IN_MIDDLE = 100
CLEARLY_BETTER = 0.9
ROUNDS = 5
# Multiples of the median misfit, a squared residual over its variance, past which a block is left out.
TRIMMED_LIMIT = 2.0  # noise passes it in a fifth of the blocks
OUTLIER_LIMIT = 6.0  # in 0.3%
DRIFT_LIMIT = 3.5  # in 4% of the neighbourhoods
NOISE_MISFIT = 2.37  # the median of χ² with three components: no scale may be smaller than the noise


def robust_fit(blocks: Blocks, weight: Floats, values: Floats, degree: int) -> tuple[Polynomial, Booleans]:
    """The fit to `values` [n, 3] of the blocks whose `weight` (1 / variance) is above 0, and those kept.

    From a trimmed start, each round drops single blocks that disagree, and whole neighbourhoods that drift
    one way, since an atrium's flow is lost in one block's noise.
    """
    used = weight > 0
    weights = weight[used].astype(float)
    points = positions(np.argwhere(used) * blocks.sides + (blocks.sides - 1) / 2, blocks.fine.shape)
    design = terms(points, degree)
    limit, coefficients = _trimmed_start(points, design, values, weights)
    sums = np.zeros((*used.shape, 4))
    for _ in range(ROUNDS):
        residuals = values - design @ coefficients
        misfit = squared_lengths(residuals) * weights
        limit = OUTLIER_LIMIT * _usual(misfit[misfit <= max(limit, misfit.min())])
        trusted = weights * (misfit < limit)
        sums[used] = np.column_stack([residuals * trusted[:, None], trusted])
        around = neighbourhood_sum(sums)[used]
        drift = squared_lengths(around[:, :3]) / np.maximum(around[:, 3], 1e-30)
        agrees = (trusted > 0) & (drift < DRIFT_LIMIT * _usual(drift[trusted > 0]))
        coefficients = least_squares(design, values, weights * agrees)
    kept = used.copy()
    kept[used] = agrees
    return Polynomial(degree, coefficients), kept


def _usual(misfits: Floats) -> float:
    return max(float(np.median(misfits)), NOISE_MISFIT)


def _trimmed_start(points: Floats, design: Floats, values: Floats, weights: Floats) -> tuple[float, Floats]:
    """The usual misfit and the coefficients of a fit that ignores the blocks that suit it worst.

    A cubic can bend to follow fold-over, so fits without each pair of faces are tried too. One of those is
    taken if it is clearly better in the middle of the image, and still suits most of the rest.
    """
    few = np.random.default_rng(0).permutation(len(points))[:TRIMMED_BLOCKS]
    design, values, weights, central = design[few], values[few], weights[few], np.abs(points[few]) < CENTRAL

    def misfit(coefficients: Floats) -> Floats:
        return squared_lengths(values - design @ coefficients) * weights

    def trimmed(among: Booleans, kept: Booleans) -> Floats:
        for _ in range(TRIMMED_ROUNDS):
            coefficients = least_squares(design[kept], values[kept], weights[kept])
            misfits = misfit(coefficients)
            kept = among & (misfits <= TRIMMED_LIMIT * _usual(misfits[among]))
        return coefficients

    # Steady flow may fill nearly half of a phantom, so one start is the half that is most alike.
    unusual, every = squared_lengths(values - np.median(values, axis=0)), np.ones(len(few), bool)
    starts = [trimmed(every, every), trimmed(every, unusual <= np.median(unusual))]
    best = min(starts, key=lambda each: float(np.median(misfit(each))))
    usual, middle = _usual(misfit(best)), central.all(axis=1)
    if np.count_nonzero(middle) < FEWEST_IN_MIDDLE:
        return usual, best
    fits = [best, *(trimmed(among, among) for among in central.T)]
    fits = [each for each in fits if _usual(misfit(each)) <= TRIMMED_LIMIT * usual]
    costs = np.array([np.minimum(misfit(each)[middle], OUTLIER_LIMIT * usual).mean() for each in fits])
    return usual, fits[int(np.argmin(costs)) if costs.min() < CLEARLY_BETTER * costs[0] else 0]
