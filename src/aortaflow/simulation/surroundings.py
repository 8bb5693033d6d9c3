"""The vessels and chambers around the aorta, painted on an exam's grid."""

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import Grid
from aortaflow.simulation.chance import Chance
from aortaflow.simulation.flow import Heartbeat
from aortaflow.simulation.tissue import Contrast
from aortaflow.simulation.tube import STEP_MM, Sleeve, Vessel, covered


class Surroundings:
    """All but the aorta, as flat images. A voxel's signal is `tissue` at rest plus `blood` in motion."""

    def __init__(self, grid: Grid, tissue: Floats, contrast: Contrast, beat: Heartbeat) -> None:
        self._grid, self._contrast, self._beat = grid, contrast, beat
        self.tissue = tissue.reshape(-1)
        self.blood = np.zeros_like(self.tissue)
        self.labels = np.zeros(self.tissue.size, np.uint8)
        self._curve = np.zeros(self.tissue.size, np.uint8)
        self._per_flow = np.zeros((self.tissue.size, 3), np.float32)  # mm/s per mm³/s

    def add(self, chance: Chance, vessels: list[Vessel], brightness: float) -> Floats:
        """Paint vessels that open into each other. Returns the share of each voxel that they fill."""
        placed = []
        for vessel in vessels:
            tube = vessel.tube
            wall = np.interp(
                tube.stations, tube.knots, vessel.walls_mm or [0.6 * self._contrast.wall_mm] * len(tube.knots)
            )
            sleeve = Sleeve.around(tube, self._grid, wall)
            row = tube.row(sleeve.station)
            depth = tube.radius[row] - np.hypot(np.abs(sleeve.offset), tube.overshoot(sleeve.station))
            outer = covered(depth + wall[row], sleeve.width_mm)
            self.tissue[sleeve.voxels] += outer * (self._contrast.wall - self.tissue[sleeve.voxels])
            self.blood[sleeve.voxels] *= 1 - outer
            self.labels[sleeve.voxels[outer > 0.5]] = 0
            placed.append((vessel, sleeve, depth))
        filled = np.zeros_like(self.tissue)
        for vessel, sleeve, depth in placed:
            share = covered(depth, sleeve.width_mm)
            start = np.interp(vessel.label_from_knot, np.arange(len(vessel.tube.knots)), vessel.tube.knots)
            own = sleeve.voxels[(depth > 0) & (sleeve.station >= start)]
            self.labels[own[self.labels[own] == 0]] = vessel.label
            # Where two meet, the voxel takes the flow of the one that fills more of it; of equals, the first.
            taken = share > np.maximum(filled[sleeve.voxels], 0.02)
            voxels, share = sleeve.voxels[taken], share[taken]
            filled[voxels] = share
            self._curve[voxels] = list(self._beat.flows).index(vessel.curve)
            self._per_flow[voxels] = _unit_velocity(
                chance, vessel, sleeve.station[taken], sleeve.offset[taken], sleeve.width_mm[taken]
            )
        self.tissue *= 1 - filled
        self.blood += filled * (brightness - self.blood)
        return filled

    def velocity(self, voxels: Integers, time_ms: float) -> Floats:
        flows = np.array([self._beat.at(flow, time_ms) for flow in self._beat.flows.values()])
        return self._per_flow.take(voxels, 0) * flows[self._curve[voxels], None]


def _unit_velocity(
    chance: Chance, vessel: Vessel, station: Floats, offset: np.ndarray, width_mm: Floats
) -> Floats:
    """A blunt profile 1 − ρⁿ that follows the tube's taper and swirls a little."""
    tube, bluntness = vessel.tube, chance.between(2.5, 7)
    row = tube.row(station)
    shares = np.interp(tube.stations, tube.knots, vessel.shares or [1] * len(tube.knots))
    peak = (vessel.share * shares * (1 + 2 / bluntness) / (np.pi * tube.radius**2)).astype(np.float32)
    radius, distance = tube.radius[row], np.abs(offset)
    rho = np.clip(lumen_centroid(distance, radius, width_mm) / radius, 0, 1)
    along = peak[row] * (1 - rho**bluntness)
    swirl = chance.between(0.1, 0.4) * chance.wave(tube.stations, 40).real
    turning = (np.gradient(tube.radius, STEP_MM) + 1j * swirl).astype(np.complex64)
    return tube.to_ras(row, along, along / radius * offset * turning[row])


def lumen_centroid(distance_mm: Floats, wall_mm: Floats, width_mm: Floats) -> Floats:
    """How far from the axis a voxel's blood lies: for a voxel that the wall cuts, nearer than its centre."""
    return np.maximum(np.minimum(distance_mm, (distance_mm - width_mm / 2 + wall_mm) / 2), 0)
