"""Simulated patients, written in a cohort's layout."""

from pathlib import Path

from aortaflow.core.output import Output
from aortaflow.core.progress import Progress, silent
from aortaflow.io.sequences import MAGNITUDE_FILE, VELOCITY_FILE
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import (
    DEMO_SEED,
    EXAM_FOLDER,
    FACTS_FILE,
    MARK_FILE,
    TRUTH_FILE,
    simulate,
    write_simulated,
)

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
        write_simulated(scratch, simulated)
