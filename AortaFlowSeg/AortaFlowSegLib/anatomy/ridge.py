"""The deepest path through a mask, from voxel to voxel."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from AortaFlowSegLib.anatomy.lumen import Lumen
from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowSegLib.geometry import arc_length, lengths
from AortaFlowSegLib.grid import Grid

# The path is recentred on the full mask afterwards, so a finer graph would only cost time.
MOST_VOXELS = 30_000
# A piece this large and this near is the same vessel, broken by a stenosis or a gap in the contour.
SMALLEST_PIECE = 0.03
WIDEST_GAP_MM = 30.0
# Depth grows faster than this on the way in from a corner of a cut end, and slower along a vessel.
CORNER_SLOPE = 0.33
CORNER_WINDOW_MM = 6.0


@dataclass(frozen=True)
class Ridge:
    points: Floats
    depth_mm: Floats  # from each point to the wall


def deepest_path(lumen: Lumen, start: Floats | None, end: Floats | None) -> Ridge:
    """The path that keeps farthest from the wall. An end that is not given is the vessel's own."""
    grid, voxels = _thinned_out(lumen)
    points = grid.to_ras(np.argwhere(voxels))
    depth = ndimage.distance_transform_edt(voxels, sampling=grid.spacing_mm)[voxels]
    pairs, main = _bridged(_neighbours(voxels), points)
    here, there = points.take(pairs, axis=0)
    costs = lengths(here - there) / depth[pairs].prod(axis=0)
    graph = sparse.csr_array((costs, tuple(pairs)), shape=(len(points), len(points)))

    def walk(source: int, target: Floats | None) -> list[int]:
        _, previous = dijkstra(graph, directed=False, indices=source, return_predecessors=True)
        path = [_far_end(previous, points, depth) if target is None else nearest(target)]
        while previous[path[-1]] >= 0:
            path.append(previous[path[-1]])
        return path[::-1]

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


def _thinned_out(lumen: Lumen) -> tuple[Grid, Booleans]:
    wanted_mm = np.cbrt(np.count_nonzero(lumen.voxels) * lumen.grid.voxel_ml * 1000 / MOST_VOXELS)
    strides = np.maximum(np.round(wanted_mm / lumen.grid.spacing_mm), 1).astype(int)
    voxels = np.pad(lumen.voxels[:: strides[0], :: strides[1], :: strides[2]], (0, 1))
    return Grid(voxels.shape, lumen.grid.ijk_to_ras @ np.diag([*strides[::-1], 1])), voxels


def _neighbours(voxels: Booleans) -> Integers:
    """Each pair [2, n] of set voxels that touch, once. The array has an empty rim."""
    flat = np.flatnonzero(voxels)
    number = np.full(voxels.size, -1, np.int32)
    number[flat] = np.arange(len(flat))
    _, rows, columns = voxels.shape
    offsets = np.array(list(product((-1, 0, 1), repeat=3))) @ (rows * columns, columns, 1)
    others = number[flat[:, None] + offsets[offsets > 0]]
    return np.stack([np.nonzero(others >= 0)[0], others[others >= 0]])


def _bridged(pairs: Integers, points: Floats) -> tuple[Integers, Integers]:
    """The pairs with a bridge to each large piece near the largest, and the voxels so joined."""
    touching = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(points), len(points)))
    _, piece = connected_components(touching, directed=False)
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


def _far_end(previous: Integers, points: Floats, depth: Floats) -> int:
    """The voxel whose path sweeps most lumen, so that a long thin branch is not taken for the vessel."""
    parent = np.where(previous < 0, np.arange(len(previous)), previous)
    swept = lengths(points - points[parent]) * depth**2
    for _ in range(len(previous).bit_length()):
        swept, parent = swept + swept[parent], parent[parent]
    return int(swept.argmax())


def _corner_length(points: Floats, depth: Floats) -> int:
    """How many first points lead in from the rim of a cut end before the path reaches the axis."""
    along = arc_length(points)
    gain = np.interp(along + CORNER_WINDOW_MM, along, depth) - depth
    return int(np.argmax(gain < CORNER_SLOPE * CORNER_WINDOW_MM))
