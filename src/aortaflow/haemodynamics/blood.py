"""The blood's velocity on a lumen's voxels, with its derivatives in space and time."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from aortaflow.anatomy.centreline import Centreline
from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.voxel_graph import FACES, neighbour_rows
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.lumen import Lumen

DENSITY_KG_M3 = 1060.0
PA_PER_MMHG = 133.322
# The variance within a voxel, over the square of the change across it. That is 1/12 for an even slope, but
# what a voxel hides is mostly an edge, of which centred differences show half the square.
SPREAD_IN_A_VOXEL = 1 / 6
# A rim voxel lies up to three steps from the core, and this many steps average out the noise of that.
BRIGHTNESS_STEPS = 6
# The value between the middle two of eight frames, by the polynomial that has their means.
EDGE = np.array([-3, 29, -139, 533, 533, -139, 29, -3]) / 840
# Flow that changes by less than this share of its range from frame to frame is at rest.
RESTING = 0.01


class Blood:
    """What pressure, energy and pathlines share. Arrays over voxels follow the lumen's list."""

    def __init__(
        self, lumen: Lumen, cycle: Cycle, centreline: Centreline, resolution_mm: Floats | None = None
    ) -> None:
        """`resolution_mm` is the acquired voxel size per array axis, where the images were zero-filled."""
        self.lumen, self.cycle, self.centreline = lumen, cycle, centreline
        self.zoom = (
            np.ones(3) if resolution_mm is None else np.maximum(resolution_mm / lumen.grid.spacing_mm, 1)
        )

    @cached_property
    def stations_mm(self) -> Floats:
        """[n]: each voxel's distance along the centreline."""
        return self.centreline.station_of(self.lumen.points)

    @cached_property
    def neighbours(self) -> Integers:
        """[n, axis, (before, after)]. A voxel stands in for a neighbour that is not in the list."""
        rows = neighbour_rows(self.lumen.index, self.lumen.grid.shape, FACES)
        return np.where(rows < 0, np.arange(len(rows), dtype=rows.dtype)[:, None], rows).reshape(-1, 3, 2)

    @cached_property
    def neighbour_sum(self) -> sparse.csr_array:
        """[n, n]: adds up each voxel's six neighbours."""
        return self._matrix(self.neighbours.reshape(-1, 6), np.ones((len(self.neighbours), 6)))

    @cached_property
    def differences(self) -> list[sparse.csr_array]:
        """Per array axis, [n, n]: the change per acquired voxel, centred where there are two neighbours.

        They reach one acquired voxel each way, so that zero-filling does not change them.
        """
        return [self._difference(axis, float(zoom)) for axis, zoom in enumerate(self.zoom)]

    @cached_property
    def shares(self) -> Floats:
        """[n]: 1 in the core, and near the wall a voxel's magnitude over that of the blood beside it.

        As in `FlowMeter`, this turns the velocity of a voxel's signal into that of its volume. It also
        silences the random phase of lung.
        """
        core, magnitude = self.lumen.core, self.lumen.magnitude.mean(axis=0)
        known = core if core.any() else self.lumen.inside
        spread = np.column_stack([magnitude * known, known])
        for _ in range(BRIGHTNESS_STEPS):
            spread = spread + self.neighbour_sum @ spread
        shares = np.ones_like(magnitude)
        np.divide(magnitude * spread[:, 1], spread[:, 0], out=shares, where=~core & (spread[:, 0] > 0))
        return np.clip(shares, 0, 1)

    @cached_property
    def velocity_m_s(self) -> Floats:
        """[RAS, n, t]: the mean over each voxel. In this layout one product differentiates all frames."""
        return np.multiply(self.lumen.velocity.T, self.shares[:, None] / 1000, order="C", dtype=np.float32)

    @cached_property
    def rate_per_s(self) -> Floats:
        """[t, t]: `values @ rate_per_s` is the derivative in time of values [..., t] that follow the flow."""
        some = np.flatnonzero(self.lumen.inside)[::3]
        _, tangents = self.centreline.at(self.stations_mm[some])
        return time_derivative(np.tensordot(self.lumen.velocity[:, some], tangents, 2), self.cycle)

    def _difference(self, axis: int, zoom: float) -> sparse.csr_array:
        reach, place = int(zoom), self.lumen.index[:, axis]
        # A difference's error grows with the square of its reach.
        farther = (zoom**2 - reach**2) / (2 * reach + 1)
        pairs = [self.neighbours[:, axis]]
        for _ in range(reach):
            pairs.append(self.neighbours[pairs[-1], axis, [0, 1]])
        near, far = (
            self._matrix(pair, [-zoom, zoom] / np.maximum(np.diff(place[pair]), 1)) for pair in pairs[-2:]
        )
        return near + farther * (far - near) if farther > 1e-3 else near

    def _matrix(self, columns: Integers, weights: Floats) -> sparse.csr_array:
        count, width = columns.shape
        starts = np.arange(count + 1, dtype=np.int32) * width
        return sparse.csr_array(
            (weights.astype(np.float32).ravel(), columns.flatten(), starts), (count, count)
        )


def time_derivative(flow: Floats, cycle: Cycle) -> Floats:
    """[t, t] in 1/s: the change between the two edges of each frame, for curves that rest when `flow` does.

    The valve opens and shuts within a frame, and a polynomial rings on both sides of that. So an edge
    beside three frames of rest takes the value of the nearest.
    """
    assert cycle.times_ms is not None
    own, beyond = np.eye(cycle.frames), ((4, 4), (0, 0))
    # Without a usable RR, or past it, the last frame does not lead on to the first. The curve then keeps
    # its slope: repeating the end frames would pass for rest.
    closes = cycle.beat_ms and cycle.shares[-1] > 0
    padded = np.pad(own, beyond, "wrap") if closes else np.pad(own, beyond, "reflect", reflect_type="odd")
    around = sliding_window_view(padded, len(EDGE), axis=0)
    changes = (np.diff(flow @ around) / (RESTING * np.ptp(flow) or 1)) ** 2
    before, after = (np.exp(-changes[:, side].sum(axis=1, keepdims=True)) for side in ([1, 2], [4, 5]))
    held = (before * np.eye(len(EDGE))[3] + after * np.eye(len(EDGE))[4]) / np.maximum(before + after, 1e-12)
    # Where both sides rest, nothing rings.
    weights = EDGE + np.abs(before - after) * (held - EDGE)
    edges = np.einsum("ef,etf->et", weights, around)
    return (1000 * np.diff(edges, axis=0).T / np.gradient(cycle.times_ms)).astype(np.float32)


def untimed(cycle: Cycle) -> str:
    """Why the frames cannot be followed through time; empty if they can."""
    if cycle.frames < 3:
        return "it needs three frames or more"
    if cycle.times_ms is None or np.any(np.diff(cycle.times_ms) <= 0):
        return "the times of the frames are not known"
    return ""
