"""Opening one patient of a cohort, for a study or for training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.corrections.prepare import open_exam
from aortaflow.corrections.prepared import Prepared
from aortaflow.io.cohort import Patient
from aortaflow.io.masks import MASK_EXTENSIONS, read_mask
from aortaflow.results.agreement import consensus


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
    """Names are in lower case, so that a rater is the same one in every patient."""
    found: dict[str, Path] = {}
    for path in paths:
        spelling = path.name.lower()
        name = min((spelling.removesuffix(extension) for extension in MASK_EXTENSIONS), key=len)
        if found.setdefault(name, path) != path:
            raise InputError(f"There are {found[name].name} and {path.name}. Keep one mask per rater.")
    return found
