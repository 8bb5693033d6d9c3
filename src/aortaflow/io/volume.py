"""A volume file whose header has been read, and the reading of its voxels."""

import io
import math
import re
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import IO, Literal

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.notices import Notice
from aortaflow.io.attributes import stated_rr_ms
from aortaflow.io.files import File, Steps, reading
from aortaflow.io.stack import Layout

GZIP = 16 + zlib.MAX_WBITS
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
GZIP_MARK = b"\x1f\x8b"
# Small enough that inflated bytes are still in the processor's cache when they are moved into place.
PIECE_BYTES = 1 << 18
MAX_SKIPPED_BYTES = 1 << 22
# Volume of a voxel over that of a box with the same edges. Below this, the axes lie nearly in a plane.
MIN_SQUARENESS = 0.5
SPACING_LIMITS_MM = (0.01, 100.0)
EXTENSION = re.compile(r"(\.seq|\.seg)?\.nrrd$|\.nii(\.gz)?$", re.IGNORECASE)

Encoding = Literal["raw", "gzip", "bzip2", "text", "hex"]


def is_volume(name: str) -> bool:
    return bool(EXTENSION.search(name))


def is_nrrd(name: str) -> bool:
    return name.lower().endswith(".nrrd")


def stem(name: str) -> str:
    return EXTENSION.sub("", name)


@dataclass(frozen=True, kw_only=True, eq=False)
class Volume:
    file: File
    grid: Grid
    dtype: np.dtype
    axes: str  # as stored, slowest first: k, j, i, and maybe t (frames or layers) and c (components)
    frames: int = 1
    components: int = 1
    start: int = 0  # where in the file the stream of voxels begins
    skip: int = 0  # bytes of that stream, once inflated, before the first voxel
    encoding: Encoding = "raw"
    rescale: tuple[float, float] = (1.0, 0.0)
    times_ms: Floats | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    space: Floats = field(default_factory=lambda: np.eye(3))  # rows: the file's x, y and z in RAS
    measurement_frame: Floats | None = None  # rows: the direction of each component in RAS
    unit: str = ""  # of the components
    label_names: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_grid(self.grid, self.file.name)

    @property
    def shape(self) -> tuple[int, ...]:
        """[t, k, j, i], and [c] if there are components."""
        return (self.frames, *self.grid.shape, *([self.components] if "c" in self.axes else []))

    def layout(self, notices: tuple[Notice, ...] = ()) -> Layout:
        return Layout(
            grid=self.grid,
            frames=self.frames,
            times_ms=self.times_ms,
            rr_ms=stated_rr_ms(self.attributes),
            fill=self.fill,
            notices=notices,
        )

    def read(self) -> np.ndarray:
        """Every voxel, in the stored type unless the file rescales it."""
        values = np.empty(self.shape, self.dtype.newbyteorder("=") if self.rescale == (1, 0) else np.float32)
        for _ in self.fill(values):
            pass
        return values

    def fill(self, target: np.ndarray) -> Steps:
        """Read into an array of `shape`, a frame at a time, with no temporary where the types agree."""
        wanted = "tkjic" if "c" in self.axes else "tkji"
        stored = self.axes if "t" in self.axes else "t" + self.axes
        as_stored = target.transpose([wanted.index(axis) for axis in stored])
        direct = target.dtype == self.dtype and as_stored[0].flags.c_contiguous
        buffer = np.empty(0 if direct else as_stored.shape[1:], self.dtype)
        slope, intercept = self.rescale
        with reading(self.file.name), self.file.open() as stream:
            stream.seek(self.start)
            source = self._decoded(stream)
            _read_exactly(source, np.empty(self.skip, np.uint8))
            for index, part in enumerate(as_stored):
                _read_exactly(source, part if direct else buffer)
                with np.errstate(all="ignore"):  # values that are not finite are refused by the caller
                    if not direct:
                        part[...] = buffer
                    if self.rescale != (1, 0):
                        part *= slope
                        part += intercept
                yield (index + 1) / len(as_stored)
            if source.read(1):  # reaching the end also checks the checksum
                raise ValueError("it holds more voxels than its header says")

    def _decoded(self, stream: IO[bytes]) -> "Inflater | IO[bytes]":
        match self.encoding:
            case "gzip":
                return Inflater(stream)
            case "bzip2":
                import bz2

                return bz2.open(stream)
            case "hex":
                return io.BytesIO(bytes.fromhex("".join(stream.read().decode().split())))
            case "text":
                numbers = np.array(stream.read().replace(b",", b" ").split(), float)
                return io.BytesIO(numbers.astype(self.dtype).tobytes())
        return stream


class Inflater:
    """A gzip stream in large pieces: before Python 3.12, `gzip` takes the GIL back for every 8 kB."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._zlib = zlib.decompressobj(GZIP_OR_ZLIB)

    def read(self, size: int) -> bytes:
        """Up to `size` bytes; none only at the end."""
        while size:
            packed = self._zlib.unconsumed_tail
            if self._zlib.eof:  # parallel compressors write several members
                packed = self._zlib.unused_data + self._stream.read(PIECE_BYTES)
                if not packed.startswith(GZIP_MARK):
                    break
                self._zlib = zlib.decompressobj(GZIP)
            packed = packed or self._stream.read(PIECE_BYTES)
            if piece := self._zlib.decompress(packed, size):
                return piece
            if not packed and not self._zlib.eof:
                raise EOFError
        return b""


def _read_exactly(source: Inflater | IO[bytes], array: np.ndarray) -> None:
    """The first write to fresh memory can cost as much as inflating, so another thread does it."""
    left, moves = array.reshape(-1).view(np.uint8), []
    # Not kept across `fill`'s yields: the garbage collector would join an abandoned one, and can deadlock.
    with ThreadPoolExecutor(1) as mover:
        while left.size:
            piece = source.read(min(left.size, 4 * PIECE_BYTES))
            if not piece:
                raise EOFError
            moves.append(mover.submit(np.copyto, left[: len(piece)], np.frombuffer(piece, np.uint8)))
            left = left[len(piece) :]
    for move in moves:
        move.result()


def check_grid(grid: Grid, name: str) -> None:
    low, high = SPACING_LIMITS_MM
    if not (
        min(grid.shape) > 0
        and np.all(np.abs(grid.ijk_to_ras) < 1e6)
        and np.all((grid.spacing_mm >= low) & (grid.spacing_mm <= high))
        and 1000 * grid.voxel_ml > MIN_SQUARENESS * math.prod(grid.spacing_mm)
    ):
        raise InputError(
            f"{name} has no usable geometry: its axes are flat, missing or not in mm. A converter that mixed "
            "up slices and frames leaves such a file; open the original DICOM instead."
        )
