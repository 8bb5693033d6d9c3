"""Stand-ins for Slicer's MRML widgets."""

import slicer
import vtk
from PySide6 import QtWidgets

from host.stand_in import StandIn, stored


class qMRMLWidget(StandIn, QtWidgets.QWidget):
    """Like the real one, it does not hand the scene on to the widgets inside it."""

    offers = "mrmlScene() setMRMLScene(vtkMRMLScene*)"
    _scene = None

    def mrmlScene(self):
        return self._scene

    def setMRMLScene(self, scene):
        self._scene = scene


class qMRMLNodeComboBox(StandIn, QtWidgets.QWidget):
    """Follows the scene. Without `noneEnabled` it picks a node itself, and signals that."""

    offers = """addEnabled currentNodeID noneDisplay noneEnabled nodeTypes removeEnabled renameEnabled
        showChildNodeTypes showHidden addAttribute(QString,QString,QVariant=) currentNode() nodeCount()
        nodeFromIndex(int) setCurrentNode(vtkMRMLNode*) setMRMLScene(vtkMRMLScene*)"""
    signals = "currentNodeChanged(vtkMRMLNode*) nodeActivated(vtkMRMLNode*)"
    addEnabled = stored(True)
    removeEnabled = stored(True)
    renameEnabled = stored(False)
    noneDisplay = stored("None", "_refill")
    noneEnabled = stored(False, "_refill")
    nodeTypes = stored((), "_refill")
    showChildNodeTypes = stored(True, "_refill")
    showHidden = stored(False, "_refill")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._current, self._attributes = None, None, {}
        self._box = QtWidgets.QComboBox(minimumContentsLength=8)
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)

    def setMRMLScene(self, scene):
        self._scene = scene
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        tags = [scene.AddObserver(event, lambda *_: self._refill()) for event in events]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])
        self._refill()

    def addAttribute(self, kind, name, value=None):
        assert kind in self.nodeTypes, "Slicer ignores a filter on a type that is not listed yet"
        self._attributes[kind] = (name, value)
        self._refill()

    def currentNode(self):
        return self._current

    def nodeCount(self):
        return len(self._nodes())

    def nodeFromIndex(self, index):
        return self._nodes()[index]

    def setCurrentNode(self, node):
        nodes = self._nodes()
        if node not in nodes:
            node = None if self.noneEnabled or not nodes else nodes[0]
        changed, self._current = node is not self._current, node
        self._box.clear()
        self._box.addItem(node.GetName() if node else self.noneDisplay)
        if changed:
            self.send("currentNodeChanged(vtkMRMLNode*)", node)

    currentNodeID = property(
        lambda self: self._current.GetID() if self._current else "",
        lambda self, node_id: self.setCurrentNode(self._scene.GetNodeByID(node_id)),
    )

    def pick(self, node):
        assert node is None or node in self._nodes(), f"{node.GetName()} is not in the list"
        self.setCurrentNode(node)
        self.send("nodeActivated(vtkMRMLNode*)", node)

    def _refill(self):
        if self._scene and not self._scene.IsBatchProcessing():
            self.setCurrentNode(self._current)

    def _nodes(self):
        return [node for node in (self._scene.GetNodes() if self._scene else ()) if self._lists(node)]

    def _lists(self, node):
        for kind in self.nodeTypes:
            if node.IsA(kind) if self.showChildNodeTypes else node.GetClassName() == kind:
                name, wanted = self._attributes.get(kind, (None, None))
                value = node.GetAttribute(name) if name else ""
                shown = self.showHidden or not node.GetHideFromEditors()
                return shown and value is not None and wanted in (None, value)
        return False


class qMRMLSequenceBrowserPlayWidget(qMRMLWidget):
    offers = "RecordingControlsVisible setMRMLSequenceBrowserNode(vtkMRMLNode*)"
    RecordingControlsVisible = stored(True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self.browser = None
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for picture in ("SkipBackward", "SeekBackward", "Play", "SeekForward", "SkipForward"):
            icon = self.style().standardIcon(getattr(QtWidgets.QStyle, f"SP_Media{picture}"))
            layout.addWidget(QtWidgets.QToolButton(icon=icon))
        layout.addWidget(QtWidgets.QDoubleSpinBox(suffix="fps", decimals=1, value=10))
        layout.addWidget(
            QtWidgets.QToolButton(icon=self.style().standardIcon(QtWidgets.QStyle.SP_BrowserReload))
        )
        layout.addStretch()

    def setMRMLSequenceBrowserNode(self, browser):
        self.browser = browser


class qMRMLSegmentEditorWidget(qMRMLWidget):
    offers = "setSegmentationNode(vtkMRMLNode*) setSourceVolumeNode(vtkMRMLNode*)"
    segmentation = source = None

    def setSegmentationNode(self, node):
        self.segmentation = node

    def setSourceVolumeNode(self, node):
        assert self.segmentation, "Slicer ignores a source volume until it has a segmentation"
        self.source = node

    def erase(self, centre, radius_mm):
        """One dab of the Erase effect's spherical brush on the first segment."""
        brush = vtk.vtkImageEllipsoidSource()
        to_ijk = vtk.vtkMatrix4x4()
        self.source.GetRASToIJKMatrix(to_ijk)
        brush.SetWholeExtent(self.source.GetImageData().GetExtent())
        brush.SetCenter(to_ijk.MultiplyPoint([*centre, 1])[:3])
        brush.SetRadius([radius_mm / spacing for spacing in self.source.GetSpacing()])
        brush.SetInValue(0)
        brush.SetOutValue(1)
        brush.Update()
        kept = slicer.vtkOrientedImageData()
        kept.ShallowCopy(brush.GetOutput())
        to_ijk.Invert()
        kept.SetImageToWorldMatrix(to_ijk)
        logic = slicer.vtkSlicerSegmentationsModuleLogic
        segment = self.segmentation.GetSegmentation().GetNthSegmentID(0)
        assert logic.SetBinaryLabelmapToSegment(kept, self.segmentation, segment, logic.MODE_MERGE_MIN)
