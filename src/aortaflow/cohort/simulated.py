"""Simulated patients, written in a cohort's layout."""

import json
from dataclasses import replace
from pathlib import Path

from aortaflow.core.output import Output
from aortaflow.core.progress import Progress, silent
from aortaflow.io.masks import write_mask
from aortaflow.io.sequences import MAGNITUDE_FILE, VELOCITY_FILE, write_sequences
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import DEMO_SEED, simulate

EXAM_FOLDER, TRUTH_FILE, FACTS_FILE, MARK_FILE = "exam", "truth.nrrd", "facts.json", "simulated.txt"
FILES = (
    TRUTH_FILE,
    FACTS_FILE,
    MARK_FILE,
    f"{EXAM_FOLDER}/{MAGNITUDE_FILE}",
    f"{EXAM_FOLDER}/{VELOCITY_FILE}",
)


def write_cohort(
    folder: Path,
    count: int,
    seed: int,
    parameters: SimulationParameters,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """A subfolder for each of `count` seeds, from `seed` on."""
    outputs = {
        each: _checked(folder / f"simulated-{each:04}", overwrite) for each in range(seed, seed + count)
    }
    for done, (each, output) in enumerate(outputs.items()):
        progress(f"{done} of {count} patients", done / count)
        _write_patient(output, each, parameters)


def write_demo(folder: Path, *, overwrite: bool = False) -> tuple[Path, Path]:
    """The demo's exam and its truth."""
    _write_patient(_checked(folder, overwrite), DEMO_SEED, SimulationParameters(protocol="demo"))
    return folder / EXAM_FOLDER, folder / TRUTH_FILE


def _checked(folder: Path, overwrite: bool) -> Output:
    output = Output(folder, run="simulation", overwrite=overwrite)
    output.check(FILES)
    return output


def _write_patient(output: Output, seed: int, parameters: SimulationParameters) -> None:
    simulated = simulate(seed, parameters)
    with output.staged() as scratch:
        (scratch / MARK_FILE).write_text("This exam was simulated by AortaFlow. It is not a patient's.\n")
        (scratch / FACTS_FILE).write_text(json.dumps(simulated.facts, indent=2))
        write_mask(replace(simulated.truth, every_frame=None), scratch / TRUTH_FILE)
        write_sequences(simulated.exam, scratch / EXAM_FOLDER)
