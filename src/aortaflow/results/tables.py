"""The tables of an analysis, which the panel, the CSV files and the report all draw from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from aortaflow.anatomy.branches import BRANCHES
from aortaflow.anatomy.regions import SEGMENT, label_of
from aortaflow.core import metrics
from aortaflow.core.metrics import Metric
from aortaflow.core.notices import Notice, undermining
from aortaflow.core.output import rounded, write_rows
from aortaflow.haemodynamics.flow import Plane
from aortaflow.results import workup_records as workup
from aortaflow.results.measurements import Analysis
from aortaflow.results.notes import (
    BRANCH_FLOW,
    DIAMETER,
    DIAMETER_RANGE,
    SEGMENTS,
    WHEN,
    WHY_PARABOLA,
    landmark_notes,
    method_notes,
    pulse_wave_note,
    range_note,
)
from aortaflow.results.regions import RegionResult


@dataclass(frozen=True)
class Cell:
    value: Any  # a number, text or None
    text: str  # the value, rounded for reading
    range: tuple[float, float] | None
    range_text: str
    flags: tuple[Notice, ...]  # what undermines it


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str  # of its CSV file
    title: str
    columns: tuple[Metric, ...]  # the first names the row
    records: tuple[Mapping[str, Any], ...] = field(repr=False)  # values by key, and the row's `notices`
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> list[list[Cell]]:
        return [[_cell(record, column) for column in self.columns] for record in self.records]

    @property
    def flags(self) -> tuple[Notice, ...]:
        """What undermines any of its figures."""
        return tuple(dict.fromkeys(flag for row in self.rows for cell in row for flag in cell.flags))

    def flat(self) -> list[dict[str, Any]]:
        """The rows as in the CSV file: unrounded but for float32's noise, with a column for each end."""
        found = []
        for row in self.rows:
            values, flagged = {}, defaultdict(list)
            for column, cell in zip(self.columns, row, strict=True):
                values[column.key] = cell.value
                if column.range_key:
                    ends = cell.range or (None, None)
                    values[f"{column.key}_lowest"], values[f"{column.key}_highest"] = ends
                for notice in cell.flags:
                    flagged[notice.text].append(column.key)
            flags = " ".join(f"{', '.join(keys)}: {text}" for text, keys in flagged.items())
            found.append({key: rounded(value) for key, value in values.items()} | {"flags": flags})
        return found


def _cell(record: Mapping[str, Any], column: Metric) -> Cell:
    value, ends = record[column.key], record.get(column.range_key)
    flags = () if value is None else undermining(record.get("notices", ()), column.key)
    return Cell(value, column.text(value), ends, "–".join(map(column.text, ends or ())), flags)


def write_csv(table: Table, path: Path, facts: Mapping[str, Any]) -> None:
    """The facts repeat on each row, so that a pasted row keeps them."""
    rows = [row | dict(facts) for row in table.flat()]
    write_rows(path, rows[0], (row.values() for row in rows))


def tables(analysis: Analysis) -> dict[str, Table]:
    """By name, the most important first. A table that would have no rows is left out."""
    found = (*summaries(analysis), *series(analysis))
    return {table.name: table for table in found if table.records}


def summaries(analysis: Analysis) -> Iterator[Table]:
    method, regions = method_notes(analysis), region_records(analysis, analysis.regions)
    subregions = region_records(analysis, analysis.subregions)
    planes = tuple(plane_record(analysis, plane, name) for name, plane in analysis.planes.items())
    yield Table(
        name="segments",
        title="Segments",
        columns=metrics.SEGMENTS,
        records=tuple(
            {"segment": label_of(SEGMENT + name), "notices": analysis.notices_at(SEGMENT + name)}
            | each.figures()
            for name, each in analysis.segments.items()
        ),
        notes=(
            SEGMENTS,
            *landmark_notes(analysis),
            DIAMETER,
            DIAMETER_RANGE,
            WHEN,
            range_note(analysis),
            *method,
        ),
    )
    yield Table(
        name="regions",
        title="Regions",
        columns=metrics.REGIONS,
        records=regions,
        notes=(WHEN, range_note(analysis), *method, *landmark_notes(analysis), DIAMETER),
    )
    yield Table(
        name="comparison",
        title="Comparison with the ground truth",
        columns=metrics.COMPARISON + metrics.PARABOLA * (analysis.estimator != "parabola"),
        records=regions if analysis.truth else (),
        notes=method + (WHY_PARABOLA,) * (analysis.estimator != "parabola"),
    )
    yield Table(
        name="wall",
        title="Wall shear stress by region",
        columns=metrics.WALL,
        records=regions,
        notes=(WHEN, range_note(analysis), *method),
    )
    yield Table(
        name="subregions",
        title="Wall shear stress in the ascending aorta and arch",
        columns=metrics.WALL,
        records=subregions,
        notes=(WHEN, range_note(analysis), *method),
    )
    yield Table(
        name="flow",
        title="Flow",
        columns=metrics.FLOW,
        records=planes,
        notes=(BRANCH_FLOW,) * any(name in analysis.planes for name in BRANCHES),
    )
    yield Table(
        name="shunt",
        title="Pulmonary against systemic flow",
        columns=metrics.SHUNT,
        records=(shunt_record(analysis),) * (analysis.qp_qs is not None),
    )
    yield Table(
        name="diameter",
        title="Lumen diameter",
        columns=metrics.DIAMETER,
        records=planes,
        notes=(DIAMETER, DIAMETER_RANGE, *landmark_notes(analysis)),
    )
    yield Table(
        name="pulse_wave",
        title="Pulse wave velocity",
        columns=metrics.PULSE_WAVE,
        records=(
            {
                "path": "Whole centreline",
                "notices": analysis.notices_at("whole"),
                **vars(analysis.pulse_wave),
            },
            *workup.wave_records(analysis).values(),
        ),
        notes=(pulse_wave_note(analysis), *workup.wave_notes(analysis)),
    )
    yield Table(
        name="pressure",
        title="Pressure drop",
        columns=metrics.PRESSURE_DROPS,
        records=tuple(workup.drop_records(analysis).values()),
        notes=(workup.pressure_note(analysis),),
    )
    yield Table(
        name="stenosis",
        title="Valve and stenosis",
        columns=metrics.JETS,
        records=tuple(workup.jet_records(analysis).values()),
        notes=(workup.JET_NOTE,),
    )
    yield Table(
        name="energy",
        title="Energy and rotation",
        columns=metrics.ENERGIES,
        records=regions if analysis.workup.energy else (),
        notes=(workup.ENERGY_NOTE,),
    )
    yield Table(
        name="quality",
        title="Quality of the acquisition",
        columns=metrics.QUALITY,
        records=tuple(asdict(check) | {"status": check.status} for check in analysis.quality),
    )
    yield Table(
        name="notices",
        title="Notices",
        columns=metrics.NOTICES,
        records=tuple(each.stored() | {"figures": " ".join(each.figures)} for each in analysis.notices),
    )


def series(analysis: Analysis) -> Iterator[Table]:
    """The numbers behind the curves."""
    yield Table(
        name="wss_curves",
        title="Wall shear stress per frame",
        columns=metrics.WSS_CURVES,
        records=tuple(wss_records(analysis)),
        notes=(range_note(analysis), *method_notes(analysis)),
    )
    flows = tuple(
        {
            **plane_record(analysis, plane, name),
            **moment,
            "flow_ml_s": float(plane.flow_ml_s[moment["frame"]]),
        }
        for name, plane in analysis.planes.items()
        if plane.flow_ml_s is not None
        for moment in moments(analysis)
    )
    yield Table(name="flow_curves", title="Flow per frame", columns=metrics.FLOW_CURVES, records=flows)
    yield Table(
        name="pressure_curves",
        title="Relative pressure per frame",
        columns=metrics.PRESSURE_CURVES,
        records=tuple(workup.pressure_records(analysis, moments(analysis))),
    )
    yield Table(
        name="pressure_drops",
        title="Pressure drop between each two planes",
        columns=metrics.PLANE_PAIRS,
        records=tuple(workup.pair_records(analysis, list(analysis.aortic_planes))),
        notes=(workup.pressure_note(analysis),),
    )
    yield Table(
        name="energy_curves",
        title="Energy and rotation per frame",
        columns=metrics.ENERGY_CURVES,
        records=tuple(workup.energy_records(analysis, moments(analysis))),
        notes=(workup.ENERGY_NOTE,),
    )
    yield Table(
        name="profile",
        title="Along the centreline",
        columns=metrics.PROFILE,
        records=tuple(plane_record(analysis, plane) for plane in analysis.profile.planes),
        notes=(DIAMETER,),
    )


def region_records(analysis: Analysis, regions: dict[str, RegionResult]) -> tuple[dict[str, Any], ...]:
    return tuple(region_record(analysis, name) | result.figures() for name, result in regions.items())


def region_record(analysis: Analysis, name: str) -> dict[str, Any]:
    return {"region": label_of(name), "notices": analysis.notices_at(name)}


def plane_record(analysis: Analysis, plane: Plane, name: str = "") -> dict[str, Any]:
    record = vars(plane) | {"notices": analysis.notices_at(name, plane.distance_mm)}
    return record if plane.in_aorta else record | {"distance_mm": None}


def shunt_record(analysis: Analysis) -> dict[str, Any]:
    notices = (*analysis.notices_at("ascending"), *analysis.notices_at("main_pulmonary"))
    return {
        "flows": "Main pulmonary over ascending",
        "qp_qs": analysis.qp_qs,
        "notices": tuple(dict.fromkeys(notices)),
    }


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
            record, frame = region_record(analysis, name) | moment, moment["frame"]
            for key, values in given.items():
                record[f"wss_{key}"] = float(values[frame])
                record[f"wss_{key[:-3]}_range_pa"] = float(low[key][frame]), float(high[key][frame])
            yield record
