"""Centreline: the deepest path through a mask, smoothed and moved to the middle of each section.

The path is a minimal one (Dijkstra, Numerische Mathematik, 1959); its costs and the recentring are our own.
"""

from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import ndimage, sparse
from scipy.interpolate import make_smoothing_spline
from scipy.spatial import KDTree

from aortaflow.anatomy.sections import WALL_LEVEL, LumenShape
from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.geometry import arc_length, interpolate_rows, lengths, plane_axes, unit
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.voxel_graph import (
    TOUCHING,
    cheapest_paths,
    connected_pieces,
    neighbour_rows,
    path_sums,
    path_to,
)

# The path is recentred on the full mask afterwards, so a finer graph would only cost time.
MOST_VOXELS = 30_000
# A piece this large and this near is the same vessel, broken by a stenosis or a gap in the contour.
SMALLEST_PIECE = 0.03
WIDEST_GAP_MM = 30.0
# Depth grows faster than this on the way in from a corner of a cut end, and slower along a vessel.
CORNER_SLOPE = 0.33
CORNER_WINDOW_MM = 6.0

# The smooth curve through the middle of a vessel.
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


@dataclass(frozen=True)
class Ridge:
    points: Floats
    depth_mm: Floats  # from each point to the wall


def deepest_path(lumen: LumenShape, start: Floats | None, end: Floats | None) -> Ridge:
    """The path that keeps farthest from the wall. An end that is not given is the vessel's own."""
    grid, voxels = _subsampled(lumen)
    points = grid.to_ras(np.argwhere(voxels))
    depth = ndimage.distance_transform_edt(voxels, sampling=grid.spacing_mm)[voxels]
    pairs, main = _bridged(_touching_pairs(voxels), points)
    here, there = points.take(pairs, axis=0)
    costs = lengths(here - there) / depth[pairs].prod(axis=0)
    graph = sparse.csr_array((costs, tuple(pairs)), shape=(len(points), len(points)))

    def walk(source: int, target: Floats | None) -> list[int]:
        _, parent = cheapest_paths(graph, source, directed=False)
        return path_to(_far_end(parent, points, depth) if target is None else nearest(target), parent)

    def nearest(point: Floats) -> int:
        return int(main[np.linalg.norm(points[main] - point, axis=1).argmin()])

    if start is not None:
        first = nearest(start)
    else:
        first = walk(int(main[depth[main].argmax()]) if end is None else nearest(end), None)[-1]
    path = np.array(walk(first, end))
    head = _corner_length(points[path], depth[path]) if start is None else 0
    tail = _corner_length(points[path[::-1]], depth[path[::-1]]) if end is None else 0
    if len(path) - head - tail >= 3:
        path = path[head : len(path) - tail]
    return Ridge(points[path], depth[path])


def _subsampled(lumen: LumenShape) -> tuple[Grid, Booleans]:
    wanted_mm = np.cbrt(np.count_nonzero(lumen.voxels) * lumen.grid.voxel_ml * 1000 / MOST_VOXELS)
    strides = np.maximum(np.round(wanted_mm / lumen.grid.spacing_mm), 1).astype(int)
    voxels = np.pad(lumen.voxels[:: strides[0], :: strides[1], :: strides[2]], (0, 1))
    return Grid(voxels.shape, lumen.grid.ijk_to_ras @ np.diag([*strides[::-1], 1])), voxels


def _touching_pairs(voxels: Booleans) -> Integers:
    """Each pair [2, n] of set voxels that touch, once."""
    others = neighbour_rows(np.argwhere(voxels), voxels.shape, TOUCHING[len(TOUCHING) // 2 :])
    return np.stack([np.nonzero(others >= 0)[0], others[others >= 0]])


def _bridged(pairs: Integers, points: Floats) -> tuple[Integers, Integers]:
    """The pairs with a bridge to each large piece near the largest, and the voxels so joined."""
    piece = connected_pieces(len(points), *pairs)
    sizes = np.bincount(piece)
    joined = piece == sizes.argmax()
    large = sizes[piece] >= SMALLEST_PIECE * sizes.max()
    while len(apart := np.flatnonzero(large & ~joined)):
        main = np.flatnonzero(joined)
        gaps, nearest = KDTree(points[main]).query(points[apart], distance_upper_bound=WIDEST_GAP_MM)
        best = gaps.argmin()
        if np.isinf(gaps[best]):
            break
        pairs = np.column_stack([pairs, (main[nearest[best]], apart[best])])
        joined |= piece == piece[apart[best]]
    return pairs, np.flatnonzero(joined)


def _far_end(parent: Integers, points: Floats, depth: Floats) -> int:
    """The voxel whose path sweeps most lumen, so that a long thin branch is not taken for the vessel."""
    return int(path_sums(lengths(points - points[parent]) * depth**2, parent).argmax())


def _corner_length(points: Floats, depth: Floats) -> int:
    """How many first points lead in from the rim of a cut end before the path reaches the axis."""
    along = arc_length(points)
    gain = np.interp(along + CORNER_WINDOW_MM, along, depth) - depth
    return int(np.argmax(gain < CORNER_SLOPE * CORNER_WINDOW_MM))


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
    lumen = LumenShape(mask)
    if start is None and end is None:
        return deepcopy(_from_end_to_end(lumen))  # a script may edit its arrays
    return _traced(lumen, start, end)


@lru_cache(maxsize=2)
def _from_end_to_end(lumen: LumenShape) -> Centreline:
    """Kept, since the checks, the measurements and the comparison each ask for the same mask's."""
    return _traced(lumen, None, None)


def _traced(lumen: LumenShape, start: Floats | None, end: Floats | None) -> Centreline:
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


def _centroids(lumen: LumenShape, line: Centreline, reach_mm: Floats) -> tuple[Floats, Floats]:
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


def _extended(line: Centreline, lumen: LumenShape) -> Centreline:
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
