"""A U-Net for each patient, trained on all the others."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.executors import cause_of
from AortaFlowSegLib.progress import Progress
from AortaFlowSegLib.segmentation.unet.model import model_path
from AortaFlowSegLib.training.installed import require_torch
from AortaFlowSegLib.training.parameters import TrainingParameters
from AortaFlowWSSLib.study.task import Task, digest, files_in

METHOD_NAME = "leave-one-out"
FOLDS_FOLDER = "folds"


def with_own_models(
    tasks: Sequence[Task], out: Path, options: Mapping[str, Any], executor: Executor, progress: Progress
) -> list[Task]:
    """Each task with a truth gains its own model. Models of an unchanged cohort are not trained again."""
    require_torch()
    from AortaFlowSegLib.training.train import train_without

    parameters = TrainingParameters.picked_from({**options, "leave_one_out": False})
    labelled = [
        each for each in tasks if not each.patient.problem and (each.patient.truth or each.patient.raters)
    ]
    if len(labelled) < 2:
        raise InputError("Leaving one patient out needs at least two patients with a truth.")
    cohort = labelled[0].patient.folder.parent
    folds = out / FOLDS_FOLDER / _key(labelled, cohort, parameters)
    work = folds / "unfinished"
    models = {each.patient.name: folds / f"without-{each.patient.name}.onnx" for each in labelled}
    futures = {
        executor.submit(train_without, cohort, (name,), model, parameters, work=work, options=options): name
        for name, model in models.items()
        if not model.exists()
    }
    for done, future in enumerate(as_completed(futures), 1):
        if cause := cause_of(future):
            raise InputError(f"Training without {futures[future]} failed. {cause}")
        progress(f"{done} of {len(futures)} folds", done / len(futures))
    shutil.rmtree(work, ignore_errors=True)  # it holds the patients' images
    return [
        replace(each, methods={**each.methods, METHOD_NAME: str(models[name])})
        if (name := each.patient.name) in models
        else each
        for each in tasks
    ]


def _key(tasks: Sequence[Task], cohort: Path, parameters: TrainingParameters) -> str:
    files = digest([path for each in tasks for path in files_in(each.patient.folder)], cohort)
    facts = (
        files,
        digest([model_path(parameters.start)]),
        parameters,
        [sorted(each.options.items()) for each in tasks],
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
