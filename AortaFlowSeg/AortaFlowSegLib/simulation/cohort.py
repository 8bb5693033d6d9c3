"""Simulated exams as files, laid out as a cohort."""

import json
from dataclasses import replace
from pathlib import Path

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.masks import write_mask
from AortaFlowSegLib.formats.sequences import write_sequences
from AortaFlowSegLib.output import staged_folder
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.simulate import simulate

EXAM_FOLDER, TRUTH_FILE, FACTS_FILE, MARK_FILE = "exam", "truth.nrrd", "facts.json", "simulated.txt"
DEMO_SEED = 0


def write_cohort(
    folder: Path, count: int, seed: int, parameters: SimulationParameters, *, progress: Progress = silent
) -> None:
    """A subfolder for each of `count` seeds, from `seed` on."""
    folders = {each: folder / f"simulated-{each:04}" for each in range(seed, seed + count)}
    for subfolder in folders.values():
        _refuse_real_files(subfolder)
    for done, (each, subfolder) in enumerate(folders.items()):
        progress(f"{done} of {count} patients", done / count)
        write_patient(subfolder, each, parameters)


def write_demo(folder: Path) -> tuple[Path, Path]:
    """The demo's exam and its truth."""
    write_patient(folder, DEMO_SEED, SimulationParameters(protocol="demo"))
    return folder / EXAM_FOLDER, folder / TRUTH_FILE


def write_patient(folder: Path, seed: int, parameters: SimulationParameters) -> None:
    _refuse_real_files(folder)
    simulated = simulate(seed, parameters)
    with staged_folder(folder) as scratch:
        (scratch / MARK_FILE).write_text("This exam was simulated by AortaFlow. It is not a patient's.\n")
        (scratch / FACTS_FILE).write_text(json.dumps(simulated.facts, indent=2))
        write_mask(replace(simulated.truth, every_frame=None), scratch / TRUTH_FILE)
    write_sequences(simulated.exam, folder / EXAM_FOLDER)


def _refuse_real_files(folder: Path) -> None:
    taken = [name for name in (EXAM_FOLDER, TRUTH_FILE, FACTS_FILE) if (folder / name).exists()]
    if taken and not (folder / MARK_FILE).exists():
        raise InputError(
            f"{folder / taken[0]} was not simulated and would be overwritten. Choose another output."
        )
