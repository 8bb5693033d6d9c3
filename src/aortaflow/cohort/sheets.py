"""A study's spreadsheets."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from aortaflow.anatomy.regions import REGIONS
from aortaflow.cohort.record import RATER_PAIR, Entry, Outcome, Record
from aortaflow.cohort.statistics import Study, Summary
from aortaflow.core.output import write_rows

Rows = Iterator[dict[str, Any]]


def per_patient(study: Study) -> Rows:
    """One row per patient, mask and region."""
    for outcome, record, entry in _masks(study):
        for region in [name for name in REGIONS if name in (record.regions or entry.figures)] or ["whole"]:
            scored = {"dice": 0.0} if entry.failure and record.regions else {}
            figures = {"region": region, **scored, **entry.figures.get(region, {})}
            yield _described(study, outcome, record, entry, figures)


def biomarkers(study: Study) -> Rows:
    """One row per patient and mask, with every figure of every region, sub-region and plane."""
    for outcome, record, entry in _masks(study):
        if entry.kind != RATER_PAIR:
            figures = {
                f"{place}.{key}": value
                for place, each in entry.figures.items()
                for key, value in each.items()
            }
            yield _described(study, outcome, record, entry, figures)


def table1(study: Study) -> Rows:
    for row in study.table:
        for method, summary in row.summaries.items():
            place = {"measure": row.measure.title, "region": row.region, "method": method}
            yield place | _columns(summary) | {"failures": row.failures[method], "notes": study.method_note}


def table1_tests(study: Study) -> Rows:
    for row in study.table:
        for test in row.tests:
            place = {
                "measure": row.measure.title,
                "region": row.region,
                "first": test.first,
                "second": test.second,
            }
            difference = {
                key if key == "n" else f"difference_{key}": value
                for key, value in _columns(test.difference).items()
            }
            yield place | difference | {"p": test.p, "p_holm": test.p_holm}


def raters(study: Study) -> Rows:
    for each in study.raters:
        low, high = (each.difference and each.difference.limits_of_agreement) or (None, None)
        yield {
            "place": each.place,
            "biomarker": each.key,
            "raters": ", ".join(each.raters),
            "n": each.n,
            "icc": each.icc,
            "bias": each.difference and each.difference.mean,
            "lower_limit": low,
            "upper_limit": high,
        }


def problems(study: Study) -> Rows:
    return (dict(zip(("patient", "method", "cause"), each, strict=True)) for each in study.problems())


SHEETS: dict[str, Callable[[Study], Rows]] = {
    f"{rows.__name__}.csv": rows for rows in (per_patient, biomarkers, table1, table1_tests, raters, problems)
}
LAST_COLUMNS = ("flags", "warnings", "estimator", "viscosity_cp", "voxel_size", "notes", "notices")


def write_sheets(study: Study, folder: Path) -> None:
    """A sheet that would have no rows is left out. Rows are made twice, so that none is kept in memory."""
    for name, rows in SHEETS.items():
        keys = sorted(dict.fromkeys(key for row in rows(study) for key in row), key=LAST_COLUMNS.__contains__)
        if keys:
            write_rows(folder / name, keys, (map(row.get, keys) for row in rows(study)))


def _columns(summary: Summary) -> dict[str, Any]:
    return {
        "n": summary.n,
        "mean": summary.mean,
        "sd": summary.sd,
        "ci_low": summary.ci_low,
        "ci_high": summary.ci_high,
    }


def _masks(study: Study) -> Iterator[tuple[Outcome, Record, Entry]]:
    return (
        (each, each.record, entry) for each in study.outcomes if each.record for entry in each.record.entries
    )


def _described(
    study: Study, outcome: Outcome, record: Record, entry: Entry, figures: dict[str, Any]
) -> dict[str, Any]:
    region = figures.get("region", "whole")
    here = {each.text for each in entry.notices if region == "whole" or each.place in ("", region)}
    elsewhere = {each.text for each in entry.notices} - here
    return {
        "patient": outcome.name,
        "group": outcome.group,
        "method": entry.name,
        "status": "failed" if entry.failure else "withheld" if entry.withheld else "ok",
        "frame": record.frame,
        "venc_cm_s": record.venc_cm_s,
        **figures,
        "flags": " ".join(
            f"{', '.join(keys)}: {caveat}" for caveat, keys in entry.flags.items() if caveat not in elsewhere
        ),
        "warnings": entry.failure or entry.withheld or " ".join(entry.warnings),
        "estimator": study.estimator,
        "viscosity_cp": study.parameters.viscosity_cp,
        "voxel_size": record.voxel_size,
        "notes": study.method_note,
        "notices": " ".join(dict.fromkeys(f"{each.code}:{each.place}".rstrip(":") for each in entry.notices)),
    }
