"""A patient on an exam's grid: the signal and velocity before any scan."""

from dataclasses import dataclass

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.grid import Grid
from aortaflow.simulation.aorta import Knot, bump
from aortaflow.simulation.chance import Chance
from aortaflow.simulation.flow import Heartbeat
from aortaflow.simulation.neighbours import draw_mitral_inflow, draw_neighbours
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.patient import Patient
from aortaflow.simulation.tissue import Contrast, draw_contrast, paint_organs
from aortaflow.simulation.tube import STEP_MM, Sleeve, Vessel, covered

LEAFLET_MM = 1.6

# A patient on an exam's grid: the signal and velocity that a scanner would meet at any moment.

# At this speed blood has gained half of its inflow enhancement.
INFLOW_MM_S = 300.0


class Surroundings:
    """All but the aorta, as flat images. A voxel's signal is `tissue` at rest plus `blood` in motion."""

    def __init__(self, grid: Grid, tissue: Floats, contrast: Contrast, beat: Heartbeat) -> None:
        self._grid, self._contrast, self._beat = grid, contrast, beat
        self.tissue = tissue.reshape(-1)
        self.blood = np.zeros_like(self.tissue)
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
            placed.append((vessel, sleeve, depth))
        filled = np.zeros_like(self.tissue)
        for vessel, sleeve, depth in placed:
            share = covered(depth, sleeve.width_mm)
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


@dataclass(frozen=True, eq=False)
class Moment:
    """Values for the voxels of the lumen's sleeve."""

    inside: Booleans  # the voxel's centre is in the aorta
    filled: Floats  # share of the voxel in the lumen
    enclosed: Floats  # share inside the wall's outer surface
    wall: Floats  # the wall's signal
    signal: Floats  # of blood, after leaflets and turbulence
    velocity: Floats
    in_ventricle: Booleans


class Lumen:
    """The aorta and left ventricle. They were drawn at `systole_ms`; at other times the wall is moved."""

    def __init__(
        self,
        chance: Chance,
        grid: Grid,
        patient: Patient,
        contrast: Contrast,
        *,
        systole_ms: float,
        dephasing: bool,
    ) -> None:
        aorta, tube, beat, moving = patient.aorta, patient.aorta.tube, patient.beat, patient.wall_motion
        self._tube, self._flow, self._beat, self._systole_ms = tube, patient.flow, beat, systole_ms

        def along(knots: list[Knot], values: list[float]) -> Floats:
            return np.interp(tube.stations, tube.knots[knots], values).astype(np.float32)

        ventricle = [Knot.VENTRICLE, Knot.VALVE]
        self._delay_ms = np.maximum(tube.stations, 0) / beat.pulse_wave_velocity_m_s
        # Bramwell and Hill: ΔR/R = ΔP / (2 ρ c²), for a pulse pressure of about 40 mmHg.
        strain = min(chance.between(2, 3.5) / beat.pulse_wave_velocity_m_s**2, 0.14)
        self._distension = moving * along(ventricle, [0, strain])
        self._contraction = moving * along([Knot.VENTRICLE, Knot.OUTFLOW], [chance.between(0.15, 0.33), 0])
        # The contracting ventricle pulls the root towards the apex.
        pull = chance.between(3, 10) * (chance.scatter(0.3) - tube.tangents[tube.row(0.0)])
        weight = moving * along([Knot.APEX, Knot.VALVE, Knot.ASCENDING, Knot.ARCH_END], [0.2, 1, 0.5, 0.05])
        self._pull_along = (weight * (tube.tangents @ pull)).astype(np.float32)
        self._pull_across = (weight * (tube.across @ pull)).astype(np.complex64)
        self._wall_mm = along(ventricle, [chance.between(7, 13), contrast.wall_mm])
        self._wall = along(
            [Knot.OUTFLOW, Knot.VALVE], [contrast.muscle * chance.ratio(0.8, 1.3), contrast.wall]
        )
        leaflets = chance.between(0.25, 0.85, 0.4)
        self._leaflets = leaflets if chance.happens(0.55) else 0.0
        self._leaflet_height = 0.6 * aorta.station(Knot.JUNCTION)
        turbulence = chance.between(0, 0.9, 0.15) * bump(tube.stations, 35, 35)
        self._turbulence = dephasing * (turbulence + chance.between(0, 0.15))
        swell = tube.radius * (self._distension + 0.6 * self._contraction)
        self.sleeve = Sleeve.around(tube, grid, self._wall_mm + swell + 0.8 * np.abs(self._pull_across))

    def at(self, time_ms: float) -> Moment:
        tube, beat, sleeve = self._tube, self._beat, self.sleeve
        emptied = beat.at(beat.emptied, time_ms) - beat.at(beat.emptied, self._systole_ms)
        pressure, reference = (
            beat.at(beat.pressure, at - self._delay_ms) for at in (time_ms, self._systole_ms)
        )
        row = tube.row(sleeve.station)
        station = sleeve.station - emptied * self._pull_along[row]
        offset = sleeve.offset - emptied * self._pull_across[row]
        row = tube.row(station)
        scale = (1 + self._distension * (pressure - reference) - self._contraction * emptied)[row]
        distance = np.abs(offset) + 1e-6
        direction = offset * (1 / distance)
        wall_mm = scale * tube.radius[row] * (1 + tube.bulge(row, direction))
        depth = wall_mm - np.hypot(distance, tube.overshoot(station))
        filled = covered(depth, sleeve.width_mm)

        wet = np.flatnonzero(filled)
        centroid = lumen_centroid(distance[wet], wall_mm[wet], sleeve.width_mm[wet]) / scale[wet]
        velocity = np.zeros((len(row), 3), np.float32)
        velocity[wet] = self._velocity(row[wet], direction[wet] * centroid, time_ms) / scale[wet, None] ** 2
        # Turbulence dephases a voxel's spins: by e^(−turbulence) at 2 m/s.
        loss = np.minimum(self._turbulence[row] * np.einsum("mi,mi->m", velocity, velocity) / 2000**2, 1.6)
        return Moment(
            inside=(depth > 0) & (station >= 0),
            filled=filled,
            enclosed=covered(depth + self._wall_mm[row], sleeve.width_mm),
            wall=self._wall[row],
            signal=np.exp(-loss) * self._past_leaflets(station, distance, time_ms),
            velocity=velocity,
            in_ventricle=station < 0,
        )

    def _velocity(self, row: Integers, offset: np.ndarray, time_ms: float) -> Floats:
        beat = self._beat
        flows = self._flow.share * beat.at(beat.flows["aortic"], time_ms - self._delay_ms)
        pattern = self._flow.forward if flows[self._tube.row(0.0)] >= 0 else self._flow.backward
        return pattern.velocity(row, offset, flows[row], float(beat.at(beat.eddies, time_ms)))

    def _past_leaflets(self, station: Floats, distance: Floats, time_ms: float) -> Floats:
        """The leaflets are a dark cone from the annulus to the orifice, which closes when flow stops."""
        beat, annulus = self._beat, float(self._tube.radius[self._tube.row(0.0)])
        opening = float(np.clip(4 * beat.at(beat.flows["aortic"], time_ms) / beat.peak_flow, 0, 1))
        tip = complex(
            opening * min(1.1 * self._flow.orifice_mm, 0.9 * annulus) - annulus,
            self._leaflet_height * (0.6 + 0.4 * opening),
        )
        near = np.flatnonzero(np.abs(station) < 2 * self._leaflet_height)
        position = distance[near] - annulus + 1j * station[near]
        gap = np.abs(position - tip * np.clip((position / tip).real, 0, 1))
        signal = np.ones_like(station)
        signal[near] -= self._leaflets * bump(gap, 0, LEAFLET_MM)
        return signal


@dataclass(frozen=True, eq=False)
class Spins:
    tissue: Floats  # flat image of what is at rest
    blood: Floats  # signal in each of the phantom's `voxels`
    velocity: Floats  # [voxels, RAS]
    aorta: Integers  # flat indices of the voxels whose centre is in the aorta


class Phantom:
    def __init__(
        self,
        chance: Chance,
        patient: Patient,
        grid: Grid,
        systole_ms: float,
        parameters: SimulationParameters,
    ) -> None:
        body, aorta = patient.body, patient.aorta
        self.contrast = draw_contrast(chance.fork(), parameters)
        self.organs, self.in_body = paint_organs(chance.fork(), grid, body, aorta, self.contrast)
        self._around = Surroundings(grid, self.organs.copy(), self.contrast, patient.beat)
        for group in draw_neighbours(chance.fork(), body, aorta):
            self._around.add(chance, group, chance.between(0.65, 1.2, 0.95))
        openings = self._around.add(chance, [*patient.branches, draw_mitral_inflow(body)], 1.0)
        self._lumen = Lumen(
            chance.fork(),
            grid,
            patient,
            self.contrast,
            systole_ms=systole_ms,
            dephasing=parameters.artefacts,
        )
        sleeve = self._lumen.sleeve.voxels
        self._walled = 1 - openings[sleeve]
        has_blood = self._around.blood > 0
        has_blood[sleeve] = True
        self.voxels = np.flatnonzero(has_blood)
        self._in_sleeve = np.searchsorted(self.voxels, sleeve)
        mottling = chance.between(0, 0.08, 0.02) * chance.field(grid, chance.between(6, 25))
        self._blood_texture = np.exp(mottling.reshape(-1)[self.voxels])

    def at(self, time_ms: float) -> Spins:
        moment, sleeve, near = self._lumen.at(time_ms), self._lumen.sleeve.voxels, self._in_sleeve
        tissue, blood = self._around.tissue.copy(), self._around.blood[self.voxels]
        velocity = self._around.velocity(self.voxels, time_ms)
        # The wall replaces whatever it covers, except where a branch or the mitral valve opens through it.
        wall = (moment.enclosed - moment.filled) * self._walled
        remaining = 1 - moment.filled - wall
        tissue[sleeve] = tissue[sleeve] * remaining + wall * moment.wall
        other, own = blood[near] * remaining, moment.filled * moment.signal
        blood[near] = other + own
        mine = own / np.maximum(other + own, 1e-6)
        theirs = np.where(moment.in_ventricle & (self._walled < 1), 1, 1 - mine)
        velocity[near] = velocity[near] * theirs[:, None] + moment.velocity * mine[:, None]
        speed = np.sqrt(np.einsum("mi,mi->m", velocity, velocity))
        inflow = 1 + self.contrast.inflow * (speed / (speed + INFLOW_MM_S) - 0.3)
        return Spins(tissue, blood * inflow * self._blood_texture, velocity, sleeve[moment.inside])
