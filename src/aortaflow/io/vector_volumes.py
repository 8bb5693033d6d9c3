"""An exam in two files: a sequence of vectors and its magnitude, as Slicer and SlicerHeart save them."""

import json
from dataclasses import replace
from functools import partial

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.grid import LPS_RAS
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress
from aortaflow.io import sequences
from aortaflow.io.assembly import check_alike
from aortaflow.io.attributes import as_text
from aortaflow.io.directions import check_independent
from aortaflow.io.files import File, check_voxels, describe_shape, reading
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.scalar_volumes import is_magnitude_name, layout_of, name_apart_from_role
from aortaflow.io.stack import Acquisition
from aortaflow.io.steps import Steps, run_together
from aortaflow.io.volume import Volume
from aortaflow.io.volume_headers import is_nrrd

FACTS_FILE = "acquisition.json"


def vector_acquisition(velocity: Volume, scalars: list[Volume], files: dict[str, File]) -> Acquisition:
    magnitudes = _magnitudes(velocity, scalars)
    facts = files.get(f"{velocity.file.folder}/{FACTS_FILE}".lstrip("/").lower())
    size = f"{describe_shape(velocity.grid.shape)}, {velocity.frames} frames"
    return Acquisition(
        description=f"{velocity.file.name}; {size}" + ("" if magnitudes else "; incomplete"),
        files=(velocity.file, *(each.file for each in magnitudes), *filter(None, [facts])),
        read=partial(_read, velocity, magnitudes, facts),
        complete=bool(magnitudes),
    )


def _magnitudes(velocity: Volume, scalars: list[Volume]) -> list[Volume]:
    """The best candidates: beside it, or where SlicerHeart keeps the inputs of a case that it exported."""
    root, found, case = f"/{velocity.file.folder}".rpartition("/outputs/")
    folders = [velocity.file.folder, *([f"{root}/inputs/{case}/acquisition".lstrip("/")] if found else [])]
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
        raise InputError(
            f"The magnitude of {name} is missing. Put it beside it as {sequences.MAGNITUDE_FILE}."
        )
    if len(magnitudes) > 1:
        names = ", ".join(each.file.name for each in magnitudes)
        raise InputError(f"Any of {names} could be the magnitude of {name}. Keep only one beside it.")
    (magnitude,) = magnitudes
    if velocity.components != 3:
        raise InputError(
            f"A velocity direction is missing: {name} has {velocity.components} components, not 3."
        )
    check_alike(magnitude.file.name, layout_of(magnitude), name, layout_of(velocity))
    attributes = {**magnitude.attributes, **_exported_facts(facts), **velocity.attributes}
    directions, notices = _component_directions(velocity)
    scalars, vectors = np.empty(magnitude.shape, np.float32), np.empty(velocity.shape, np.float32)
    run_together(
        [_fill_ras(velocity, directions, vectors), magnitude.fill(scalars)], "Reading the images", progress
    )
    times_ms = magnitude.times_ms if velocity.times_ms is None else velocity.times_ms
    exam = sequences.exam_from_sequences(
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


def _exported_facts(file: File | None) -> dict[str, str]:
    """SlicerHeart's acquisition.json as attributes. The columns of its encoding are LPS."""
    if file is None:
        return {}
    with reading(file.name), file.open() as stream:
        facts = json.load(stream)
        keys = {"rr_ms": sequences.RR, "venc_encoded_mm_s": sequences.VENC_ENCODED}
        try:
            found = {
                attribute: np.array(facts[key], float) for key, attribute in keys.items() if facts.get(key)
            }
            if facts.get("encoding_to_world"):
                found[sequences.ENCODING] = np.reshape(facts["encoding_to_world"], (3, 3)) * LPS_RAS[:, None]
        except (TypeError, AttributeError) as error:
            raise ValueError("it is not SlicerHeart's description of an acquisition") from error
    return {attribute: as_text(numbers) for attribute, numbers in found.items()}
