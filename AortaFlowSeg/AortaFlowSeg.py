"""The classes that Slicer looks for. The work is in AortaFlowSegLib, which is imported on first use."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from AortaFlowSegLib.panel.integration import ExamDrop, register


class AortaFlowSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("AortaFlowSeg")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        # No dependencies: they would load early, and their file readers would then take .mrb and .stl files.
        parent.contributors = ["The AortaFlow contributors"]
        parent.helpText = _("Open a 4D flow MRI exam and segment its aorta. Then go on to AortaFlowWSS.")
        parent.acknowledgementText = _("For research use. This is not a medical device.")

    def setup(self) -> None:
        """Slicer calls this as it loads the module: at its start, or when the folder is dropped."""
        register(self.resourcePath("Icons/AortaFlowSeg.svg"))


class AortaFlowSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from AortaFlowSegLib.panel.segmentation_panel import SegmentationPanel

        super().setup()
        self.logic = AortaFlowSegLogic()
        self.panel = SegmentationPanel(self.resourcePath("UI/AortaFlowSeg.ui"), self.layout)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


class AortaFlowSegLogic(ScriptedLoadableModuleLogic):
    """For the console. Bad input raises InputError and leaves the scene as it was."""

    def load(self, path: Any, **parameters: Any) -> Any:
        """Open a folder, zip or file; returns the velocity sequence, uncorrected. Takes venc, rr_ms, ..."""
        from AortaFlowSegLib.panel.packages import ensure_pydicom, offering_packages
        from AortaFlowSegLib.scene.logic import load

        ensure_pydicom()
        return offering_packages(lambda: load(path, **parameters))

    def segment(self, flow: Any, **parameters: Any) -> Any:
        """Returns a new segmentation node. Takes method, frame, corrections and every other parameter."""
        from aortaflow.segmentation.parameters import SegmentationParameters
        from AortaFlowSegLib.panel.packages import ensure_method
        from AortaFlowSegLib.scene.logic import segment

        ensure_method(SegmentationParameters.picked_from(parameters).method)
        return segment(flow, **parameters)


class AortaFlowSegFileDialog(ExamDrop):
    """Slicer hands this class what is dropped on its window."""


class AortaFlowSegTest(ScriptedLoadableModuleTest):
    def runTest(self, **options: Any) -> None:
        from AortaFlowSegLib.panel.self_test import run_self_test

        run_self_test(self.delayDisplay)
        print("AortaFlowSeg: test passed")
