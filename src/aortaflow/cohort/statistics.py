"""The paper's Table 1, the biomarkers and the raters. What too few patients cannot give is None."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from aortaflow.anatomy.regions import REGIONS
from aortaflow.cohort.record import METHOD, RATER, RATER_PAIR, TRUTH, Entry, Outcome, Record
from aortaflow.core import metrics
from aortaflow.core.arrays import Floats
from aortaflow.core.metrics import METRICS, Metric
from aortaflow.core.notices import Notice
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.results.notes import NOT_COMPARABLE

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


RATERS = "rater against rater"
DICE, HAUSDORFF = METRICS["dice"], METRICS["hausdorff_mm"]


def peak_difference(estimator: str) -> Metric:
    key = "parabola_wss_max_difference_pa" if estimator == "parabola" else "wss_max_difference_pa"
    return replace(METRICS[key], label=f"Difference in maximum WSS, {estimator}")


@dataclass(frozen=True, kw_only=True)
class Test:
    first: str
    second: str
    difference: Summary  # first − second, in the patients that have both
    p: float | None
    p_holm: float | None = None


@dataclass(frozen=True, kw_only=True)
class Row:
    measure: Metric
    region: str
    values: dict[str, dict[str, float]]  # by method, then by patient
    summaries: dict[str, Summary]
    failures: dict[str, int]  # patients who have this region, but for whom the method gave nothing in it
    tests: tuple[Test, ...]


def table_one(outcomes: Sequence[Outcome], methods: Sequence[str], estimator: str) -> list[Row]:
    """Holm's adjustment runs over every test in the table."""
    records = {each.name: each.record for each in outcomes if each.record}
    peaks = [peak_difference(name) for name in dict.fromkeys(("parabola", estimator))]
    rows = [
        _row(measure, region, with_region, methods)
        for measure in (DICE, HAUSDORFF, *peaks)
        for region in REGIONS
        if (with_region := {name: each for name, each in records.items() if region in each.regions})
    ]
    adjusted = iter(holm([test.p for row in rows for test in row.tests]))
    return [
        replace(row, tests=tuple(replace(test, p_holm=next(adjusted)) for test in row.tests)) for row in rows
    ]


def _row(measure: Metric, region: str, records: dict[str, Record], methods: Sequence[str]) -> Row:
    values: dict[str, dict[str, float]] = {}
    failures = {}
    for method in methods:
        entries = {name: each.entry(method) for name, each in records.items()}
        found = {
            name: each.value(region, measure.key)
            for name, each in entries.items()
            if each and not each.withheld
        }
        failures[method] = sum(value is None for value in found.values())
        # Finding nothing overlaps nothing; it has no distance or WSS to average.
        values[method] = {
            name: value or 0.0 for name, value in found.items() if value is not None or measure is DICE
        }
    if any(entry.kind == RATER_PAIR for each in records.values() for entry in each.entries):
        values[RATERS], failures[RATERS] = _between_raters(measure, region, records), 0
    return Row(
        measure=measure,
        region=region,
        values=values,
        summaries={method: summarise(list(each.values())) for method, each in values.items()},
        failures=failures,
        tests=tuple(_test(first, second, values) for first, second in combinations(methods, 2)),
    )


def _between_raters(measure: Metric, region: str, records: dict[str, Record]) -> dict[str, float]:
    """Each patient's mean over their pairs of raters, so that a patient counts once."""
    means = {}
    for name, record in records.items():
        pairs = [each.value(region, measure.key) for each in record.entries if each.kind == RATER_PAIR]
        if known := [value for value in pairs if value is not None]:
            means[name] = float(np.mean(known))
    return means


def _test(first: str, second: str, values: dict[str, dict[str, float]]) -> Test:
    differences = [
        value - values[second][name] for name, value in values[first].items() if name in values[second]
    ]
    return Test(first=first, second=second, difference=summarise(differences), p=paired_p(differences))


# Those that the page shows; the spreadsheets hold all.
HEADLINE = (metrics.PEAK_WSS, metrics.MEAN, metrics.MAXIMUM, metrics.NET_FLOW, metrics.LARGEST)
# Figures that describe a mask's agreement or where it was measured, not the patient.
NOT_BIOMARKERS = {
    "wss_max_frame",
    *(each.key for each in (*metrics.COMPARISON, *metrics.PARABOLA, metrics.DISTANCE)),
}

Source = tuple[str, str]  # an entry's name and kind


@dataclass(frozen=True, kw_only=True)
class RaterAgreement:
    place: str
    key: str
    raters: tuple[str, ...]
    n: int
    icc: float | None
    difference: Summary | None  # first − second; only of two raters


def sources(outcomes: Sequence[Outcome], kinds: Iterable[str] = (TRUTH, METHOD)) -> list[Source]:
    found = dict.fromkeys((each.name, each.kind) for each in entries(outcomes))
    return [source for kind in kinds for source in found if source[1] == kind]


def entries(outcomes: Sequence[Outcome]) -> Iterator[Entry]:
    return (entry for each in outcomes if each.record for entry in each.record.entries)


def values_of(outcomes: Sequence[Outcome], wanted: Sequence[Source], place: str, key: str) -> Floats:
    """[patient, source], of the patients who have the figure from every source."""
    found = [[each.record.entry(*source) for source in wanted] for each in outcomes if each.record]
    rows = [[entry.value(place, key) if entry else None for entry in row] for row in found]
    return np.array([row for row in rows if None not in row], float).reshape(-1, len(wanted))


def rater_agreement(outcomes: Sequence[Outcome]) -> list[RaterAgreement]:
    """Each biomarker for each pair of raters, and for all together if they are more than two."""
    raters = sources(outcomes, [RATER])
    panels = [*combinations(raters, 2), *([tuple(raters)] if len(raters) > 2 else [])]
    biomarkers = dict.fromkeys(
        (place, key)
        for entry in entries(outcomes)
        if entry.kind == RATER
        for place, figures in entry.figures.items()
        for key in figures
        if key not in NOT_BIOMARKERS
    )
    return [
        RaterAgreement(
            place=place,
            key=key,
            raters=tuple(name for name, _ in panel),
            n=len(ratings),
            icc=intraclass_correlation(ratings),
            difference=summarise((ratings[:, 0] - ratings[:, 1]).tolist()) if len(panel) == 2 else None,
        )
        for place, key in biomarkers
        for panel in panels
        if len(ratings := values_of(outcomes, panel, place, key))
    ]


def by_group(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for each in outcomes:
        groups.setdefault(each.group, []).append(each)
    return groups


def headline_summaries(
    outcomes: Sequence[Outcome], source: Source, place: str
) -> list[tuple[Metric, Summary]]:
    return [
        (each, summarise(values_of(outcomes, [source], place, each.key)[:, 0].tolist())) for each in HEADLINE
    ]


@dataclass(frozen=True, kw_only=True)
class Study:
    outcomes: Sequence[Outcome]
    methods: Sequence[str]
    options: Mapping[str, Any]  # as they are shown
    stray_rows: Sequence[str] = ()  # why rows of patients.csv belong to no patient

    @property
    def parameters(self) -> AnalysisParameters:
        return AnalysisParameters.picked_from(self.options)

    @cached_property
    def estimator(self) -> str:
        """That of the WSS figures, which may have stood in for the one chosen."""
        ran = (each.estimator for each in entries(self.outcomes) if each.estimator)
        return next(ran, self.parameters.estimator)

    @property
    def method_note(self) -> str:
        estimator, viscosity = self.estimator, self.parameters.viscosity_cp
        method = f"Unless marked parabola, WSS is by the {estimator} estimator; viscosity {viscosity:g} cP."
        return f"{method} {NOT_COMPARABLE}" if estimator != "parabola" else method

    @cached_property
    def table(self) -> list[Row]:
        return table_one(self.outcomes, self.methods, self.estimator)

    @cached_property
    def raters(self) -> list[RaterAgreement]:
        return rater_agreement(self.outcomes)

    @cached_property
    def notices(self) -> dict[Notice, list[str]]:
        """Whom each concerns: a patient, with their masks in brackets unless it is all of them."""
        concerned: dict[Notice, list[str]] = {}
        for each in self.outcomes:
            entries = each.record.entries if each.record else ()
            measured = [entry for entry in entries if entry.kind != RATER_PAIR and entry.figures]
            found = [(entry.name, [replace(one, place="") for one in entry.notices]) for entry in measured]
            for notice in dict.fromkeys(notice for _, notices in found for notice in notices):
                masks = [name for name, notices in found if notice in notices]
                which = "" if len(masks) == len(measured) else f" ({', '.join(masks)})"
                concerned.setdefault(notice, []).append(each.name + which)
        return concerned

    def problems(self) -> Iterator[tuple[str, str, str]]:
        """Patient, method (empty if the whole patient failed) and cause."""
        yield from (("", "", cause) for cause in self.stray_rows)
        for each in self.outcomes:
            if each.record is None:
                yield each.name, "", each.problem
                continue
            if each.problem:
                yield each.name, "", each.problem
            for entry in each.record.entries:
                if cause := entry.failure or entry.withheld:
                    yield each.name, entry.name, cause
