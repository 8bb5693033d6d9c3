"""results.json, and the other files of one analysis."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from aortaflow import __version__
from aortaflow.anatomy.regions import SEGMENT
from aortaflow.core.notices import Notice, undermining
from aortaflow.core.parameters import Parameters
from aortaflow.core.privacy import without_paths
from aortaflow.core.progress import Progress, part, silent
from aortaflow.haemodynamics.flow import Plane
from aortaflow.results import notes, workup_records
from aortaflow.results.folder import DOCUMENT_FILE
from aortaflow.results.measurements import Analysis
from aortaflow.results.meshes import write_stl, write_vtp
from aortaflow.results.moving import write_lines, write_paraview
from aortaflow.results.notes import method_facts, method_notes
from aortaflow.results.regions import RegionResult
from aortaflow.results.tables import shunt_record, tables, write_csv
from aortaflow.segmentation.parameters import SHIPPED_MODELS

FORMAT_VERSION = 1
MOVIE_FILE = "pathlines.gif"


def results_document(analysis: Analysis, parameters: Sequence[Parameters] = ()) -> dict[str, Any]:
    """Plain values only, and no identifier. `parameters` are those of reading and segmenting."""
    mask, wave, at = analysis.mask, analysis.pulse_wave, analysis.notices_at
    document = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "systolic_frame": analysis.systolic_frame,
        "warnings": analysis.warnings,
        "notices": [each.stored() | {"figures": each.figures} for each in analysis.notices],
        "notes": (
            *notes.method_notes(analysis),
            *notes.landmark_notes(analysis),
            notes.range_note(analysis),
            notes.DIAMETER,
            notes.DIAMETER_RANGE,
            notes.RESEARCH_USE,
        ),
        "estimator": analysis.estimator,
        "viscosity_cp": analysis.parameters.viscosity_cp,
        "segments": {
            name: region_entry(each, at(SEGMENT + name)) for name, each in analysis.segments.items()
        },
        "regions": {name: region_entry(each, at(name)) for name, each in analysis.regions.items()},
        "subregions": {name: region_entry(each, at(name)) for name, each in analysis.subregions.items()},
        "planes": {
            name: plane_entry(each, at(name, each.distance_mm)) for name, each in analysis.planes.items()
        },
        "shunt": flagged({"qp_qs": analysis.qp_qs}, shunt_record(analysis)["notices"]),
        "pulse_wave": flagged(
            {
                "velocity_m_s": wave.velocity_m_s,
                "interval_m_s": wave.interval_m_s,
                "withheld": wave.withheld or None,
            },
            at("whole"),
        ),
        "pulse_waves": entries(workup_records.wave_records(analysis)),
        "pressure_drops": entries(workup_records.drop_records(analysis)),
        "stenosis": entries(workup_records.jet_records(analysis)),
        "times_ms": analysis.cycle.times_ms,
        "acquisition": asdict(analysis.acquisition),
        "quality": {
            check.name: {"value": check.value, "status": check.status, "caveat": check.caveat or None}
            for check in analysis.quality
        },
        "contour": {
            "method": mask.method or None,
            "edited": mask.edited,
            "moving": analysis.surface.moving_points is not None,
            "volume_ml": mask.volume_ml,
        },
        "anatomy": {
            "cut_on": "truth" if analysis.truth else "mask",
            "spans_mm": analysis.anatomy.spans_mm | analysis.levels.parts_mm,
            "segments_mm": analysis.anatomy.segments_mm,
            "landmarks_ras_mm": asdict(analysis.anatomy.landmarks),
            "estimated": analysis.anatomy.estimated,
        },
        "parameters": {
            name: value
            for each in (*_shareable(parameters), analysis.preparation, analysis.parameters)
            for name, value in asdict(each).items()
        },
    }
    return plain(document)


def _shareable(parameters: Sequence[Parameters]) -> list[Parameters]:
    return [each.picked_from(without_paths(each.by_name(), SHIPPED_MODELS)) for each in parameters]


def region_entry(result: RegionResult, notices: Sequence[Notice]) -> dict[str, Any]:
    return flagged(result.figures(), notices) | {"curves": result.curves and vars(result.curves)}


def plane_entry(plane: Plane, notices: Sequence[Notice]) -> dict[str, Any]:
    renamed = {"centre": "centre_ras_mm", "normal": "normal_ras"}
    figures = {renamed.get(key, key): value for key, value in vars(plane).items() if key != "outline"}
    return flagged(figures, notices)


def entries(records: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Of a table's rows, each of which holds its notices."""
    return {
        name: flagged({key: value for key, value in each.items() if key != "notices"}, each["notices"])
        for name, each in records.items()
    }


def flagged(figures: dict[str, Any], notices: Sequence[Notice]) -> dict[str, Any]:
    """The figures, and under `flags` what undermines any of them."""
    flags = {
        key: [notice.text for notice in found]
        for key, value in figures.items()
        if value is not None and (found := undermining(notices, key))
    }
    return figures | {"flags": flags}


def plain(value: Any) -> Any:
    """What JSON can hold. A number that is not finite is unknown."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def write_results(
    analysis: Analysis,
    folder: Path,
    *,
    report: bool = True,
    identify: bool = False,
    movie: bool = False,
    paraview: bool = False,
    pathlines_from: str | None = None,
    parameters: Sequence[Parameters] = (),
    progress: Progress = silent,
) -> None:
    """Write into a folder that exists. Only the report can name the patient, and only with `identify`.

    Pathlines start in the whole lumen, or at the plane named by `pathlines_from`.
    `parameters` are those of reading and segmenting, to be recorded beside the analysis's own.
    """
    progress("Writing the results", 0.0)
    facts, warnings = method_facts(analysis), " ".join(analysis.warnings)
    described = facts | {"notes": " ".join(method_notes(analysis)), "warnings": warnings}
    lines = write_lines(analysis, folder, facts | {"warnings": warnings}, pathlines_from)
    walls = {"wall.vtp": analysis.measured} | ({"truth_wall.vtp": analysis.truth} if analysis.truth else {})
    for name, measured in walls.items():
        write_vtp(measured.surface, analysis.systolic_frame, folder / name, described)
    write_stl(analysis.wall, folder / "wall.stl")
    sheets = {f"{name}.csv": table for name, table in tables(analysis).items()}
    for name, table in sheets.items():
        write_csv(table, folder / name, facts | {"notes": " ".join(table.notes), "warnings": warnings})
    files = [*walls, "wall.stl", *lines, *sheets, *["report.html"] * report]
    if paraview:
        files += write_paraview(analysis, folder, progress=part(progress, 0.1, 0.3))
    if movie:
        from aortaflow.results.report.movie import write_movie  # needs matplotlib, like the report

        write_movie(
            analysis,
            analysis.moving_blood(pathlines_from),
            folder / MOVIE_FILE,
            progress=part(progress, 0.3, 0.7),
        )
        files.append(MOVIE_FILE)
    document = results_document(analysis, parameters) | {"files": files}
    (folder / DOCUMENT_FILE).write_text(json.dumps(document, indent=2), encoding="utf-8")
    if report:
        # matplotlib and Jinja2 are slow to import, and Slicer installs them only for the first report.
        from aortaflow.results.report.page import write_report

        progress("Drawing the report", 0.7 if movie or paraview else 0.1)
        write_report(analysis, folder / "report.html", identify=identify, parameters=_shareable(parameters))
    progress("Writing the results", 1.0)
