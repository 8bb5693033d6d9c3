"""The files in folders and zips, the largest input that is read, and reading with progress."""

import lzma
import math
import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event
from typing import IO

from aortaflow.core.errors import InputError
from aortaflow.core.packages import MissingPackage
from aortaflow.core.progress import Progress

# Each limit is checked from listings and headers, before allocating.
# A 256 × 256 × 150 exam of 30 frames has 295 million. At 16 bytes each, the limit fills 6.4 GB.
MAX_VOXELS = 400_000_000
MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 32 * 10**9
MAX_ARCHIVE_DEPTH = 3
MAX_FOLDER_DEPTH = 50


def check_voxels(shape: Sequence[int], name: str) -> None:
    """`shape` is slowest axis first, frames included."""
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{name} is too large: {describe_shape(shape)} is past the limit of "
            f"{MAX_VOXELS // 10**6} million voxels over all frames."
        )


def describe_shape(shape: Sequence[int]) -> str:
    """An array's shape as people state it: columns first."""
    return " × ".join(str(size) for size in reversed(shape))


# zipfile raises RuntimeError for a password or an unknown method, and ValueError for a wrong offset.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    struct.error,
    zlib.error,
    lzma.LZMAError,
)
# What macOS adds to archives and drives, and our own half-written outputs.
LITTER = ("__MACOSX", "._", ".aortaflow-")


@dataclass(frozen=True, eq=False, slots=True)
class File:
    name: str  # with slashes, from the folder or zip that the user chose
    size: int
    on_disk: str  # the file itself, or the zip that holds it
    open: Callable[[], IO[bytes]]

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read into a message that names what was being read."""
    try:
        yield
    except READ_ERRORS as error:
        raise InputError(cannot_read(name, error)) from error


def cannot_read(name: str, error: Exception) -> str:
    if isinstance(error, EOFError | struct.error):
        return f"Cannot read {name}: it is cut short."
    if isinstance(error, zipfile.BadZipFile):  # whose own words repeat a member's name
        return f"Cannot read {name}: the zip is damaged or cut short."
    return f"Cannot read {name}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}."


def disk_file(path: str | Path, name: str | None = None) -> File:
    name = name or Path(path).name
    with reading(name):
        return File(name, os.stat(path).st_size, str(path), partial(_open_file, path))  # noqa: PTH116


class Listing(ExitStack):
    """Files gathered within the limits. They can be opened until the listing is closed.

    A zip is read in place, so no name in it can decide where bytes land.
    """

    def __init__(self) -> None:
        super().__init__()
        self.files: list[File] = []
        self.problems: list[str] = []  # why some could not be read; told if the exam turns out incomplete
        self.series: list[str] = []  # all that were seen, in words; told if they make no exam
        self.missing_package: MissingPackage | None = None  # for which files were passed over
        self._unpacked_bytes = 0

    def add(self, path: Path, *, levels: int = MAX_FOLDER_DEPTH) -> None:
        """Add a zip, any other file, or a folder with so many `levels` of folders below it."""
        if path.is_dir():
            self._add_folder(path, "", levels, set())
        else:
            self._add_file(disk_file(path), depth=0)

    def add_zip(self, path: Path) -> None:
        """Add a zip of any name."""
        self._add_zip(disk_file(path), depth=1)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Go on past a file that cannot be read: it may be no part of the exam."""
        try:
            yield
        except MissingPackage as error:
            self.missing_package = error
        except InputError as error:
            self.problems.append(str(error))

    def _add_folder(self, folder: Path, prefix: str, levels: int, seen: set[Path]) -> None:
        if folder.resolve() in seen:  # a link back into the tree
            return
        seen.add(folder.resolve())
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.problems.append(f"Cannot open the folder {prefix or folder.name}: {error.strerror}.")
            return
        for entry in entries:
            if entry.name.startswith(LITTER) or (entry.is_symlink() and not Path(entry).exists()):
                continue
            if entry.is_file():
                opener = partial(_open_file, entry.path)
                self._add_file(File(prefix + entry.name, entry.stat().st_size, entry.path, opener), depth=0)
            elif levels and entry.is_dir():
                self._add_folder(Path(entry.path), f"{prefix}{entry.name}/", levels - 1, seen)

    def _add_file(self, file: File, depth: int) -> None:
        if file.name.lower().endswith(".zip"):
            self._add_zip(file, depth + 1)
            return
        self.files.append(file)
        if len(self.files) > MAX_FILES:
            raise InputError(f"There are more than {MAX_FILES:,} files. Choose the folder of one exam.")

    def _add_zip(self, file: File, depth: int) -> None:
        if depth > MAX_ARCHIVE_DEPTH:
            raise InputError(f"{file.name} is a zip nested more than {MAX_ARCHIVE_DEPTH} deep. Unpack it.")
        archive = None
        with self.noting_problems(), reading(file.name):
            archive = self.enter_context(zipfile.ZipFile(self.enter_context(seekable(file))))
        if archive is None:
            return
        self._unpacked_bytes += sum(member.file_size for member in archive.infolist())
        if self._unpacked_bytes > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{file.name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB."
            )
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            parts = member.filename.replace("\\", "/").split("/")
            if parts[-1] and not any(part.startswith(LITTER) for part in parts):
                opener = partial(archive.open, member)
                self._add_file(
                    File("/".join([file.name, *parts]), member.file_size, file.on_disk, opener), depth
                )


@contextmanager
def seekable(file: File) -> Iterator[IO[bytes]]:
    """A file in a zip is copied to a nameless scratch file: seeking in it would inflate it anew."""
    with file.open() as stream:
        if not isinstance(stream, zipfile.ZipExtFile):
            yield stream
            return
        with TemporaryFile() as scratch:
            shutil.copyfileobj(stream, scratch)
            scratch.seek(0)
            yield scratch


def _open_file(path: str | Path) -> IO[bytes]:
    return open(path, "rb")  # noqa: PTH123 (making a Path for each of thousands of images is slow)


# Work that is done as it is iterated, and yields the share done so far.
Steps = Iterator[float]

REPORT_EVERY_S = 0.1


def run_in_turn(work: Sequence[Steps], stage: str, progress: Progress) -> None:
    for index, steps in enumerate(work):
        for done in steps:
            progress(stage, (index + done) / len(work))


def run_together(work: Sequence[Steps], stage: str, progress: Progress) -> None:
    """A thread each, for zlib, which releases the GIL. Only the calling thread reports progress."""
    shares = [0.0] * len(work)
    stop = Event()

    def run(index: int) -> None:
        steps = work[index]
        for done in steps:
            shares[index] = done
            if stop.is_set():
                break
        # Left to the garbage collector, a writer would close its file too late, and out of anyone's hearing.
        if isinstance(steps, Generator):
            steps.close()

    with ThreadPoolExecutor(len(work)) as pool:
        try:
            running = {pool.submit(run, index) for index in range(len(work))}
            while running:
                ended, running = wait(running, REPORT_EVERY_S, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                progress(stage, min(shares))
        finally:
            stop.set()
