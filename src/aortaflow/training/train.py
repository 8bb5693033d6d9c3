"""Training a U-Net on a cohort's folder."""

import shutil
from collections.abc import Mapping
from concurrent.futures import Executor, as_completed
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.core.output import refuse_overwriting
from aortaflow.core.progress import Progress, part, silent
from aortaflow.io.cohort import find_patients
from aortaflow.segmentation.unet.model import model_path
from aortaflow.training.examples import Example
from aortaflow.training.fit import choose_device
from aortaflow.training.fold import Fold, Trained, train_fold, write_record
from aortaflow.training.parameters import TrainingParameters
from aortaflow.training.patients import cohort_examples, folds_of
from aortaflow.training.recipes import first_network

DEFAULTS = TrainingParameters()
NO_OPTIONS: Mapping[str, Any] = MappingProxyType({})
READING_SHARE = 0.1


def train(
    folder: Path,
    out: Path,
    parameters: TrainingParameters = DEFAULTS,
    *,
    options: Mapping[str, Any] = NO_OPTIONS,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Trained:
    """Write the model `out` and, beside it, a loss plot, a record and the folds' models.

    `options` holds what `open_patient` takes. An interrupted call goes on when it is repeated.
    """
    patients = find_patients(folder)
    _check_output(out, parameters, [path for patient in patients for path in patient.files()])
    if executor is None:
        choose_device(parameters.device)
    count = len(patients) if parameters.leave_one_out else parameters.folds
    groups = folds_of([patient.name for patient in patients], count, parameters.seed) if count else []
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

    folds = out.absolute().with_suffix(".folds")
    models = [*(folds / f"fold-{number + 1}.onnx" for number in range(len(groups))), out.absolute()]
    calls = [
        partial(train_fold, examples, left_out, model, parameters, work=work)
        for left_out, model in zip([*groups, ()], models, strict=True)
    ]
    *crossed, final = _run(calls, executor, part(progress, READING_SHARE, 1))
    trained = Trained(parameters=parameters, final=final, folds=crossed)
    write_record(trained)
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


def _check_output(out: Path, parameters: TrainingParameters, inputs: list[Path]) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the model, such as site.onnx.")
    start = [model_path(parameters.start)] if parameters.recipe == "fine-tune" else []
    refuse_overwriting([out], [*inputs, *start])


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
