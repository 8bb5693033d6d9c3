"""Adding, grouping and removing nodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import slicer

Node = Any  # a vtkMRMLNode; Slicer's wrappers carry no types

# What was made for a flow refers to it. Helpers are the nodes that mean nothing without it.
FLOW_ROLE = "AortaFlow.flow"
HELPER = "AortaFlow.isHelper"


def in_scene(node: Node | None) -> bool:
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def nodes_of_class(kind: str) -> list[Node]:
    return [node for node in slicer.mrmlScene.GetNodes() if node.IsA(kind)]


def attributes_of(node: Node) -> dict[str, str]:
    return {name: node.GetAttribute(name) for name in node.GetAttributeNames() or ()}


def add_node(kind: str, name: str, flow: Node, *, helper: bool = False, listed: bool = True) -> Node:
    """A new node that belongs to a flow."""
    node = new_node(kind, unused_name(name), listed=listed)
    attach(node, flow, helper=helper)
    return node


def new_node(kind: str, name: str, *, listed: bool) -> Node:
    """What a user cannot look at is not `listed` in the Data module. It is still in its folder."""
    scene, hierarchy = slicer.mrmlScene, slicer.vtkMRMLSubjectHierarchyConstants
    node = scene.CreateNodeByClass(kind)
    node.UnRegister(None)
    node.SetName(name)
    if not listed:  # first, since a tree does not notice a later change
        node.SetAttribute(hierarchy.GetSubjectHierarchyExcludeFromTreeAttributeName(), "1")
    return scene.AddNode(node)


def unused_name(name: str, suffix: str = "") -> str:
    """With a number only while the name, with its suffix, is taken. Slicer's own would count for ever."""
    candidates = (name if number == 1 else f"{name} {number}" for number in count(1))
    return next(each for each in candidates if slicer.mrmlScene.GetFirstNodeByName(each + suffix) is None)


def attach(node: Node, flow: Node, *, helper: bool = False) -> None:
    """File a node in the flow's folder, to be hidden while another exam is shown.

    `remove_orphans` takes a helper away once its flow has been deleted.
    """
    node.SetNodeReferenceID(FLOW_ROLE, flow.GetID())
    if helper:
        node.SetAttribute(HELPER, "true")
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(flow)
    if item and not node.GetHideFromEditors():
        put_in_folder(node, hierarchy.GetItemParent(item))


def set_visible(node: Node | None, visible: bool) -> None:
    if node is not None and node.IsA("vtkMRMLDisplayableNode"):
        node.SetDisplayVisibility(visible)


def put_in_folder(node: Node, folder: int) -> None:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    # The desktop makes a node's item as the node is added; without it there is none yet.
    hierarchy.SetItemParent(hierarchy.GetItemByDataNode(node) or hierarchy.CreateItem(folder, node), folder)


def add_passing_item(node: Node) -> None:
    """For a hidden node. The desktop logs an error at each change to a segmentation that has no item."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    hierarchy.SetItemAttribute(hierarchy.CreateItem(hierarchy.GetSceneItemID(), node), HELPER, "true")


def remove_node(node: Node | None) -> None:
    """Remove a node with its display and storage nodes."""
    if node is None or not in_scene(node):
        return
    parts = [
        node.GetNthNodeReference(role, index)
        for role in ("display", "storage")
        for index in range(node.GetNumberOfNodeReferences(role))
    ]
    for each in (node, *parts):
        if in_scene(each):
            slicer.mrmlScene.RemoveNode(each)


def remove_orphans() -> None:
    for node in nodes_of_class("vtkMRMLNode"):
        if node.GetAttribute(HELPER) and in_scene(node) and node.GetNodeReference(FLOW_ROLE) is None:
            remove_node(node)
    # A saved scene keeps the item of a node that was not saved.
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    items: list[int] = []
    hierarchy.GetItemChildren(hierarchy.GetSceneItemID(), items)
    for item in items:
        if hierarchy.GetItemAttribute(item, HELPER) and hierarchy.GetItemDataNode(item) is None:
            hierarchy.RemoveItem(item)


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """If the block fails, the nodes that it added are removed again."""
    before = set(nodes_of_class("vtkMRMLNode"))
    try:
        yield
    except BaseException:
        for node in reversed(nodes_of_class("vtkMRMLNode")):
            if node not in before and not node.GetSingletonTag():
                remove_node(node)
        raise
