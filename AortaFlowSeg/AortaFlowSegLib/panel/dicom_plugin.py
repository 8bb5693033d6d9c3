"""Lets Slicer's DICOM browser offer the series of a 4D flow exam as one loadable."""

from collections.abc import Sequence
from typing import Any

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin
from slicer.i18n import tr as _

from AortaFlowSegLib.panel.integration import shown_panel
from AortaFlowSegLib.panel.messages import errors_shown

MODALITY = "0008,0060"
# Above Slicer's own plugins for volumes and sequences, which would take each series for an ordinary image.
CONFIDENCE = 1.0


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
        from AortaFlowSegLib.errors import InputError
        from AortaFlowSegLib.formats.reading import list_acquisitions

        try:
            found = list_acquisitions([file for files in series for file in files])
        except InputError:
            return []
        # Four series that say nothing of themselves are more likely cines than flow.
        return [_loadable(each) for each in found if each.complete and each.identified]

    def load(self, loadable: Any) -> Any:
        from AortaFlowSegLib.formats.questions import Question
        from AortaFlowSegLib.scene.logic import load

        with errors_shown():
            try:
                return load(loadable.files)
            except Question:
                shown_panel().opening.open(loadable.files)
        return None


def _loadable(acquisition: Any) -> Any:
    loadable = DICOMLoadable()
    loadable.files = [str(file) for file in acquisition.files]
    loadable.name = _("4D flow: {description}").format(description=acquisition.description)
    loadable.tooltip = _("Magnitude and velocity as two sequences, for AortaFlowSeg.")
    loadable.selected, loadable.confidence = True, CONFIDENCE
    return loadable
