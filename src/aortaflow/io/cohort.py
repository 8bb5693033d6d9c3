"""A cohort: a folder with a subfolder per patient, and its optional patients.csv."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_path

from aortaflow.core.errors import InputError
from aortaflow.io.masks import MASK_EXTENSIONS, READ_MASK_EXTENSIONS
from aortaflow.io.parameters import ReadParameters

EXAM_NAMES = ("exam", "exam.zip")


@dataclass(frozen=True)
class Patient:
    """A subfolder that holds `exam`, and `truth.*` or several `rater*.*`."""

    name: str
    folder: Path
    exam: Path | None = None
    truth: Path | None = None
    raters: tuple[Path, ...] = ()
    problem: str = ""  # why the subfolder cannot be used

    def files(self) -> list[Path]:
        """Those of the exam and the masks."""
        named = filter(None, (self.exam, self.truth, *self.raters))
        return [path for each in named for path in (files_in(each) if each.is_dir() else [each])]


def mask_name(path: Path) -> str:
    """Without extension and in lower case, so that a rater is the same one in every patient."""
    return min((path.name.lower().removesuffix(extension) for extension in READ_MASK_EXTENSIONS), key=len)


def masks_among(paths: Iterable[Path], pattern: str) -> list[Path]:
    """Those of such a name. Beside a NRRD, NIfTI or MetaImage, a folder or zip is only what it came from."""
    named = [path for path in paths if re.fullmatch(pattern, mask_name(path), re.IGNORECASE)]
    volumes = [path for path in named if path.name.lower().endswith(MASK_EXTENSIONS)]
    others = [path for path in named if path.is_dir() or path.name.lower().endswith(READ_MASK_EXTENSIONS)]
    sources = {mask_name(path) for path in volumes}
    return sorted(volumes + [path for path in others if mask_name(path) not in sources])


def rater_names(patients: Iterable[Patient]) -> dict[str, str]:
    """Stand-ins, in alphabetical order, for raters named by more than a number or a letter."""
    raters = sorted({mask_name(path) for each in patients for path in each.raters})
    named = [each for each in raters if not re.fullmatch(r"rater[\W_]?(\d{1,3}|[a-z])?", each)]
    return {each: f"rater ({number})" for number, each in enumerate(named, 1)}


def files_in(folder: Path) -> list[Path]:
    """Through links too, since cohorts are often assembled from them. File browsers leave hidden files."""
    found: list[Path] = []
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            found.append(path)
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            found += files_in(path)
    return found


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
    truths = masks_among(paths, r"truth(\..*)?")
    raters = tuple(path for path in masks_among(paths, "rater.*") if mask_name(path) != "raters")
    problem = "" if exams else "There is no `exam` folder or `exam.zip`."
    for rivals in (exams, truths):
        if len(rivals) > 1:
            problem = f"There are {' and '.join(path.name for path in rivals)}. Keep only one."
    return Patient(folder.name, folder, next(iter(exams), None), next(iter(truths), None), raters, problem)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


FILE_NAME = "patients.csv"
LARGEST_BYTES = 10_000_000
DELIMITERS = ",;\t|"
# Headings, reduced to their letters.
COLUMNS = {
    "patient": ("folder", "patient", "patientid", "patientname", "name", "id", "subject", "case"),
    "venc": ("venc", "venccms"),
    "rr": ("rr", "rrms", "rrinterval", "rrintervalms"),
    "group": ("group",),
}
UNKNOWN = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "?")


@dataclass(frozen=True)
class PatientFacts:
    venc: str | None = None  # as `ReadParameters` takes it
    rr_ms: float | None = None
    group: str = ""

    def options(self) -> dict[str, str | float]:
        """The `ReadParameters` that the row gives."""
        return {name: value for name in ("venc", "rr_ms") if (value := getattr(self, name)) is not None}


@dataclass(frozen=True)
class BadRow:
    patient: str | None  # None if the row matches no folder
    cause: str


def read_patients_table(folder: Path, names: Iterable[str]) -> dict[str, PatientFacts]:
    """The facts of each patient that has a row, by the name of their folder. A bad row is refused."""
    found, bad_rows = read_rows(folder, names)
    if bad_rows:
        raise InputError(bad_rows[0].cause)
    return found


def read_rows(folder: Path, names: Iterable[str]) -> tuple[dict[str, PatientFacts], list[BadRow]]:
    """The same, and the rows that cannot be used, for work that goes on without them."""
    path = next((each for each in folder.iterdir() if each.name.lower() == FILE_NAME), None)
    found: dict[str, PatientFacts] = {}
    bad_rows, names = [], list(names)
    for line, cells in _records(path) if path else ():
        name = None
        try:
            name = _folder_called(cells["patient"], names)
            facts = _facts(cells)
            if found.setdefault(name, facts) != facts:
                raise InputError("an earlier row gives this patient other values.")
        except InputError as error:
            if name or not cells["first"].startswith("#"):  # a comment, unless it names a patient
                bad_rows.append(BadRow(name, f"{FILE_NAME}, line {line}: {error}"))
    return found, bad_rows


def _records(path: Path) -> list[tuple[int, dict[str, str]]]:
    """The filled rows under the heading, with their line numbers. Titles above it are passed over."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path.name} is larger than {LARGEST_BYTES // 1_000_000} MB.")
    text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path.name}, line {reader.line_num}: {error}.") from error
        for at, (_, heading) in enumerate(rows):
            if columns := _columns(heading, path.name):
                filled = [(line, row) for line, row in rows[at + 1 :] if any(row) and row != heading]
                return [(line, _cells(row, columns, len(heading))) for line, row in filled]
    raise InputError(f"{path.name} needs a row of headings: patient, and any of venc, rr and group.")


def _columns(heading: list[str], file_name: str) -> dict[str, int] | None:
    letters = [re.sub(r"[^a-z]", "", cell.lower()) for cell in heading]
    columns = {
        column: letters.index(spelling)
        for column, spellings in COLUMNS.items()
        for spelling in reversed(spellings)
        if spelling in letters
    }
    if "patient" not in columns:
        return None
    for index, cell in enumerate(letters):
        if cell.startswith(("venc", "rr")) and index not in columns.values():
            raise InputError(
                f"{file_name}: the column {heading[index]!r} is unclear. "
                "Give one column 'venc' in cm/s and one column 'rr' in ms."
            )
    return columns if len(columns) > 1 else None


def _cells(row: list[str], columns: dict[str, int], width: int) -> dict[str, str]:
    named = {column: row[index] if index < len(row) else "" for column, index in columns.items()}
    return named | {"first": row[0], "surplus": "".join(row[width:])}


def _folder_called(typed: str, names: list[str]) -> str:
    """Spreadsheets drop leading zeros, and systems differ in case and in how they store accents."""

    def loose(name: str) -> str:
        name = unicodedata.normalize("NFKC", name).strip().removeprefix("'").casefold()
        return re.sub(r"^0+(?=\d+$)", "", name)

    matches = [typed] if typed in names else [name for name in names if loose(name) == loose(typed)]
    if len(matches) != 1:
        count = "several patients' folders match" if matches else "no patient's folder matches"
        raise InputError(f"{count} this row. Correct its name or remove the row.")
    return matches[0]


def _facts(cells: dict[str, str]) -> PatientFacts:
    if cells["surplus"]:
        raise InputError("the row has more cells than headings. Put quotes around a value with commas.")
    venc, rr = (unicodedata.normalize("NFKC", cells.get(column, "")) for column in ("venc", "rr"))
    values = re.split(r"[;/ ]+|,\s+", re.sub(r"\s*cm/s$", "", venc, flags=re.IGNORECASE))
    if len(values) == 1 and re.search(r",\d{3}|,.*,", values[0]):
        values = values[0].split(",")
    parameters = ReadParameters(
        venc=None if venc.lower() in UNKNOWN else ",".join(f"{_number(each, 'venc'):g}" for each in values),
        rr_ms=None
        if rr.lower() in UNKNOWN
        else _number(re.sub(r"\s*ms$", "", rr, flags=re.IGNORECASE), "rr"),
    )
    return PatientFacts(parameters.venc, parameters.rr_ms, cells.get("group", ""))


def _number(text: str, column: str) -> float:
    """A point or a comma may mark decimals. An RR of 1.050 or 1,050 is 1050 ms, be it in s or in ms."""
    plain = re.sub(r"['’\s]", "", text)
    if column == "rr":
        plain = re.sub(r"^([1-3])[.,](?=\d{3}(?!\d))", r"\1", plain)
    plain = plain.replace(",", ".")
    if not re.fullmatch(r"\+?\d+(\.\d*)?([eE]\+?\d+)?", plain):
        unit = "cm/s" if column == "venc" else "ms"
        # The cell is not quoted: in a row that has slipped, it may hold a name.
        raise InputError(f"{column} is not a plain number. Write it as one, in {unit}.")
    return float(plain)
