"""Opening an exam: a folder, a zip, one of its files, or a list of files."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from aortaflow.core.errors import InputError, WhichAcquisition
from aortaflow.core.exam import Exam
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress, part, silent
from aortaflow.io.files import Listing
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.readers import DICOM, discover, reader_of
from aortaflow.io.roles import stack_called
from aortaflow.io.slicerheart import FACTS_FILE, case_files
from aortaflow.io.stack import Acquisition
from aortaflow.io.volume import is_volume, stem

Source = str | Path | Sequence[str | Path]

HEADERS_SHARE = 0.3
MAX_LISTED = 12


@dataclass(frozen=True)
class Listed:
    """An acquisition that `read_exam` opens from its `files`, or from the same source by its `number`."""

    number: int
    description: str
    files: tuple[Path, ...]
    complete: bool
    identified: bool  # the headers say that it is flow; four unlabelled series may as well be cines
    part: bool = False  # one VENC of an exam that is listed whole as well


def read_exam(
    path: Source, parameters: ReadParameters = ReadParameters(), *, progress: Progress = silent
) -> Exam:
    """Raises a `Question` where `parameters` could supply what is lacking, else a plain InputError."""
    return read_exam_and_files(path, parameters, progress=progress)[0]


def read_exam_and_files(
    path: Source, parameters: ReadParameters = ReadParameters(), *, progress: Progress = silent
) -> tuple[Exam, list[Path]]:
    """The exam, and the files on disk that it came from: what no output may replace."""
    with chosen_acquisition(path, parameters, part(progress, 0, HEADERS_SHARE)) as (chosen, listing):
        exam = chosen.read(parameters, part(progress, HEADERS_SHARE, 1))
    if listing.problems:
        notice = Notice(
            "unreadable_files",
            f"{len(listing.problems)} file(s) beside the exam could not be read and were left out.",
        )
        exam = replace(exam, notices=(*exam.notices, notice))
    return exam, list(_paths(chosen))


@contextmanager
def chosen_acquisition(
    source: Source, parameters: ReadParameters, progress: Progress = silent
) -> Iterator[tuple[Acquisition, Listing]]:
    """The one acquisition that is meant. An error within the block also tells of unreadable files."""
    with opened(source, progress) as (found, listing):
        try:
            if not found:
                raise _nothing_found(source, listing.series)
            yield _choose(found, parameters), listing
        except MemoryError as error:
            raise InputError("There is not enough memory for this exam.") from error
        except InputError as error:
            if isinstance(error, WhichAcquisition) and not error.choices:
                error.choices = _choices(found, [each for each in found if not each.parts])
            if problems := listing.problems:  # the likely cause of whatever is missing
                more = f" {len(problems) - 1} more could not be read." if len(problems) > 1 else ""
                error.args = (f"{problems[0]}{more} {error.args[0]}",)
            raise


def list_acquisitions(path: Source, *, progress: Progress = silent) -> list[Listed]:
    """What there is to open, from the headers alone. Empty if there is no 4D flow."""
    with opened(path, progress) as (found, _):
        parts = _parts(found)
        return [
            Listed(number, description, _paths(each), each.complete, each.identified, each in parts)
            for number, (each, description) in enumerate(zip(found, _descriptions(found), strict=True), 1)
        ]


@contextmanager
def opened(source: Source, progress: Progress = silent) -> Iterator[tuple[list[Acquisition], Listing]]:
    """The acquisitions, which can be read within the block."""
    paths = [Path(each) for each in ([source] if isinstance(source, str | Path) else source)]
    if absent := next((path for path in paths if not (path.is_file() or path.is_dir())), None):
        raise InputError(f"There is no file or folder at {absent}.")
    if len(paths) == 1:
        paths = case_files(paths[0]) or paths
    with Listing() as listing:
        if len(paths) == 1 and paths[0].is_file():
            found = _around(paths[0].absolute(), listing, progress)
        else:
            for path in _with_sidecars(paths):
                listing.add(path)
            found = discover(listing, progress)
        yield found, listing


def _with_sidecars(paths: list[Path]) -> list[Path]:
    """Volumes that are chosen one by one are described by the same JSON files as in their folder."""
    volumes = [path for path in paths if path.is_file() and is_volume(path.name)]
    names = {
        (path.parent, name.lower()) for path in volumes for name in (f"{stem(path.name)}.json", FACTS_FILE)
    }
    beside = [file for folder in {path.parent for path in volumes} for file in folder.iterdir()]
    return list(dict.fromkeys([*paths, *sorted(f for f in beside if (f.parent, f.name.lower()) in names)]))


def _around(path: Path, listing: Listing, progress: Progress) -> list[Acquisition]:
    """The acquisitions in a zip or beside a DICOMDIR, or those that any other file is part of."""
    if (reader := reader_of(path.name)) is not DICOM:
        for beside in sorted(path.parent.iterdir()):
            if beside.is_file() and reader_of(beside.name) is reader:
                listing.add(beside)
        return [each for each in discover(listing, progress) if path in _paths(each)]
    if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        listing.add_zip(path)
    elif path.name.upper() == "DICOMDIR":
        listing.add(path.parent)
    else:
        return _around_image(path, listing, progress)
    return discover(listing, progress)


def _around_image(path: Path, listing: Listing, progress: Progress) -> list[Acquisition]:
    """In its own folder or, where each series has a folder, in those beside it."""
    listing.add(path)
    found = discover(listing, silent)
    for levels, folder in enumerate(path.parents[:2] if listing.series else ()):
        listing.files.clear()
        listing.problems.clear()
        listing.add(folder, levels=levels)
        found = [each for each in discover(listing, progress) if path in _paths(each)]
        if any(each.complete for each in found):
            break
    return found


def _nothing_found(source: Source, series: list[str]) -> InputError:
    place = source if isinstance(source, str | Path) else "these files"
    lines = series[:MAX_LISTED] + (
        [f"and {len(series) - MAX_LISTED} more"] if len(series) > MAX_LISTED else []
    )
    return InputError(
        f"There is no 4D flow exam in {place}. An exam is a magnitude and three velocity directions, "
        "each with several slices and frames, as DICOM, NIfTI, NRRD, PAR/REC, mrStruct or 4DFlowNet's HDF5, "
        "in a folder or a zip." + "\n  ".join([" There is only:", *lines] if lines else [])
    )


def _choose(found: list[Acquisition], parameters: ReadParameters) -> Acquisition:
    number = parameters.acquisition
    if number and number <= len(found):
        return found[number - 1]
    names = parameters.series_names()
    named = [each for each in found if names and not each.parts and stack_called(names[1], list(each.stacks))]
    meant = named or [each for each in found if each not in _parts(found)]
    if not number and len(meant) == 1:
        return meant[0]
    count = f"There is no acquisition {number}" if number else f"There are {len(found)} acquisitions"
    if not number and not any(each.complete for each in found):
        count = f"{max(found, key=lambda each: len(each.stacks)).problem} {count}, and none is whole".lstrip()
    raise WhichAcquisition(f"{count}. Choose one by its number (--acquisition):", _choices(found, found))


def _parts(found: list[Acquisition]) -> list[Acquisition]:
    return [part for each in found for part in each.parts]


def _choices(found: list[Acquisition], offered: list[Acquisition]) -> dict[str, str]:
    described = enumerate(zip(found, _descriptions(found), strict=True), 1)
    return {str(number): text for number, (each, text) in described if each in offered}


def _descriptions(found: list[Acquisition]) -> list[str]:
    """Patients are counted, not named, since messages end up in logs."""
    patients = list(dict.fromkeys(each.patient for each in found if any(each.patient)))
    return [
        f"patient {patients.index(each.patient) + 1}; {each.description}"
        if len(patients) > 1 and each.patient in patients
        else each.description
        for each in found
    ]


def _paths(acquisition: Acquisition) -> tuple[Path, ...]:
    return tuple(map(Path, dict.fromkeys(file.on_disk for file in acquisition.files)))
