"""The study of a cohort folder, with a U-Net for each patient that was trained on all the others."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from aortaflow.cohort.estimators import with_one_estimator
from aortaflow.cohort.page import PAGE_FILE, write_page
from aortaflow.cohort.parameters import StudyParameters, listed
from aortaflow.cohort.patient import study_patient
from aortaflow.cohort.record import LEVEL_SET, Outcome, Task, forget, read_record
from aortaflow.cohort.sheets import SHEETS, write_sheets
from aortaflow.cohort.statistics import Study
from aortaflow.core.errors import InputError
from aortaflow.core.manifest import read_manifest
from aortaflow.core.output import CannotWrite, Output, digest, fingerprint
from aortaflow.core.privacy import without_names, without_paths
from aortaflow.core.progress import Progress, part, silent
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.cohort import Patient, PatientFacts, find_patients, mask_name, rater_names, read_rows
from aortaflow.io.parameters import ReadParameters
from aortaflow.jobs.executors import cause_of
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.model import Model, model_path
from aortaflow.training.parameters import TRAINING_VERSION, TrainingParameters, require_torch

LEAVE_ONE_OUT = "leave-one-out"
KEPT_FOLDER, FOLDS_FOLDER, WORK_FOLDER = "patients", "folds", "unfinished"
# The options that shape what a model learns from. Changing any other trains nothing again.
OPENING = {*ReadParameters.declarations(), *PreparationParameters.declarations(), "truth_label"}
# The options that AortaFlow 0.2 had, for `folds_key_of_0_2`. These lists never change.
TRAINING_IN_0_2 = (
    "recipe start epochs learning_rate batch crop augment validation_share "
    "folds leave_one_out seed device resume"
)
OPENING_IN_0_2 = (
    "venc rr_ms frame_step_ms acquisition series velocity_axes velocity_unit "
    "corrections correct_offset offset_fit unwrap check_directions directions frame truth_label"
)


def run_study(
    folder: Path,
    out: Path,
    options: Mapping[str, Any],
    executor: Executor,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Study:
    """`options` holds parameters of the study and of any step, by name. A patient's own VENC and RR win."""
    folder, out = folder.resolve(), out.resolve()
    parameters = StudyParameters.picked_from(options)
    methods, others = _methods(parameters), listed(parameters.others)
    patients = _patients(folder, out)
    unrecorded = (out / PAGE_FILE).exists() and PAGE_FILE not in read_manifest(out)
    output = Output(out, run="study", overwrite=overwrite, unrecorded=list(SHEETS) * unrecorded)
    output.check([PAGE_FILE, *SHEETS])
    facts, bad_rows = read_rows(folder, [each.name for each in patients])
    if bad_rows and parameters.leave_one_out:  # every model would depend on the row
        raise InputError(bad_rows[0].cause)
    causes = {row.patient: row.cause for row in bad_rows}
    patients = [
        replace(each, problem=without_names(each.problem) or causes.get(each.name, "")) for each in patients
    ]
    not_steps = StudyParameters.declarations() | TrainingParameters.declarations()
    steps = {name: value for name, value in options.items() if name not in not_steps}
    shown = rater_names(patients)
    tasks = [
        Task(
            patient=patient,
            methods=methods,
            others=others,
            options=steps | facts.get(patient.name, PatientFacts()).options(),
            folder=out / KEPT_FOLDER / patient.name,
            rater_names={name: shown[name] for name in map(mask_name, patient.raters) if name in shown},
        )
        for patient in patients
    ]
    trained = 0.7 * parameters.leave_one_out
    if parameters.leave_one_out:
        tasks = with_own_models(tasks, out, options, executor, part(progress, 0, trained))
    outcomes = _run(tasks, executor, part(progress, trained, 0.95))
    outcomes = [replace(each, group=facts.get(each.name, PatientFacts()).group) for each in outcomes]
    outcomes = with_one_estimator(outcomes, AnalysisParameters.picked_from(options).estimator)
    names = dict.fromkeys(name for task in tasks for name in (*task.methods, *others))
    study = Study(
        outcomes=outcomes,
        methods=list(names),
        options=without_paths(
            {**options, "methods": ",".join(methods)} if trained else steps, SHIPPED_MODELS
        ),
        stray_rows=[row.cause for row in bad_rows if row.patient is None],
    )
    progress("Writing the results", 0.95)
    with output.staged() as scratch:
        write_sheets(study, scratch)
        write_page(study, scratch)
    _forget_all_but({each.name for each in outcomes if each.record}, out / KEPT_FOLDER)
    return study


def _forget_all_but(names: set[str], kept: Path) -> None:
    """A patient who has left the cohort, or now fails, leaves no figures behind."""
    for folder in kept.glob("*/"):
        if folder.name not in names and not folder.is_symlink():
            with suppress(InputError, OSError, ValueError, KeyError, TypeError, RecursionError):
                read_record(folder)  # or else it is no folder of ours
                forget(folder)


def _patients(folder: Path, out: Path) -> list[Patient]:
    """The results may lie in the cohort's folder, beside the patients, but never in a patient's."""
    found = find_patients(folder)
    homes = [each.folder.resolve() for each in found if each.exam or each.truth or each.raters]
    kept = (out / KEPT_FOLDER, out / FOLDS_FOLDER)
    if out == folder or any(
        out.is_relative_to(home) or any(map(home.is_relative_to, kept)) for home in homes
    ):
        raise InputError("The results cannot go among the patients' files. Choose a folder of their own.")
    return [each for each in found if not out.is_relative_to(each.folder)]


def _methods(parameters: StudyParameters) -> dict[str, str]:
    """By the name shown. Each model is opened here, so that a bad one stops the study before it starts."""
    methods = {}
    for given in listed(parameters.methods):
        model = given if given == LEVEL_SET else str(Model(given).path.resolve())
        methods[Path(given).stem] = given if given in SHIPPED_MODELS else model
    names = [*methods, *listed(parameters.others)]
    if len(set(names)) != len(listed(parameters.methods)) + len(listed(parameters.others)):
        raise InputError("Two methods or other tools have the same name. Rename one of them.")
    return methods


def _run(tasks: Sequence[Task], executor: Executor, progress: Progress) -> list[Outcome]:
    outcomes = {
        task.patient.name: Outcome(name=task.patient.name, folder=task.folder, problem=task.patient.problem)
        for task in tasks
    }
    futures = {
        executor.submit(study_patient, task): task.patient.name for task in tasks if not task.patient.problem
    }
    progress(f"0 of {len(futures)} patients", 0)
    for done, future in enumerate(as_completed(futures), 1):
        name, cause = futures[future], _cause(future)
        outcomes[name] = replace(outcomes[name], problem=cause, record=None if cause else future.result())
        progress(f"{done} of {len(futures)} patients", done / len(futures))
    return list(outcomes.values())


def _cause(future: Future[Any]) -> str:
    """A full disk is no fault of one patient's, and stops the study."""
    if isinstance(error := future.exception(), CannotWrite):
        raise error
    return without_names(cause_of(future))


def _is_model(path: Path) -> bool:
    try:
        Model(str(path))
    except InputError:
        return False
    return True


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
    folds = _folds_folder(out / FOLDS_FOLDER, labelled, cohort, parameters)
    work, opening = folds / WORK_FOLDER, _opening(options)
    models = {each.patient.name: folds / f"without-{each.patient.name}.onnx" for each in labelled}
    futures = {
        executor.submit(train_without, cohort, (name,), model, parameters, work=work, options=opening): name
        for name, model in models.items()
        if not _is_model(model)
    }
    progress(f"0 of {len(futures)} folds", 0)
    for done, future in enumerate(as_completed(futures), 1):
        if cause := _cause(future):
            raise InputError(f"Training without {futures[future]} failed. {cause}")
        progress(f"{done} of {len(futures)} folds", done / len(futures))
    for unfinished in folds.parent.glob(f"*/{WORK_FOLDER}"):  # they hold the patients' images
        shutil.rmtree(unfinished, ignore_errors=True)
    return [
        replace(each, methods={**each.methods, LEAVE_ONE_OUT: str(models[name])})
        if (name := each.patient.name) in models
        else each
        for each in tasks
    ]


def _opening(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in sorted(options.items()) if name in OPENING}


def _folds_folder(folder: Path, tasks: Sequence[Task], cohort: Path, parameters: TrainingParameters) -> Path:
    """Named after all that its models depend on. One that AortaFlow 0.2 filled is used where it lies."""
    files = digest([path for each in tasks for path in each.patient.files()], cohort)
    start = digest([model_path(parameters.start)])
    openings = [_opening(each.options) for each in tasks]
    if (former := folder / folds_key_of_0_2(files, start, parameters, openings)).is_dir():
        return former
    return folder / fingerprint(
        version=TRAINING_VERSION,
        files=files,
        start=start,
        training={name: value for name, value in parameters.changed().items() if name != "start"},
        openings=[_changed(opening) for opening in openings],
    )


def _changed(opening: Mapping[str, Any]) -> dict[str, Any]:
    reading, preparation = ReadParameters.picked_from(opening), PreparationParameters.picked_from(opening)
    return reading.changed() | preparation.changed() | {"truth_label": opening.get("truth_label")}


def folds_key_of_0_2(
    files: str, start: str, parameters: TrainingParameters, openings: Sequence[Mapping[str, Any]]
) -> str:
    """The text that 0.2 hashed, spelt out. An option added since then enters only if it is changed."""
    values = parameters.by_name()
    names = dict.fromkeys([*TRAINING_IN_0_2.split(), *parameters.changed()])
    training = ", ".join(f"{name}={values.get(name)!r}" for name in names)
    known = [
        {name: each[name] for name in sorted(each.keys() & {*OPENING_IN_0_2.split(), *_changed(each)})}
        for each in openings
    ]
    text = f"('{TRAINING_VERSION}', '{files}', '{start}', TrainingParameters({training}), {known})"
    return hashlib.sha256(text.encode()).hexdigest()[:16]
