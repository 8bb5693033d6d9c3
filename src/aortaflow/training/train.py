"""Training a U-Net on a cohort's folder, fold by fold, and the record that it leaves."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from aortaflow.core.errors import InputError
from aortaflow.core.output import Output, fingerprint
from aortaflow.core.privacy import without_paths
from aortaflow.core.progress import Progress, part, silent
from aortaflow.io.cohort import find_patients
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.model import model_path
from aortaflow.training.fit import History, Run, choose_device, fit, score
from aortaflow.training.network import UNet, export_model, first_network, recipe_for
from aortaflow.training.parameters import TRAINING_VERSION, TrainingParameters
from aortaflow.training.patients import Example, cohort_examples, folds_of, keep_aside

DEFAULTS = TrainingParameters()
NO_OPTIONS: Mapping[str, Any] = MappingProxyType({})
READING_SHARE = 0.1
RECORD_VERSION = 1
PLOT_SUFFIX, RECORD_SUFFIX = ".loss.png", ".training.json"
PLOTTED_POINTS = 100
NOTABLE_DICE = 0.005
USABLE_DICE = 0.8


@dataclass(frozen=True, kw_only=True)
class Fold:
    model: Path
    training: list[str]
    validation: list[str]
    history: History
    dice_before: dict[str, float]  # of each patient left out, by the network that training started from
    dice_after: dict[str, float]

    def stored(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "training": self.training,
            "validation": self.validation,
            "history": self.history.stored(),
            "dice_before": self.dice_before,
            "dice_after": self.dice_after,
        }


def train_fold(
    examples: Mapping[str, Example],
    left_out: tuple[str, ...],
    out: Path,
    parameters: TrainingParameters,
    *,
    work: Path,
    progress: Progress = silent,
) -> Fold:
    """For any executor. Validation patients are never among those left out or seen before."""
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
    checkpoint = work / f"{_checkpoint_name(groups, network, parameters)}.pt"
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


def _checkpoint_name(groups: list[list[Example]], network: UNet, parameters: TrainingParameters) -> str:
    """The same wherever a run is resumed, and whether or not it cross-validates."""
    weights = b"".join(tensor.numpy().tobytes() for tensor in network.state_dict().values())
    aside = ("start", "folds", "leave_one_out", "device", "resume")
    return fingerprint(
        version=TRAINING_VERSION,
        examples=[[example.path.name for example in group] for group in groups],
        weights=hashlib.sha256(weights).hexdigest(),
        options={name: value for name, value in parameters.changed().items() if name not in aside},
    )


@dataclass(frozen=True, kw_only=True)
class Trained:
    parameters: TrainingParameters
    final: Fold  # the model that left nobody out
    folds: list[Fold]

    @property
    def plot(self) -> Path:
        return self.final.model.with_suffix(PLOT_SUFFIX)

    @property
    def record(self) -> Path:
        return self.final.model.with_suffix(RECORD_SUFFIX)

    @property
    def summary(self) -> list[str]:
        """Lines for the user."""
        final, lines = self.final, []
        if scores := final.history.validations:
            change = f"{scores[0][2]:.3f} before, {final.history.kept_dice:.3f} after"
            lines.append(f"Dice on {len(final.validation)} validation patient(s): {change}.")
        if self.folds:
            before = np.mean([dice for fold in self.folds for dice in fold.dice_before.values()])
            after = np.mean([dice for fold in self.folds for dice in fold.dice_after.values()])
            lines.append(f"Dice in {len(self.folds)} folds: {before:.3f} before, {after:.3f} after.")
        return [
            *lines,
            f"Model of {len(final.training)} patient(s): {final.model}",
            f"Loss plot: {self.plot}",
        ]

    @property
    def warnings(self) -> tuple[str, ...]:
        history = self.final.history
        if not history.validations:
            return () if self.folds else ("No patient was kept aside, so the model is untested.",)
        if history.kept_dice < USABLE_DICE:
            return ("The model is too poor to use. Train for longer or on more patients, or fine-tune.",)
        if history.kept_dice < history.validations[0][2] - NOTABLE_DICE:
            return ("Training made the model worse on the validation patients. Check the truths.",)
        return ()


def write_record(trained: Trained, folder: Path) -> None:
    stored = {
        "version": RECORD_VERSION,
        "parameters": without_paths(trained.parameters.by_name(), SHIPPED_MODELS),
        "final": trained.final.stored(),
        "folds": [fold.stored() for fold in trained.folds],
    }
    (folder / trained.record.name).write_text(json.dumps(stored, default=str, indent=1))
    _figure(trained).savefig(folder / trained.plot.name, dpi=120)


def _figure(trained: Trained) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, dice = figure.subplots(1, 2)
    for fold in [*trained.folds, trained.final]:
        final, history = fold is trained.final, fold.history
        alpha = 1 if final else 0.2
        steps = np.array_split(np.arange(len(history.losses)), min(len(history.losses), PLOTTED_POINTS))
        means = [np.mean(history.losses[each[0] : each[-1] + 1]) for each in steps]
        losses.plot([each[-1] + 1 for each in steps], means, "C0", alpha=alpha, label="Training" * final)
        if history.validations:
            at, loss, found = zip(*history.validations, strict=True)
            losses.plot(at, loss, "C1.-", alpha=alpha, label="Validation" * final)
            dice.plot(at, found, "C1.-", alpha=alpha)
    losses.set(xlabel="Step", ylabel="Loss", yscale="log")
    losses.legend(title="Faint lines are folds" if trained.folds else None)
    dice.set(xlabel="Step", ylabel="Validation Dice")
    dice.set_visible(bool(dice.lines))
    return figure


def train(
    folder: Path,
    out: Path,
    parameters: TrainingParameters = DEFAULTS,
    *,
    options: Mapping[str, Any] = NO_OPTIONS,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Trained:
    """Write the model `out` and, beside it, a loss plot, a record and the folds' models.

    `options` holds what `open_patient` takes. An interrupted call goes on when it is repeated.
    """
    patients = find_patients(folder)
    output = _output(out, parameters, [path for patient in patients for path in patient.files()], overwrite)
    if executor is None:
        choose_device(parameters.device)
    count = len(patients) if parameters.leave_one_out else parameters.folds
    groups = folds_of([patient.name for patient in patients], count, parameters.seed) if count else []
    models = [*(f"{out.stem}.folds/fold-{number + 1}.onnx" for number in range(len(groups))), out.name]
    output.check([*models, *(out.with_suffix(each).name for each in (PLOT_SUFFIX, RECORD_SUFFIX))])
    # Absolute, since a cluster's workers have other working folders.
    work = out.absolute().with_name(f"{out.name}.aortaflow-unfinished")
    description = first_network(parameters)[1]
    examples, problems = cohort_examples(
        folder, work, description, options, progress=part(progress, 0, READING_SHARE)
    )
    if refusal := _refusal(examples, problems, description.site_exams if groups else ()):
        if not any(work.glob("*.pt")):  # nothing to resume, so no reason to keep the patients' images
            shutil.rmtree(work, ignore_errors=True)
        raise InputError(refusal)

    calls = [
        partial(train_fold, examples, left_out, work / model, parameters, work=work)
        for left_out, model in zip([*groups, ()], models, strict=True)
    ]
    done = zip(_run(calls, executor, part(progress, READING_SHARE, 1)), models, strict=True)
    *crossed, final = (replace(fold, model=out.absolute().parent / model) for fold, model in done)
    trained = Trained(parameters=parameters, final=final, folds=crossed)
    with output.staged() as scratch:
        for model in models:
            (scratch / model).parent.mkdir(exist_ok=True)
            shutil.copyfile(work / model, scratch / model)
        write_record(trained, scratch)
    shutil.rmtree(work)  # it holds the patients' images
    return trained


def train_without(
    folder: Path,
    left_out: tuple[str, ...],
    out: Path,
    parameters: TrainingParameters = DEFAULTS,
    *,
    work: Path,
    options: Mapping[str, Any] = NO_OPTIONS,
    progress: Progress = silent,
) -> Fold:
    """One fold of a study, trained on every other patient that can be read and has a truth.

    Folds may share `work`, which saves reading the exams again; the caller removes it.
    """
    description = first_network(parameters)[1]
    examples, _ = cohort_examples(
        folder, work, description, options, progress=part(progress, 0, READING_SHARE)
    )
    return train_fold(
        examples, left_out, out, parameters, work=work, progress=part(progress, READING_SHARE, 1)
    )


def _output(out: Path, parameters: TrainingParameters, inputs: list[Path], overwrite: bool) -> Output:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the model, such as site.onnx.")
    start = [model_path(parameters.start)] if parameters.recipe == "fine-tune" else []
    return Output(out.parent, run=f"model {out.name}", inputs=[*inputs, *start], overwrite=overwrite)


def _refusal(examples: Mapping[str, Example], problems: Mapping[str, str], seen: tuple[str, ...]) -> str:
    if problems:
        listed = "".join(f"\n  {name}: {problem}" for name, problem in problems.items())
        return f"Correct these patients, or move them out of the folder:{listed}"
    owners: dict[str, str] = {}
    for name, example in examples.items():
        if (first := owners.setdefault(example.digest, name)) != name:
            return f"{first} and {name} hold the same exam, which would flatter the scores. Keep one."
        if example.digest in seen:
            return f"The starting model has seen {name}, which would flatter the folds. Use a shipped one."
    return ""


def _run(calls: list[partial[Fold]], executor: Executor | None, progress: Progress) -> list[Fold]:
    count = len(calls)
    if executor is None:
        return [call(progress=part(progress, at / count, (at + 1) / count)) for at, call in enumerate(calls)]
    progress("Training", 0.0)
    futures = [executor.submit(call) for call in calls]
    for done, future in enumerate(as_completed(futures), 1):
        future.result()
        progress("Training", done / count)
    return [future.result() for future in futures]
