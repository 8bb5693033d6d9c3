"""Writing the report, or all the results."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from aortaflow.core.output import WouldOverwrite, staged_file
from aortaflow.haemodynamics.blood import untimed
from aortaflow.results.export import MOVIE_FILE
from aortaflow.results.folder import usual_files
from AortaFlowSegLib.panel.messages import TITLE, ask_save_path, explain, on, say
from AortaFlowSegLib.panel.packages import ensure_packages
from AortaFlowSegLib.scene.exams import input_files
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.panel.tasks import result_files
from AortaFlowWSSLib.scene.logic import exported_analysis, output_for, recorded_parameters

REPORT = "report.html"
MATPLOTLIB = "matplotlib>=3.8"


def ensure_drawing(*, report: bool, movie: bool = False, otherwise: str = "") -> None:
    if report:
        ensure_packages(_("The report"), MATPLOTLIB, "jinja2>=3.1", otherwise=otherwise)
    if movie:
        ensure_packages(_("The movie"), MATPLOTLIB, otherwise=otherwise)


class ExportingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        on(self.ui.reportButton, "clicked()", self._report)
        on(self.ui.exportButton, "clicked()", self._export)
        self.forget()

    def refresh(self, state: State) -> None:
        ui, obstacle = self.ui, self.panel.obstacle(state, needs_result=True)
        for control in (ui.reportButton, ui.exportButton, ui.withReportBox, ui.withParaViewBox):
            explain(control, obstacle)
        timeless = state.result is not None and untimed(state.result.stored.cycle)
        explain(
            ui.withMovieBox,
            _("There are no pathlines: {why}.").format(why=timeless) if timeless else obstacle,
        )
        if not obstacle and not Settings(SEG_MODULE, state.flow).value("identity"):
            obstacle = _("This exam's files do not name the patient.")
        explain(ui.identifyBox, obstacle)

    def forget(self) -> None:
        say(self.ui.reportStatus)
        say(self.ui.exportStatus)
        self.ui.identifyBox.checked = False

    def _report(self) -> None:
        if not self._wanted():
            return
        ensure_drawing(report=True)
        path = ask_save_path(self.panel.form, _("Save the report"), REPORT, [".html"])
        if path is None:
            return
        inputs = input_files(self.panel.flow)

        def write(files: dict[str, bytes]) -> None:
            with staged_file(path, inputs=inputs, overwrite=True) as scratch:
                scratch.write_bytes(files[REPORT])
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

        self._start(path, write, self.ui.reportStatus, report=True)

    def _export(self) -> None:
        ui, result = self.ui, self.result
        report, movie = ui.withReportBox.checked, ui.withMovieBox.checked and ui.withMovieBox.enabled
        if not self._wanted():
            return
        ensure_drawing(report=report, movie=movie, otherwise=_("Untick it to export the rest."))
        name = qt.QFileDialog.getExistingDirectory(self.panel.form, _("Choose a folder for the results"))
        folder = Path(name)
        earlier = any((folder / each).exists() for each in ("results.json", REPORT))
        if not name or (earlier and not self._may_replace()):
            return
        output = output_for(result, folder)
        try:
            output.check(
                usual_files(report=report, truth=result.stored.truth is not None, mask=False)
                + [MOVIE_FILE] * movie
            )
        except WouldOverwrite as error:  # its names are ours, so the question may be logged
            question = _("These may hold your own work: {names}. Replace or remove them?")
            if not slicer.util.confirmOkCancelDisplay(question.format(names=error.names), TITLE):
                return
            output = replace(output, overwrite=True)

        def write(files: dict[str, bytes]) -> None:
            with output.staged() as scratch:
                for file, content in files.items():
                    (scratch / file).parent.mkdir(exist_ok=True)
                    (scratch / file).write_bytes(content)

        plane = result.lines if result.lines in result.analysis.planes else None
        extras = {"movie": movie, "paraview": ui.withParaViewBox.checked, "pathlines_from": plane}
        self._start(folder, write, ui.exportStatus, report=report, **extras)

    def _wanted(self) -> bool:
        question = _("The result is out of date: its inputs have changed. Export it as it is?")
        return not self.panel.state.stale or slicer.util.confirmOkCancelDisplay(question, TITLE)

    def _may_replace(self) -> bool:
        """Slicer logs the question, so it has no path, which may hold a patient's name."""
        question = _("Earlier results are already there, perhaps another patient's. Replace them?")
        return slicer.util.confirmOkCancelDisplay(question, TITLE)

    def _start(
        self, target: Path, write: Callable[[dict[str, bytes]], None], status: Any, **options: Any
    ) -> None:
        result, identify = self.result, self.ui.identifyBox.checked

        def written(files: dict[str, bytes]) -> None:
            write(files)
            say(status, _("Written: {path}").format(path=target))

        say(status)
        self.panel.runner.start(
            result_files,
            exported_analysis(result, identify=identify),
            **options,
            identify=identify,
            parameters=recorded_parameters(result),
            then=written,
        )
