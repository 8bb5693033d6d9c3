"""WSS estimators differ in scale, so a study holds the figures of only one."""

import re
from collections.abc import Sequence
from dataclasses import replace

from aortaflow.cohort.record import Entry, Outcome
from aortaflow.cohort.statistics import entries

BY_THE_ESTIMATOR = re.compile(r"(?!parabola_).*(wss|(^|_)osi)(_|$)")


def with_one_estimator(outcomes: Sequence[Outcome], chosen: str) -> list[Outcome]:
    """The chosen one, unless another stood in for it in every patient. Other patients lose their WSS."""
    ran = sorted({entry.estimator for entry in entries(outcomes)} - {""})
    estimator = chosen if chosen in ran or not ran else ran[0]
    return [_only(estimator, each) for each in outcomes]


def _only(estimator: str, outcome: Outcome) -> Outcome:
    if outcome.record is None:
        return outcome
    others = {entry.estimator for entry in outcome.record.entries} - {estimator, ""}
    if not others:
        return outcome
    kept = [_without_wss(each) if each.estimator in others else each for each in outcome.record.entries]
    return replace(
        outcome,
        record=replace(outcome.record, entries=kept),
        problem=f"WSS is left out: only the {min(others)} estimator could measure it, whose figures cannot "
        f"be pooled with those of {estimator}. If the exam lacks frame times, give its RR in patients.csv; "
        f"or use --estimator {min(others)} for all.",
    )


def _without_wss(entry: Entry) -> Entry:
    figures = {
        place: {key: value for key, value in each.items() if not BY_THE_ESTIMATOR.match(key)}
        for place, each in entry.figures.items()
    }
    return replace(entry, estimator="", figures=figures)
