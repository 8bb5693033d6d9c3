"""The valve, the arch's end and the diaphragm as points to drag. Only a moved point is the user's."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from AortaFlowSegLib.anatomy.landmarks import FILE_NAME, Landmarks, Point
from AortaFlowSegLib.anatomy.regions import Anatomy
from AortaFlowSegLib.formats.cohort import EXAM_NAMES
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.provenance import MOVED_MM
from AortaFlowSegLib.scene.settings import to_json
from AortaFlowSegLib.scene.sources import origin_of
from AortaFlowWSSLib.scene.markups import LANDMARKS, add_markups, markups_for, remove_markups

# Where the product put the points that are not the user's. A point's description holds its name.
OFFERED = "AortaFlow.offered"
# Where along the centreline a landmark that was not found waits to be dragged.
WAITING_SHARES = {"valve": 0.0, "arch_end": 0.4, "diaphragm": 0.95}


def landmark_names() -> dict[str, str]:
    return {"valve": _("Valve"), "arch_end": _("Arch end"), "diaphragm": _("Diaphragm")}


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
    points = {name: point for name, point in asdict(placed).items() if point is not None}
    labels, offered = landmark_names(), {}
    for name in WAITING_SHARES.keys() - points.keys() if anatomy else ():
        assert anatomy is not None
        offered[name] = getattr(anatomy.landmarks, name)
        if offered[name] is None:
            line = anatomy.centreline
            offered[name] = line.at(WAITING_SHARES[name] * line.length_mm)[0].tolist()
            labels[name] = _("{name} (unused until moved)").format(name=labels[name])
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
