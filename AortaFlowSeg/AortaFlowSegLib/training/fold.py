"""Training one model on some of a cohort's patients: a plain call that any executor can run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.training.examples import Example
from AortaFlowSegLib.training.fit import History, Run, fit
from AortaFlowSegLib.training.model_file import export_model
from AortaFlowSegLib.training.parameters import TrainingParameters
from AortaFlowSegLib.training.patients import fingerprint
from AortaFlowSegLib.training.scores import score
from AortaFlowSegLib.training.setup import first_network, recipe_for
from AortaFlowSegLib.training.splits import keep_aside


@dataclass(frozen=True, kw_only=True)
class Fold:
    model: Path
    training: list[str]
    validation: list[str]
    history: History
    dice_before: dict[str, float]  # of each patient left out, by the network that training started from
    dice_after: dict[str, float]


def train_fold(
    examples: Mapping[str, Example],
    left_out: tuple[str, ...],
    out: Path,
    parameters: TrainingParameters,
    *,
    work: Path,
    progress: Progress = silent,
) -> Fold:
    """Validation patients come from those that remain, never from those left out or seen before."""
    network, description = first_network(parameters)
    recipe = recipe_for(parameters)
    tested = {name: examples[name] for name in left_out if name in examples}
    unseen = {example.digest for example in tested.values()}
    names = [name for name, example in examples.items() if example.digest not in unseen]
    if not names:
        raise InputError("No patient with a truth is left to train on.")
    fresh = [name for name in names if examples[name].digest not in description.site_exams]
    validation = keep_aside(fresh, parameters.validation_share, parameters.seed)[1] if fresh else []
    training = sorted(set(names) - set(validation))
    if recipe.on_plateau and not validation:
        raise InputError("The paper's schedule needs a validation patient. Add patients, or raise the share.")

    groups = [[examples[name] for name in group] for group in (training, validation)]
    sources = [[example.path.name for example in group] for group in groups]
    weights = [tensor.numpy().tobytes() for tensor in network.state_dict().values()]
    checkpoint = work / f"{fingerprint(sources, recipe, parameters.seed, weights)}.pt"
    if not parameters.resume:
        checkpoint.unlink(missing_ok=True)
    before = {name: score(network, example)[1] for name, example in tested.items()}
    run = Run(
        training=groups[0],
        validation=groups[1],
        recipe=recipe,
        checkpoint=checkpoint,
        seed=parameters.seed,
        device=parameters.device,
    )
    history = fit(network, run, progress=progress)

    seen = sorted({*description.site_exams, *(examples[name].digest for name in names)})
    export_model(network, replace(description, site_exams=tuple(seen)), out)
    return Fold(
        model=out,
        training=training,
        validation=validation,
        history=history,
        dice_before=before,
        dice_after={name: score(network, example)[1] for name, example in tested.items()},
    )
