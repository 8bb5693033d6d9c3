"""Models that have a mesh per frame, and play with an exam."""

from collections.abc import Iterable
from typing import Any

import slicer

from AortaFlowSegLib.scene.nodes import HELPER, Node, attach, nodes_of_class, remove_node
from AortaFlowSegLib.scene.sequences import add_sequence_like, browser_of, play_with, set_frame

# A model that the user deletes leaves its display node and its legend behind.
DISPLAY_ROLE = "AortaFlow.proxyDisplay"


def add_film(meshes: Iterable[Any], name: str, flow: Node, description: str = "") -> tuple[Node, Node]:
    """The sequence, and the model that shows its current frame, which is hidden at first.

    Both go when the flow is deleted, or the model would be seen over the next patient's images.
    """
    sequence = add_sequence_like(flow, name)
    sequence.SetAttribute(HELPER, "true")
    for index, mesh in enumerate(meshes):
        frame = slicer.vtkMRMLModelNode()
        frame.SetAndObserveMesh(mesh)
        frame.SetDescription(description)
        frame.SetAttribute(HELPER, "true")  # the proxy takes its attributes from each frame
        set_frame(sequence, flow.GetNthIndexValue(index), frame)
    model = play_with(sequence, flow)
    attach(model, flow)
    model.CreateDefaultDisplayNodes()
    model.SetDisplayVisibility(False)
    sequence.SetNodeReferenceID(DISPLAY_ROLE, model.GetDisplayNodeID())
    return sequence, model


def remove_film(sequence: Node | None, model: Node | None) -> None:
    display = sequence and sequence.GetNodeReference(DISPLAY_ROLE)
    legends = nodes_of_class("vtkMRMLColorLegendDisplayNode") if display else []
    parts = [display, *(each for each in legends if each.GetPrimaryDisplayNode() is display)]
    if browser := browser_of(sequence):
        assert sequence is not None
        # The browser makes a new proxy for one that was deleted.
        proxy = browser.GetProxyNode(sequence)
        browser.RemoveSynchronizedSequenceNode(sequence.GetID())
        remove_node(proxy)
    for node in (model, sequence, *parts):
        remove_node(node)
