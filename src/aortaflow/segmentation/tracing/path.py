"""Minimal path through a point, on a graph whose steps may only run with the flow. Our own method."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from aortaflow.core.arrays import Floats
from aortaflow.core.geometry import arc_length, lengths, squared_lengths, unit
from aortaflow.core.grid import Blocks, Grid
from aortaflow.core.voxel_graph import TOUCHING, cheapest_paths, neighbour_rows, path_sums, path_to

BLOCK_MM = 4.0  # a few across the narrowest aorta
SMOOTHING_MM = 2.5
CLEAR_SIGNAL = 3.5  # times the noise: such flow is half believed
# A step's quality is a / (a + slow), where a is the speed along it, and slow this share of the start's.
SLOW_SHARE = 0.25
LEAST_QUALITY = 0.01  # of any step, so that a gap in the signal can be crossed at a price
WORTHWHILE_QUALITY = 0.2  # better steps are a reason to go on, worse ones a reason to stop
LEAST_COSINE = 0.3
HEART_WITHIN_MM = 140.0  # from the mid-ascending aorta, this is well inside the ventricle
LOOK_AHEAD_MM = 20.0
CALIBRE_MM = 5.0  # smoothing that the aorta's flow survives and a branch's does not
DETOUR_COST = 0.1  # per mm, where only descent gains
BEHIND_MM, BELOW_HEART_MM = 15.0, 100.0  # from the ascending aorta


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
        power = squared_lengths(mean) * weight
        # Most bright tissue is still, and the lower quartile of χ² with three degrees of freedom is 1.21.
        noise = np.percentile(power[weight >= np.median(weight)], 25) / 1.21
        odds = np.square(np.minimum(power / (CLEAR_SIGNAL**2 * noise + 1e-12), 100))
        return cls(blocks.grid, mean * (odds / (1 + odds))[..., None])


def flow_path(stream: Stream, point: Floats, speed_mm_s: float, *, ascending: bool) -> tuple[Floats, int]:
    """RAS points from upstream of a point to downstream, as far as clear flow leads, and the point's row.

    From an `ascending` aorta, the heart is near and the way on leads toward the feet.
    """
    steps = _FlowGraph(stream, point, SLOW_SHARE * speed_mm_s)
    upstream = steps.path_to_heart() if ascending else steps.best_path(backward=True)
    downstream = steps.best_path(backward=False, footward=ascending)
    return steps.points[upstream[:0:-1] + downstream], len(upstream) - 1


class _FlowGraph:
    """The graph of steps between the voxels with flow that connect to a point."""

    def __init__(self, stream: Stream, point: Floats, slow_mm_s: float) -> None:
        speed = lengths(stream.velocity) + 1e-6
        flowing = speed > slow_mm_s * WORTHWHILE_QUALITY
        first = stream.grid.nearest_voxels(point)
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
        # This keeps the path off the inner wall of a bend, and out of the valley between two vessels.
        central = (speed / ndimage.maximum_filter(speed, 3))[nodes]

        targets = neighbour_rows(index, speed.shape, TOUCHING)
        steps = (TOUCHING @ stream.grid.steps).astype(np.float32)
        cosine = self._heading @ unit(steps).T
        allowed = (targets >= 0) & ((cosine > LEAST_COSINE) | ~flowing[nodes, None])
        quality = _quality(cosine, (self._strength * central)[:, None])
        costs = lengths(steps) / (quality * np.take_along_axis(quality, targets, axis=0))
        # In the types that `dijkstra` would otherwise convert to at each call.
        starts = np.append(0, allowed.sum(axis=1)).cumsum(dtype=np.int32)
        rows = costs[allowed].astype(float), targets[allowed], starts
        self._graph = sparse.csr_array(rows, shape=(len(index), len(index)))

    def best_path(self, *, backward: bool, footward: bool = False) -> list[int]:
        """Of the cheapest paths from the point to everywhere, the one that follows most flow."""
        _, parent = cheapest_paths(self._graph.T if backward else self._graph, self._start)
        step = (self.points - self.points[parent]) * (-1 if backward else 1)
        length, descent = lengths(step), np.maximum(-step[:, 2], 0)
        quality = _quality(np.sum(unit(step) * self._heading, axis=1), self._strength)
        gain = length * (quality - WORTHWHILE_QUALITY**2 / quality)
        if footward:
            _, front, height = (self.points - self.points[self._start]).T
            # Beside the heart the aorta descends by the spine, and what descends in front is the vena cava.
            behind = (front < -BEHIND_MM) | (height < -BELOW_HEART_MM)
            # Below the arch it never climbs again, so a climb leads into another vessel.
            climb = np.maximum(step[:, 2], 0) * (height < 0)
            gain = (
                np.minimum(gain, 0)
                + self._calibre * descent * behind
                - climb
                - DETOUR_COST * (length - descent)
            )
        gain = path_sums(gain, parent)
        return path_to(int(gain.argmax()) if gain.max() > 0 else self._start, parent)

    def path_to_heart(self) -> list[int]:
        """Upstream, always by the cheapest way ahead.

        Judged by its whole length, a leap into the right ventricle's outflow could pay.
        """
        graph, path = self._graph.T.tocsr(), [self._start]
        rest: list[int] = []
        while arc_length(self.points[path])[-1] < HEART_WITHIN_MM:
            cost, parent = cheapest_paths(graph, path[-1], limit=LOOK_AHEAD_MM / WORTHWHILE_QUALITY**2)
            offset = self.points - self.points[path[-1]]
            # Flow that descends toward the valve is another vessel's.
            reach = lengths(offset) * np.isfinite(cost) * (offset[:, 2] < LOOK_AHEAD_MM / 2)
            if reach.max() < LOOK_AHEAD_MM:
                return path + rest
            ahead = path_to(int(np.where(reach >= LOOK_AHEAD_MM, cost, np.inf).argmin()), parent)
            path, rest = path + ahead[1 : len(ahead) // 2 + 1], ahead[len(ahead) // 2 + 1 :]
        return path


def _quality(cosine: Floats, strength: Floats) -> Floats:
    return np.square(np.maximum(cosine, 0)) * strength + LEAST_QUALITY
