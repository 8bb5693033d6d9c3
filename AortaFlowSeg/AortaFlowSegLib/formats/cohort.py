"""A cohort: a folder with a subfolder per patient that holds `exam`, and `truth.*` or several `rater*.*`."""

from dataclasses import dataclass
from pathlib import Path

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.masks import MASK_EXTENSIONS

EXAM_NAMES = ("exam", "exam.zip")


@dataclass(frozen=True)
class Patient:
    name: str
    folder: Path
    exam: Path | None = None
    truth: Path | None = None
    raters: tuple[Path, ...] = ()
    problem: str = ""  # why the subfolder cannot be used

    def files(self) -> list[Path]:
        """Those of the exam and the masks."""
        named = [path for path in (self.exam, self.truth, *self.raters) if path]
        return [path for each in named for path in (each, *sorted(each.rglob("*"))) if path.is_file()]


def find_patients(folder: Path) -> list[Patient]:
    """Every subfolder, by name. One that is wrong carries its `problem`, and does not stop the others."""
    try:
        subfolders = [path for path in _visible(folder) if path.is_dir()]
    except OSError as error:
        raise InputError(f"Cannot read the cohort folder {folder}: {error.strerror}.") from error
    patients = [_patient(subfolder) for subfolder in subfolders]
    if not any(path.name.lower() in EXAM_NAMES for each in subfolders for path in each.glob("*")):
        raise InputError(
            f"There are no patients in {folder}. Each needs a subfolder with `exam` (a folder) or `exam.zip`."
        )
    return patients


def _patient(folder: Path) -> Patient:
    try:
        paths = _visible(folder)
    except OSError as error:
        return Patient(folder.name, folder, problem=f"The folder cannot be read: {error.strerror}.")
    exams = [path for path in paths if path.name.lower() in EXAM_NAMES]
    masks = [path for path in paths if path.name.lower().endswith(MASK_EXTENSIONS)]
    truths = [path for path in masks if path.name.lower().startswith("truth.")]
    raters = tuple(path for path in masks if path.name.lower().startswith("rater"))
    problem = "" if exams else "There is no `exam` folder or `exam.zip`."
    for rivals in (exams, truths):
        if len(rivals) > 1:
            problem = f"There are {' and '.join(path.name for path in rivals)}. Keep only one."
    return Patient(folder.name, folder, next(iter(exams), None), next(iter(truths), None), raters, problem)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
