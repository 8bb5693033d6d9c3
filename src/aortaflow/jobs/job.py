"""A function running in a child process. Python threads stall in Slicer, so long work goes here."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.jobs import worker
from aortaflow.jobs.child import JOB_PREFIX, take_child
from aortaflow.jobs.parcel import delete_abandoned, unpack

# No job runs for a day.
ABANDONED_JOB_S = 24 * 3600


class JobError(Exception):
    """The work failed for a reason other than its input. The text is the child's traceback or output."""


class Job:
    """Starts a top-level function at once. It is given `progress` if it has such a parameter.

    End every job with `result` or `cancel`; after either, no process or scratch folder is left.
    """

    def __init__(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        temporary = Path(tempfile.gettempdir())
        delete_abandoned(temporary)
        _delete_abandoned_jobs(temporary)
        with in_temporary_folder(), ExitStack() as unless_called:
            self._child = take_child([function])
            unless_called.callback(self._child.end)
            self._inputs = self._child.call(function, arguments, keywords)
            unless_called.pop_all()
        self._folder = self._child.folder

    @property
    def running(self) -> bool:
        return self._child.running

    @property
    def progress(self) -> tuple[str, float]:
        """The latest stage, and the share done."""
        lines = (self._folder / worker.PROGRESS).read_text(encoding="ascii").split("\n")[:-1]
        stage, done = json.loads(lines[-1]) if lines else ("", 0.0)
        return stage, done

    def result(self) -> Any:
        """Wait for the function's value. Its InputError is raised again here, as the same class."""
        with self._child.scratch:
            status = self._child.process.wait()
            if status or not (self._folder / worker.OUTCOME).exists():
                output = (self._folder / worker.LOG).read_text(encoding="utf-8", errors="replace")
                raise JobError(
                    f"{output}\nThe process ended with status {status}, perhaps for lack of memory."
                )
            kind, content = unpack(self._folder / worker.OUTCOME, keep_in=self._folder.parent)
        if kind == "failure":
            raise JobError(content)
        if kind == "refusal":
            raise _rebuilt(*content)
        return content

    def cancel(self) -> None:
        self._child.end()
        self._inputs.clear()


@contextmanager
def in_temporary_folder() -> Iterator[None]:
    """Turn a failure to write there, as on a full disk, into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot work in {tempfile.gettempdir()}: {error.strerror}.") from error


def _delete_abandoned_jobs(folder: Path) -> None:
    """A job that was running when Slicer crashed leaves a patient's images in its folder."""
    for call in folder.glob(f"{JOB_PREFIX}*/{worker.CALL}"):
        with suppress(OSError):
            if time.time() - call.stat().st_mtime > ABANDONED_JOB_S:
                shutil.rmtree(call.parent)


def _rebuilt(kind: type[InputError], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> InputError:
    """Pickle alone would call the class with its message, whatever its constructor takes."""
    error = kind.__new__(kind)
    error.args = arguments
    vars(error).update(attributes)
    return error
