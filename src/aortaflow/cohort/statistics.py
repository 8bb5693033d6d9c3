"""The statistics of a study. What too few patients cannot give is None."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from aortaflow.core.arrays import Floats

CONFIDENCE = 0.95
# Equal distances on an oblique grid differ by this much at most, and a t-test would take that for an effect.
ROUNDING = 1e-9
LIMITS_OF_AGREEMENT_SD = 1.96


@dataclass(frozen=True)
class Summary:
    n: int
    mean: float | None = None
    sd: float | None = None
    ci_low: float | None = None  # of the mean, by Student's t
    ci_high: float | None = None

    @property
    def limits_of_agreement(self) -> tuple[float, float] | None:
        """Bland and Altman's, if the values are differences."""
        if self.mean is None or self.sd is None:
            return None
        return self.mean - LIMITS_OF_AGREEMENT_SD * self.sd, self.mean + LIMITS_OF_AGREEMENT_SD * self.sd


def summarise(values: Sequence[float]) -> Summary:
    if len(values) < 2:
        return Summary(len(values), *values)
    mean, sd = float(np.mean(values)), float(np.std(values, ddof=1))
    half = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * sd / np.sqrt(len(values)))
    return Summary(len(values), mean, sd, mean - half, mean + half)


def paired_p(differences: Sequence[float]) -> float | None:
    """Two-sided, by the paired t-test, which needs differences that vary."""
    if len(differences) < 2 or np.ptp(differences) <= ROUNDING:
        return None
    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment, over the tests that could be made."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = max(highest, min(p * (len(ranked) - rank), 1.0))
    return adjusted


def intraclass_correlation(ratings: Floats) -> float | None:
    """ICC(2,1) of Shrout and Fleiss, of [patient, rater]: absolute agreement of a single rater."""
    if len(ratings) < 2:
        return None
    patients, raters = ratings.shape
    centred = ratings - ratings.mean()
    between_patients = raters * np.sum(centred.mean(axis=1) ** 2) / (patients - 1)
    between_raters = patients * np.sum(centred.mean(axis=0) ** 2) / (raters - 1)
    residual = centred - centred.mean(axis=0) - centred.mean(axis=1, keepdims=True)
    error = np.sum(residual**2) / ((patients - 1) * (raters - 1))
    total = between_patients + (raters - 1) * error + raters * (between_raters - error) / patients
    return float((between_patients - error) / total) if total > 0 else None
