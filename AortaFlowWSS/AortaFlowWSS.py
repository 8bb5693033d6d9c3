"""The classes that Slicer looks for. The work is in AortaFlowWSSLib, which is imported on first use."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class AortaFlowWSS(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("AortaFlowWSS")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        parent.dependencies = ["AortaFlowSeg"]  # and none of Slicer's; see that module
        parent.contributors = ["The AortaFlow contributors"]
        parent.helpText = _(
            "Map the wall shear stress of a segmented aorta, and measure its flow, diameter and pressure."
        )
        parent.acknowledgementText = _("For research use. This is not a medical device.")

    def setup(self) -> None:
        from AortaFlowWSSLib.panel.integration import keep_legends_in_new_views

        keep_legends_in_new_views()


class AortaFlowWSSWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from AortaFlowWSSLib.panel.shear_panel import ShearPanel

        super().setup()
        self.logic = AortaFlowWSSLogic()
        self.panel = ShearPanel(self.resourcePath("UI/AortaFlowWSS.ui"), self.layout)

    def take(self, flow: Any, segmentation: Any) -> None:
        """AortaFlowSeg hands its result over here."""
        self.panel.take(flow, segmentation)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


class AortaFlowWSSLogic(ScriptedLoadableModuleLogic):
    """For the console. Bad input raises InputError and leaves the scene as it was."""

    def compute(self, flow: Any, aorta: Any, truth: Any = None, **parameters: Any) -> Any:
        """Returns a result with model, table, regions, warnings and analysis. A list of truths is merged.

        Takes estimator, viscosity_cp, frame, corrections, label, truth_label, landmarks, planes, ...
        """
        from AortaFlowSegLib.panel.packages import offering_packages
        from AortaFlowWSSLib.scene.logic import compute

        return offering_packages(lambda: compute(flow, aorta, truth, **parameters))

    def result(self, flow: Any) -> Any:
        """The exam's latest result, from the panel, the console or a saved scene. None if it has none."""
        from AortaFlowWSSLib.scene.logic import result_of

        return result_of(flow)

    def show_pathlines(self, result: Any, plane: str | None = None) -> Any:
        """Returns a model that plays with the beat: from the whole lumen, or from a plane of this name."""
        from AortaFlowWSSLib.scene.logic import show_pathlines

        return show_pathlines(result, plane)

    def export(
        self,
        result: Any,
        folder: Any,
        *,
        report: bool = True,
        identify: bool = False,
        overwrite: bool = False,
        movie: bool = False,
        paraview: bool = False,
        pathlines_from: str | None = None,
    ) -> None:
        """Write the files that `aortaflow wss` writes."""
        from AortaFlowWSSLib.panel.exporting import ensure_drawing
        from AortaFlowWSSLib.scene.logic import export

        ensure_drawing(report=report, movie=movie)
        options = {"report": report, "movie": movie, "paraview": paraview, "pathlines_from": pathlines_from}
        export(result, folder, identify=identify, overwrite=overwrite, **options)


class AortaFlowWSSTest(ScriptedLoadableModuleTest):
    def runTest(self, **options: Any) -> None:
        from AortaFlowWSSLib.panel.self_test import run_self_test

        run_self_test(self.delayDisplay)
        self.delayDisplay("Test passed")
        print("AortaFlowWSS: test passed")
