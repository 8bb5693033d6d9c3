"""The point and the planes that a user puts on an exam."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.scene.edits import clicks_in, plane_in, shape_plane
from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, add_node, nodes_of_class, remove_node
from AortaFlowSegLib.segmentation.cleanup.edits import Plane
from AortaFlowWSSLib.analysis import Analysis

USE = "AortaFlow.use"
PROBE, PLANE, PLANE_CLICK, LANDMARKS = "probe", "plane", "plane click", "landmarks"
POINTS, PLANES = "vtkMRMLMarkupsFiducialNode", "vtkMRMLMarkupsPlaneNode"
# Magenta is in neither colour map.
COLOURS = {PROBE: (1.0, 0.2, 0.8), LANDMARKS: (1.0, 0.6, 0.1)}
PLANE_COLOUR = (0.3, 0.7, 1.0)


def markups_for(flow: Node, use: str | None = None) -> list[Node]:
    """Those of one use, or all of this module's."""
    return [
        node
        for node in nodes_of_class("vtkMRMLMarkupsNode")
        if node.GetAttribute(USE) and use in (None, node.GetAttribute(USE))
        if node.GetNodeReference(FLOW_ROLE) is flow
    ]


def add_markups(flow: Node, use: str, name: str) -> Node:
    node = add_node(PLANES if use == PLANE else POINTS, name, flow, helper=True)
    node.SetAttribute(USE, use)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSelectedColor(COLOURS.get(use, PLANE_COLOUR))
    node.GetDisplayNode().SetPointLabelsVisibility(use == LANDMARKS)
    return node


def remove_markups(flow: Node, use: str) -> None:
    for node in markups_for(flow, use):
        remove_node(node)


def clicked_point(flow: Node, use: str) -> Floats | None:
    points = [point for node in markups_for(flow, use) for point in clicks_in(node)]
    return np.array(points[-1]) if points else None


def planes_of(flow: Node) -> tuple[Plane, ...]:
    return tuple(filter(None, map(plane_in, markups_for(flow, PLANE))))


def add_plane(flow: Node, analysis: Analysis, point: Floats, normal: Floats | None = None) -> Node:
    """Without a normal, across the centreline where that is nearest: a click in 3D lands on the wall."""
    if normal is None:
        line = analysis.measured.centreline
        point, normal = line.at(line.station_of(np.array([point], float))[0])
    node = add_markups(flow, PLANE, "Plane")
    shape_plane(node, (tuple(map(float, point)), tuple(map(float, normal))))  # type: ignore[arg-type]
    node.GetDisplayNode().SetPropertiesLabelVisibility(True)
    number_planes(flow)
    return node


def number_planes(flow: Node) -> None:
    """Name them as the tables do."""
    for number, node in enumerate(filter(plane_in, markups_for(flow, PLANE)), 1):
        if node.GetName() != f"Plane {number}":
            node.SetName(f"Plane {number}")
