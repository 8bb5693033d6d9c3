"""Rebuild a shipped model from the simulator: python -m aortaflow.training.shipped flow|magnitude."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from aortaflow.core.output import fingerprint
from aortaflow.core.progress import Progress, part, progress_bar, silent
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.features import INPUTS
from aortaflow.segmentation.unet.model import WEIGHTS
from aortaflow.training.fit import History, Run, fit
from aortaflow.training.network import (
    FROM_SCRATCH,
    SLIM,
    WITH_ANATOMY,
    Recipe,
    UNet,
    export_model,
    load_model,
    new_network,
)
from aortaflow.training.patients import Example
from aortaflow.training.simulated import simulated_example, solved_example

# Far from the seeds of tests, demos and benchmarks, which must stay unseen.
FIRST_TRAINING_SEED, FIRST_VALIDATION_SEED, FIRST_SCAN_SEED = 1_000_000, 900_000, 2_000_000
EXAMS, VALIDATION_SHARE, SCANS_PER_CASE = 640, 0.02, 3
ARCHITECTURES = {"flow": WITH_ANATOMY, "magnitude": SLIM}
STEPS = {"flow": 16_000, "magnitude": 4_500}
# For a network that knows the aorta already. Its batch statistics stay, so the crops may favour lesions.
GOING_ON = Recipe(crops=((32, 64, 80), (48, 48, 64), (48, 64, 48)), learning_rate=1e-3, frozen_from=0.0)
STAGNANT_SHARE = 0.2
SIMULATING_SHARE = 0.15


def rebuild(
    name: str,
    out: Path,
    work: Path,
    exams: int,
    steps: int,
    *,
    start: str | None = None,
    cases: Sequence[int] = (),
    solutions: Path | None = None,
    progress: Progress = silent,
) -> History:
    """What `work` holds already is not done again. `cases` are the seeds of CFD cases to scan as well."""
    network, description = new_network(ARCHITECTURES[name], INPUTS[name], seed=0)
    recipe, seen = FROM_SCRATCH, 0
    if start:
        source, known = load_model(start)
        _borrow_weights(network, source)
        description = replace(description, site_exams=known.site_exams)
        if source.channels == network.channels:
            recipe, seen = GOING_ON, known.simulated_exams

    simulated, solved = partial(simulated_example, work), partial(solved_example, work, solutions or work)
    training: list[Callable[[float], Example]] = [
        *(partial(simulated, FIRST_TRAINING_SEED + each) for each in range(exams)),
        *(
            partial(solved, case, FIRST_SCAN_SEED + case * SCANS_PER_CASE + scan)
            for case in cases
            for scan in range(SCANS_PER_CASE)
        ),
    ]
    aside = max(round(VALIDATION_SHARE * exams), 1)
    makers: list[Callable[[float], Example]] = [
        *training,
        *(partial(simulated, FIRST_VALIDATION_SEED + each) for each in range(aside)),
    ]
    examples = []
    for done, make in enumerate(makers):
        progress("Simulating", SIMULATING_SHARE * done / len(makers))
        examples.append(make(description.spacing_mm))
    key = fingerprint(start=start, exams=exams, cases=list(cases), steps=steps)
    run = Run(
        training=examples[:-aside],
        validation=examples[-aside:],
        recipe=replace(recipe, steps=steps, stagnant=STAGNANT_SHARE),
        checkpoint=work / f"{name}-{key}.pt",
    )
    history = fit(network, run, progress=part(progress, SIMULATING_SHARE, 1))
    export_model(network, replace(description, simulated_exams=seen + len(training)), out)
    return history


def _borrow_weights(network: UNet, source: UNet) -> None:
    """All that both networks have. The source may have more input channels."""
    weights = source.state_dict()
    first = next(iter(weights))
    weights[first] = weights[first][:, [source.channels.index(name) for name in network.channels]]
    network.load_state_dict(weights, strict=False)


@click.command()
@click.argument("name", type=click.Choice(SHIPPED_MODELS))
@click.option("--out", type=Path, help="The model's file. By default, the shipped one is replaced.")
@click.option("--work", type=Path, default="build/training", show_default=True, help="Exams and checkpoints.")
@click.option(
    "--start", help="A model to go on from. By default flow starts afresh, and magnitude from flow."
)
@click.option("--exams", type=click.IntRange(1), default=EXAMS, show_default=True)
@click.option("--steps", type=click.IntRange(1), help="By default 16,000 for flow and 4,500 for magnitude.")
@click.option("--cfd-cases", type=click.IntRange(0), default=0, help="Also scan the first so many CFD cases.")
@click.option(
    "--solutions", type=Path, help="Where those are kept, if not in --work. OpenFOAM solves the missing."
)
def main(
    name: str,
    out: Path | None,
    work: Path,
    start: str | None,
    exams: int,
    steps: int | None,
    cfd_cases: int,
    solutions: Path | None,
) -> None:
    """Simulate exams and train a shipped model on them. Repeat the command to resume."""
    out, start = out or WEIGHTS / f"{name}.onnx", start or ("flow" if name == "magnitude" else None)
    with progress_bar() as progress:
        history = rebuild(
            name,
            out,
            work,
            exams,
            steps or STEPS[name],
            start=start,
            cases=range(cfd_cases),
            solutions=solutions,
            progress=progress,
        )
    click.echo(f"Validation Dice {history.kept_dice:.3f}: {out}")


if __name__ == "__main__":
    main()
