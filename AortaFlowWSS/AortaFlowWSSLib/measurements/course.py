"""Which way a vessel runs, and where points lie along and around it."""

from dataclasses import replace

import numpy as np

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.regions import Anatomy, Landmarks, find_anatomy
from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.mask import Mask
from AortaFlowWSSLib.measurements.cycle import Cycle
from AortaFlowWSSLib.measurements.lumen import Lumen

# A few thousand voxels settle which way the blood goes.
DIRECTION_VOXELS = 3000


def downstream_anatomy(mask: Mask, landmarks: Landmarks | None, lumen: Lumen, cycle: Cycle) -> Anatomy:
    """A mask's anatomy. The shape of a plain tube has no upstream end, so its net flow decides."""
    anatomy = find_anatomy(mask, landmarks)
    if len(anatomy.spans_mm) > 1:
        return anatomy
    line = anatomy.centreline
    some = np.flatnonzero(lumen.inside)[:: 1 + int(lumen.inside.sum()) // DIRECTION_VOXELS]
    _, tangents = line.at(line.station_of(lumen.points[some]))
    if np.sum(cycle.mean(lumen.velocity[:, some]) * tangents) >= 0:
        return anatomy
    return replace(anatomy, centreline=line.reversed())


def facing_like(anatomy: Anatomy, reference: Centreline) -> Anatomy:
    """With its centreline turned, if need be, to run the way of another."""
    line = anatomy.centreline
    _, tangents = reference.at(reference.station_of(line.points))
    return anatomy if np.sum(tangents * line.tangents) >= 0 else replace(anatomy, centreline=line.reversed())


def bend_normal(line: Centreline) -> Floats:
    """The normal of the plane that the centreline bends in, such that tangent × normal points outward."""
    offsets = line.points - line.points.mean(axis=0)
    normal = np.linalg.eigh(offsets.T @ offsets)[1][:, 0]
    return normal if np.sum(np.cross(line.tangents, normal) * offsets) >= 0 else -normal


def around_axes(line: Centreline, tangents: Floats) -> tuple[Floats, Floats]:
    """At tangents of a line, the directions of 0° (the outer curve) and 90°."""
    outer = unit(np.cross(tangents, bend_normal(line)))
    return outer, np.cross(tangents, outer)


def along_and_around(line: Centreline, points: Floats) -> tuple[Floats, Floats]:
    """Distance along the line in mm, and angle from the outer curve, clockwise looking downstream."""
    stations = line.station_of(points)
    centres, tangents = line.at(stations)
    outer, beside = (np.vecdot(points - centres, axis) for axis in around_axes(line, tangents))
    return stations, np.degrees(np.arctan2(beside, outer))
