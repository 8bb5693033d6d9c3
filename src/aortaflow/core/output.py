"""Writing files whole or not at all, and never over an input."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from shutil import rmtree

from aortaflow.core.errors import InputError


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
