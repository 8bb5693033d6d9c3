"""Keeping OpenBLAS to one thread while we work in a process that is not ours, such as Slicer's.

Its threads spin while they wait for each other. Our products are too small to gain from them, and when
another program takes a core they make an analysis ten times slower. Slicer does not bundle threadpoolctl.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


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
