"""What AortaFlowWSS does for the rest of Slicer, whichever module is open. Slicer's start imports this."""

import qt
import slicer
from vtkmodules.util.misc import calldata_type
from vtkmodules.util.vtkConstants import VTK_OBJECT

from AortaFlowSegLib.scene.nodes import Node
from AortaFlowWSSLib.scene.legends import renew_legends

WAIT_MS = 100


def keep_legends_in_new_views() -> None:
    """A layout can add a 3D view at any time, and a loaded scene makes its views after its legends."""

    @calldata_type(VTK_OBJECT)
    def added(scene: object, event: str, node: Node) -> None:
        if node.IsA("vtkMRMLViewNode"):
            qt.QTimer.singleShot(0, _renew_when_stable)

    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, added)


def _renew_when_stable() -> None:
    if slicer.mrmlScene.IsBatchProcessing():
        qt.QTimer.singleShot(WAIT_MS, _renew_when_stable)
    else:
        renew_legends()
