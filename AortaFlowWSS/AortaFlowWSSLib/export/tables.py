"""The tables of an analysis."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.export import columns
from AortaFlowWSSLib.export.notes import (
    CONTOUR_RANGE,
    DIAMETER,
    WHEN,
    WHY_PARABOLA,
    landmark_notes,
    method_notes,
    pulse_wave_note,
)
from AortaFlowWSSLib.export.table import Table
from AortaFlowWSSLib.measurements.levels import label_of
from AortaFlowWSSLib.measurements.regions import RegionResult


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
        columns=columns.REGIONS,
        records=regions,
        notes=(WHEN, CONTOUR_RANGE, *method, *landmark_notes(analysis), DIAMETER),
    )
    yield Table(
        name="comparison",
        title="Comparison with the ground truth",
        columns=columns.COMPARISON + columns.PARABOLA * (analysis.parameters.estimator != "parabola"),
        records=regions if analysis.truth else (),
        notes=method + (WHY_PARABOLA,) * (analysis.parameters.estimator != "parabola"),
    )
    yield Table(
        name="wall",
        title="Wall shear stress by region",
        columns=columns.WALL,
        records=regions,
        notes=(WHEN, CONTOUR_RANGE, *method),
    )
    yield Table(
        name="subregions",
        title="Wall shear stress in the ascending aorta and arch",
        columns=columns.WALL,
        records=subregions,
        notes=(WHEN, CONTOUR_RANGE, *method),
    )
    yield Table(name="flow", title="Flow", columns=columns.FLOW, records=planes)
    yield Table(
        name="diameter", title="Lumen diameter", columns=columns.DIAMETER, records=planes, notes=(DIAMETER,)
    )
    yield Table(
        name="pulse_wave",
        title="Pulse wave velocity",
        columns=columns.PULSE_WAVE,
        records=({"path": "Whole centreline", **vars(analysis.pulse_wave)},),
        notes=(pulse_wave_note(analysis),),
    )
    yield Table(
        name="quality",
        title="Quality of the acquisition",
        columns=columns.QUALITY,
        records=tuple(asdict(check) | {"status": check.status} for check in analysis.quality),
    )


def series(analysis: Analysis) -> Iterator[Table]:
    """The numbers behind the curves."""
    yield Table(
        name="wss_curves",
        title="Wall shear stress per frame",
        columns=columns.WSS_CURVES,
        records=tuple(wss_records(analysis)),
        notes=(CONTOUR_RANGE, *method_notes(analysis)),
    )
    flows = tuple(
        {"label": plane.label, **moment, "flow_ml_s": float(plane.flow_ml_s[moment["frame"]])}
        for plane in analysis.planes.values()
        if plane.flow_ml_s is not None
        for moment in moments(analysis)
    )
    yield Table(name="flow_curves", title="Flow per frame", columns=columns.FLOW_CURVES, records=flows)
    yield Table(
        name="profile",
        title="Along the centreline",
        columns=columns.PROFILE,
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
