"""A cohort's patients: opened, stored on the working grid as training examples, and divided into folds."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.output import CannotWrite, fingerprint, working_file
from aortaflow.core.privacy import without_names
from aortaflow.core.progress import Progress, silent
from aortaflow.core.vessels import OTHER_VESSELS
from aortaflow.corrections.prepare import open_exam
from aortaflow.corrections.prepared import Prepared
from aortaflow.io.cohort import Patient, PatientFacts, find_patients, mask_name, read_patients_table
from aortaflow.io.masks import read_mask
from aortaflow.results.agreement import consensus
from aortaflow.segmentation.unet.features import PER_FRAME, Features
from aortaflow.segmentation.unet.model import FORMAT_VERSION, Description, exam_digest


def open_patient(
    patient: Patient, options: Mapping[str, Any]
) -> tuple[Prepared, Mask | None, dict[str, Mask]]:
    """The exam, prepared on the frame that its truth was drawn on; the truth; and each rater's mask.

    Without a truth file, the raters' consensus is the truth. `options` holds parameters and `truth_label`.
    """
    if patient.problem or patient.exam is None:
        raise InputError(patient.problem)
    label = options.get("truth_label")
    raters = {name: read_mask(path, label=label) for name, path in _by_rater(patient.raters).items()}
    if patient.truth is not None:
        truth: Mask | None = read_mask(patient.truth, label=label)
    else:
        truth = consensus(list(raters.values())) if len(raters) > 1 else next(iter(raters.values()), None)
    prepared, _ = open_exam(patient.exam, options)
    if truth is not None and truth.frame is not None and options.get("frame") is None:
        prepared = replace(prepared, frame=prepared.exam.check_frame(truth.frame))
    return prepared, truth, raters


def _by_rater(paths: Sequence[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if found.setdefault(name := mask_name(path), path) != path:
            raise InputError(f"There are {found[name].name} and {path.name}. Keep one mask per rater.")
    return found


LABEL = "label"
ANATOMY = (*OTHER_VESSELS, "valve")  # further targets, which only simulated exams have
CENTRES = 256  # points of the aorta that crops are drawn around


@dataclass(frozen=True)
class Example:
    path: Path  # float16 [right, anterior, superior, column]
    frames: list[dict[str, int]]  # per frame, the column of each channel and of the label; the main one first
    centres: list[list[int]]
    digest: str = ""  # of a site's exam

    @property
    def has_anatomy(self) -> bool:
        return set(ANATOMY) <= self.frames[0].keys()

    def voxels(self) -> Floats:
        # Copy-on-write only because torch wants a writable array.
        return np.load(self.path, mmap_mode="c")

    def columns(self, channels: Sequence[str], frame: int = 0) -> list[int]:
        """Those of the channels, then the label's."""
        return [self.frames[frame][name] for name in (*channels, LABEL)]


def read_example(stem: Path) -> Example | None:
    """The example stored under a name, if it was written to its end."""
    index = stem.with_suffix(".json")
    try:
        stored = json.loads(index.read_text())
        np.load(stem.with_suffix(".npy"), mmap_mode="r")  # refuses a file that is cut short
        return Example(stem.with_suffix(".npy"), stored["frames"], stored["centres"], stored["digest"])
    except (OSError, EOFError, ValueError, KeyError, TypeError):  # missing or damaged, so it is made again
        return None


def write_example(
    stem: Path,
    features: Features,
    channels: Sequence[str],
    labels: Mapping[int, np.ndarray],
    digest: str = "",
    *,
    anatomy: Mapping[str, Floats] | None = None,
    focus: Sequence[Floats] = (),
) -> Example:
    """`labels` gives, per frame, the share of each of the exam's voxels that is aorta.

    `anatomy` holds further targets, and `focus` groups of voxels [n, 3], each of which is to draw as many
    crops as the aorta. Both are on the working grid.
    """
    shared = {name: features.channel(name, 0) for name in channels if name not in PER_FRAME}
    shared |= anatomy or {}
    own = [name for name in channels if name in PER_FRAME]
    images = list(shared.values())
    frames = []
    for frame, label in labels.items():
        columns = {name: len(images) + column for column, name in enumerate([*own, LABEL])}
        frames.append({name: column for column, name in enumerate(shared)} | columns)
        images += [features.channel(name, frame) for name in own]
        images.append(features.grid.from_exam(label).clip(0, 1))
    main_label = images[frames[0][LABEL]]
    aorta = np.argwhere(main_label >= main_label.max() / 2)
    rng = np.random.default_rng(0)
    centres = np.vstack([rng.choice(group, CENTRES) for group in (aorta, *focus)]).astype(int).tolist()

    with working_file(stem.with_suffix(".npy")) as path:
        np.save(path, np.ascontiguousarray(np.stack(images, -1, dtype=np.float16)))
    with working_file(stem.with_suffix(".json")) as path:
        path.write_text(json.dumps({"frames": frames, "centres": centres, "digest": digest}))
    return Example(stem.with_suffix(".npy"), frames, centres, digest)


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
        own = {**options, **table.get(patient.name, PatientFacts()).options()}
        try:
            examples[patient.name] = _example(patient, work, model, own)
        except CannotWrite:
            raise
        except InputError as error:
            problems[patient.name] = without_names(str(error))
    return examples, problems


def _example(patient: Patient, work: Path, model: Description, options: Mapping[str, Any]) -> Example:
    if not (patient.problem or patient.truth or patient.raters):
        raise InputError("There is no `truth.*` or `rater*.*` mask.")
    # By size and time, not content: every fold of a study asks for every patient.
    files = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)
        for path in patient.files()
        if path.is_file()
    ]
    stem = work / fingerprint(
        version=FORMAT_VERSION,
        files=files,
        options=dict(options),
        channels=model.channels,
        spacing_mm=model.spacing_mm,
    )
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


def folds_of(names: Iterable[str], count: int, seed: int) -> list[tuple[str, ...]]:
    """Groups of nearly equal size that hold each patient once. Frames and crops are never divided."""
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
