"""A patient on an exam's grid: the signal and velocity before any scan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.geometry import lengths
from aortaflow.core.grid import Grid
from aortaflow.core.vessels import LABELS
from aortaflow.simulation.aorta import Knot, bump
from aortaflow.simulation.chance import Chance
from aortaflow.simulation.neighbours import PULMONARY_TRUNK_KNOT, draw_mitral_inflow, draw_neighbours
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.patient import Patient
from aortaflow.simulation.surroundings import Surroundings, lumen_centroid
from aortaflow.simulation.tissue import Contrast, draw_contrast, paint_organs, wire_voids
from aortaflow.simulation.tube import Sleeve, covered

LEAFLET_MM = 1.6
NECK_FILLET_MM = 1.0  # rounds the angle at which a sac meets the wall
# At this speed blood has gained half of its inflow enhancement.
INFLOW_MM_S = 300.0

# A solver's flow in place of the model's: from flat voxel indices, the model's velocity [m, RAS] and a time.
SolvedFlow = Callable[[Integers, Floats, float], Floats]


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
        solved: SolvedFlow | None = None,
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
        self._pouches, self._thrombus, self._solved = aorta.pouches, aorta.thrombus, solved
        self._clot = min(contrast.muscle * chance.ratio(0.55, 1.25), 0.75)
        if aorta.coarctation_mm is not None:
            self._turbulence += (
                dephasing * chance.between(0, 0.6) * bump(tube.stations, aorta.coarctation_mm + 30, 25)
            )
        swell = tube.radius * (self._distension + 0.6 * self._contraction)
        for pouch in filter(None, (*self._pouches, self._thrombus)):
            swell = swell + (1 + self._distension) * pouch.reach(tube)
        self.sleeve = Sleeve.around(tube, grid, self._wall_mm + swell + 0.8 * np.abs(self._pull_across))
        self._unsaturated: Floats | float = 1.0
        if patient.dimming:
            self._unsaturated = patient.dimming.signal(lengths(self.at(systole_ms).velocity))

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
        for pouch in self._pouches:
            deep = pouch.depth(station, offset / scale)
            depth = NECK_FILLET_MM * np.logaddexp(depth / NECK_FILLET_MM, deep / NECK_FILLET_MM)
        filled = covered(depth, sleeve.width_mm)
        enclosed, wall = covered(depth + self._wall_mm[row], sleeve.width_mm), self._wall[row]
        if self._thrombus:
            deep = np.maximum(self._thrombus.depth(station, offset), depth)
            enclosed = covered(deep + self._wall_mm[row], sleeve.width_mm)
            clotted = (covered(deep, sleeve.width_mm) - filled) / np.maximum(enclosed - filled, 1e-6)
            wall = wall + clotted * (self._clot - wall)

        wet = np.flatnonzero(filled)
        centroid = lumen_centroid(distance[wet], wall_mm[wet], sleeve.width_mm[wet]) / scale[wet]
        velocity = np.zeros((len(row), 3), np.float32)
        velocity[wet] = self._velocity(row[wet], direction[wet] * centroid, time_ms) / scale[wet, None] ** 2
        for pouch in self._pouches:
            swirl = tube.to_ras(row[wet], *pouch.vortex(station[wet], offset[wet] / scale[wet]))
            velocity[wet] += beat.at(beat.eddies, time_ms) * swirl
        if self._solved is not None:
            velocity[wet] = self._solved(sleeve.voxels[wet], velocity[wet], time_ms)
        # Turbulence dephases a voxel's spins: by e^(−turbulence) at 2 m/s.
        loss = np.minimum(self._turbulence[row] * np.einsum("mi,mi->m", velocity, velocity) / 2000**2, 1.6)
        return Moment(
            inside=(depth > 0) & (station >= 0),
            filled=filled,
            enclosed=enclosed,
            wall=wall,
            signal=np.exp(-loss) * self._past_leaflets(station, distance, time_ms) * self._unsaturated,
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
        solved: SolvedFlow | None = None,
    ) -> None:
        body, aorta = patient.body, patient.aorta
        self.contrast = draw_contrast(chance.fork(), parameters)
        self.organs, self.in_body = paint_organs(
            chance.fork(), grid, body, aorta, self.contrast, kidneys_enhance=patient.enhancing_kidneys
        )
        self._around = Surroundings(grid, self.organs.copy(), self.contrast, patient.beat)
        groups = draw_neighbours(chance.fork(), body, aorta)
        for group in groups:
            self._around.add(chance, group, chance.between(0.65, 1.2, 0.95))
        openings = self._around.add(chance, [*patient.branches, draw_mitral_inflow(body)], 1.0)
        self._lumen = Lumen(
            chance.fork(),
            grid,
            patient,
            self.contrast,
            systole_ms=systole_ms,
            dephasing=parameters.artefacts,
            solved=solved,
        )
        sleeve = self._lumen.sleeve.voxels
        self._walled = 1 - openings[sleeve]
        has_blood = self._around.blood > 0
        has_blood[sleeve] = True
        self.voxels = np.flatnonzero(has_blood)
        self._in_sleeve = np.searchsorted(self.voxels, sleeve)
        mottling = chance.between(0, 0.08, 0.02) * chance.field(grid, chance.between(6, 25))
        self._blood_texture = np.exp(mottling.reshape(-1)[self.voxels])
        wires = chance.fork()
        self._voids = wire_voids(wires, grid, body).reshape(-1) if patient.sternal_wires else None
        self._grid, self._patient, self._pulmonary = grid, patient, groups[-1][0]

    def labels(self, time_ms: float) -> Integers:
        """[k, j, i]: the values of LABELS, and 0 elsewhere."""
        moment, sleeve, labels = (
            self._lumen.at(time_ms),
            self._lumen.sleeve.voxels,
            self._around.labels.copy(),
        )
        labels[sleeve[moment.filled + (moment.enclosed - moment.filled) * self._walled > 0.5]] = 0
        labels[sleeve[moment.inside]] = LABELS["aorta"]
        return labels.reshape(self._grid.shape)

    def pulmonary_facts(self) -> dict[str, Any]:
        """A plane across the trunk. The aorta may press into it, which takes that part of the flow away."""
        trunk, aorta, beat = self._pulmonary.tube, self._patient.aorta.tube, self._patient.beat
        row = trunk.row(np.interp(PULMONARY_TRUNK_KNOT, np.arange(len(trunk.knots)), trunk.knots))
        rho = np.sqrt(np.linspace(0.01, 0.99, 50))[:, None]
        offsets = (trunk.radius[row] * rho * np.exp(2j * np.pi * np.arange(48) / 48)).ravel()
        points = trunk.points[row] + trunk.to_ras(np.full(len(offsets), row), 0.0, offsets)
        station, offset = aorta.coordinates(points)
        rows = aorta.row(station)
        wall = aorta.radius[rows] * (1 + aorta.bulge(rows, offset / np.abs(offset))) + self.contrast.wall_mm
        # Weighted by a profile of middling bluntness.
        free = np.average((np.abs(offset) > wall).reshape(len(rho), -1).mean(1), weights=1 - rho[:, 0] ** 4.5)
        return {
            "pulmonary_net_flow_ml": free * beat.volume_ml(beat.flows["pulmonary"]),
            "pulmonary_ras_mm": trunk.points[row],
            "pulmonary_normal": trunk.tangents[row],
        }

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
        if self._voids is not None:
            tissue, blood = tissue * self._voids, blood * self._voids[self.voxels]
        return Spins(tissue, blood * inflow * self._blood_texture, velocity, sleeve[moment.inside])
