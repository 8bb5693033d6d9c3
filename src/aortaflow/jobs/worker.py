"""The child process of a job. It is started by file name, since only its parent knows where the modules are.

Usage: worker.py JOB_FOLDER IMPORT_FOLDER...
"""

import importlib
import inspect
import json
import os
import shutil
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

# The files of a job's folder.
EXPECTED, CALL, READY, CANCEL = "expected", "call", "ready", "cancel"  # from the parent
PID, PROGRESS, OUTCOME, LOG = "pid", "progress", "outcome", "log"
# Without a call for so long, the user has turned to other work or Slicer has crashed.
PATIENCE_S = 600
POLL_S = 0.01


def main(folder: Path) -> None:
    # The parent sets the flag before it reads the PID, so one of the two always sees the other.
    (folder / PID).write_text(f"{os.getpid()}\n", encoding="ascii")
    if (folder / CANCEL).exists():
        return
    # What the work unpacks then goes with the folder, even if this process is killed.
    tempfile.tempdir = str(folder)

    from aortaflow.core.threads import tune_own_process

    tune_own_process()
    from aortaflow.core.errors import InputError
    from aortaflow.jobs.parcel import pack, unpack

    with suppress(Exception):  # if the call needs what fails here, it reports that
        unpack(folder / EXPECTED)  # which imports the functions
    if not _called(folder):
        shutil.rmtree(folder, ignore_errors=True)
        return
    try:
        pack(("value", _call(folder)), folder / OUTCOME)
    except InputError as error:
        pack(("refusal", (type(error), error.args, vars(error))), folder / OUTCOME)
    except MemoryError:
        message = "There is not enough memory. Close other exams or programs and try again."
        pack(("refusal", (InputError, (message,), {})), folder / OUTCOME)
    except Exception:
        pack(("failure", traceback.format_exc()), folder / OUTCOME)


def _called(folder: Path) -> bool:
    deadline = time.monotonic() + PATIENCE_S
    while not (folder / READY).exists():
        if time.monotonic() > deadline or not (folder / PID).exists():  # a parent that ends deletes it
            return False
        time.sleep(POLL_S)
    sys.path.insert(0, json.loads((folder / READY).read_bytes()))
    importlib.invalidate_caches()  # a package may have been installed meanwhile
    return True


def _call(folder: Path) -> Any:
    from aortaflow.jobs.parcel import unpack

    function, arguments, keywords = unpack(folder / CALL)
    with (folder / PROGRESS).open("a", encoding="ascii") as file:

        def progress(stage: str, done: float) -> None:
            print(json.dumps([stage, float(done)]), file=file, flush=True)

        if "progress" in inspect.signature(function).parameters:
            keywords["progress"] = progress
        return function(*arguments, **keywords)


if __name__ == "__main__":
    sys.path[:1] = sys.argv[2:]
    main(Path(sys.argv[1]))
