"""Stored files: written whole or not at all and never over an input, versioned, and known to be stale."""

import csv
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from shutil import rmtree
from typing import Any

from aortaflow.core.errors import InputError

# A spreadsheet runs text that starts with one of these as a formula.
FORMULA_STARTS = tuple("=+-@＝＋－＠")


@contextmanager
def staged_folder(
    folder: Path, *, inputs: Iterable[Path] = (), outdated: Iterable[str] = ()
) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once the block has ended without an error.

    Files named in `outdated` then go, so that no part of an earlier result passes for part of this one.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _scratch_in(folder) as scratch:
            yield scratch
            written = sorted(scratch.iterdir())
            leftovers = {folder / name for name in outdated} - {folder / path.name for path in written}
            refuse_overwriting([*leftovers, *(folder / path.name for path in written)], inputs)
            for path in written:
                path.replace(folder / path.name)
            for path in leftovers:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror or error}.") from error


@contextmanager
def staged_file(path: Path, *, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch path of the same name, which becomes `path` once the block has ended without an error."""
    with staged_folder(path.parent, inputs=inputs) as scratch:
        yield scratch / path.name


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """On Windows, files moved out of a TemporaryDirectory would stay unreadable for other users."""
    scratch = folder / f".aortaflow-{token_hex(4)}"
    scratch.mkdir()
    try:
        yield scratch
    finally:
        rmtree(scratch, ignore_errors=True)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an existing output that is one of the input files."""
    sources = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output} is an input and would be overwritten. Choose another output.")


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
