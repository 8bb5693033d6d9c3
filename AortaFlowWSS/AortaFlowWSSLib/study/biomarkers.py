"""The biomarkers across a cohort: per group, against the truth, and between raters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowWSSLib.export import columns
from AortaFlowWSSLib.export.table import Column
from AortaFlowWSSLib.study.record import METHOD, RATER, TRUTH, Entry, Outcome
from AortaFlowWSSLib.study.statistics import Summary, intraclass_correlation, summarise

# Those that the page shows; the spreadsheets hold all.
HEADLINE = (columns.MEAN, columns.MAXIMUM, columns.NET_FLOW, columns.LARGEST)
# Figures that describe a mask's agreement or where it was measured, not the patient.
NOT_BIOMARKERS = ("dice", "hausdorff", "distance_mm", "truth", "difference", "frame")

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
        if not any(word in key for word in NOT_BIOMARKERS)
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
) -> list[tuple[Column, Summary]]:
    return [
        (each, summarise(values_of(outcomes, [source], place, each.key)[:, 0].tolist())) for each in HEADLINE
    ]
