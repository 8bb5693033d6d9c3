"""The vessels around an aorta: named segments in a node of their own, to which the aorta's refers."""

import json

import numpy as np

from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.vessels import LABELS, OTHER_VESSELS, Vessels
from aortaflow.io.vessels import LOOKS
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.nodes import Node, add_node, nodes_of_class, remove_node
from AortaFlowSegLib.scene.provenance import fingerprints, holder_of, same_fingerprints
from AortaFlowSegLib.scene.segments import SEGMENTATION, add_segment, read_segment
from AortaFlowSegLib.scene.settings import to_json

ROLE = RECORD = "AortaFlow.vessels"
FILL_OPACITY = 0.15


def vessels_node(aorta: Node | None) -> Node | None:
    return None if aorta is None else holder_of(aorta).GetNodeReference(ROLE)


def set_vessels(aorta: Node, vessels: Vessels | None, flow: Node) -> None:
    """In the place of any that the aorta had. They show in the slices; in 3D they would hide its root."""
    remove_node(vessels_node(aorta))
    if vessels is None:
        return
    node = add_node(SEGMENTATION, f"{flows.exam_name(flow)} vessels", flow)
    for key in vessels.names:
        add_segment(node, key, vessels.voxels(key), vessels.grid, name=LOOKS[key][0], colour=LOOKS[key][1])
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(FILL_OPACITY)
    valve = (
        None
        if vessels.valve_ras_mm is None
        else np.array([vessels.valve_ras_mm, vessels.valve_normal]).tolist()
    )
    node.SetAttribute(RECORD, to_json({"valve": valve, "fingerprints": _fingerprints(node)}))
    holder_of(aorta).SetNodeReferenceID(ROLE, node.GetID())


def vessels_of(aorta: Node, grid: Grid) -> Vessels | None:
    """As they are now, with any edits. None if there are none, or a transform may have parted the two."""
    node = vessels_node(aorta)
    if node is None or node.GetParentTransformNode() or aorta.GetParentTransformNode():
        return None
    labels = np.zeros(grid.shape, np.uint8)
    for key in filter(node.GetSegmentation().GetSegment, OTHER_VESSELS):
        voxels, own = read_segment(node, key, under=None)
        labels[Mask(grid=own, voxels=voxels).on(grid).voxels] = LABELS[key]
    valve = json.loads(node.GetAttribute(RECORD))["valve"]
    centre, normal = np.array(valve) if valve else (None, None)
    return Vessels(grid=grid, labels=labels, valve_ras_mm=centre, valve_normal=normal)


def is_edited(node: Node | None) -> bool:
    """Of a node of vessels."""
    return node is not None and not same_fingerprints(
        _fingerprints(node), json.loads(node.GetAttribute(RECORD))["fingerprints"]
    )


def remove_deserted_vessels() -> None:
    """Those whose aorta was deleted go too, unless they hold somebody's work."""
    held = {node.GetNodeReferenceID(ROLE) for node in nodes_of_class("vtkMRMLNode")}
    for node in nodes_of_class(SEGMENTATION):
        if node.GetAttribute(RECORD) and node.GetID() not in held and not is_edited(node):
            remove_node(node)


def remove_before_closing() -> None:
    """Slicer logs errors as it closes a scene in which a node of several segments follows another."""
    for node in nodes_of_class(SEGMENTATION):
        if node.GetAttribute(RECORD):
            remove_node(node)


def _fingerprints(node: Node) -> list[list[float]]:
    return [fingerprints(node, key)[0] for key in node.GetSegmentation().GetSegmentIDs()]
