"""Rebuild a shipped model from the simulator: python -m aortaflow.training.shipped flow|magnitude."""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from aortaflow.core.progress import Progress, part, progress_bar, silent
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.features import INPUTS, Features
from aortaflow.segmentation.unet.model import WEIGHTS
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from aortaflow.training.fit import History, Run, fit
from aortaflow.training.network import FROM_SCRATCH, SLIM, UNet, export_model, load_model, new_network
from aortaflow.training.patients import Example, read_example, write_example

# Far from the seeds of tests, demos and benchmarks, which must stay unseen.
FIRST_TRAINING_SEED, FIRST_VALIDATION_SEED = 1_000_000, 900_000
EXAMS, VALIDATION_SHARE = 640, 0.02
STEPS = {"flow": 16_000, "magnitude": 4_500}
SIMULATING_SHARE = 0.15
FRAMES = (10, 14)  # the features pool the frames, so more would only cost time
UNCORRECTED_SHARE = 0.15  # corrections may fail or be switched off
# More often than by chance: the slow blood beside a jet is hard, and the finest walls need little noise.
ANEURYSM_SHARE, ANEURYSM_MM, JET_CM_S = 0.2, (42, 62), (150, 400)
CLEAR_SHARE, CLEAR_SNR = 0.4, (20, 70)


def simulated_example(folder: Path, seed: int, spacing_mm: float) -> Example:
    """The systolic frame and one other of a random exam, from the folder if it is there already."""
    stem = folder / str(seed)
    if stored := read_example(stem):
        return stored
    rng = np.random.default_rng([seed, 1])
    frames = int(rng.integers(*FRAMES))
    offset, wraps = (rng.random(2) < UNCORRECTED_SHARE).tolist()
    aneurysm = rng.random() < ANEURYSM_SHARE
    parameters = SimulationParameters(
        frames=frames,
        phase_offset=offset,
        wraps=wraps,
        snr=rng.uniform(*CLEAR_SNR) if rng.random() < CLEAR_SHARE else None,
        ascending_diameter_mm=rng.uniform(*ANEURYSM_MM) if aneurysm else None,
        jet_cm_s=rng.uniform(*JET_CM_S) if aneurysm else None,
    )
    made = simulate(seed, parameters)
    systole, moving = made.facts["systolic_frame"], made.truth.every_frame
    assert moving is not None
    labels = {frame: moving[frame] for frame in (systole, int(systole + rng.integers(1, frames)) % frames)}
    return write_example(stem, Features(made.exam, systole, spacing_mm), INPUTS["flow"], labels)


def rebuild(
    name: str, out: Path, work: Path, exams: int, steps: int, *, progress: Progress = silent
) -> History:
    """`magnitude` starts from the shipped `flow`. What `work` holds already is not done again."""
    network, description = new_network(SLIM, INPUTS[name], seed=0)
    if name == "magnitude":
        _borrow_weights(network, load_model("flow")[0])
    seeds = [FIRST_TRAINING_SEED + each for each in range(exams)]
    seeds += [FIRST_VALIDATION_SEED + each for each in range(max(round(VALIDATION_SHARE * exams), 1))]
    examples = []
    for done, seed in enumerate(seeds):
        progress("Simulating", SIMULATING_SHARE * done / len(seeds))
        examples.append(simulated_example(work, seed, description.spacing_mm))
    run = Run(
        training=examples[:exams],
        validation=examples[exams:],
        recipe=replace(FROM_SCRATCH, steps=steps),
        checkpoint=work / f"{name}-{exams}-{steps}.pt",
    )
    history = fit(network, run, progress=part(progress, SIMULATING_SHARE, 1))
    export_model(network, replace(description, simulated_exams=exams), out)
    return history


def _borrow_weights(network: UNet, source: UNet) -> None:
    """All of a network with more input channels, but for what reads those."""
    weights = source.state_dict()
    first = next(iter(weights))
    weights[first] = weights[first][:, [source.channels.index(name) for name in network.channels]]
    network.load_state_dict(weights)


@click.command()
@click.argument("name", type=click.Choice(SHIPPED_MODELS))
@click.option("--out", type=Path, help="The model's file. By default, the shipped one is replaced.")
@click.option("--work", type=Path, default="build/training", show_default=True, help="Exams and checkpoints.")
@click.option("--exams", type=click.IntRange(1), default=EXAMS, show_default=True)
@click.option("--steps", type=click.IntRange(1), help="By default, as many as the shipped model had.")
def main(name: str, out: Path | None, work: Path, exams: int, steps: int | None) -> None:
    """Simulate exams and train a shipped model on them. Repeat the command to resume."""
    out = out or WEIGHTS / f"{name}.onnx"
    with progress_bar() as progress:
        history = rebuild(name, out, work, exams, steps or STEPS[name], progress=progress)
    click.echo(f"Validation Dice {history.kept_dice:.3f}: {out}")


if __name__ == "__main__":
    main()
