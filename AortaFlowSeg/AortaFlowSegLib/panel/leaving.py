"""The ways on to other modules: to AortaFlowWSS, and to Segment Editor and back."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from AortaFlowSegLib.panel.messages import explain, on
from AortaFlowSegLib.panel.section import Panel, Section, State
from AortaFlowSegLib.scene import flows, views
from AortaFlowSegLib.scene.provenance import provenance_of
from AortaFlowSegLib.scene.segmentations import current_segmentation
from AortaFlowSegLib.scene.sequences import proxy_of
from AortaFlowSegLib.scene.settings import SEG_MODULE

WSS_MODULE = "AortaFlowWSS"
EDITOR_MODULE = "SegmentEditor"


class LeavingSection(Section):
    """Either way, a preview is stored first: the other module gets the contour that is on screen."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.back_button: Any = None
        on(self.ui.continueButton, "clicked()", lambda: panel.contour.apply(self._to_wss))
        on(self.ui.editorButton, "clicked()", lambda: panel.contour.apply(self._to_editor))

    def refresh(self, state: State) -> None:
        obstacle = self.panel.obstacle(state, needs_contour=True)
        absent = slicer.app.moduleManager().module(WSS_MODULE) is None
        explain(
            self.ui.continueButton, _("Add the AortaFlowWSS module to Slicer first.") if absent else obstacle
        )
        explain(self.ui.editorButton, obstacle)

    def forget(self) -> None:
        self.returned()

    def returned(self) -> None:
        if self.back_button is not None:
            self.back_button.hide()
            self.back_button.deleteLater()
            self.back_button = None

    def _to_wss(self) -> None:
        flow = self.panel.flow
        slicer.util.selectModule(WSS_MODULE)
        slicer.util.getModuleWidget(WSS_MODULE).take(flow, current_segmentation(flow))

    def _to_editor(self) -> None:
        flow = self.panel.flow
        node = current_segmentation(flow)
        if made := provenance_of(node):
            views.show_frame(flow, made.frame)
        # Entered without a segmentation, the editor takes the scene's first, perhaps another patient's.
        module = slicer.util.getModuleWidget(EDITOR_MODULE)
        module.editor.setSegmentationNode(node)
        module.editor.setSourceVolumeNode(proxy_of(flows.magnitude_of(flow)))
        slicer.util.selectModule(EDITOR_MODULE)
        self.returned()
        self.back_button = qt.QPushButton(_("Done: back to AortaFlowSeg"))
        self.back_button.toolTip = _("Your edits are already stored in the segmentation.")
        on(self.back_button, "clicked()", lambda: slicer.util.selectModule(SEG_MODULE))
        module.layout.insertWidget(0, self.back_button)
