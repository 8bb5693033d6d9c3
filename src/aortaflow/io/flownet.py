"""4DFlowNet's HDF5: u, v and w in m/s along the three axes of arrays that are [frame, a, b, c]."""

from functools import partial
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError, WhichVoxelSize
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import unit
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress
from aortaflow.io.attributes import as_text
from aortaflow.io.files import File, Listing, check_voxels, describe_shape
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.research import ArrayExam, assumed_steps, grid_from, opened_hdf5, possible_venc
from aortaflow.io.stack import Acquisition

FORMAT = "4DFlowNet HDF5"
PURPOSE = "Reading HDF5"
COMPONENTS = ("u", "v", "w")
MAGNITUDES = ("mag_u", "mag_v", "mag_w", "mag")
# Its converter stacks [slice, row, column] of a sagittal slab, and takes u as positive to the left.
USUAL_ORIENTATION = "LIP"
MAX_NUMBERS = 100_000
MASK_AS_MAGNITUDE = Notice(
    "no_magnitude", "The file has no magnitude, as is usual for CFD, so its mask stands in for one."
)


def find_in_hdf5(files: list[File], listing: Listing, progress: Progress) -> list[Acquisition]:
    found = []
    for file in files:
        with listing.noting_problems(), opened_hdf5(file, PURPOSE) as stored:
            if not any(name in stored for name in COMPONENTS):
                continue
            shape = _shape(stored, file.name)
            complete = any(name in stored for name in (*MAGNITUDES, "mask"))
            size = f"{describe_shape(shape[1:])}, {shape[0]} frames"
            found.append(
                Acquisition(
                    description=f"{file.name}; {size}; {FORMAT}" + ("" if complete else "; incomplete"),
                    files=(file,),
                    read=partial(_read, file),
                    complete=complete,
                )
            )
    return found


def _shape(stored: Any, name: str) -> tuple[int, ...]:
    if lacking := [each for each in COMPONENTS if each not in stored]:
        raise InputError(f"A velocity direction is missing: {name} has no {', '.join(lacking)}.")
    if len(shape := stored["u"].shape) != 4:
        raise InputError(f"The velocity in {name} has {len(shape)} axes, not a frame's and three in space.")
    return shape


def _read(file: File, parameters: ReadParameters, progress: Progress) -> Exam:
    with opened_hdf5(file, PURPOSE) as stored:
        shape = _shape(stored, file.name)
        check_voxels(shape, file.name)
        spacing = None if parameters.voxel_size else _spacing(stored, file.name)
        steps, notices = assumed_steps(file.name, spacing, USUAL_ORIENTATION, parameters)
        origin = _constant(stored, "origin", 3)
        magnitudes = {name: stored[name] for name in MAGNITUDES if name in stored}
        if not magnitudes:
            magnitudes, notices = {"mask": _mask(stored, shape, file.name)}, (*notices, MASK_AS_MAGNITUDE)
        vencs = (_constant(stored, f"venc_{name}", 1) for name in COMPONENTS)
        times = _numbers(stored, "triggerTimes")
        return ArrayExam(
            file=file,
            format=FORMAT,
            grid=grid_from(
                file.name, shape[1:], steps, np.zeros(3) if origin is None else origin @ unit(steps)
            ),
            magnitudes=magnitudes,
            components={name: stored[name] for name in COMPONENTS},
            vencs_mm_s=[None if venc is None else possible_venc(100 * float(venc[0])) for venc in vencs],
            times_ms=times if times.any() else None,
            notices=notices,
        ).exam(parameters, progress)


def _mask(stored: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    if "mask" not in stored or stored["mask"].shape not in (shape, (1, *shape[1:]), shape[1:]):
        raise InputError(f"The magnitude is missing: {name} has no {', '.join(MAGNITUDES[:3])} or mask.")
    return np.broadcast_to(stored["mask"][()], shape)


def _spacing(stored: Any, name: str) -> Floats | None:
    """Along the array's axes. The converter, known by its trigger times, lists rows, columns, slices."""
    listed = _constant(stored, "dx", 3)
    if listed is None or "triggerTimes" in stored or np.allclose(listed, listed[0], rtol=1e-3):
        return None if listed is None else np.roll(listed, 1)
    listed = listed.round(5)
    raise WhichVoxelSize(
        f"The voxels of {name} are no cubes, and it does not say in which order dx lists their sides. "
        "Give them along the array's axes (--voxel-size):",
        {
            as_text(listed): "if dx follows the array's axes",
            as_text(np.roll(listed, 1)): "if it came from DICOM through 4DFlowNet's converter",
        },
    )


def _numbers(stored: Any, name: str) -> Floats:
    usable = name in stored and stored[name].size <= MAX_NUMBERS
    return np.ravel(stored[name][()]).astype(float) if usable else np.empty(0)


def _constant(stored: Any, name: str, count: int) -> Floats | None:
    """So many numbers that are stored once or with each frame; None unless all frames agree."""
    numbers = _numbers(stored, name)
    rows = numbers.reshape(-1, count) if len(numbers) % count == 0 else np.empty((0, count))
    return rows[0] if len(rows) and np.allclose(rows, rows[0], rtol=1e-4) else None
