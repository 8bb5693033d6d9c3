"""Things drawn for a flow that are worked out again when needed, and so are not saved with the scene."""

import numpy as np
import slicer

from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.scene.images import fill_volume, set_window
from AortaFlowSegLib.scene.nodes import Node, add_passing_item, attach, in_scene, remove_node
from AortaFlowSegLib.scene.segments import Colour, write_segment


class Overlay:
    """Owns at most one node, which selectors do not list."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._node: Node | None = None

    @property
    def node(self) -> Node | None:
        return self._node if in_scene(self._node) else None

    def show_mask(self, mask: Mask, flow: Node, colour: Colour, *, fill: float, surface: bool) -> Node:
        node = self.node or self._add(slicer.vtkMRMLSegmentationNode(), flow)
        write_segment(node, mask.voxels, mask.grid, name=self._name, colour=colour)
        node.GetDisplayNode().SetOpacity2DFill(fill)
        node.GetDisplayNode().SetSliceIntersectionThickness(2)
        if surface:
            node.CreateClosedSurfaceRepresentation()
        return node

    def show_image(self, image: np.ndarray, grid: Grid, flow: Node) -> None:
        node = self.node or self._add(slicer.vtkMRMLScalarVolumeNode(), flow)
        set_window(fill_volume(node, image, grid))
        slicer.util.setSliceViewerLayers(background=node)

    def remove(self) -> None:
        remove_node(self._node)
        self._node = None

    def _add(self, node: Node, flow: Node) -> Node:
        node.SetName(self._name)
        node.SetHideFromEditors(True)
        node.SetSaveWithScene(False)
        self._node = slicer.mrmlScene.AddNode(node)
        add_passing_item(node)
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSaveWithScene(False)
        attach(node, flow, helper=True)
        return node
