"""A function running in a child process. Python threads stall in Slicer, so long work goes here."""

import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.jobs import worker
from AortaFlowSegLib.jobs.parcel import PREFIX, delete_abandoned, pack, unpack

# Time for a cancelled worker's launcher to notice and end by itself.
LAUNCHER_EXIT_S = 5
JOB_PREFIX = PREFIX + "job-"
# No job runs for a day.
ABANDONED_JOB_S = 24 * 3600


class JobError(Exception):
    """The work failed for a reason other than its input. The text is the child's traceback or output."""


class Job:
    """Starts a top-level function at once. It is given `progress` if it has such a parameter.

    End every job with `result` or `cancel`; after either, no process or scratch folder is left.
    """

    def __init__(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        # The child may be reading these arrays' files, which last only as long as the arrays.
        self._inputs = (arguments, keywords)
        self._scratch = TemporaryDirectory(prefix=JOB_PREFIX, ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        delete_abandoned(self._folder.parent)
        _delete_abandoned_jobs(self._folder.parent)
        try:
            pack((function, arguments, keywords), self._folder / worker.CALL)
            (self._folder / worker.PROGRESS).touch()
            self._process = self._launch([_import_folder(pack), _import_folder(function)])
        except OSError as error:
            self._scratch.cleanup()
            raise InputError(f"Cannot work in {self._folder.parent}: {error.strerror}.") from error

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def progress(self) -> tuple[str, float]:
        """The latest stage, and the share done."""
        lines = (self._folder / worker.PROGRESS).read_text(encoding="ascii").split("\n")[:-1]
        stage, done = json.loads(lines[-1]) if lines else ("", 0.0)
        return stage, done

    def result(self) -> Any:
        """Wait for the function's value. Its InputError is raised again here, as the same class."""
        with self._scratch:
            status = self._process.wait()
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
        """Stop the work. Slicer's Python is a launcher, so the worker is ended by its own PID."""
        if self.running:
            (self._folder / worker.CANCEL).touch()
            with suppress(OSError):
                reported = (self._folder / worker.PID).read_text(encoding="ascii")
                if reported.endswith("\n"):
                    os.kill(int(reported), signal.SIGTERM)
            try:
                self._process.wait(LAUNCHER_EXIT_S)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        self._scratch.cleanup()

    def _launch(self, import_folders: list[Path]) -> subprocess.Popen[bytes]:
        with (self._folder / worker.LOG).open("wb") as log:
            return subprocess.Popen(
                [sys.executable, worker.__file__, self._folder, *import_folders],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
                startupinfo=_hidden_window(),
            )


def _delete_abandoned_jobs(folder: Path) -> None:
    """A job that was running when Slicer crashed leaves a patient's images in its folder."""
    for call in folder.glob(f"{JOB_PREFIX}*/{worker.CALL}"):
        with suppress(OSError):
            if time.time() - call.stat().st_mtime > ABANDONED_JOB_S:
                shutil.rmtree(call.parent)


def _hidden_window() -> Any:
    """A hidden console, unlike none at all, is inherited by the interpreter that the launcher starts."""
    if sys.platform == "win32":
        return subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESHOWWINDOW, wShowWindow=subprocess.SW_HIDE)
    return None


def _import_folder(function: Callable[..., Any]) -> Path:
    """The folder that must be on `sys.path` for the function's module to be found."""
    return Path(inspect.getfile(function)).parents[function.__module__.count(".")]


def _rebuilt(kind: type[InputError], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> InputError:
    """Pickle alone would call the class with its message, whatever its constructor takes."""
    error = kind.__new__(kind)
    error.args = arguments
    vars(error).update(attributes)
    return error
