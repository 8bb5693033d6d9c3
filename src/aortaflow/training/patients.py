"""A site's patients as training examples, and their division into folds."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aortaflow.core.errors import InputError
from aortaflow.core.progress import Progress, silent
from aortaflow.io.cohort import Patient, find_patients, read_patients_table
from aortaflow.results.cohort_patient import open_patient
from aortaflow.segmentation.unet.features import Features
from aortaflow.segmentation.unet.model import FORMAT_VERSION, Description, exam_digest
from aortaflow.training.examples import Example, read_example, write_example

MOST_FRAMES = 5  # of a truth that moves; neighbouring frames would add little but disk space
# A truth may reach a little past its exam, but one that mostly does belongs to another.
LEAST_SHARE_INSIDE = 0.5


def cohort_examples(
    folder: Path, work: Path, model: Description, options: Mapping[str, Any], *, progress: Progress = silent
) -> tuple[dict[str, Example], dict[str, str]]:
    """By name, the patients that can be trained on, and why the others cannot."""
    patients = find_patients(folder)
    table = read_patients_table(folder, [patient.name for patient in patients])
    examples, problems = {}, {}
    for done, patient in enumerate(patients):
        progress("Reading the patients", done / len(patients))
        row = vars(table[patient.name]) if patient.name in table else {}
        own = {**options, **{name: row[name] for name in ("venc", "rr_ms") if row.get(name)}}
        try:
            examples[patient.name] = _example(patient, work, model, own)
        except InputError as error:
            problems[patient.name] = str(error)
    return examples, problems


def fingerprint(*values: object) -> str:
    """A file name that changes with the values, so that nothing stale is ever resumed."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:20]


def _example(patient: Patient, work: Path, model: Description, options: Mapping[str, Any]) -> Example:
    if not (patient.problem or patient.truth or patient.raters):
        raise InputError("There is no `truth.*` or `rater*.*` mask.")
    files = [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in patient.files()]
    settings = sorted(options.items()), model.channels, model.spacing_mm, FORMAT_VERSION
    stem = work / fingerprint(files, settings)
    if stored := read_example(stem):
        return stored

    prepared, drawn, _ = open_patient(patient, options)
    assert drawn is not None
    exam, truth = prepared.exam, drawn.on(prepared.exam.grid)
    if truth.volume_ml <= LEAST_SHARE_INSIDE * drawn.volume_ml:
        raise InputError("The truth is empty, or lies outside the exam.")
    labels = {prepared.frame: truth.voxels}
    if truth.every_frame is not None:
        if len(truth.every_frame) != exam.frames:
            raise InputError(f"The truth has {len(truth.every_frame)} frames, and the exam {exam.frames}.")
        frames = (prepared.frame + np.arange(MOST_FRAMES) * exam.frames // MOST_FRAMES) % exam.frames
        labels = {frame: truth.every_frame[frame] for frame in frames.tolist()}
    features = Features(exam, prepared.systolic_frame, model.spacing_mm)
    return write_example(stem, features, model.channels, labels, exam_digest(exam))


# Dividing patients, never their frames or crops.


def folds_of(names: Iterable[str], count: int, seed: int) -> list[tuple[str, ...]]:
    """Groups of nearly equal size that hold each patient once."""
    shuffled = _shuffled(names, seed)
    if not 2 <= count <= len(shuffled):
        raise InputError(f"Cross-validation needs {max(count, 2)} patients or more, not {len(shuffled)}.")
    return [tuple(sorted(shuffled[fold::count])) for fold in range(count)]


def keep_aside(names: Iterable[str], share: float, seed: int) -> tuple[list[str], list[str]]:
    """The patients to train on, and those to validate on."""
    shuffled = _shuffled(names, seed)
    aside = min(round(share * len(shuffled)), len(shuffled) - 1)
    return sorted(shuffled[aside:]), sorted(shuffled[:aside])


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    ordered = sorted(names)
    return [ordered[index] for index in np.random.default_rng(seed).permutation(len(ordered))]
