"""A worker process and its scratch folder. One can start early, to have its imports done when needed."""

import inspect
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aortaflow.jobs import worker
from aortaflow.jobs.parcel import PREFIX, pack

Function = Callable[..., Any]

# Time for a cancelled worker's launcher to notice and end by itself.
LAUNCHER_EXIT_S = 5
JOB_PREFIX = PREFIX + "job-"


class Child:
    """Imports the functions that it is told to expect, and waits for one call."""

    def __init__(self, expected: Sequence[Function]) -> None:
        self.scratch = TemporaryDirectory(prefix=JOB_PREFIX, ignore_cleanup_errors=True)
        self.folder = Path(self.scratch.name)
        self._started = time.monotonic()
        try:
            pack(expected, self.folder / worker.EXPECTED)
            (self.folder / worker.PROGRESS).touch()
            self.process = self._launch(dict.fromkeys(map(_import_folder, [pack, *expected])))
        except OSError:
            self.scratch.cleanup()
            raise

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def will_wait(self) -> bool:
        """Whether it will wait long enough for a large call to be written."""
        return self.running and time.monotonic() - self._started < worker.PATIENCE_S / 2

    def call(self, function: Function, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[object]:
        """Returns what keeps the files of the call's arrays."""
        named = pack((function, arguments, keywords), self.folder / worker.CALL)
        signal_file = self.folder / f"{worker.READY}.part"
        signal_file.write_text(json.dumps(str(_import_folder(function))), encoding="ascii")
        signal_file.replace(self.folder / worker.READY)
        return named

    def end(self) -> None:
        """Slicer's Python is a launcher, so the worker is ended by its own PID."""
        if self.running:
            with suppress(OSError):
                (self.folder / worker.CANCEL).touch()
                reported = (self.folder / worker.PID).read_text(encoding="ascii")
                if reported.endswith("\n"):
                    os.kill(int(reported), signal.SIGTERM)
            try:
                self.process.wait(LAUNCHER_EXIT_S)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
        self.scratch.cleanup()

    def _launch(self, import_folders: Iterable[Path]) -> subprocess.Popen[bytes]:
        with (self.folder / worker.LOG).open("wb") as log:
            return subprocess.Popen(
                [sys.executable, worker.__file__, self.folder, *import_folders],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
                startupinfo=_hidden_window(),
            )


def _hidden_window() -> Any:
    """A hidden console, unlike none at all, is inherited by the interpreter that the launcher starts."""
    if sys.platform == "win32":
        return subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESHOWWINDOW, wShowWindow=subprocess.SW_HIDE)
    return None


def _import_folder(function: Function) -> Path:
    """The folder that must be on `sys.path` for the function's module to be found."""
    return Path(inspect.getfile(function)).parents[function.__module__.count(".")]


# The one child that waits for the panels' next job, which then starts without half a second of imports.

_waiting: list[Child] = []


def stand_by(expected: Sequence[Function]) -> None:
    """It holds no exam, and ends by itself if no job comes."""
    with suppress(OSError):  # the job will meet the same trouble, and tell of it
        _waiting.append(take_child(expected))


def take_child(expected: Sequence[Function]) -> Child:
    if _waiting and _waiting[0].will_wait:
        return _waiting.pop()
    dismiss()
    return Child(expected)


def dismiss() -> None:
    if _waiting:
        _waiting.pop().end()
