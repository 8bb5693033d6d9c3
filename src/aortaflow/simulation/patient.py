"""One simulated patient, and the known answers of an exam."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.vessels import LABELS
from aortaflow.simulation.aorta import Aorta, Body, Knot, draw_aorta, draw_body, draw_branches
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.flow import Haemodynamics, Heartbeat, draw_haemodynamics, draw_heartbeat
from aortaflow.simulation.lesions import Dimming, draw_dimming, grown, with_drawn_lesions, with_lesions
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.tube import Vessel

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
    dimming: Dimming | None = None
    enhancing_kidneys: bool = False
    sternal_wires: bool = False
    earlier: Aorta | None = None  # at the first visit, if this is a later one


def draw_patient(chance: Chance, parameters: SimulationParameters) -> Patient:
    build, shape, branching, rhythm, flowing, choice, disease, saturation = (chance.fork() for _ in range(8))
    parameters = with_drawn_lesions(choice, parameters)
    body = draw_body(build)
    first = with_lesions(disease, draw_aorta(shape, body, parameters), body.size, parameters)
    aorta = first if parameters.growth_mm is None else grown(first, parameters.growth_mm)
    branches = draw_branches(branching, body, aorta)
    beat = draw_heartbeat(rhythm, body.size, parameters)
    return Patient(
        body,
        aorta,
        branches,
        beat,
        draw_haemodynamics(flowing, aorta, branches, beat, parameters),
        wall_motion=given(parameters.wall_motion, chance.happens(0.75)),
        dimming=draw_dimming(saturation, parameters),
        enhancing_kidneys=bool(parameters.enhancing_kidneys),
        sternal_wires=bool(parameters.sternal_wires),
        earlier=None if parameters.growth_mm is None else first,
    )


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
    diameters = aorta.diameters_mm()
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
    measured |= _lesion_facts(patient, diameters)
    for name, label in LABELS.items():
        measured |= {
            f"{name}_net_flow_ml": net_ml * each.share for each in patient.branches if each.label == label
        }
    others = {
        "dim blood": patient.dimming,
        "enhancing kidneys": patient.enhancing_kidneys,
        "sternal wires": patient.sternal_wires,
    }
    findings = [*aorta.findings, *(name for name, present in others.items() if present)]
    return plain(measured) | {"wall_motion": patient.wall_motion, "findings": findings}


def plain(measured: dict[str, Any]) -> dict[str, Any]:
    return {name: np.round(np.asarray(value, float), 4).tolist() for name, value in measured.items()}


def _lesion_facts(patient: Patient, diameters: Floats) -> dict[str, Any]:
    aorta, tube = patient.aorta, patient.aorta.tube
    facts: dict[str, Any] = {}
    places = [] if aorta.coarctation_mm is None else [("coarctation", aorta.coarctation_mm)]
    names = [name.split()[-1] for name in aorta.findings if name in ("sac", "penetrating ulcer")]
    places += [(name, pouch.station_mm) for name, pouch in zip(names, aorta.pouches, strict=True)]
    if aorta.thrombus:
        places.append(("thrombus", aorta.thrombus.station_mm))
        facts["thrombus_outer_diameter_mm"] = 2 * aorta.thrombus.radius_mm
    if patient.earlier:
        growth = diameters - patient.earlier.diameters_mm()
        # Beside a sac's ends, a section that had missed it gains more than the sac has grown.
        row = tube.row(aorta.pouches[0].station_mm) if aorta.pouches else growth.argmax()
        places.append(("growth", float(tube.stations[row])))
        facts["growth_mm"] = growth[row]
    for name, station in places:
        row = tube.row(station)
        facts |= {f"{name}_ras_mm": tube.points[row], f"{name}_lumen_diameter_mm": diameters[row]}
    return facts
