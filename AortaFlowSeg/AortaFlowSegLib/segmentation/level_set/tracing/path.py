"""The way that blood takes through a point: a minimal path that may only run with the flow."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.preparation.angiogram import squared_speed
from AortaFlowSegLib.preparation.blocks import Blocks
from AortaFlowSegLib.segmentation.level_set.tracing.tube import nearest_voxels

BLOCK_MM = 4.0  # a few across the narrowest aorta
SMOOTHING_MM = 2.5
CLEAR_SIGNAL = 3.5  # times the noise: such flow is half believed
# A step's quality is a / (a + slow), where a is the speed along it, and slow this share of the start's.
SLOW_SHARE = 0.25
LEAST_QUALITY = 0.01  # of any step, so that a gap in the signal can be crossed at a price
WORTHWHILE_QUALITY = 0.2  # better steps are a reason to go on, worse ones a reason to stop
LEAST_COSINE = 0.3
HEART_WITHIN_MM = 120.0  # from the mid-ascending aorta, this is well inside the ventricle
CALIBRE_MM = 5.0  # smoothing that the aorta's flow survives and a branch's does not
DETOUR_COST = 0.1  # per mm, where only descent gains
FOREIGN_COST = 3.0  # per mm: flow that descends toward the valve is another vessel's
NEIGHBOURS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])


@dataclass(frozen=True, eq=False)
class Stream:
    """The flow of one pulse on coarse voxels, in mm/s, and nearly zero where it is only noise."""

    grid: Grid
    velocity: Floats

    @classmethod
    def of(cls, grid: Grid, magnitude: Floats, velocity: Floats) -> "Stream":
        blocks = Blocks.of(grid, BLOCK_MM, fewest=6)
        sigma = SMOOTHING_MM / blocks.grid.spacing_mm
        # Velocity noise goes as 1 / magnitude, so these are the weights of least variance.
        weights = np.square(magnitude / max(float(magnitude.max()), 1e-12))
        weight = ndimage.gaussian_filter(blocks.sums(weights), sigma, truncate=2) + 1e-12
        total = ndimage.gaussian_filter(blocks.sums(weights[..., None] * velocity), (*sigma, 0), truncate=2)
        mean = total / weight[..., None]
        power = squared_speed(mean) * weight
        # Most bright tissue is still, and the lower quartile of χ² with three degrees of freedom is 1.21.
        noise = np.percentile(power[weight >= np.median(weight)], 25) / 1.21
        odds = np.square(np.minimum(power / (CLEAR_SIGNAL**2 * noise + 1e-12), 100))
        return cls(blocks.grid, mean * (odds / (1 + odds))[..., None])


def flow_path(stream: Stream, point: Floats, speed_mm_s: float, *, ascending: bool) -> tuple[Floats, int]:
    """RAS points from upstream of a point to downstream, as far as clear flow leads, and the point's row.

    From an `ascending` aorta, the heart is near and the way on leads toward the feet.
    """
    steps = _Steps(stream, point, SLOW_SHARE * speed_mm_s)
    upstream, downstream = (steps.best_path(backward=way, ascending=ascending) for way in (True, False))
    return steps.points[upstream[:0:-1] + downstream], len(upstream) - 1


class _Steps:
    """The graph of steps between the voxels with flow that connect to a point."""

    def __init__(self, stream: Stream, point: Floats, slow_mm_s: float) -> None:
        speed = np.sqrt(squared_speed(stream.velocity)) + 1e-6
        flowing = speed > slow_mm_s * WORTHWHILE_QUALITY
        first = nearest_voxels(stream.grid, point)
        flowing[first] = True
        pieces, _ = ndimage.label(ndimage.binary_dilation(flowing), np.ones((3, 3, 3)))
        nodes = pieces == pieces[first]
        index = np.argwhere(nodes)
        self.points = stream.grid.to_ras(index)
        self._start = int(np.abs(index - first).sum(axis=1).argmin())
        self._heading = stream.velocity[nodes] / speed[nodes, None]
        self._strength = (speed / (speed + slow_mm_s))[nodes]
        wide = ndimage.gaussian_filter(
            stream.velocity[..., 2], CALIBRE_MM / stream.grid.spacing_mm, truncate=2
        )
        downward = np.maximum(-wide[nodes], 0)
        self._calibre = downward / (downward + slow_mm_s)
        # Left to itself, the shortest way hugs the inner wall of every bend.
        central = np.sqrt(speed / ndimage.maximum_filter(speed, 3))[nodes]

        targets = _neighbours(index, speed.shape)
        steps = (NEIGHBOURS @ stream.grid.steps).astype(np.float32)
        cosine = self._heading @ unit(steps).T
        sources, ways = np.nonzero((targets >= 0) & ((cosine > LEAST_COSINE) | ~flowing[nodes, None]))
        targets = targets[sources, ways]
        quality = _quality(cosine, (self._strength * central)[:, None])
        both = np.sqrt(quality[sources, ways] * quality[targets, ways])
        costs = np.linalg.norm(steps, axis=1)[ways] / both**2
        self._graph = sparse.csr_array((costs, (sources, targets)), shape=(len(index), len(index)))

    def best_path(self, *, backward: bool, ascending: bool) -> list[int]:
        """Of the cheapest paths from the point to everywhere, the one that follows most flow."""
        _, previous = dijkstra(
            self._graph.T if backward else self._graph, indices=self._start, return_predecessors=True
        )
        parent = np.where(previous < 0, np.arange(len(previous)), previous)
        step = (self.points - self.points[parent]) * (-1 if backward else 1)
        length = np.linalg.norm(step, axis=1)
        quality = _quality(np.sum(unit(step) * self._heading, axis=1), self._strength)
        gain = length * (quality - WORTHWHILE_QUALITY**2 / quality)
        descent = np.maximum(-step[:, 2], 0)
        if ascending and backward:
            gain -= FOREIGN_COST * descent
        elif ascending:
            gain = np.minimum(gain, 0) + self._calibre * descent - DETOUR_COST * (length - descent)
        # Each round doubles how far back along its path a voxel's sums reach.
        for _ in range(len(parent).bit_length()):
            gain, length, parent = gain + gain[parent], length + length[parent], parent[parent]
        if ascending and backward:
            gain[length > HEART_WITHIN_MM] = 0
        path = [int(gain.argmax()) if gain.max() > 0 else self._start]
        while path[-1] != self._start:
            path.append(int(previous[path[-1]]))
        return path[::-1]


def _quality(cosine: Floats, strength: Floats) -> Floats:
    return np.square(np.maximum(cosine, 0)) * strength + LEAST_QUALITY


def _neighbours(index: Integers, shape: tuple[int, ...]) -> Integers:
    """Per voxel, the row in `index` of each of its 26 neighbours, or −1."""
    number = np.full(np.add(shape, 2), -1, np.int32)
    places = np.ravel_multi_index(tuple(index.T + 1), number.shape)
    number.flat[places] = np.arange(len(index))
    return number.take(places[:, None] + NEIGHBOURS @ (number[0].size, number.shape[2], 1))
