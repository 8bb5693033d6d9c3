"""The point, the planes and the landmarks that a user puts on an exam."""

import json
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from aortaflow.anatomy.landmarks import FILE_NAME, Landmarks, Point
from aortaflow.anatomy.regions import Anatomy
from aortaflow.core.arrays import Floats
from aortaflow.corrections.prepared import Prepared
from aortaflow.io.cohort import EXAM_NAMES
from aortaflow.results.measurements import Analysis
from aortaflow.segmentation.edits import Plane
from AortaFlowSegLib.scene.exams import origin_of
from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, add_node, nodes_of_class, remove_node
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.provenance import MOVED_MM
from AortaFlowSegLib.scene.recipes import clicks_in, plane_in, shape_plane
from AortaFlowSegLib.scene.settings import to_json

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


def prepared_for(flow: Node, analysis: Analysis) -> Prepared:
    """The exam as it was corrected for a result."""
    return Preparation.of(flow, parameters=analysis.preparation).run(flow)


def add_plane(flow: Node, analysis: Analysis, point: Floats, normal: Floats | None = None) -> Node:
    """Without a normal, across the centreline where that is nearest: a click in 3D lands on the wall.

    A point in another vessel gets a plane across that one.
    """
    if normal is None:
        other = analysis.with_planes([(point, None)], lambda: prepared_for(flow, analysis)).planes.get(
            "plane_1"
        )
        if other and not other.in_aorta:
            point, normal = other.centre, other.normal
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


# Where the product put the points that are not the user's. A point's description holds its name.
OFFERED = "AortaFlow.offered"
# Where along the centreline a landmark that was not found waits to be dragged.
WAITING_SHARES = {
    "valve": 0.0,
    "sinuses": 0.04,
    "sinotubular_junction": 0.08,
    "brachiocephalic": 0.25,
    "left_subclavian": 0.35,
    "arch_end": 0.4,
    "diaphragm": 0.95,
}


def landmark_names() -> dict[str, str]:
    return {
        "valve": _("Valve"),
        "sinuses": _("Sinuses"),
        "sinotubular_junction": _("Junction"),
        "brachiocephalic": _("Brachiocephalic"),
        "left_subclavian": _("Left subclavian"),
        "arch_end": _("Arch end"),
        "diaphragm": _("Diaphragm"),
    }


def landmarks_of(flow: Node) -> Landmarks:
    placed: dict[str, Point] = {}
    for node in markups_for(flow, LANDMARKS):
        offered = json.loads(node.GetAttribute(OFFERED) or "{}")
        for index in range(node.GetNumberOfControlPoints()):
            name = node.GetNthControlPointDescription(index)
            right, anterior, superior = point = node.GetNthControlPointPositionWorld(index)
            moved = name not in offered or not np.allclose(tuple(point), offered[name], 0, MOVED_MM)
            if name in WAITING_SHARES and moved:
                placed[name] = right, anterior, superior
    return Landmarks(**placed)


def set_landmarks(flow: Node, placed: Landmarks, anatomy: Anatomy | None = None) -> None:
    """Show the user's points and, given the anatomy, the others where it has them."""
    points = placed.given()
    labels, offered = landmark_names(), {}
    for name in WAITING_SHARES.keys() - points.keys() if anatomy else ():
        assert anatomy is not None
        offered[name] = getattr(anatomy.landmarks, name)
        if offered[name] is None:
            line = anatomy.centreline
            offered[name] = line.at(WAITING_SHARES[name] * line.length_mm)[0].tolist()
            labels[name] = _("{name} (unused until moved)").format(name=labels[name])
        elif name in anatomy.estimated and name != "arch_end":  # which is a rule, and nothing to be found
            labels[name] = _("{name} (estimated)").format(name=labels[name])
    remove_markups(flow, LANDMARKS)
    if not points and not offered:
        return
    node = add_markups(flow, LANDMARKS, _("Landmarks"))
    node.SetAttribute(OFFERED, to_json(offered))
    for name, point in sorted((points | offered).items()):
        index = node.AddControlPointWorld(*map(float, point), labels[name])
        node.SetNthControlPointDescription(index, name)
    node.SetFixedNumberOfControlPoints(True)
    display = node.GetDisplayNode()
    # They lie inside the wall.
    display.SetOccludedVisibility(True)
    display.SetOccludedOpacity(1.0)
    display.SetSnapMode(display.SnapModeUnconstrained)


def landmarks_path(flow: Node) -> Path | None:
    """Beside the exam, which in a cohort is where a study looks. None for an exam that came from no file."""
    origin = origin_of(flow)
    if origin is None:
        return None
    path = origin.paths[0]
    exam = next((each for each in (path, *path.parents[:2]) if each.name.lower() in EXAM_NAMES), path)
    return exam.parent / FILE_NAME
