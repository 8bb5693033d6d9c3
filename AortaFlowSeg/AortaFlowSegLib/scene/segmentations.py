"""Masks as segmentation nodes: those that are stored, and those only shown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import slicer

from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.io.masks import SEGMENT_COLOUR, SEGMENT_NAME, TERMINOLOGY, mask_attributes
from AortaFlowSegLib.scene import flows, provenance
from AortaFlowSegLib.scene.nodes import (
    FLOW_ROLE,
    Node,
    add_node,
    add_passing_item,
    all_or_nothing,
    attach,
    in_scene,
    nodes_of_class,
    remove_node,
    set_visible,
)
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segments import SEGMENTATION, Colour, fill_volume, set_window, write_segment
from AortaFlowSegLib.scene.sequences import (
    SEQUENCE_SUFFIX,
    add_sequence_like,
    browser_of,
    play_with,
    sequence_behind,
    set_frame,
)
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowSegLib.scene.vessels import is_edited, remove_deserted_vessels, set_vessels, vessels_node

CURRENT_ROLE = "segmentation"
MOVING = "AortaFlow.isMoving"
# Faint, so that the wall can be judged against the image under it.
FILL_OPACITY = 0.08
TRUTH_COLOUR = (0.35, 0.8, 0.45)


def current_segmentation(flow: Node) -> Node | None:
    """The segmentation last made or chosen for this flow."""
    return Settings(SEG_MODULE, flow).node(CURRENT_ROLE)


def make_current(flow: Node, node: Node | None) -> None:
    for aorta, visible in ((current_segmentation(flow), False), (node, True)):
        set_visible(aorta, visible)
        set_visible(vessels_node(aorta), visible)
    Settings(SEG_MODULE, flow).set_node(CURRENT_ROLE, node)


def add_mask(
    mask: Mask,
    flow: Node,
    *,
    recipe: Recipe | None = None,
    name: str = "aorta",
    colour: Colour = SEGMENT_COLOUR,
    frames: Sequence[Node] = (),
) -> Node:
    """A new segmentation node. For a moving wall, the proxy of a sequence that plays with the flow.

    Its `moving_frames` are made here unless they are given.
    """
    name = f"{flows.exam_name(flow)} {name}"
    with all_or_nothing():
        if mask.every_frame is None:
            node = add_node(SEGMENTATION, name, flow)
            _write_aorta(node, mask, colour)
        else:
            node = _add_moving(frames or list(moving_frames(mask, colour)), flow, name)
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetOpacity2DFill(FILL_OPACITY)
        node.GetDisplayNode().SetSliceIntersectionThickness(2)
        _record(node, mask, flow, recipe)
    return node


def store_mask(mask: Mask, flow: Node, recipe: Recipe, frames: Sequence[Node] = ()) -> Node:
    """Make a mask the flow's current segmentation. It takes the former's place only if that loses no work."""
    former = current_segmentation(flow)
    expendable = former is not None and is_expendable(former)
    if expendable and mask.every_frame is None and sequence_behind(former) is None:
        node = former
        _write_aorta(node, mask, SEGMENT_COLOUR)
        _record(node, mask, flow, recipe)
    else:
        if expendable:
            remove_node(vessels_node(former))
            _remove(former)
        node = add_mask(mask, flow, recipe=recipe, frames=frames)
    make_current(flow, node)
    return node


def moving_frames(mask: Mask, colour: Colour = SEGMENT_COLOUR) -> Iterator[Node]:
    """A segmentation for each frame of a moving wall, outside the scene."""
    assert mask.every_frame is not None
    for voxels in mask.every_frame:
        frame = slicer.vtkMRMLSegmentationNode()
        _write_aorta(frame, replace(mask, voxels=voxels), colour)
        frame.SetAttribute(MOVING, "true")  # the proxy takes its attributes from each frame
        yield frame


def remove_deleted_contours() -> None:
    """The browser replaces a deleted proxy by one with its sequence's name. The user meant both to go."""
    for node in nodes_of_class(SEGMENTATION):
        remade = node.GetName().endswith(SEQUENCE_SUFFIX) and node.GetNodeReference(FLOW_ROLE) is None
        if remade and node.GetAttribute(MOVING):
            _remove(node)
    remove_deserted_vessels()


def is_expendable(node: Node) -> bool:
    """Whether the node holds nothing but what its recipe would make again."""
    made = provenance.provenance_of(node)
    alone = all(frame.GetSegmentation().GetNumberOfSegments() == 1 for frame in provenance.frames_of(node))
    repeatable = made is not None and made.recipe is not None and alone
    return repeatable and provenance.is_untouched(node) and not is_edited(vessels_node(node))


def _write_aorta(node: Node, mask: Mask, colour: Colour) -> None:
    segment = write_segment(node, mask.voxels, mask.grid, name=SEGMENT_NAME, colour=colour)
    segment.SetTerminology(TERMINOLOGY)
    for key, text in mask_attributes(mask).items():
        if text:
            segment.SetTag(key, text)


def _add_moving(frames: Sequence[Node], flow: Node, name: str) -> Node:
    if len(frames) != flow.GetNumberOfDataNodes():
        raise InputError(f"The mask has {len(frames)} frames and the exam {flow.GetNumberOfDataNodes()}.")
    sequence = add_sequence_like(flow, name)
    for index, frame in enumerate(frames):
        set_frame(sequence, flow.GetNthIndexValue(index), frame)
    # Without saved changes, hand edits would vanish at the next frame.
    proxy = play_with(sequence, flow, save_changes=True)
    attach(proxy, flow)
    return proxy


def _record(node: Node, mask: Mask, flow: Node, recipe: Recipe | None) -> None:
    provenance.record(node, mask, flows.exam_checksum(flow), recipe)
    set_vessels(node, mask.vessels, flow)


def _remove(node: Node) -> None:
    sequence = sequence_behind(node)
    if sequence is not None:
        browser_of(sequence).RemoveSynchronizedSequenceNode(sequence.GetID())
    remove_node(sequence)
    remove_node(node)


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
