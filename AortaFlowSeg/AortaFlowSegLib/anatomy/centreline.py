"""The smooth curve through the middle of a vessel."""

from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.interpolate import make_smoothing_spline

from AortaFlowSegLib.anatomy.lumen import WALL_LEVEL, Lumen
from AortaFlowSegLib.anatomy.ridge import deepest_path
from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.geometry import arc_length, interpolate_rows, plane_axes, unit
from AortaFlowSegLib.mask import Mask

STEP_MM = 1.0
# Long enough to hide voxel steps and a single sinus, short against the arch's radius.
SMOOTHING_MM = 6.0
KNOT_MM = 2.0
# The disc that recentres a point reaches this many inscribed radii: past an oval wall, short of a neighbour.
DISC_RADII = 1.6
LONGEST_NECK_MM = 40.0
RECENTRINGS = 3
# Two answers this far apart along the vessel lie on different limbs of the arch.
OTHER_LIMB_MM = 40.0
POINTS_AT_ONCE = 400  # their distances stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Centreline:
    """Points about 1 mm apart. In an aorta they start at the valve."""

    points: Floats
    tangents: Floats
    radius_mm: Floats  # of the circle with the section's area; held constant where an end cuts the section
    distance_mm: Floats

    @property
    def length_mm(self) -> float:
        return float(self.distance_mm[-1])

    def at(self, distance_mm: float | Floats) -> tuple[Floats, Floats]:
        """The point and the unit tangent at one distance from the start, or at several."""
        wanted = np.asarray(distance_mm)
        point = interpolate_rows(wanted, self.distance_mm, self.points)
        return point, unit(interpolate_rows(wanted, self.distance_mm, self.tangents))

    def station_of(self, points: Floats) -> Floats:
        """The distance along the centreline of the section that holds each RAS point [..., 3]."""
        nearest = self._closest(points, np.zeros_like(self.radius_mm))
        # An aneurysm's wall can be nearer to the other limb's axis than to its own; |p − c|² − r² is not.
        owner = self._closest(points, self.radius_mm)
        astray = np.abs(self.distance_mm[owner] - self.distance_mm[nearest]) > OTHER_LIMB_MM
        index = np.where(astray, owner, nearest)
        beyond = np.sum((points - self.points[index]) * self.tangents[index], axis=-1)
        return np.clip(self.distance_mm[index] + beyond, 0, self.length_mm)

    def _closest(self, points: Floats, radius_mm: Floats) -> Integers:
        """The row with the least |p − c|² − r². Far from a curve, trying all beats a tree's search."""
        middle = self.points.mean(axis=0)
        centres = self.points - middle
        terms = np.vstack([-2 * centres.T, np.vecdot(centres, centres) - radius_mm**2]).astype(np.float32)
        rows = np.ones((points.size // 3, 4), np.float32)
        rows[:, :3] = points.reshape(-1, 3) - middle
        pieces = np.array_split(rows, len(rows) // POINTS_AT_ONCE + 1)
        return np.concatenate([(piece @ terms).argmin(axis=1) for piece in pieces]).reshape(points.shape[:-1])

    def reversed(self) -> Self:
        distance = self.length_mm - self.distance_mm[::-1]
        return type(self)(self.points[::-1], -self.tangents[::-1], self.radius_mm[::-1], distance)


def trace_centreline(mask: Mask, *, start: Floats | None = None, end: Floats | None = None) -> Centreline:
    """The line through the centroids of the sections, between two RAS points or the vessel's own ends.

    Which of its own ends comes first is arbitrary; `find_anatomy` turns the line to start at the valve.
    """
    lumen = Lumen(mask)
    if start is None and end is None:
        return deepcopy(_from_end_to_end(lumen))  # a script may edit its arrays
    return _traced(lumen, start, end)


@lru_cache(maxsize=2)
def _from_end_to_end(lumen: Lumen) -> Centreline:
    """Kept, since the checks, the measurements and the comparison each ask for the same mask's."""
    return _traced(lumen, None, None)


def _traced(lumen: Lumen, start: Floats | None, end: Floats | None) -> Centreline:
    ridge = deepest_path(lumen, start, end)
    if len(ridge.points) < 2:
        raise InputError("The mask is too small to be a vessel.")
    line = _smoothed(ridge.points, ridge.depth_mm)
    # At a gap or a neck the path runs along the rim, and only a disc as wide as the vessel brings it back.
    inscribed = ndimage.grey_closing(line.radius_mm, round(LONGEST_NECK_MM / STEP_MM))
    for _ in range(RECENTRINGS):
        share = line.distance_mm / line.length_mm
        reach = DISC_RADII * np.interp(share, np.linspace(0, 1, len(inscribed)), inscribed)
        line = _smoothed(*_centroids(lumen, line, reach))
    if start is None:
        line = _extended(line.reversed(), lumen).reversed()
    return _extended(line, lumen) if end is None else line


def _smoothed(points: Floats, radius_mm: Floats) -> Centreline:
    along = arc_length(points)
    knots = np.linspace(0, along[-1], max(round(along[-1] / KNOT_MM), 5))
    rows = interpolate_rows(knots, along, np.column_stack([points, radius_mm]))
    width_mm = min(SMOOTHING_MM, along[-1])
    spline = make_smoothing_spline(knots, rows, lam=width_mm**4 / knots[1])
    length = arc_length(spline(knots)[:, :3])
    distance = np.linspace(0, length[-1], max(round(length[-1] / STEP_MM), 1) + 1)
    positions = np.interp(distance, length, knots)
    values, slopes = spline(positions), spline(positions, 1)
    return Centreline(values[:, :3], unit(slopes[:, :3]), np.maximum(values[:, 3], STEP_MM / 2), distance)


def _centroids(lumen: Lumen, line: Centreline, reach_mm: Floats) -> tuple[Floats, Floats]:
    """The centroid and the equivalent radius of the lumen within reach of each point."""
    side = np.linspace(-1, 1, 21)
    disc = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    disc = disc[np.linalg.norm(disc, axis=1) <= 1]
    offsets = reach_mm[:, None, None] * (disc @ plane_axes(line.tangents))
    fill = lumen.fill(line.points[:, None] + offsets)
    # In a gap between two pieces there is no lumen, and the point stays.
    total = np.maximum(fill.sum(axis=1), 1)
    shift = np.einsum("np,npx->nx", fill, offsets) / total[:, None]
    return line.points + shift, reach_mm * (side[1] - side[0]) * np.sqrt(total / np.pi)


def _extended(line: Centreline, lumen: Lumen) -> Centreline:
    """The line carried straight on from its last point to the mask's end."""
    ahead = np.arange(STEP_MM, np.linalg.norm(lumen.grid.shape * lumen.grid.spacing_mm), STEP_MM)
    points = line.points[-1] + ahead[:, None] * line.tangents[-1]
    count = int(np.argmax(lumen.fill(points) < WALL_LEVEL))
    return Centreline(
        np.vstack([line.points, points[:count]]),
        np.pad(line.tangents, ((0, count), (0, 0)), mode="edge"),
        np.pad(line.radius_mm, (0, count), mode="edge"),
        np.concatenate([line.distance_mm, line.length_mm + ahead[:count]]),
    )
