"""The paper's Table 1: agreement with the truth per measure, region and method, and paired tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from AortaFlowSegLib.anatomy.regions import REGIONS
from AortaFlowWSSLib.export.table import Column
from AortaFlowWSSLib.study.record import RATER_PAIR, Outcome, Record
from AortaFlowWSSLib.study.statistics import Summary, holm, paired_p, summarise

RATERS = "rater against rater"
DICE = Column("dice", "Dice", "", 3)
HAUSDORFF = Column("hausdorff_mm", "Hausdorff", "mm", 1)
PEAK_DIFFERENCES = {
    "parabola": Column("parabola_wss_max_difference_pa", "Difference in maximum WSS, parabola", "Pa", 2),
    "fit": Column("wss_max_difference_pa", "Difference in maximum WSS, fit", "Pa", 2),
}


@dataclass(frozen=True, kw_only=True)
class Test:
    first: str
    second: str
    difference: Summary  # first − second, in the patients that have both
    p: float | None
    p_holm: float | None = None


@dataclass(frozen=True, kw_only=True)
class Row:
    measure: Column
    region: str
    values: dict[str, dict[str, float]]  # by method, then by patient
    summaries: dict[str, Summary]
    failures: dict[str, int]  # patients who have this region, but for whom the method gave nothing in it
    tests: tuple[Test, ...]


def table_one(outcomes: Sequence[Outcome], methods: Sequence[str], estimator: str) -> list[Row]:
    """Holm's adjustment runs over every test in the table."""
    records = {each.name: each.record for each in outcomes if each.record}
    peaks = [PEAK_DIFFERENCES[name] for name in dict.fromkeys(("parabola", estimator))]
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


def _row(measure: Column, region: str, records: dict[str, Record], methods: Sequence[str]) -> Row:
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


def _between_raters(measure: Column, region: str, records: dict[str, Record]) -> dict[str, float]:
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
