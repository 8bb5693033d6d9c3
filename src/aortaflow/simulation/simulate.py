"""A synthetic 4D flow exam with its true aorta."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.output import staged_folder
from aortaflow.core.progress import Progress, silent
from aortaflow.io.masks import write_mask
from aortaflow.io.sequences import write_sequences
from aortaflow.simulation.chance import Chance
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.patient import Patient, ascending_flow, draw_patient, patient_facts, plain
from aortaflow.simulation.phantom import Phantom, SolvedFlow
from aortaflow.simulation.scanner import PRESETS, Protocol, Scanner, draw_protocol

DEFAULTS = SimulationParameters()

# Simulated exams as files, laid out as a cohort.
EXAM_FOLDER, TRUTH_FILE, FACTS_FILE, MARK_FILE = "exam", "truth.nrrd", "facts.json", "simulated.txt"
DEMO_SEED = 0
# How differently a patient lies at a later visit: in the slab, and in the scanner.
TURN_DEGREES, SLAB_SHIFT_MM, TABLE_SHIFT_MM = 2.0, 1.0, 15.0


@dataclass(frozen=True, eq=False)
class Simulated:
    exam: Exam
    truth: Mask
    facts: dict[str, Any]
    vessels: Integers  # [k, j, i] at systole: the values of `core.vessels.LABELS`


def simulate(
    seed: int, parameters: SimulationParameters = DEFAULTS, *, progress: Progress = silent
) -> Simulated:
    """The same seed and parameters give the same exam. Parameters of the scan leave the patient unchanged."""
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    progress("Simulating the anatomy", 0.0)
    chance = Chance(np.random.default_rng(seed), PRESETS[parameters.protocol].variety)
    patient = draw_patient(chance.fork(), parameters)
    protocol = draw_protocol(chance.fork(), _as_planned(patient), parameters)
    made = scan(chance, patient, protocol, parameters, progress=progress)
    return replace(made, facts={"seed": int(seed)} | made.facts)


def scan(
    chance: Chance,
    patient: Patient,
    protocol: Protocol,
    parameters: SimulationParameters,
    *,
    solved: SolvedFlow | None = None,
    progress: Progress = silent,
) -> Simulated:
    painting, scanning, rescanning = (chance.fork() for _ in range(3))
    if later := parameters.growth_mm is not None:
        # Each growth is another visit, with its own noise and posture.
        entropy = [int(rescanning.generator.integers(2**32)), round(1000 * (parameters.growth_mm or 0))]
        scanning, posture = (Chance(each, chance.variety) for each in np.random.default_rng(entropy).spawn(2))
        protocol, to_scanner = _repositioned(posture.generator, protocol)
    grid, times = protocol.grid, protocol.times_ms
    systole = int(ascending_flow(patient, times).argmax())
    phantom = Phantom(painting, patient, grid, float(times[systole]), parameters, solved)
    scanner = Scanner(scanning, protocol, patient.body, phantom.organs, phantom.in_body, parameters)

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
    facts |= patient_facts(patient, times) | plain(phantom.pulmonary_facts())
    made = Simulated(exam, truth, facts, phantom.labels(float(times[systole])))
    return _moved(made, to_scanner) if later else made


def _as_planned(patient: Patient) -> Patient:
    """The technologist widens the slab to hold a sac."""
    aorta, tube = patient.aorta, patient.aorta.tube
    radius = tube.radius + sum(pouch.reach(tube) for pouch in aorta.pouches)
    return replace(patient, aorta=replace(aorta, tube=replace(tube, radius=radius)))


def _repositioned(random: np.random.Generator, protocol: Protocol) -> tuple[Protocol, Floats]:
    """The slab turned a little in the patient, and the 4 × 4 motion that lines it up with the scanner."""
    grid, motion = protocol.grid, np.eye(4)
    middle = grid.to_ras(np.array(grid.shape) / 2)
    motion[:3, :3] = Rotation.from_rotvec(random.uniform(-1, 1, 3) * TURN_DEGREES, degrees=True).as_matrix()
    motion[:3, 3] = middle - motion[:3, :3] @ middle + random.uniform(-1, 1, 3) * SLAB_SHIFT_MM
    turned = Grid(grid.shape, np.linalg.solve(motion, grid.ijk_to_ras))
    motion[:3, 3] += random.normal(0, TABLE_SHIFT_MM, 3)
    return replace(protocol, grid=turned), motion


def _moved(made: Simulated, motion: Floats) -> Simulated:
    exam, turn = made.exam, motion[:3, :3].T
    grid = Grid(exam.grid.shape, motion @ exam.grid.ijk_to_ras)
    points = {
        name: value @ turn + motion[:3, 3] for name, value in made.facts.items() if name.endswith("_ras_mm")
    }
    normals = {name: value @ turn for name, value in made.facts.items() if name.endswith("_normal")}
    return replace(
        made,
        exam=replace(
            exam, grid=grid, velocity=exam.velocity @ turn.astype(np.float32), encoding=exam.encoding @ turn
        ),
        truth=replace(made.truth, grid=grid),
        facts=made.facts | plain(points | normals | {"first_visit_to_this": motion}),
    )


def write_simulated(folder: Path, simulated: Simulated) -> None:
    with staged_folder(folder) as scratch:
        (scratch / MARK_FILE).write_text("This exam was simulated by AortaFlow. It is not a patient's.\n")
        (scratch / FACTS_FILE).write_text(json.dumps(simulated.facts, indent=2))
        write_mask(replace(simulated.truth, every_frame=None), scratch / TRUTH_FILE)
        write_sequences(simulated.exam, scratch / EXAM_FOLDER)
