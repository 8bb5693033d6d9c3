"""A synthetic 4D flow exam with its true aorta and known answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.simulation.chance import Chance
from AortaFlowSegLib.simulation.facts import ascending_flow, patient_facts
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.patient import draw_patient
from AortaFlowSegLib.simulation.phantom import Phantom
from AortaFlowSegLib.simulation.protocol import PRESETS, draw_protocol
from AortaFlowSegLib.simulation.scanner import Scanner

DEFAULTS = SimulationParameters()


@dataclass(frozen=True, eq=False)
class Simulated:
    exam: Exam
    truth: Mask
    facts: dict[str, Any]


def simulate(
    seed: int, parameters: SimulationParameters = DEFAULTS, *, progress: Progress = silent
) -> Simulated:
    """The same seed and parameters give the same exam. Parameters of the scan leave the patient unchanged."""
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    progress("Simulating the anatomy", 0.0)
    chance = Chance(np.random.default_rng(seed), PRESETS[parameters.protocol].variety)
    patient = draw_patient(chance.fork(), parameters)
    protocol = draw_protocol(chance.fork(), patient, parameters)
    grid, times = protocol.grid, protocol.times_ms
    systole = int(ascending_flow(patient, times).argmax())
    phantom = Phantom(chance.fork(), patient, grid, float(times[systole]), parameters)
    scanner = Scanner(chance.fork(), protocol, patient.body, phantom.organs, phantom.in_body, parameters)

    magnitude = np.empty((len(times), *grid.shape), np.float32)
    velocity = np.empty((*magnitude.shape, 3), np.float32)
    aorta = np.zeros(magnitude.shape, bool)
    for frame, time_ms in enumerate(times.tolist()):
        progress("Simulating the scan", (frame + 1) / (len(times) + 1))
        spins = phantom.at(time_ms)
        magnitude[frame], velocity[frame] = scanner.acquire(
            spins.tissue, phantom.voxels, spins.blood, spins.velocity
        )
        aorta[frame].reshape(-1)[spins.aorta] = True

    exam = Exam(
        grid=grid,
        magnitude=magnitude,
        velocity=velocity,
        times_ms=times,
        rr_ms=patient.beat.rr_ms,
        encoding=protocol.encoding,
        venc_mm_s=protocol.venc_mm_s,
        format="simulated",
    )
    truth = Mask(grid=grid, voxels=aorta[systole], frame=systole, every_frame=aorta)
    facts = {
        "seed": int(seed),
        "protocol": parameters.protocol,
        "frames": len(times),
        "systolic_frame": systole,
        "venc_cm_s": float(protocol.venc_mm_s.max()) / 10,
        "truth_volume_ml": round(truth.volume_ml, 1),
        "coverage": protocol.coverage,
        "snr": round(scanner.snr, 1),
        "contrast_agent": phantom.contrast.agent,
        "artefacts": scanner.artefacts,
    }
    return Simulated(exam, truth, facts | patient_facts(patient, times))
