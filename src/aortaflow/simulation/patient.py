"""One simulated patient, and the known answers of an exam."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.simulation.aorta import Aorta, Body, Knot, draw_aorta, draw_body, draw_branches
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.flow import Haemodynamics, Heartbeat, draw_haemodynamics, draw_heartbeat
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.tube import Tube, Vessel

# The middle of the stretch in which the ascending aorta's flow is measured.
ASCENDING_MM = 25.0


@dataclass(frozen=True, eq=False)
class Patient:
    body: Body
    aorta: Aorta
    branches: list[Vessel]
    beat: Heartbeat
    flow: Haemodynamics
    wall_motion: bool


def draw_patient(chance: Chance, parameters: SimulationParameters) -> Patient:
    body = draw_body(chance.fork())
    aorta = draw_aorta(chance.fork(), body, parameters)
    branches = draw_branches(chance.fork(), body, aorta)
    beat = draw_heartbeat(chance.fork(), body.size, parameters)
    flow = draw_haemodynamics(chance.fork(), aorta, branches, beat, parameters)
    return Patient(body, aorta, branches, beat, flow, given(parameters.wall_motion, chance.happens(0.75)))


def ascending_flow(patient: Patient, times_ms: Floats) -> Floats:
    """In ml/s."""
    beat = patient.beat
    return beat.at(beat.flows["aortic"], times_ms - ASCENDING_MM / beat.pulse_wave_velocity_m_s) / 1000


def patient_facts(patient: Patient, times_ms: Floats) -> dict[str, Any]:
    """The known answers of a simulated exam, as plain values that JSON can hold."""
    aorta, tube, beat = patient.aorta, patient.aorta.tube, patient.beat
    flow = beat.flows["aortic"]
    net_ml, forward_ml = beat.volume_ml(flow), beat.volume_ml(np.maximum(flow, 0))
    valve, ascending, arch_end = tube.row(np.array([0, ASCENDING_MM, aorta.station(Knot.ARCH_END)]))
    descending = tube.row(aorta.station(Knot.DESCENDING + 1))
    diameters = _diameters(tube)
    measured = {
        "rr_ms": beat.rr_ms,
        "ascending_net_flow_ml": net_ml,
        "ascending_forward_flow_ml": forward_ml,
        "ascending_flow_ml_s": ascending_flow(patient, times_ms),
        "descending_net_flow_ml": net_ml * patient.flow.share[descending],
        "regurgitant_fraction": 1 - net_ml / forward_ml,
        "pulse_wave_velocity_m_s": beat.pulse_wave_velocity_m_s,
        "peak_speed_cm_s": patient.flow.peak_mm_s / 10,
        "ascending_max_diameter_mm": diameters[valve:arch_end].max(),
        "sinus_diameter_mm": diameters[valve : tube.row(aorta.station(Knot.JUNCTION))].max(),
        "descending_diameter_mm": diameters[descending],
        "valve_ras_mm": tube.points[valve],
        "valve_normal": tube.tangents[valve],
        "ascending_ras_mm": tube.points[ascending],
        "ascending_normal": tube.tangents[ascending],
        "descending_ras_mm": tube.points[descending],
        "descending_normal": tube.tangents[descending],
        "ascending_to_descending_mm": tube.stations[descending] - tube.stations[ascending],
        "body_size": patient.body.size,
    }
    rounded = {name: np.round(np.asarray(value, float), 4).tolist() for name, value in measured.items()}
    return rounded | {"wall_motion": patient.wall_motion, "findings": list(aorta.findings)}


def _diameters(tube: Tube) -> Floats:
    """The longest chord of each section."""
    directions = np.exp(2j * np.pi * np.arange(36) / 36).astype(np.complex64)
    rows = np.arange(len(tube.stations))[:, None]
    outline = tube.radius[:, None] * (1 + tube.bulge(rows, directions[None])) * directions
    return np.abs(outline[:, :, None] - outline[:, None, :]).max((1, 2))
