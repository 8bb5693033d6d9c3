"""Exams kept as bare arrays, as in HDF5 and MATLAB files, which seldom say how they lie in the patient."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError, WhichOrientation, WhichVoxelSize
from aortaflow.core.exam import Exam, Identity
from aortaflow.core.grid import Grid
from aortaflow.core.notices import Notice
from aortaflow.core.packages import require
from aortaflow.core.progress import Progress
from aortaflow.io.assembly import assemble
from aortaflow.io.directions import grid_axes
from aortaflow.io.files import File, Steps, cannot_read, reading, seekable
from aortaflow.io.parameters import VENC_LIMITS_CM_S, ReadParameters
from aortaflow.io.stack import Channel, Layout, Origin, Stack
from aortaflow.io.volume import SPACING_LIMITS_MM, check_grid

LETTERS = {
    "R": (1, 0, 0),
    "L": (-1, 0, 0),
    "A": (0, 1, 0),
    "P": (0, -1, 0),
    "S": (0, 0, 1),
    "I": (0, 0, -1),
}
DISPUTED = "Programs that write this format differ in the order and signs of the velocities."


def axes_of(orientation: str) -> Floats:
    """The RAS direction of each letter, as rows."""
    axes = np.array([LETTERS.get(letter, (0, 0, 0)) for letter in orientation.upper()], float)
    if len(axes) != 3 or not np.linalg.det(axes):
        raise WhichOrientation(
            "orientation must be one of R and L, one of A and P and one of S and I, for the slices, rows and "
            f"columns, such as LIP, not {orientation!r}."
        )
    return axes


def orientation_of(steps: Floats) -> str:
    """The reverse of `axes_of`."""
    return "".join(max(LETTERS, key=lambda letter: step @ LETTERS[letter]) for step in steps)


def assumed_steps(
    name: str, spacing_mm: Floats | None, usual: str, parameters: ReadParameters
) -> tuple[Floats, tuple[Notice, ...]]:
    """The RAS step along k, j and i of a file that states no directions."""
    if parameters.voxel_size:
        spacing_mm = _given_spacing(parameters.voxel_size)
    elif spacing_mm is None or not _is_possible(spacing_mm):
        raise WhichVoxelSize(f"{name} does not state its voxel size in mm. Give it (--voxel-size).")
    assumed = Notice(
        "orientation_assumed",
        f"The files do not say how they lie in the patient, so their slices, rows and columns are taken to "
        f"run {usual}, as is usual. Left and right may be swapped.",
    )
    steps = axes_of(parameters.orientation or usual) * spacing_mm[:, None]
    return steps, () if parameters.orientation else (assumed,)


def _is_possible(spacing_mm: Floats) -> bool:
    low, high = SPACING_LIMITS_MM
    return bool(np.all((spacing_mm >= low) & (spacing_mm <= high)))


def _given_spacing(text: str) -> Floats:
    low, high = SPACING_LIMITS_MM
    try:
        values = np.array(text.split(","), float)
    except ValueError:
        values = np.empty(0)
    if len(values) not in (1, 3) or not _is_possible(values):
        raise WhichVoxelSize(
            f"voxel_size must be one or three numbers from {low:g} to {high:g} mm, such as 2.4 or 2.5,2,2, "
            f"not {text!r}."
        )
    return np.resize(values, 3)


def grid_from(name: str, shape: Sequence[int], steps: Floats, origin: Floats) -> Grid:
    """`shape` and the rows of `steps` are along k, j and i."""
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*steps[::-1], origin])
    k, j, i = shape
    grid = Grid((k, j, i), matrix)
    check_grid(grid, name)
    return grid


def possible_venc(venc_cm_s: float) -> float | None:
    """In mm/s, or None if no protocol has it."""
    low, high = VENC_LIMITS_CM_S
    return round(10 * venc_cm_s, 3) if low <= round(venc_cm_s, 3) <= high else None


@contextmanager
def opened_hdf5(file: File, purpose: str) -> Iterator[Any]:
    h5py = require("h5py", purpose)
    with reading(file.name), seekable(file) as stream:
        try:
            with h5py.File(stream, "r") as opened:
                yield opened
        except (OSError, KeyError, TypeError, AttributeError, OverflowError) as error:
            cause = ValueError("it is damaged, cut short or laid out otherwise")
            raise InputError(cannot_read(file.name, cause)) from error


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayExam:
    """Each array is [t, k, j, i], or anything that gives such a frame when indexed."""

    file: File
    format: str
    grid: Grid
    magnitudes: dict[str, Any]  # by name; several are averaged
    components: dict[str, Any]  # in m/s along k, j and i
    vencs_mm_s: Sequence[float | None]
    times_ms: Floats | None
    rr_ms: float | None = None
    notices: tuple[Notice, ...]
    identity: Identity | None = None

    def exam(self, parameters: ReadParameters, progress: Progress) -> Exam:
        channels = [Channel(kind="magnitude")] * len(self.magnitudes) + [
            Channel(direction=tuple(axis.tolist()), venc_mm_s=venc, unit="m/s", disputed=DISPUTED)
            for axis, venc in zip(grid_axes(self.grid), self.vencs_mm_s, strict=True)
        ]
        arrays = self.magnitudes | self.components
        stacks = [self._stack(key, arrays[key], each) for key, each in zip(arrays, channels, strict=True)]
        return assemble(stacks, stacks, parameters, progress)

    def _stack(self, key: str, array: Any, channel: Channel) -> Stack:
        name = f"{self.file.name} ({key})"
        if array.dtype.kind not in "biuf" or array.shape[1:] != self.grid.shape or not array.shape[0]:
            raise InputError(f"{name} is not frames of real numbers on the same grid as the others.")
        layout = Layout(
            grid=self.grid,
            frames=len(array),
            times_ms=self.times_ms,
            rr_ms=self.rr_ms,
            fill=partial(_fill, array),
            notices=self.notices,
        )
        return Stack(
            key=key,
            name=name,
            channel=channel,
            origin=Origin(format=self.format, study=(), follows_slab=True, identity=self.identity),
            shape=array.shape,
            plane=self.grid.steps[1:],
            files=(self.file,),
            layout=lambda: layout,
        )


def _fill(array: Any, target: Floats) -> Steps:
    for index, frame in enumerate(target):
        with np.errstate(all="ignore"):  # values that are not finite are refused by the caller
            frame[...] = array[index]
        yield (index + 1) / len(target)
