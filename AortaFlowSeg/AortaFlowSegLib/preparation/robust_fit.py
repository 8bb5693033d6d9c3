"""A polynomial through blocks of tissue, of which up to half may be steady flow or fold-over."""

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.preparation.angiogram import squared_speed
from AortaFlowSegLib.preparation.blocks import Blocks, neighbourhood_sum
from AortaFlowSegLib.preparation.polynomial import Polynomial, least_squares, positions, terms

TRIMMED_BLOCKS = 2000
TRIMMED_ROUNDS = 6
CENTRAL = 0.6  # fold-over comes in from two opposite faces and rarely reaches this far to the middle
BIWEIGHT_ROUNDS = 4
BIWEIGHT_LIMIT = 9.0  # times the median squared residual: 4.6 standard deviations
DRIFT_ROUNDS = 3
DRIFT_LIMIT = 3.5  # likewise, for a neighbourhood: noise passes it in 4% of them
NOISE_MISFIT = 2.37  # the median of χ² with three components: no scale may be smaller than the noise
LEAST_TRUST = 0.25


def robust_fit(blocks: Blocks, weight: Floats, values: Floats, degree: int) -> tuple[Polynomial, Booleans]:
    """The fit to `values` [n, 3] of the blocks whose `weight` (1 / variance) is above 0, and those kept.

    Least trimmed squares gives a start, and Tukey's biweight drops single blocks that disagree. Then whole
    neighbourhoods that drift one way are dropped, since an atrium's flow is lost in one block's noise.
    """
    used = weight > 0
    weights = weight[used].astype(float)
    points = positions(np.argwhere(used) * blocks.sides + (blocks.sides - 1) / 2, blocks.fine.shape)
    design = terms(points, degree)
    limit, coefficients = _trimmed_start(points, design, values, weights)
    for _ in range(BIWEIGHT_ROUNDS):
        misfit = squared_speed(values - design @ coefficients) * weights
        limit = BIWEIGHT_LIMIT * _usual(misfit[misfit <= max(limit, misfit.min())])
        trust = np.square(np.maximum(1 - misfit / limit, 0))
        coefficients = least_squares(design, values, weights * trust)
    weights *= trust > LEAST_TRUST
    sums = np.zeros((*used.shape, 4))
    for _ in range(DRIFT_ROUNDS):
        sums[used] = np.column_stack([(values - design @ coefficients) * weights[:, None], weights])
        around = neighbourhood_sum(sums)[used]
        drift = squared_speed(around[:, :3]) / np.maximum(around[:, 3], 1e-30)
        agrees = (weights > 0) & (drift < DRIFT_LIMIT * _usual(drift))
        coefficients = least_squares(design, values, weights * agrees)
    kept = used.copy()
    kept[used] = agrees
    return Polynomial(degree, coefficients), kept


def _usual(misfits: Floats) -> float:
    return max(float(np.median(misfits)), NOISE_MISFIT)


def _trimmed_start(points: Floats, design: Floats, values: Floats, weights: Floats) -> tuple[float, Floats]:
    """The median misfit and the coefficients of the fit that best follows half of the blocks."""
    few = np.random.default_rng(0).permutation(len(points))[:TRIMMED_BLOCKS]
    design, values, weights = design[few], values[few], weights[few]
    unusual = squared_speed(values - np.median(values, axis=0))
    fits = []
    for kept in (np.ones(len(few), bool), unusual <= np.median(unusual), *(np.abs(points[few]) < CENTRAL).T):
        for _ in range(TRIMMED_ROUNDS):
            coefficients = least_squares(design[kept], values[kept], weights[kept])
            misfit = squared_speed(values - design @ coefficients) * weights
            kept = misfit <= np.median(misfit)
        fits.append((float(np.median(misfit)), coefficients))
    return min(fits, key=lambda each: each[0])
