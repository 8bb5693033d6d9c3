"""The tables of an analysis, which the panel, the CSV files and the report all draw from."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from aortaflow.anatomy.regions import label_of
from aortaflow.results import metrics
from aortaflow.results.analysis import Analysis
from aortaflow.results.notes import (
    CONTOUR_RANGE,
    DIAMETER,
    WHEN,
    WHY_PARABOLA,
    landmark_notes,
    method_notes,
    pulse_wave_note,
)
from aortaflow.results.quality import Check, flags_of
from aortaflow.results.regions import RegionResult

# The one description of a table that the panel, the CSV files and the report all draw from.

MISSING = "–"


@dataclass(frozen=True)
class Column:
    key: str  # as in results.json
    label: str
    unit: str = ""
    decimals: int | None = None  # None for text
    range_key: str = ""  # where the row keeps this figure's (lowest, highest)

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def text(self, value: Any) -> str:
        if value is None:
            return MISSING
        return str(value) if self.decimals is None else f"{value:z.{self.decimals}f}"


@dataclass(frozen=True)
class Cell:
    value: Any  # a number, text or None
    text: str  # the value, rounded for reading
    range: tuple[float, float] | None
    range_text: str
    flags: tuple[Check, ...]  # what undermines it: each has a `label` and a `caveat`


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str  # of its CSV file
    title: str
    columns: tuple[Column, ...]  # the first names the row
    records: tuple[Mapping[str, Any], ...] = field(repr=False)
    notes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = field(default=(), repr=False)

    @property
    def rows(self) -> list[list[Cell]]:
        return [[self._cell(record, column) for column in self.columns] for record in self.records]

    def _cell(self, record: Mapping[str, Any], column: Column) -> Cell:
        value, ends = record[column.key], record.get(column.range_key)
        flags = () if value is None else flags_of(self.checks, column.key)
        return Cell(value, column.text(value), ends, "–".join(map(column.text, ends or ())), flags)


def write_csv(table: Table, path: Path, facts: Mapping[str, Any]) -> None:
    """Unrounded but for float32's noise; the facts repeat on each row, so that a pasted row keeps them."""
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow([*(key for column in table.columns for key in csv_keys(column)), "flags", *facts])
        for row in table.rows:
            values, flagged = [], defaultdict(list)
            for column, cell in zip(table.columns, row, strict=True):
                values += [cell.value, *(cell.range or (None, None))][: len(csv_keys(column))]
                for check in cell.flags:
                    flagged[check.caveat].append(column.key)
            flags = " ".join(f"{', '.join(keys)}: {caveat}" for caveat, keys in flagged.items())
            writer.writerow([*map(rounded, values), flags, *facts.values()])


def csv_keys(column: Column) -> tuple[str, ...]:
    return (
        (column.key, f"{column.key}_lowest", f"{column.key}_highest") if column.range_key else (column.key,)
    )


def rounded(value: Any) -> Any:
    return float(f"{value:.7g}") if isinstance(value, float) else value


def tables(analysis: Analysis) -> dict[str, Table]:
    """By name, the most important first. A table that would have no rows is left out."""
    found = (*summaries(analysis), *series(analysis))
    return {table.name: replace(table, checks=analysis.quality) for table in found if table.records}


def summaries(analysis: Analysis) -> Iterator[Table]:
    method, regions = method_notes(analysis), region_records(analysis.regions)
    subregions = region_records(analysis.subregions)
    planes = tuple(vars(plane) for plane in analysis.planes.values())
    yield Table(
        name="regions",
        title="Regions",
        columns=metrics.REGIONS,
        records=regions,
        notes=(WHEN, CONTOUR_RANGE, *method, *landmark_notes(analysis), DIAMETER),
    )
    yield Table(
        name="comparison",
        title="Comparison with the ground truth",
        columns=metrics.COMPARISON + metrics.PARABOLA * (analysis.parameters.estimator != "parabola"),
        records=regions if analysis.truth else (),
        notes=method + (WHY_PARABOLA,) * (analysis.parameters.estimator != "parabola"),
    )
    yield Table(
        name="wall",
        title="Wall shear stress by region",
        columns=metrics.WALL,
        records=regions,
        notes=(WHEN, CONTOUR_RANGE, *method),
    )
    yield Table(
        name="subregions",
        title="Wall shear stress in the ascending aorta and arch",
        columns=metrics.WALL,
        records=subregions,
        notes=(WHEN, CONTOUR_RANGE, *method),
    )
    yield Table(name="flow", title="Flow", columns=metrics.FLOW, records=planes)
    yield Table(
        name="diameter", title="Lumen diameter", columns=metrics.DIAMETER, records=planes, notes=(DIAMETER,)
    )
    yield Table(
        name="pulse_wave",
        title="Pulse wave velocity",
        columns=metrics.PULSE_WAVE,
        records=({"path": "Whole centreline", **vars(analysis.pulse_wave)},),
        notes=(pulse_wave_note(analysis),),
    )
    yield Table(
        name="quality",
        title="Quality of the acquisition",
        columns=metrics.QUALITY,
        records=tuple(asdict(check) | {"status": check.status} for check in analysis.quality),
    )


def series(analysis: Analysis) -> Iterator[Table]:
    """The numbers behind the curves."""
    yield Table(
        name="wss_curves",
        title="Wall shear stress per frame",
        columns=metrics.WSS_CURVES,
        records=tuple(wss_records(analysis)),
        notes=(CONTOUR_RANGE, *method_notes(analysis)),
    )
    flows = tuple(
        {"label": plane.label, **moment, "flow_ml_s": float(plane.flow_ml_s[moment["frame"]])}
        for plane in analysis.planes.values()
        if plane.flow_ml_s is not None
        for moment in moments(analysis)
    )
    yield Table(name="flow_curves", title="Flow per frame", columns=metrics.FLOW_CURVES, records=flows)
    yield Table(
        name="profile",
        title="Along the centreline",
        columns=metrics.PROFILE,
        records=tuple(vars(plane) for plane in analysis.profile.planes),
        notes=(DIAMETER,),
    )


def region_records(regions: dict[str, RegionResult]) -> tuple[dict[str, Any], ...]:
    return tuple({"region": label_of(name), **result.figures()} for name, result in regions.items())


def moments(analysis: Analysis) -> list[dict[str, Any]]:
    times = analysis.cycle.times_ms
    return [
        {"frame": frame, "time_ms": None if times is None else float(times[frame])}
        for frame in range(analysis.cycle.frames)
    ]


def wss_records(analysis: Analysis) -> Iterator[dict[str, Any]]:
    for name, result in (analysis.regions | analysis.subregions).items():
        if result.curves is None:
            continue
        given, low, high = (
            vars(each) for each in (result.curves, result.lowest_curves, result.highest_curves)
        )
        for moment in moments(analysis):
            record, frame = {"region": label_of(name), **moment}, moment["frame"]
            for key, values in given.items():
                record[f"wss_{key}"] = float(values[frame])
                record[f"wss_{key[:-3]}_range_pa"] = float(low[key][frame]), float(high[key][frame])
            yield record
