"""Using the cores: a thread per piece of work, and none within a matrix product."""

import atexit
import gc
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

# Three equal pieces end sooner sharing two cores than in turns. More threads would each hold temporaries.
THREADS = 3


def in_threads(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """`map`, for work on large arrays, which leaves the interpreter free."""
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


def together(first: Callable[[], Item], second: Callable[[], Value]) -> tuple[Item, Value]:
    """The first runs in this thread, so only it may report progress."""
    with ThreadPoolExecutor(1) as beside:
        later = beside.submit(second)
        return first(), later.result()


def tune_own_process() -> None:
    """For the command and the jobs, before they import numpy."""
    # Threads that `blas.one_blas_thread` would only idle are then never started.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Spares a last search for garbage among the libraries' many objects.
    atexit.register(gc.freeze)
