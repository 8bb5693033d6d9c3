"""The phase offset that eddy currents leave: a smooth false velocity, seen in static tissue."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import squared_lengths
from AortaFlowSegLib.preparation.blocks import Blocks
from AortaFlowSegLib.preparation.noise import sample_of
from AortaFlowSegLib.preparation.polynomial import Polynomial, terms_at
from AortaFlowSegLib.preparation.robust_fit import robust_fit
from AortaFlowSegLib.preparation.survey import Survey
from AortaFlowSegLib.preparation.vessels import CLEAR_CHI_SQUARED, rough_vessels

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
class Offset:
    field: Floats | None  # [k, j, i, 3]; None if it could not be measured
    static: Booleans
    vessels: Booleans  # found with the offset removed
    size_mm_s: float = 0.0  # root mean square in the vessels
    reliable: bool = False


def robust_offset(exam: Exam, survey: Survey) -> Offset:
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


def unmeasured(survey: Survey) -> Offset:
    return Offset(field=None, static=np.zeros_like(survey.signal), vessels=rough_vessels(survey, None).voxels)


def _fitting_weight(survey: Survey, still: Booleans) -> Floats:
    """1 / variance, but no more than the usual: the brightest still voxels are often slow blood."""
    usual = np.median(survey.weight.ravel()[sample_of(still)])
    return np.minimum(survey.weight, usual) * still


def _judged(survey: Survey, polynomial: Polynomial, weight: Floats) -> Offset | None:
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
    return Offset(field=field, static=static, vessels=vessels, size_mm_s=size, reliable=reliable)


def _plainly_static(survey: Survey, field: Floats, static: Booleans, fast_mm_s: float) -> bool:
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
