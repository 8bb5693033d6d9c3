"""Background phase (eddy current) correction."""

from dataclasses import dataclass

import numpy as np

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.blocks import Blocks
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.sampling import series_at
from aortaflow.corrections.noise import frame_products, sample_of
from aortaflow.corrections.polynomial_fit import Polynomial, least_squares, robust_fit, terms_at
from aortaflow.corrections.velocity_statistics import CLEAR_CHI_SQUARED, VelocityStatistics, rough_vessels

# The phase offset that eddy currents leave: a smooth false velocity, seen in static tissue.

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


@dataclass(frozen=True, kw_only=True, eq=False)
class BackgroundPhase:
    field: Floats | None  # [k, j, i, 3]; None if it could not be measured
    static: Booleans
    vessels: Booleans  # found with the offset removed
    size_mm_s: float = 0.0  # root mean square in the vessels
    reliable: bool = False


def robust_offset(exam: Exam, survey: VelocityStatistics) -> BackgroundPhase:
    """A cubic through blocks of tissue that does not pulse, without those that disagree with the rest.

    Where the tissue does not surround the vessels, a linear fit is tried, and never called reliable.
    """
    limit = STILL_CHI_SQUARED * survey.pulse_freedom
    still = survey.signal & (survey.local_pulse <= limit * survey.local_variance)
    blocks = Blocks.of(exam.grid, BLOCK_MM, fewest=8)
    used = blocks.sums(still) > blocks.sides.prod() / 2
    if np.count_nonzero(used) >= FEWEST_BLOCKS:
        weight = _fitting_weight(survey, still)
        weights = blocks.sums(weight) * used
        values = blocks.sums(survey.mean * weight[..., None])[used] / weights[used, None]
        for degree in (PAPER_DEGREE, 1):
            polynomial, kept = robust_fit(blocks, weights, values, degree)
            offset = _judged(survey, polynomial, weight * blocks.spread(kept))
            if offset:
                return offset
    return unmeasured(survey)


def unmeasured(survey: VelocityStatistics) -> BackgroundPhase:
    return BackgroundPhase(
        field=None, static=np.zeros_like(survey.signal), vessels=rough_vessels(survey, None).voxels
    )


def _fitting_weight(survey: VelocityStatistics, still: Booleans) -> Floats:
    """1 / variance, but no more than the usual: the brightest still voxels are often slow blood."""
    usual = np.median(survey.weight.ravel()[sample_of(still)])
    return np.minimum(survey.weight, usual) * still


def _judged(survey: VelocityStatistics, polynomial: Polynomial, weight: Floats) -> BackgroundPhase | None:
    """The offset, unless the tissue is too scarce, lies to one side, or may be steady flow."""
    field = polynomial.on(weight.shape)
    vessels, fast_mm_s, pulsing = rough_vessels(survey, field)
    static = (weight > 0) & ~vessels
    flowing, resting = int(np.count_nonzero(vessels)), int(np.count_nonzero(static))
    if flowing < LEAST_FLOWING_SHARE * static.size or resting < max(
        flowing, LEAST_STATIC_SHARE * static.size
    ):
        return None
    size = size_in(field, vessels)
    if not pulsing and not (size < fast_mm_s / 3 and _plainly_static(survey, field, static, fast_mm_s)):
        return None
    error_mm_s, extrapolation = _standard_error(weight, static, vessels, polynomial.degree)
    if extrapolation > MAX_EXTRAPOLATION:
        return None
    reliable = polynomial.degree == PAPER_DEGREE and error_mm_s < TOLERATED_MM_S
    if size < SIGNIFICANT * error_mm_s:
        field, size = np.zeros_like(field), 0.0
    return BackgroundPhase(field=field, static=static, vessels=vessels, size_mm_s=size, reliable=reliable)


def _plainly_static(survey: VelocityStatistics, field: Floats, static: Booleans, fast_mm_s: float) -> bool:
    """Without a pulse, tissue differs from flow only in being the bulk of the image and fitting closely."""
    misfit = squared_lengths(survey.local_mean[static] - field[static])
    allowed = CLEAR_CHI_SQUARED * survey.local_variance[static] + (STEADY_TOLERANCE * fast_mm_s) ** 2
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


# The phase offset as Barrera-Naranjo et al. (2023) fit it.

PAPER_DARK_PERCENTILE = 15
PLAIN_FIT_VOXELS = 200_000  # per direction; more would only slow the fit of 20 terms


def plain_offset(exam: Exam, survey: VelocityStatistics) -> BackgroundPhase:
    """The paper's fit: per direction, least squares on the voxels that vary less than the median."""
    magnitude = exam.magnitude.mean(axis=0)
    bright = magnitude >= np.percentile(magnitude, PAPER_DARK_PERCENTILE)
    axes = exam.encoding.T.astype(np.float32)
    variance = np.zeros_like(survey.mean)
    for frame in exam.velocity:
        variance += np.square((frame - survey.mean) @ axes)
    static = bright[..., None] & (variance < np.median(variance[bright], axis=0))
    if not static.any(axis=(0, 1, 2)).all():
        return unmeasured(survey)
    columns = []
    for direction, axis in enumerate(axes.T):
        sample = sample_of(static[..., direction], PLAIN_FIT_VOXELS)
        design = terms_at(sample, exam.grid.shape, PAPER_DEGREE)
        columns.append(least_squares(design, survey.mean.reshape(-1, 3)[sample] @ axis, np.ones(len(sample))))
    field = Polynomial(PAPER_DEGREE, np.stack(columns, axis=1) @ np.linalg.inv(axes)).on(exam.grid.shape)
    # The paper has no test of its fit, so the robust one is the judge.
    robust = robust_offset(exam, survey)
    differs_mm_s = np.inf if robust.field is None else size_in(field - robust.field, robust.vessels)
    return BackgroundPhase(
        field=field,
        static=static.all(axis=-1),
        vessels=robust.vessels,
        size_mm_s=size_in(field, robust.vessels),
        reliable=robust.reliable and differs_mm_s < TOLERATED_MM_S,
    )


# Frames whose velocities all have the wrong sign, as when a reconstruction swaps two acquisitions.

CLEAR_STANDARD_ERRORS = 8.0
STRONG_SHARE = 0.5  # of the strongest frame: even a leaking valve sends less back
OPPOSED = -0.5  # correlation with the frames on either side
SMOOTHER = 0.6  # of the roughness in time
LONGEST_RUN = 4
FEWEST_VOXELS = 100


def reversed_in_tissue(velocity: Floats, offset: BackgroundPhase) -> list[int]:
    """The frames in which static tissue shows the opposite of its offset."""
    voxels = sample_of(offset.static, 4000)
    if offset.field is None or len(voxels) < FEWEST_VOXELS:
        return []
    expected = offset.field.reshape(-1, 3)[voxels]
    agreement = np.sum(series_at(velocity, voxels) * expected, axis=-1)
    limit = CLEAR_STANDARD_ERRORS * agreement.std(axis=1) / np.sqrt(len(voxels))
    means = agreement.mean(axis=1)
    usual = float(np.median(means))
    # The chest's own motion can outweigh a small offset, but it would not mirror it.
    return np.flatnonzero((means < -limit) & (np.abs(means + usual) < usual / 2)).tolist()


def reversed_in_flow(series: Floats) -> list[int]:
    """The run of strong frames that opposes both its neighbours, and is far smoother in time once negated."""
    frames = len(series)
    if frames < 2 * LONGEST_RUN or series.shape[1] < FEWEST_VOXELS:
        return []
    products = frame_products(series[:, :: 1 + series.shape[1] // 10_000])
    sizes = np.sqrt(np.diag(products))
    bend = np.roll(np.eye(frames), 1, axis=0) + np.roll(np.eye(frames), -1, axis=0) - 2 * np.eye(frames)
    roughness = bend @ bend * products
    found, least = [], SMOOTHER * roughness.sum()
    for start in range(frames):
        for length in range(1, LONGEST_RUN + 1):
            before, *run, after = np.arange(start - 1, start + length + 1) % frames
            across = products[before, run[0]] + products[run[-1], after]
            scale = sizes[before] * sizes[run[0]] + sizes[run[-1]] * sizes[after]
            signs = np.ones(frames)
            signs[run] = -1
            strong = sizes[run].max() > STRONG_SHARE * sizes.max()
            if strong and across < OPPOSED * scale and signs @ roughness @ signs < least:
                found, least = sorted(map(int, run)), signs @ roughness @ signs
    return found
