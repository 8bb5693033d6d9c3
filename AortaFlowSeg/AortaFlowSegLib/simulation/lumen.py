"""The aorta and left ventricle at one moment: where the wall is, and how the blood moves."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.simulation.aorta import Knot, bump
from AortaFlowSegLib.simulation.chance import Chance
from AortaFlowSegLib.simulation.contrast import Contrast
from AortaFlowSegLib.simulation.patient import Patient
from AortaFlowSegLib.simulation.surroundings import lumen_centroid
from AortaFlowSegLib.simulation.tube import Sleeve, covered

LEAFLET_MM = 1.6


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
    """The shape that was drawn is the one at `systole_ms`; at other times the wall is moved from there."""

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
