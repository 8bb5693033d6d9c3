"""Values that cross between processes: a pickle whose large arrays lie in memory-mapped files.

An array that came out of a parcel goes into the next as the name of its file, so an exam is written once
however many jobs use it. Such arrays are read-only.
"""

import atexit
import mmap
import os
import pickle
import sys
import time
from _thread import start_new_thread
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from weakref import WeakValueDictionary, finalize

import numpy as np

# Smaller arrays cost less to copy than to map.
LARGE_BYTES = 2**20
PREFIX, SUFFIX = "aortaflow-", ".array"
# Should another Slicer still be using so old a file, it writes the array again.
# Windows refuses to delete one that is in use, and also leaves those that were in use as Slicer ended.
ABANDONED_S = 60 if sys.platform == "win32" else 24 * 3600


class _MappedFile(mmap.mmap):
    path: Path
    owned = False

    def __del__(self) -> None:
        held = None
        if self.owned and os.name == "posix":
            with suppress(OSError):
                held = os.open(self.path, os.O_RDONLY)
        # Windows cannot delete a file that is still mapped.
        self.close()
        self.delete()
        if held is not None:
            # The last close frees the space, which would hold the window. `threading` takes locks, so could
            # deadlock here, and no thread starts once Python is ending.
            with suppress(RuntimeError):
                start_new_thread(os.close, (held,))

    def delete(self) -> None:
        if self.owned:
            with suppress(OSError):
                self.path.unlink()


_by_address: WeakValueDictionary[int, _MappedFile] = WeakValueDictionary()


class Spool:
    """A float32 array that is written a piece at a time, and then goes into parcels as its file."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        with NamedTemporaryFile(prefix=PREFIX, suffix=SUFFIX, delete=False) as file:
            self._path = Path(file.name)
        self._discard = finalize(self, self._path.unlink, missing_ok=True)

    def append(self, piece: np.ndarray) -> None:
        with self._path.open("ab") as file:
            file.write(np.ascontiguousarray(piece, np.float32).data)

    def array(self) -> np.ndarray:
        mapped = _map(self._path)
        mapped.owned = self._discard.detach() is not None
        return np.frombuffer(mapped, np.float32).reshape(self._shape)


def pack(value: Any, path: Path) -> list[object]:
    """Write a value to `path`, and its large arrays beside it. Keep what it returns until that is read."""
    files, named = [], list[object]()

    def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        if data.nbytes < LARGE_BYTES:
            return True
        mapped = _by_address.get(_address(data))
        if mapped is not None and len(mapped) == data.nbytes and mapped.path.exists():
            files.append(str(mapped.path))
            named.append(mapped)
            return False
        with NamedTemporaryFile(prefix=PREFIX, suffix=SUFFIX, dir=path.parent, delete=False) as file:
            file.write(data)
        files.append(file.name)
        return False

    pickled = pickle.dumps(value, 5, buffer_callback=keep_in_pickle)
    path.write_bytes(pickle.dumps((files, pickled)))
    return named


def unpack(path: Path, *, keep_in: Path | None = None) -> Any:
    """The value at `path`. With `keep_in`, its arrays' files move there and last as long as the arrays."""
    files, pickled = pickle.loads(path.read_bytes())
    mapped = {each.path.name: each for each in _by_address.values()}
    for file in map(Path, files):
        if file.name not in mapped:
            mapped[file.name] = _map(file.replace(keep_in / file.name) if keep_in else file)
            mapped[file.name].owned = keep_in is not None
    return pickle.loads(pickled, buffers=[mapped[Path(file).name] for file in files])


def delete_abandoned(folder: Path) -> None:
    """Delete the array files that a crash left in `folder`: they are large, and they are a patient's."""
    for file in folder.glob(f"{PREFIX}*{SUFFIX}"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > ABANDONED_S:
                file.unlink()


def _map(path: Path) -> _MappedFile:
    with path.open("rb") as file:
        mapped = _MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapped.path = path
    _by_address[_address(mapped)] = mapped
    return mapped


def _address(buffer: memoryview | mmap.mmap) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


@atexit.register
def _delete_remaining() -> None:
    for mapped in list(_by_address.values()):
        mapped.delete()
