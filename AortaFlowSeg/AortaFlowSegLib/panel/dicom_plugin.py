"""Lets Slicer's DICOM browser offer the series of a 4D flow exam as one loadable."""

import time
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin
from slicer.i18n import tr as _

from AortaFlowSegLib.panel.window import shown_panel

MODALITY = "0008,0060"
# Slicer's own plugins, which would take each series for an ordinary image, go up to 1.05.
CONFIDENCE = 1.1
POLL_S = 0.02


class AortaFlowDICOMPlugin(DICOMPlugin):
    def __init__(self) -> None:
        super().__init__()
        self.loadType = _("4D flow exam")
        self.tags["modality"] = MODALITY

    def examineForImport(self, fileLists: Sequence[Sequence[str]]) -> list[Any]:
        """Slicer asks before every DICOM load, so anything but MR is passed over unread."""
        series = [
            files
            for files in fileLists
            if files and slicer.dicomDatabase.fileValue(files[0], MODALITY) == "MR"
        ]
        if not series:
            return []
        from AortaFlowSegLib.panel.packages import has_pydicom

        if not has_pydicom():  # opening the exam in the panel offers it
            return []
        from aortaflow.core.errors import InputError
        from aortaflow.io.reading import list_acquisitions

        try:
            found = list_acquisitions([file for files in series for file in files])
        except InputError:
            return []
        # Four series that say nothing of themselves are more likely cines than flow.
        exams = [each for each in found if each.complete and each.identified and not each.part]
        return [loadable for exam in exams for loadable in _loadables(exam, series)]

    def examine(self, fileLists: Sequence[Sequence[str]]) -> list[Any]:
        """Slicer falls back on this when nothing was found; the base class would read the headers again."""
        return []

    def load(self, loadable: Any) -> Any:
        """Returns the flow. Scripts load every loadable of an exam, which is read for the first alone."""
        from AortaFlowSegLib.scene.nodes import in_scene

        exam = loadable.exam
        if exam.flow is None or not in_scene(exam.flow):
            panel = shown_panel()
            before = panel.flow
            panel.opening.open(loadable.files)
            while panel.runner.busy:
                time.sleep(POLL_S)
                slicer.app.processEvents()
            if panel.flow is before:
                return True  # the panel has said why, or is asking; Slicer need not add its own message
            exam.flow = panel.flow
        return exam.flow


def _loadables(acquisition: Any, series: Sequence[Sequence[str]]) -> list[Any]:
    """The whole exam once for each of its series, with that series first.

    Slicer ticks the most confident loadable of every series, and takes a loadable's series from its first
    file. Its table then unticks those that repeat another's files, which leaves one.
    """
    wanted, exam = set(acquisition.files), SimpleNamespace(flow=None)
    parts = [part for files in series if (part := [file for file in files if Path(file) in wanted])]
    loadables = []
    for index in range(len(parts)):
        loadable = DICOMLoadable()
        loadable.files = [file for part in parts[index:] + parts[:index] for file in part]
        name = _("4D flow: {description}") if index == 0 else _("The same 4D flow exam: {description}")
        loadable.name = name.format(description=acquisition.description)
        loadable.tooltip = _("Magnitude and velocity as two sequences, for AortaFlowSeg.")
        loadable.selected, loadable.confidence, loadable.exam = True, CONFIDENCE, exam
        loadables.append(loadable)
    return loadables
