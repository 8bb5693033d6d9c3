"""Using the cores: a thread per piece of work, and none within a matrix product."""

import atexit
import ctypes
import gc
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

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


# Keeping OpenBLAS to one thread while we work in a process that is not ours, such as Slicer's.
# Its threads spin while they wait for each other. Our products are too small to gain from them, and when
# another program takes a core they make an analysis ten times slower. Slicer does not bundle threadpoolctl.


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. Other code in the process gets its threads back afterwards."""
    before = [get() for get, _ in thread_controls()]
    for _, set_to in thread_controls():
        set_to(1)
    try:
        yield
    finally:
        for (_, set_to), threads in zip(thread_controls(), before, strict=True):
            set_to(threads)


@cache
def thread_controls() -> list[tuple[Any, Any]]:
    """The getter and setter of the thread count, of each OpenBLAS that came in a wheel."""
    controls = []
    for package, suffix in (("numpy", "64_"), ("scipy", "")):
        spec = find_spec(package)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        for path in (*folder.with_suffix(".libs").glob("*openblas*"), *folder.glob(".dylibs/*openblas*")):
            library = ctypes.CDLL(str(path))
            names = [f"scipy_openblas_{verb}_num_threads{suffix}" for verb in ("get", "set")]
            if hasattr(library, names[0]):
                controls.append((library[names[0]], library[names[1]]))
    return controls
