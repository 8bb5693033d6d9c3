"""Writing the contour to a file."""

from dataclasses import replace
from pathlib import Path

from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.io.masks import MASK_EXTENSIONS, write_mask
from AortaFlowSegLib.panel.messages import ask_save_path, explain, on, say
from AortaFlowSegLib.panel.packages import ensure_pydicom
from AortaFlowSegLib.panel.section import Panel, Section, State
from AortaFlowSegLib.scene.exams import input_files, origin_of, times_ms_of
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.segmentations import current_segmentation


class ExportingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        on(self.ui.exportButton, "clicked()", lambda: panel.contour.apply(self._export_mask))
        on(self.ui.dicomButton, "clicked()", lambda: panel.contour.apply(self._export_dicom))
        self.forget()

    def refresh(self, state: State) -> None:
        obstacle = self.panel.obstacle(state, needs_contour=True)
        explain(self.ui.exportButton, obstacle)
        if not obstacle and "DICOM" not in self.panel.settings.value("format", ""):
            obstacle = _("This exam was not opened from DICOM files.")
        explain(self.ui.dicomButton, obstacle)
        explain(self.ui.identifyBox, obstacle)

    def forget(self) -> None:
        say(self.ui.exportStatus)
        self.ui.identifyBox.checked = False

    def _stored(self) -> Mask:
        return mask_of(current_segmentation(self.panel.flow), flow=self.panel.flow)

    def _ask_path(self, extensions: tuple[str, ...]) -> Path | None:
        return ask_save_path(self.panel.form, _("Export"), "aorta", extensions)

    def _export_mask(self) -> None:
        flow, mask = self.panel.flow, self._stored()
        moving = mask.every_frame is not None
        still = tuple(each for each in MASK_EXTENSIONS if each != ".seq.nrrd")
        if path := self._ask_path((".seq.nrrd", *still) if moving else still):
            self.panel.runner.start(
                write_mask,
                mask,
                path,
                times_ms=times_ms_of(flow),
                inputs=input_files(flow),
                overwrite=True,  # the dialog has asked
                then=lambda result: self._written(path, mask),
            )

    def _export_dicom(self) -> None:
        ensure_pydicom()
        from aortaflow.io.dicom_seg import write_dicom_seg

        mask, origin = self._stored(), origin_of(self.panel.flow)
        if origin is None or not all(path.exists() for path in origin.paths):
            raise InputError(
                _("The exam's DICOM files are no longer where they were opened. Open them again.")
            )
        if path := self._ask_path((".dcm",)):
            self.panel.runner.start(
                write_dicom_seg,
                replace(mask, every_frame=None),
                origin.source,
                path,
                origin.parameters,
                identify=self.ui.identifyBox.checked,
                overwrite=True,
                then=lambda result: self._written(path, mask),
            )

    def _written(self, path: Path, mask: Mask) -> None:
        partial = mask.every_frame is not None and not path.name.lower().endswith(".seq.nrrd")
        only = _("It holds one frame; .seq.nrrd holds them all.") if partial else ""
        say(self.ui.exportStatus, _("Written: {path}").format(path=path), only)
