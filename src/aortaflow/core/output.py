"""Stored files: written whole or not at all and never over a user's, versioned, and known to be stale."""

import csv
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from shutil import rmtree
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.core.manifest import (
    MANIFEST_FILE,
    Entry,
    attach,
    checksum,
    read_entries,
    read_manifest,
    write_manifest,
)

# A spreadsheet runs text that starts with one of these as a formula.
FORMULA_STARTS = tuple("=+-@＝＋－＠")
SCRATCH_PREFIX = ".aortaflow-"
MOST_NAMED = 5


class WouldOverwrite(InputError):
    """Writing goes ahead with `overwrite`."""

    names = ""  # of the files in the way, for a panel's question


class CannotWrite(InputError):
    """The disk is full, or the folder may not be written."""


@dataclass(frozen=True)
class Output:
    """A folder to write in. Only files that its manifest shows to be ours and unchanged are replaced.

    A `run` names work that can be done again, and replaces all that the same run wrote there before.
    Files written without one may hold a user's own drawing, so no run replaces them.
    """

    folder: Path
    run: str = ""
    inputs: Sequence[Path] = ()  # safe even from `overwrite`
    overwrite: bool = False
    claims: Sequence[str] = ()  # names that would pass for this run's, whichever command wrote them
    unrecorded: Sequence[str] = ()  # the files of an earlier run that the manifest does not know

    def check(self, names: Sequence[str]) -> None:
        """Refuse before the long work. `names` are the files known to be coming; `staged` checks them all."""
        with _writing(self.folder):
            self._outdated(names, read_entries(self.folder, [*names, *self.claims]))
            nearest = next(each for each in (self.folder, *self.folder.absolute().parents) if each.exists())
            with _scratch_in(nearest):
                pass

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A scratch folder whose files all move into the folder, once the block has ended without error."""
        if any(part.startswith(SCRATCH_PREFIX) for part in self.folder.parts):
            self.folder.mkdir(parents=True, exist_ok=True)
            yield self.folder  # one writer within another, which checks and records for both
            return
        with _writing(self.folder), _scratch_in(self.folder) as scratch:
            new, old = scratch / "new", scratch / "old"
            new.mkdir()
            yield new
            self._commit(new, old)

    def _commit(self, new: Path, old: Path) -> None:
        paths = sorted(path for path in new.rglob("*") if path.is_file() and path.name != MANIFEST_FILE)
        files = {path.relative_to(new).as_posix(): path for path in paths}
        written = {name: Entry(self.run, checksum(_flushed(path))) for name, path in files.items()}
        known = read_entries(self.folder, [*written, *self.claims])
        # A user's file that we would only write again stays theirs.
        theirs = [
            name
            for name in written
            if not (self.overwrite or self._is_input(name) or self._is_ours(name, known))
            and self._holds(name, written)
        ]
        names = [name for name in written if name not in theirs]
        outdated = self._outdated(names, known, staying=theirs)
        used = {name: known.get(name, Entry(self.run, None)) for name in self.claims if self._is_input(name)}
        lone = len(written) == 1 and not used and not (self.folder / MANIFEST_FILE).exists()
        attached = lone and all(attach(written[name], new / name) for name in names)
        with ExitStack() as undo:  # a file that is open in a spreadsheet cannot be moved on Windows
            for name in outdated:
                _move(self.folder / name, old / name, undo)
            for name in names:
                _move(new / name, self.folder / name, undo)
            if not attached:
                # Read again at the last moment, since commands that run side by side may share a folder.
                entries = used | read_manifest(self.folder) | {name: written[name] for name in names}
                write_manifest(self.folder, entries, old.with_name(MANIFEST_FILE))
            undo.pop_all()
        for name in outdated:
            _remove_empty(self.folder / each for each in Path(name).parents[:-1])

    def _outdated(
        self, names: Sequence[str], known: dict[str, Entry], staying: Sequence[str] = ()
    ) -> list[str]:
        """The files that must make way for these. Refuses unless all of them may."""
        for name in names:
            if self._is_input(name):
                raise InputError(
                    f"{self.folder / name} is an input and would be overwritten. Choose another output."
                )
            if (self.folder / name).is_dir():
                raise InputError(f"{self.folder / name} is a folder, where a file must go. Move it away.")
        earlier = [
            name for name in known if (self.run and known[name].run == self.run) or name in self.claims
        ]
        outdated = [
            name
            for name in dict.fromkeys([*names, *earlier, *self.unrecorded])
            if _is_file_or_link(self.folder / name) and name not in staying and not self._is_input(name)
        ]
        subfolders = {name.partition("/")[0] for name in names if "/" in name}
        subfolders -= {name.partition("/")[0] for name in known}
        if not self.overwrite and (
            theirs := [name for name in outdated if not self._is_ours(name, known)]
            or [name for name in sorted(subfolders) if any((self.folder / name).glob("[!.]*"))]
        ):
            raise _would_overwrite(theirs)
        return outdated

    def _is_ours(self, name: str, known: dict[str, Entry]) -> bool:
        return name in known and bool(known[name].run or not self.run) and self._holds(name, known)

    def _holds(self, name: str, entries: dict[str, Entry]) -> bool:
        found = checksum(self.folder / name)
        return found is not None and found == entries[name].sha256

    def _is_input(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() and any(each.exists() and path.samefile(each) for each in self.inputs)


def _would_overwrite(theirs: list[str]) -> WouldOverwrite:
    names = ", ".join(theirs[:MOST_NAMED]) + f" and {len(theirs) - MOST_NAMED} more" * (
        len(theirs) > MOST_NAMED
    )
    error = WouldOverwrite(
        f"{names} would be overwritten or removed, and may hold your own work: AortaFlow cannot tell that "
        "an earlier run made this and that nobody has changed it. Choose another output, or give --overwrite "
        "(overwrite=True in Python)."
    )
    error.names = names
    return error


@contextmanager
def staged_folder(folder: Path, *, inputs: Iterable[Path] = (), overwrite: bool = False) -> Iterator[Path]:
    """`Output.staged`, for what a caller hands over to be saved."""
    with Output(folder, inputs=list(inputs), overwrite=overwrite).staged() as scratch:
        yield scratch


@contextmanager
def staged_file(path: Path, *, inputs: Iterable[Path] = (), overwrite: bool = False) -> Iterator[Path]:
    """A scratch path of the same name, which becomes `path` once the block has ended without an error."""
    with staged_folder(path.parent, inputs=inputs, overwrite=overwrite) as scratch:
        yield scratch / path.name


@contextmanager
def working_file(path: Path) -> Iterator[Path]:
    """The same for a cache or a checkpoint in a folder of our own, which is replaced whatever it holds."""
    with _writing(path.parent), _scratch_in(path.parent) as scratch:
        yield scratch / path.name
        _flushed(scratch / path.name).replace(path)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotWrite(f"Cannot write in {folder}: {error.strerror or error}.") from error


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """On Windows, files moved out of a TemporaryDirectory would stay unreadable for other users."""
    scratch = folder / f"{SCRATCH_PREFIX}{token_hex(4)}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        rmtree(scratch, ignore_errors=True)


def _flushed(path: Path) -> Path:
    """A network drive may tell of a full disk only now."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return path


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    undo.callback(target.replace, source)


def _is_file_or_link(path: Path) -> bool:
    return path.is_file() or path.is_symlink()


def _remove_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def write_rows(path: Path, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """A CSV file for spreadsheets. Numbers lose only float32's noise, and text never runs as a formula."""
    with path.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return f"'{value}"
    return rounded(value)


def rounded(value: Any) -> Any:
    return float(f"{value:.7g}") if isinstance(value, float) else value


def check_format_version(stated: int, ours: int, name: str | Path) -> None:
    """Every version of a format up to ours is read."""
    if stated > ours:
        raise InputError(
            f"{name} was saved by a newer AortaFlow, in format {stated}; this one reads up to {ours}. "
            "Update AortaFlow to open it."
        )


def fingerprint(**facts: Any) -> str:
    """A name for stored work that changes with any of its facts, which are plain JSON values."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=_plain).encode()).hexdigest()[:20]


def _plain(value: Any) -> Any:
    """A parameter may be one of numpy's numbers."""
    return value.item()


def digest(paths: Iterable[Path], within: Path | None = None) -> str:
    """Of the files' contents and, `within` a folder, of their names too."""
    total = hashlib.sha256()
    for path in paths:
        with suppress(OSError), path.open("rb") as file:  # whoever needs the file will say what is wrong
            total.update(hashlib.file_digest(file, "sha256").digest())
        total.update(bytes(path.relative_to(within)) if within else b"")
    return total.hexdigest()
