"""The module's places in the rest of Slicer: Sample Data, the DICOM browser, and drag and drop.

This file is imported as Slicer starts, so it imports no numerics.
"""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from AortaFlowSegLib.panel.window import MODULE, shown_panel

DROPPED_FILES = (".zip", ".seq.nrrd", "dicomdir", ".par", ".rec", "_struct.mat", ".h5", ".hdf5")
# Fewer images than a magnitude and three directions are left to Slicer's own readers.
IMAGE_FILES, FEWEST_IMAGES = (".nii", ".nii.gz", ".nrrd", ".dcm", ".ima"), 4


def register(icon_path: str) -> None:
    """Slicer has made every module's instance by now, though it may not have loaded them all."""
    if hasattr(slicer.modules, "SampleDataInstance"):
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="AortaFlow",
            sampleName="SimulatedAorta",
            uris="simulated",
            fileNames="SimulatedAorta",
            customDownloader=_open_sample,
            thumbnailFileName=icon_path,
        )
    if hasattr(slicer.modules, "DICOMInstance"):
        from AortaFlowSegLib.panel.dicom_plugin import AortaFlowDICOMPlugin

        if not hasattr(slicer.modules, "dicomPlugins"):
            slicer.modules.dicomPlugins = {}
        slicer.modules.dicomPlugins["AortaFlowDICOMPlugin"] = AortaFlowDICOMPlugin


def _open_sample(source: object) -> None:
    shown_panel().opening.open_sample()


class ExamDrop:
    """Offers to open what is dropped on the window. Slicer lists it beside its own readers."""

    def __init__(self, dialog: Any) -> None:
        self._dialog = dialog
        self._paths: list[Path] = []
        dialog.fileType = "AortaFlowExam"
        dialog.description = _("4D flow exam (AortaFlow)")
        dialog.action = slicer.qSlicerFileDialog.Read

    def isMimeDataAccepted(self) -> None:
        urls = self._dialog.mimeData().urls()
        self._paths = [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
        images = sum(path.name.lower().endswith(IMAGE_FILES) for path in self._paths)
        whole = bool(self._paths) and all(map(_could_be_exam, self._paths))
        self._dialog.acceptMimeData(whole or images >= FEWEST_IMAGES)

    def dropEvent(self) -> None:
        """Once the drop is accepted, Slicer lets the other program go on and then calls `execDialog`."""
        self._dialog.dropEvent().accept()

    def execDialog(self) -> bool:
        shown_panel().opening.open(self._paths)
        return True


def _could_be_exam(path: Path) -> bool:
    if (path / MODULE).is_dir():  # this extension, dropped to be installed
        return False
    return path.is_dir() or path.name.lower().endswith(DROPPED_FILES)
