"""Where points lie along and around the vessel, and its wall laid flat."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.regions import Anatomy, Landmarks, find_anatomy
from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.geometry import unit
from aortaflow.core.mask import Mask
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.lumen import Lumen

# A few thousand voxels settle which way the blood goes.
DIRECTION_VOXELS = 3000

# The wall cut along its inner curve and laid flat.
ANGLES = 90
NEIGHBOURS = 4
# Each pass moves a ray's tip to the distance of the wall nearest to it, which follows an oval section.
PASSES = 2
# Farther than this from any wall, in radii, a ray has left through a gap or past the mask's end.
FARTHEST_RADII = 0.5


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


@dataclass(frozen=True, eq=False)
class Unrolled:
    """Which points of a `Surface` each pixel [angle, distance] is interpolated from."""

    distance_mm: Floats  # along the centreline
    angle_deg: Floats  # from the outer curve
    points: Integers = field(repr=False)
    weights: Floats = field(repr=False)  # NaN where there is no wall

    def image(self, values: Floats) -> Floats:
        return (values[self.points] * self.weights).sum(axis=-1)


def unroll(wall: Wall, is_wall: Booleans, line: Centreline) -> Unrolled:
    """Rays from the centreline find the wall, so that the inner curve of a tight bend has no gaps."""
    angles = (np.arange(ANGLES) + 0.5) * 360 / ANGLES - 180
    outer, beside = around_axes(line, line.tangents)
    turn = np.radians(angles)[:, None, None]
    rays = np.cos(turn) * outer + np.sin(turn) * beside
    tree, reach = KDTree(wall.points), line.radius_mm
    for _ in range(PASSES):
        _, nearest = tree.query(line.points + reach[..., None] * rays)
        reach = np.vecdot(wall.points[nearest] - line.points, rays)
    apart, nearest = tree.query(line.points + reach[..., None] * rays, NEIGHBOURS)
    weights = is_wall[nearest] / (apart**2 + wall.areas_mm2.mean() / 8)
    found = is_wall[nearest[..., 0]] & (apart[..., 0] < FARTHEST_RADII * line.radius_mm) & (reach > 0)
    weights /= np.where(found, weights.sum(axis=-1), np.nan)[..., None]
    return Unrolled(line.distance_mm, angles, (np.cumsum(is_wall) - 1)[nearest], weights)
