"""Times the stages of one process, and prints their seconds as JSON for `speed.py`."""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

SECONDS = {}


def record(name, seconds):
    """Of several under one name, the slowest counts."""
    SECONDS[name] = max(seconds, SECONDS.get(name, 0))


@contextmanager
def timed(name):
    start = time.perf_counter()
    yield
    record(name, time.perf_counter() - start)


def run(*ways):
    """The arguments are the name of one of the functions, and a simulated patient's folder."""
    name, patient = sys.argv[1:]
    with TemporaryDirectory() as scratch:
        next(way for way in ways if way.__name__ == name)(Path(patient), Path(scratch))
    print(json.dumps(SECONDS))
