"""Writing the report, or all the results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from aortaflow.core.output import staged_file
from aortaflow.results.export import results_folder
from AortaFlowSegLib.panel.messages import TITLE, ask_save_path, explain, on, say
from AortaFlowSegLib.panel.packages import ensure_packages
from AortaFlowSegLib.scene.exams import input_files
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.panel.tasks import result_files
from AortaFlowWSSLib.scene.logic import exported_analysis, recorded_parameters

REPORT = "report.html"


def ensure_report(otherwise: str = "") -> None:
    ensure_packages(_("The report"), "matplotlib>=3.8", "jinja2>=3.1", otherwise=otherwise)


class ExportingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        on(self.ui.reportButton, "clicked()", self._report)
        on(self.ui.exportButton, "clicked()", self._export)
        self.forget()

    def refresh(self, state: State) -> None:
        ui, obstacle = self.ui, self.panel.obstacle(state, needs_result=True)
        for control in (ui.reportButton, ui.exportButton, ui.withReportBox):
            explain(control, obstacle)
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
        ensure_report()
        path = ask_save_path(self.panel.form, _("Save the report"), REPORT, [".html"])
        if path is None:
            return
        inputs = input_files(self.panel.flow)

        def write(files: dict[str, bytes]) -> None:
            with staged_file(path, inputs=inputs) as scratch:
                scratch.write_bytes(files[REPORT])
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

        self._start(path, write, self.ui.reportStatus, report=True)

    def _export(self) -> None:
        report = self.ui.withReportBox.checked
        if not self._wanted():
            return
        if report:
            ensure_report(_('Untick "With the report" to export the rest.'))
        name = qt.QFileDialog.getExistingDirectory(self.panel.form, _("Choose a folder for the results"))
        folder, inputs = Path(name), input_files(self.panel.flow)
        earlier = any((folder / each).exists() for each in ("results.json", REPORT))
        if not name or (earlier and not self._may_replace()):
            return

        def write(files: dict[str, bytes]) -> None:
            with results_folder(folder, inputs=inputs) as scratch:
                for file, content in files.items():
                    (scratch / file).write_bytes(content)

        self._start(folder, write, self.ui.exportStatus, report=report)

    def _wanted(self) -> bool:
        question = _("The result is out of date: its inputs have changed. Export it as it is?")
        return not self.panel.state.stale or slicer.util.confirmOkCancelDisplay(question, TITLE)

    def _may_replace(self) -> bool:
        """Slicer logs the question, so it has no path, which may hold a patient's name."""
        question = _("Earlier results are already there, perhaps another patient's. Replace them?")
        return slicer.util.confirmOkCancelDisplay(question, TITLE)

    def _start(
        self, target: Path, write: Callable[[dict[str, bytes]], None], status: Any, *, report: bool
    ) -> None:
        result, identify = self.result, self.ui.identifyBox.checked

        def written(files: dict[str, bytes]) -> None:
            write(files)
            say(status, _("Written: {path}").format(path=target))

        say(status)
        self.panel.runner.start(
            result_files,
            exported_analysis(result, identify=identify),
            report=report,
            identify=identify,
            parameters=recorded_parameters(result),
            then=written,
        )
