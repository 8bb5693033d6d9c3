"""Background phase (eddy current) correction.

A smooth false velocity is fitted to static tissue, as by Walker et al. (Journal of Magnetic Resonance
Imaging, 1993). The plain cubic fit is that of Barrera-Naranjo et al. (Journal of Imaging, 2023); the robust
fit, which leaves out steady flow and fold-over, is our own.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.grid import Blocks, neighbourhood_sum
from aortaflow.corrections.velocity_statistics import (
    CENTRAL,
    CLEAR_CHI_SQUARED,
    VelocityStatistics,
    positions,
    rough_vessels,
    sample_of,
)

PAPER_DEGREE = 3
BLOCK_MM = 8.0  # averaging this much tissue lets steady flow of 1 or 2 cm/s stand out from noise
STILL_CHI_SQUARED = 3.0  # per component; noise passes it in under 1% of voxels
FEWEST_BLOCKS = 60  # three per term of the cubic
LEAST_FLOWING_SHARE = 0.002  # of the image; with no flow to set it against, "tissue" may itself be flow
SIGNIFICANT = 3.0  # standard errors; noise alone gives √3, and subtracting that would only add to it
LEAST_STATIC_SHARE = 0.05  # of the image
# Of the fit's standard error in the vessels to that in the tissue. Past it, the fit is an extrapolation.
MAX_EXTRAPOLATION = 3.0
STEADY_TOLERANCE = 0.005  # of the fast flow
TOLERATED_MM_S = 4.0  # makes about 3 ml per beat in an aorta of 32 mm, or 4% of a stroke volume

# The plain fit.
PAPER_DARK_PERCENTILE = 15
PLAIN_FIT_VOXELS = 200_000  # per direction; more would only slow the fit of 20 terms

# A polynomial through blocks of tissue, of which up to half may be steady flow or fold-over.
TRIMMED_BLOCKS = 3000
TRIMMED_ROUNDS = 6
FEWEST_IN_MIDDLE = 100
CLEARLY_BETTER = 0.9
ROUNDS = 5
# Multiples of the median misfit, a squared residual over its variance, past which a block is left out.
TRIMMED_LIMIT = 2.0  # noise passes it in a fifth of the blocks
OUTLIER_LIMIT = 6.0  # in 0.3%
DRIFT_LIMIT = 3.5  # in 4% of the neighbourhoods
NOISE_MISFIT = 2.37  # the median of χ² with three components: no scale may be smaller than the noise


@dataclass(frozen=True, kw_only=True, eq=False)
class BackgroundPhase:
    field: Floats | None  # [k, j, i, 3]; None if it could not be measured
    static: Booleans
    vessels: Booleans  # found with the offset removed
    size_mm_s: float = 0.0  # root mean square in the vessels
    reliable: bool = False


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


def robust_offset(exam: Exam, statistics: VelocityStatistics) -> BackgroundPhase:
    """A cubic through blocks of tissue that does not pulse, without those that disagree with the rest.

    Where the tissue does not surround the vessels, a linear fit is tried, and never called reliable.
    """
    limit = STILL_CHI_SQUARED * statistics.pulse_freedom
    still = statistics.signal & (statistics.local_pulse <= limit * statistics.local_variance)
    blocks = Blocks.of(exam.grid, BLOCK_MM, fewest=8)
    used = blocks.sums(still) > blocks.sides.prod() / 2
    if np.count_nonzero(used) >= FEWEST_BLOCKS:
        weight = _fitting_weight(statistics, still)
        weights = blocks.sums(weight) * used
        values = blocks.sums(statistics.mean * weight[..., None])[used] / weights[used, None]
        for degree in (PAPER_DEGREE, 1):
            polynomial, kept = robust_fit(blocks, weights, values, degree)
            offset = _checked_fit(statistics, polynomial, weight * blocks.spread(kept))
            if offset:
                return offset
    return unmeasured(statistics)


def unmeasured(statistics: VelocityStatistics) -> BackgroundPhase:
    return BackgroundPhase(
        field=None, static=np.zeros_like(statistics.signal), vessels=rough_vessels(statistics, None).voxels
    )


def _fitting_weight(statistics: VelocityStatistics, still: Booleans) -> Floats:
    """1 / variance, but no more than the usual: the brightest still voxels are often slow blood."""
    usual = np.median(statistics.weight.ravel()[sample_of(still)])
    return np.minimum(statistics.weight, usual) * still


def _checked_fit(
    statistics: VelocityStatistics, polynomial: Polynomial, weight: Floats
) -> BackgroundPhase | None:
    """The offset, unless the tissue is too scarce, lies to one side, or may be steady flow."""
    field = polynomial.on(weight.shape)
    vessels, fast_mm_s, pulsing = rough_vessels(statistics, field)
    static = (weight > 0) & ~vessels
    flowing, resting = int(np.count_nonzero(vessels)), int(np.count_nonzero(static))
    if flowing < LEAST_FLOWING_SHARE * static.size or resting < max(
        flowing, LEAST_STATIC_SHARE * static.size
    ):
        return None
    size = size_in(field, vessels)
    if not pulsing and not (size < fast_mm_s / 3 and _plainly_static(statistics, field, static, fast_mm_s)):
        return None
    error_mm_s, extrapolation = _standard_error(weight, static, vessels, polynomial.degree)
    if extrapolation > MAX_EXTRAPOLATION:
        return None
    reliable = polynomial.degree == PAPER_DEGREE and error_mm_s < TOLERATED_MM_S
    if size < SIGNIFICANT * error_mm_s:
        field, size = np.zeros_like(field), 0.0
    return BackgroundPhase(field=field, static=static, vessels=vessels, size_mm_s=size, reliable=reliable)


def _plainly_static(
    statistics: VelocityStatistics, field: Floats, static: Booleans, fast_mm_s: float
) -> bool:
    """Without a pulse, tissue differs from flow only in being the bulk of the image and fitting closely."""
    misfit = squared_lengths(statistics.local_mean[static] - field[static])
    allowed = CLEAR_CHI_SQUARED * statistics.local_variance[static] + (STEADY_TOLERANCE * fast_mm_s) ** 2
    return bool(np.count_nonzero(misfit < allowed) > static.size / 3)


def _standard_error(weight: Floats, static: Booleans, vessels: Booleans, degree: int) -> tuple[float, float]:
    """Of the fit in the vessels, in mm/s, and as a multiple of that in the tissue."""
    tissue, blood = sample_of(static, 3000), sample_of(vessels, 1000)
    inside, outside = (terms_at(each, static.shape, degree) for each in (tissue, blood))
    weights = weight.ravel()[tissue].astype(float) * np.count_nonzero(static) / len(tissue)
    covariance = np.linalg.pinv((inside.T * weights) @ inside, hermitian=True)
    here, there = (float(np.sqrt(np.mean(np.sum(each @ covariance * each, 1)))) for each in (inside, outside))
    return there, there / here


def size_in(field: Floats, vessels: Booleans) -> float:
    """The root mean square of a vector field in the vessels."""
    values = field.reshape(-1, 3)[sample_of(vessels)]
    return float(np.sqrt(squared_lengths(values).mean())) if len(values) else 0.0


def plain_offset(exam: Exam, statistics: VelocityStatistics) -> BackgroundPhase:
    """The paper's fit: per direction, least squares on the voxels that vary less than the median."""
    magnitude = exam.magnitude.mean(axis=0)
    bright = magnitude >= np.percentile(magnitude, PAPER_DARK_PERCENTILE)
    axes = exam.encoding.T.astype(np.float32)
    variance = np.zeros_like(statistics.mean)
    for frame in exam.velocity:
        variance += np.square((frame - statistics.mean) @ axes)
    static = bright[..., None] & (variance < np.median(variance[bright], axis=0))
    if not static.any(axis=(0, 1, 2)).all():
        return unmeasured(statistics)
    columns = []
    for direction, axis in enumerate(axes.T):
        sample = sample_of(static[..., direction], PLAIN_FIT_VOXELS)
        design = terms_at(sample, exam.grid.shape, PAPER_DEGREE)
        columns.append(
            least_squares(design, statistics.mean.reshape(-1, 3)[sample] @ axis, np.ones(len(sample)))
        )
    field = Polynomial(PAPER_DEGREE, np.stack(columns, axis=1) @ np.linalg.inv(axes)).on(exam.grid.shape)
    # The paper has no test of its fit, so the robust one is the judge.
    robust = robust_offset(exam, statistics)
    differs_mm_s = np.inf if robust.field is None else size_in(field - robust.field, robust.vessels)
    return BackgroundPhase(
        field=field,
        static=static.all(axis=-1),
        vessels=robust.vessels,
        size_mm_s=size_in(field, robust.vessels),
        reliable=robust.reliable and differs_mm_s < TOLERATED_MM_S,
    )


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
        limit = OUTLIER_LIMIT * _median_misfit(misfit[misfit <= max(limit, misfit.min())])
        trusted = weights * (misfit < limit)
        sums[used] = np.column_stack([residuals * trusted[:, None], trusted])
        around = neighbourhood_sum(sums)[used]
        drift = squared_lengths(around[:, :3]) / np.maximum(around[:, 3], 1e-30)
        agrees = (trusted > 0) & (drift < DRIFT_LIMIT * _median_misfit(drift[trusted > 0]))
        coefficients = least_squares(design, values, weights * agrees)
    kept = used.copy()
    kept[used] = agrees
    return Polynomial(degree, coefficients), kept


def _median_misfit(misfits: Floats) -> float:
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
            kept = among & (misfits <= TRIMMED_LIMIT * _median_misfit(misfits[among]))
        return coefficients

    # Steady flow may fill nearly half of a phantom, so one start is the half that is most alike.
    unusual, every = squared_lengths(values - np.median(values, axis=0)), np.ones(len(few), bool)
    starts = [trimmed(every, every), trimmed(every, unusual <= np.median(unusual))]
    best = min(starts, key=lambda each: float(np.median(misfit(each))))
    usual, middle = _median_misfit(misfit(best)), central.all(axis=1)
    if np.count_nonzero(middle) < FEWEST_IN_MIDDLE:
        return usual, best
    fits = [best, *(trimmed(among, among) for among in central.T)]
    fits = [each for each in fits if _median_misfit(misfit(each)) <= TRIMMED_LIMIT * usual]
    costs = np.array([np.minimum(misfit(each)[middle], OUTLIER_LIMIT * usual).mean() for each in fits])
    return usual, fits[int(np.argmin(costs)) if costs.min() < CLEARLY_BETTER * costs[0] else 0]
