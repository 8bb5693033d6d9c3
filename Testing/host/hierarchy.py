"""What the desktop's subject hierarchy plugins do as nodes come and go. The wheel has none of them."""

import slicer
import vtk

from host.pythonqt import slot_errors


def watch_hierarchy(scene):
    @vtk.calldata_type(vtk.VTK_OBJECT)
    def added(caller, event, node):
        if node.IsA("vtkMRMLSegmentationNode") and node.GetHideFromEditors():
            node.AddObserver(slicer.vtkSegmentation.SegmentAdded, segment_added)

    def segment_added(node, event):
        """The desktop makes an item for every node but a hidden one."""
        if not scene.GetSubjectHierarchyNode().GetItemByDataNode(node):
            slot_errors.append(f"Slicer logs an error: {node.GetName()} has no subject hierarchy item")

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def leaving(caller, event, node):
        if not scene.IsClosing() and not node.IsA("vtkMRMLSubjectHierarchyNode"):
            hierarchy = scene.GetSubjectHierarchyNode()
            if item := hierarchy.GetItemByDataNode(node):
                hierarchy.RemoveItem(item, False, False)

    scene.AddObserver(scene.NodeAddedEvent, added)
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, leaving)
