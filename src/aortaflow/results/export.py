"""All the files of one analysis."""

import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from aortaflow.core.output import staged_folder
from aortaflow.core.parameters import Parameters
from aortaflow.core.progress import Progress, silent
from aortaflow.results.analysis import Analysis
from aortaflow.results.document import results_document
from aortaflow.results.meshes import write_stl, write_vtp
from aortaflow.results.notes import method_facts, method_notes
from aortaflow.results.tables import tables, write_csv

SUFFIXES = (".vtp", ".stl", ".csv", ".html")


def write_results(
    analysis: Analysis,
    folder: Path,
    *,
    report: bool = True,
    identify: bool = False,
    parameters: Sequence[Parameters] = (),
    progress: Progress = silent,
) -> None:
    """Write into a folder that exists. Only the report can name the patient, and only with `identify`.

    `parameters` are those of reading and segmenting, to be recorded beside the analysis's own.
    """
    progress("Writing the results", 0.0)
    facts, warnings = method_facts(analysis), " ".join(analysis.warnings)
    described = facts | {"notes": " ".join(method_notes(analysis)), "warnings": warnings}
    walls = {"wall.vtp": analysis.measured} | ({"truth_wall.vtp": analysis.truth} if analysis.truth else {})
    for name, measured in walls.items():
        write_vtp(measured.surface, analysis.systolic_frame, folder / name, described)
    write_stl(analysis.wall, folder / "wall.stl")
    sheets = {f"{name}.csv": table for name, table in tables(analysis).items()}
    for name, table in sheets.items():
        write_csv(table, folder / name, facts | {"notes": " ".join(table.notes), "warnings": warnings})
    files = [*walls, "wall.stl", *sheets, *["report.html"] * report]
    document = results_document(analysis, parameters) | {"files": files}
    (folder / "results.json").write_text(json.dumps(document, indent=2), encoding="utf-8")
    if report:
        # matplotlib and Jinja2 are slow to import, and Slicer installs them only for the first report.
        from aortaflow.results.report.page import write_report

        progress("Drawing the report", 0.1)
        write_report(analysis, folder / "report.html", identify=identify, parameters=parameters)
    progress("Writing the results", 1.0)


def results_folder(folder: Path, *, inputs: Iterable[Path] = ()) -> AbstractContextManager[Path]:
    """A staged folder that also removes what an earlier analysis wrote there and this one does not."""
    return staged_folder(folder, inputs=inputs, outdated=earlier_files(folder))


def earlier_files(folder: Path) -> list[str]:
    """The files that a results.json lists, if they are in its folder and of a kind that is written here."""
    try:
        listed = json.loads((folder / "results.json").read_bytes())["files"]
        return [path.name for path in folder.iterdir() if path.name in listed and path.suffix in SUFFIXES]
    except (OSError, ValueError, KeyError, TypeError):
        return []
