"""Cutting a vessel at a plane, without touching the other limb of the arch that the plane also meets."""

import numpy as np

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.regions import FARTHEST_LANDMARK_MM
from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.segmentation.cleanup.edits import Plane

PLANE_REACH_MM = 25.0  # along the vessel: how far a tilted plane decides


def ahead_of(points: Floats, along_mm: Floats, centre: Floats, normal: Floats) -> Booleans:
    """Which points lie on the normal's side, given how far along the vessel each is from the plane."""
    return np.where(np.abs(along_mm) < PLANE_REACH_MM, (points - centre) @ normal >= 0, along_mm > 0)


def ended_at(
    voxels: Booleans, grid: Grid, line: Centreline, plane: Plane, flowing: Booleans, *, name: str
) -> Booleans:
    """The vessel from a plane on, in the line's direction.

    To a plane that lies before its start, the vessel is carried on through the `flowing` voxels.
    """
    centre, normal = np.array(plane[0], float), unit(np.array(plane[1], float))
    distance = np.linalg.norm(line.points - centre, axis=1).min()
    if not distance <= FARTHEST_LANDMARK_MM:
        raise InputError(f"The {name} plane is {distance:.0f} mm from the aorta. Move it closer.")
    station = float(line.station_of(centre[None])[0])
    start, tangent = line.at(station)
    if not abs(normal @ tangent) > 0.1:
        raise InputError(f"The {name} plane runs along the aorta. Turn it to lie across.")
    normal *= np.sign(normal @ tangent)
    points, result = grid.to_ras(np.argwhere(voxels)), voxels.copy()
    result[voxels] = ahead_of(points, line.station_of(points) - station, centre, normal)
    if station < line.radius_mm[0]:
        points = grid.to_ras(np.argwhere(flowing))
        near = _distance_to_segment(points, centre, start) <= line.radius_mm[0]
        result[flowing] |= near & ((points - centre) @ normal >= 0)
    return result


def _distance_to_segment(points: Floats, start: Floats, end: Floats) -> Floats:
    chord = end - start
    share = np.clip((points - start) @ chord / max(float(chord @ chord), 1e-9), 0, 1)
    return np.linalg.norm(points - start - share[:, None] * chord, axis=1)
