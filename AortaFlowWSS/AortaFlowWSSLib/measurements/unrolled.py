"""The wall cut along its inner curve and laid flat."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowWSSLib.measurements.course import around_axes
from AortaFlowWSSLib.wall import Wall

ANGLES = 90
NEIGHBOURS = 4
# Each pass moves a ray's tip to the distance of the wall nearest to it, which follows an oval section.
PASSES = 2
# Farther than this from any wall, in radii, a ray has left through a gap or past the mask's end.
FARTHEST_RADII = 0.5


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
