"""Letting the user place one markups point with the next click in a view."""

import slicer

from AortaFlowSegLib.scene.nodes import Node


def interaction() -> Node:
    """The node that says what a click does. It is modified when placing starts or ends."""
    return slicer.app.applicationLogic().GetInteractionNode()


def start_placing(markups: Node) -> None:
    slicer.modules.markups.logic().SetActiveList(markups)
    interaction().SwitchToSinglePlaceMode()


def stop_placing() -> None:
    interaction().SwitchToViewTransformMode()


def being_placed() -> Node | None:
    if interaction().GetCurrentInteractionMode() != slicer.vtkMRMLInteractionNode.Place:
        return None
    node_id = slicer.app.applicationLogic().GetSelectionNode().GetActivePlaceNodeID()
    return slicer.mrmlScene.GetNodeByID(node_id) if node_id else None
