"""A U-Net for each patient, trained on all the others."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from aortaflow.cohort.record import Task, digest, files_in
from aortaflow.core.errors import InputError
from aortaflow.core.progress import Progress
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.io.cohort import Patient
from aortaflow.io.parameters import ReadParameters
from aortaflow.jobs.executors import cause_of
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.model import model_path
from aortaflow.training.parameters import TrainingParameters, require_torch

METHOD_NAME = "leave-one-out"
FOLDS_FOLDER, WORK_FOLDER = "folds", "unfinished"
# The options that shape what a model learns from. Changing any other trains nothing again.
OPENING = {*ReadParameters.declarations(), *PreparationParameters.declarations(), "truth_label"}
# The last release that changed what a fold learns. Folds take hours, so other releases keep them.
TRAINING_VERSION = "0.1.0"


def with_own_models(
    tasks: Sequence[Task], out: Path, options: Mapping[str, Any], executor: Executor, progress: Progress
) -> list[Task]:
    """Each task with a truth gains its own model. Models of an unchanged cohort are not trained again."""
    require_torch()
    from aortaflow.training.train import train_without

    parameters = TrainingParameters.picked_from({**options, "leave_one_out": False})
    if parameters.start not in SHIPPED_MODELS:  # a cluster's workers have other working folders
        parameters = replace(parameters, start=str(model_path(parameters.start).resolve()))
    labelled = [
        each for each in tasks if not each.patient.problem and (each.patient.truth or each.patient.raters)
    ]
    if len(labelled) < 2:
        raise InputError("Leaving one patient out needs at least two patients with a truth.")
    cohort = labelled[0].patient.folder.parent
    folds = out / FOLDS_FOLDER / _key(labelled, cohort, parameters)
    work, opening = folds / WORK_FOLDER, _opening(options)
    models = {each.patient.name: folds / f"without-{each.patient.name}.onnx" for each in labelled}
    futures = {
        executor.submit(train_without, cohort, (name,), model, parameters, work=work, options=opening): name
        for name, model in models.items()
        if not model.exists()
    }
    progress(f"0 of {len(futures)} folds", 0)
    for done, future in enumerate(as_completed(futures), 1):
        if cause := cause_of(future):
            raise InputError(f"Training without {futures[future]} failed. {cause}")
        progress(f"{done} of {len(futures)} folds", done / len(futures))
    for unfinished in folds.parent.glob(f"*/{WORK_FOLDER}"):  # they hold the patients' images
        shutil.rmtree(unfinished, ignore_errors=True)
    return [
        replace(each, methods={**each.methods, METHOD_NAME: str(models[name])})
        if (name := each.patient.name) in models
        else each
        for each in tasks
    ]


def _opening(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in sorted(options.items()) if name in OPENING}


def _key(tasks: Sequence[Task], cohort: Path, parameters: TrainingParameters) -> str:
    facts = (
        TRAINING_VERSION,
        digest([path for each in tasks for path in _training_files(each.patient)], cohort),
        digest([model_path(parameters.start)]),
        parameters,
        [_opening(each.options) for each in tasks],
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _training_files(patient: Patient) -> list[Path]:
    """Landmarks and other tools' masks play no part in training."""
    named = filter(None, (patient.exam, patient.truth, *patient.raters))
    return [path for each in named for path in (files_in(each) if each.is_dir() else [each])]
