"""All the files of one analysis."""

import json
from collections.abc import Sequence
from pathlib import Path

from AortaFlowSegLib.parameters import Parameters
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.export.document import results_document
from AortaFlowWSSLib.export.meshes import write_stl, write_vtp
from AortaFlowWSSLib.export.notes import method_facts, method_notes
from AortaFlowWSSLib.export.table import write_csv
from AortaFlowWSSLib.export.tables import tables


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
    facts = method_facts(analysis)
    document = json.dumps(results_document(analysis, parameters), indent=2)
    (folder / "results.json").write_text(document, encoding="utf-8")
    described = facts | {"notes": " ".join(method_notes(analysis))}
    write_vtp(analysis.surface, analysis.systolic_frame, folder / "wall.vtp", described)
    if analysis.truth is not None:
        write_vtp(analysis.truth.surface, analysis.systolic_frame, folder / "truth_wall.vtp", described)
    write_stl(analysis.wall, folder / "wall.stl")
    for name, table in tables(analysis).items():
        write_csv(table, folder / f"{name}.csv", facts | {"notes": " ".join(table.notes)})
    if report:
        # matplotlib and Jinja2 are slow to import, and Slicer installs them only for the first report.
        from AortaFlowWSSLib.report.page import write_report

        progress("Drawing the report", 0.1)
        write_report(analysis, folder / "report.html", identify=identify, parameters=parameters)
    progress("Writing the results", 1.0)
