"""The study of a cohort folder."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from aortaflow.cohort.leave_one_out import FOLDS_FOLDER, with_own_models
from aortaflow.cohort.page import PAGE_FILE, write_page
from aortaflow.cohort.parameters import StudyParameters, listed
from aortaflow.cohort.patient import study_patient
from aortaflow.cohort.record import LEVEL_SET, Outcome, Task
from aortaflow.cohort.sheets import SHEETS, write_sheets
from aortaflow.cohort.summary import Study
from aortaflow.core.errors import InputError
from aortaflow.core.output import staged_folder
from aortaflow.core.progress import Progress, part, silent
from aortaflow.io.cohort import Patient, PatientFacts, find_patients, read_rows
from aortaflow.jobs.executors import cause_of
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.model import Model
from aortaflow.training.parameters import TrainingParameters

KEPT_FOLDER = "patients"


def run_study(
    folder: Path,
    out: Path,
    options: Mapping[str, Any],
    executor: Executor,
    *,
    progress: Progress = silent,
) -> Study:
    """`options` holds parameters of the study and of any step, by name. A patient's own VENC and RR win."""
    folder, out = folder.resolve(), out.resolve()
    parameters = StudyParameters.picked_from(options)
    methods, others = _methods(parameters), listed(parameters.others)
    patients = _patients(folder, out)
    facts, bad_rows = read_rows(folder, [each.name for each in patients])
    if bad_rows and parameters.leave_one_out:  # every model would depend on the row
        raise InputError(bad_rows[0].cause)
    causes = {row.patient: row.cause for row in bad_rows}
    patients = [replace(each, problem=each.problem or causes.get(each.name, "")) for each in patients]
    not_steps = StudyParameters.declarations() | TrainingParameters.declarations()
    steps = {name: value for name, value in options.items() if name not in not_steps}
    tasks = [
        Task(
            patient=patient,
            methods=methods,
            others=others,
            options=steps | facts.get(patient.name, PatientFacts()).options(),
            folder=out / KEPT_FOLDER / patient.name,
        )
        for patient in patients
    ]
    with staged_folder(out):
        pass  # a folder that cannot be written is refused before the long work
    trained = 0.7 * parameters.leave_one_out
    if parameters.leave_one_out:
        tasks = with_own_models(tasks, out, options, executor, part(progress, 0, trained))
    outcomes = _run(tasks, executor, part(progress, trained, 0.95))
    outcomes = [replace(each, group=facts.get(each.name, PatientFacts()).group) for each in outcomes]
    names = dict.fromkeys(name for task in tasks for name in (*task.methods, *others))
    study = Study(
        outcomes=outcomes,
        methods=list(names),
        options=options if trained else steps,
        stray_rows=[row.cause for row in bad_rows if row.patient is None],
    )
    progress("Writing the results", 0.95)
    with staged_folder(out, outdated=SHEETS if (out / PAGE_FILE).exists() else ()) as scratch:
        write_sheets(study, scratch)
        write_page(study, scratch)
    return study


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
        name, cause = futures[future], cause_of(future)
        outcomes[name] = replace(outcomes[name], problem=cause, record=None if cause else future.result())
        progress(f"{done} of {len(futures)} patients", done / len(futures))
    return list(outcomes.values())
