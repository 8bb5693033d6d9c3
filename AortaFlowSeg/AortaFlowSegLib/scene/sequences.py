"""Slicer's sequences, the browsers that play them and the proxies that show their current frame.

A proxy loses its attributes at each frame, so facts are kept on the sequence. Only proxies show in the tree.
"""

import slicer

from AortaFlowSegLib.scene.nodes import Node, add_node, unused_name

SEQUENCE_SUFFIX = " sequence"


def data_nodes(sequence: Node) -> list[Node]:
    return [sequence.GetNthDataNode(index) for index in range(sequence.GetNumberOfDataNodes())]


def browser_of(sequence: Node | None) -> Node:
    """None if no browser plays it."""
    return sequence and slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)


def proxy_of(sequence: Node | None) -> Node:
    browser = browser_of(sequence)
    return browser and browser.GetProxyNode(sequence)


def sequence_behind(proxy: Node | None) -> Node:
    """None for a node that is no proxy."""
    browser = proxy and slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(proxy)
    return browser and browser.GetSequenceNode(proxy)


def add_sequence_like(flow: Node, name: str) -> Node:
    """An empty sequence that can play with the flow. Its proxy will have the name."""
    sequence = add_node("vtkMRMLSequenceNode", unused_name(name) + SEQUENCE_SUFFIX, flow, listed=False)
    sequence.SetIndexName(flow.GetIndexName())
    sequence.SetIndexUnit(flow.GetIndexUnit())
    sequence.SetIndexType(flow.GetIndexType())
    return sequence


def set_frame(sequence: Node, index_value: str, node: Node) -> None:
    """A sequence would copy the node's data, so an empty one goes in and then shares it."""
    sequence.SetDataNodeAtValue(type(node)(), index_value).CopyContent(node, False)


def play_with(sequence: Node, flow: Node, *, save_changes: bool = False) -> Node:
    """Add a sequence to the flow's browser, which is made if there is none. Returns the sequence's proxy."""
    browser = browser_of(flow)
    if browser is None:
        browser = add_node(
            "vtkMRMLSequenceBrowserNode", f"{flow.GetName()} player", flow, helper=True, listed=False
        )
        browser.SetAndObserveMasterSequenceNodeID(flow.GetID())
    if not browser.IsSynchronizedSequenceNode(sequence, True):
        browser.AddSynchronizedSequenceNode(sequence)
    browser.SetSaveChanges(sequence, save_changes)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    proxy = browser.GetProxyNode(sequence)
    name = sequence.GetName()
    proxy.SetName(name.removesuffix(SEQUENCE_SUFFIX) if name.endswith(SEQUENCE_SUFFIX) else f"{name} frame")
    return proxy
