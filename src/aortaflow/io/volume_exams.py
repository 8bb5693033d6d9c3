"""Exams in NRRD or NIfTI: four scalar files, or a file of vectors and its magnitude."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress
from aortaflow.io.assembly import check_alike
from aortaflow.io.attributes import read_numbers
from aortaflow.io.directions import AXIS_WORDS, check_independent, grid_axes, words_of
from aortaflow.io.files import File, Listing, Steps, check_voxels, describe_shape, run_together
from aortaflow.io.nifti import read_nifti
from aortaflow.io.nrrd import read_nrrd
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.sequences import MAGNITUDE_FILE, UNIT, VENC_CM_S, exam_from_sequences
from aortaflow.io.slicerheart import FACTS_FILE, WRAPS_FILE, acquisition_facts, acquisition_folders
from aortaflow.io.stack import Acquisition, Channel, Origin, Stack
from aortaflow.io.units import MM_S_PER_UNIT
from aortaflow.io.volume import Volume, is_nrrd, is_volume, stem

MAGNITUDE_WORDS = frozenset({"mag", "magn", "magnitude", "anatomy", "m"})
VELOCITY_PREFIX = re.compile(r"^(velocity|vel|phase|flow|v)(?=(rl|lr|ap|pa|fh|hf|si|[xyzuvwijk])$)")
FILLER_WORDS = frozenset({"velocity", "vel", "phase", "flow", "v"})
WORLD_LETTERS, ARRAY_LETTERS = "xyz", ("uvw", "ijk")


def read_volume(file: File) -> Volume:
    """The header alone."""
    return read_nrrd(file) if is_nrrd(file.name) else read_nifti(file)


def find_in_volumes(files: list[File], listing: Listing, progress: Progress) -> list[Stack | Acquisition]:
    by_name = {file.name.lower(): file for file in files}
    volumes = []
    for file in files:
        if is_volume(file.name) and file.base_name != WRAPS_FILE:
            with listing.noting_problems():
                volumes.append(read_volume(file))
    scalars = [each for each in volumes if each.components == 1 and not _is_mask(each)]
    pairs = [(each, _vector_acquisition(each, scalars, by_name)) for each in volumes if each.components > 1]
    # One frame of vectors with no magnitude is more likely a transform.
    exams = [pair for each, pair in pairs if each.frames > 1 or pair.complete]
    return [*_stacks(scalars, by_name, listing), *exams]


def _is_mask(volume: Volume) -> bool:
    """Masks are saved as bytes, which velocities never are."""
    return volume.dtype.itemsize == 1 and not is_magnitude_name(volume.file.base_name)


def _stacks(volumes: list[Volume], by_name: dict[str, File], listing: Listing) -> list[Stack]:
    """dcm2niix's sidecars need pydicom, which is imported only if there is one."""
    stacks, converted = [], []
    for volume in volumes:
        with listing.noting_problems():
            if sidecar := by_name.get(f"{stem(volume.file.name)}.json".lower()):
                from aortaflow.io.dcm2niix import with_sidecar

                if described := with_sidecar(volume, sidecar):
                    converted.append(described)
                    continue
            stacks.append(_plain_stack(volume))
    if converted:
        from aortaflow.io.dcm2niix import converted_stacks

        stacks += converted_stacks(converted)
    return stacks


def is_magnitude_name(name: str) -> bool:
    return bool(MAGNITUDE_WORDS & set(words_of(stem(name))))


def name_apart_from_role(name: str) -> str:
    """What the files of one exam have in common: p1 of p1_mag and p1_vel_x."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]", stem(name))
    roles = {*MAGNITUDE_WORDS, *FILLER_WORDS, *AXIS_WORDS, *WORLD_LETTERS, *"".join(ARRAY_LETTERS), "raw"}
    return " ".join(part for part in parts if VELOCITY_PREFIX.sub("", part.lower()) not in roles)


def _plain_stack(volume: Volume) -> Stack:
    """Known by its name: mag, and RL, AP, FH or x, y, z or u, v, w."""
    file = volume.file
    channel = _named_channel(volume)
    notice = Notice(
        "directions_from_names",
        "The velocity directions come from the file names, which may hide a sign or a slab's tilt.",
    )
    return Stack(
        key=stem(file.base_name),
        name=file.name,
        channel=channel,
        origin=Origin(
            format="NRRD" if is_nrrd(file.name) else "NIfTI",
            study=("", "", file.folder),
            moment=name_apart_from_role(file.base_name),
            description=file.folder,
        ),
        shape=(volume.frames, *volume.grid.shape),
        plane=volume.grid.steps[1:],
        files=(file,),
        layout=partial(volume.layout, (notice,) if channel.direction else ()),
    )


def _named_channel(volume: Volume) -> Channel:
    venc = read_numbers(volume.attributes, VENC_CM_S, 1, 3)
    unit = volume.attributes.get(UNIT)
    channel = Channel(
        kind="unknown",
        venc_mm_s=10 * float(venc[0]) if venc is not None and np.ptp(venc) == 0 and venc[0] > 0 else None,
        unit=unit if unit in MM_S_PER_UNIT else None,
    )
    if is_magnitude_name(volume.file.base_name):
        return replace(channel, kind="magnitude")
    directions: dict[str, Any] = {**AXIS_WORDS, **dict(zip(WORLD_LETTERS, volume.space, strict=True))}
    for letters in ARRAY_LETTERS:
        directions.update(zip(letters, grid_axes(volume.grid)[::-1], strict=True))
    # The last word that names an axis: in v_x that is x.
    for word in reversed(words_of(stem(volume.file.base_name))):
        if (letter := VELOCITY_PREFIX.sub("", word)) in directions:
            x, y, z = map(float, directions[letter])
            return replace(channel, kind="velocity", direction=(x, y, z))
    return channel


def _vector_acquisition(velocity: Volume, scalars: list[Volume], files: dict[str, File]) -> Acquisition:
    """A sequence of vectors and its magnitude, as Slicer and SlicerHeart save them."""
    magnitudes = _magnitudes(velocity, scalars)
    folders = [velocity.file.folder, *(each.file.folder for each in magnitudes)]
    facts = next(
        filter(None, (files.get(f"{each}/{FACTS_FILE}".lstrip("/").lower()) for each in folders)), None
    )
    size = f"{describe_shape(velocity.grid.shape)}, {velocity.frames} frames"
    return Acquisition(
        description=f"{velocity.file.name}; {size}" + ("" if magnitudes else "; incomplete"),
        files=(velocity.file, *(each.file for each in magnitudes), *filter(None, [facts])),
        read=partial(_read, velocity, magnitudes, facts),
        complete=bool(magnitudes),
    )


def _magnitudes(velocity: Volume, scalars: list[Volume]) -> list[Volume]:
    """The best candidates: beside it, or where SlicerHeart keeps the inputs of a case that it exported."""
    beside = any(each.file.folder == velocity.file.folder and each.frames > 1 for each in scalars)
    folders = [velocity.file.folder, *([] if beside else acquisition_folders(velocity.file.folder))]
    near = [
        each for each in scalars if each.file.folder in folders and (each.frames > 1) == (velocity.frames > 1)
    ]
    named = [each for each in near if is_magnitude_name(each.file.base_name)]
    # Under any other name, only an image on the same grid will do.
    alike = [each for each in near if each.shape == velocity.shape[:4]]
    own_name = name_apart_from_role(velocity.file.base_name)
    candidates = named or alike
    return [
        each for each in candidates if name_apart_from_role(each.file.base_name) == own_name
    ] or candidates


def _read(
    velocity: Volume,
    magnitudes: list[Volume],
    facts: File | None,
    parameters: ReadParameters,
    progress: Progress,
) -> Exam:
    name = velocity.file.name
    check_voxels(velocity.shape[:4], name)
    if not magnitudes:
        raise InputError(f"The magnitude of {name} is missing. Put it beside it as {MAGNITUDE_FILE}.")
    if len(magnitudes) > 1:
        names = ", ".join(each.file.name for each in magnitudes)
        raise InputError(f"Any of {names} could be the magnitude of {name}. Keep only one beside it.")
    (magnitude,) = magnitudes
    if velocity.components != 3:
        raise InputError(
            f"A velocity direction is missing: {name} has {velocity.components} components, not 3."
        )
    check_alike(magnitude.file.name, magnitude.layout(), name, velocity.layout())
    attributes = {
        **magnitude.attributes,
        **(acquisition_facts(facts) if facts else {}),
        **({UNIT: velocity.unit} if velocity.unit in MM_S_PER_UNIT else {}),
        **velocity.attributes,
    }
    directions, notices = _component_directions(velocity)
    scalars, vectors = np.empty(magnitude.shape, np.float32), np.empty(velocity.shape, np.float32)
    run_together(
        [_fill_ras(velocity, directions, vectors), magnitude.fill(scalars)], "Reading the images", progress
    )
    times_ms = magnitude.times_ms if velocity.times_ms is None else velocity.times_ms
    exam = exam_from_sequences(
        velocity.grid, scalars, vectors, times_ms, attributes, parameters, name=name, in_place=True
    )
    return replace(exam, format=exam.format if is_nrrd(name) else "NIfTI", notices=exam.notices + notices)


def _component_directions(velocity: Volume) -> tuple[Floats, tuple[Notice, ...]]:
    if velocity.measurement_frame is not None:
        check_independent(velocity.measurement_frame, f"the measurement frame of {velocity.file.name}")
        return velocity.measurement_frame, ()
    # Slicer saves vectors that are not marked as spatial just as its scene holds them.
    directions = np.eye(3) if "DataNodeClassName" in velocity.attributes else velocity.space
    axes = "".join(
        pair[int(sign > 0)] for pair, sign in zip(("LR", "PA", "IS"), np.diag(directions), strict=True)
    )
    return directions, (
        Notice(
            "axes_assumed",
            f"The velocity file does not state the axes of its vectors; they are taken as {axes}.",
        ),
    )


def _fill_ras(velocity: Volume, directions: Floats, target: Floats) -> Steps:
    yield from velocity.fill(target)
    signs = np.diag(directions)
    # Tiled along a row of voxels, the usual change of signs runs several times faster.
    row_of_signs = np.tile(signs.astype(np.float32), target.shape[3])
    with np.errstate(all="ignore"):  # values that are not finite are refused next
        for frame in target:
            if np.array_equal(directions, np.diag(signs)):
                frame.reshape(-1, row_of_signs.size)[...] *= row_of_signs
            else:
                frame[...] = frame @ directions.astype(np.float32)
