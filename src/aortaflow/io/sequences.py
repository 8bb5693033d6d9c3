"""An Exam as two Slicer sequences with SlicerHeart's attributes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam, Identity
from aortaflow.core.grid import Grid
from aortaflow.core.notices import Notice, without
from aortaflow.core.output import staged_folder
from aortaflow.core.progress import Progress, silent
from aortaflow.io import units
from aortaflow.io.attributes import (
    HEART_RATE,
    RR,
    VERSION_KEY,
    as_text,
    check_version,
    notices_as_text,
    read_notices,
    read_numbers,
    sequence_index,
    stated_rr_ms,
    versioned,
)
from aortaflow.io.directions import check_independent, patient_order
from aortaflow.io.files import run_together
from aortaflow.io.nrrd import write_nrrd
from aortaflow.io.parameters import ReadParameters

FORMAT = "Slicer sequences"
MAGNITUDE_FILE, VELOCITY_FILE = "magnitude.seq.nrrd", "velocity.seq.nrrd"

UNIT = "SlicerHeart.velocityUnit"
VENC_CM_S = "SlicerHeart.vencCmPerSec"
VENC_ENCODED = "SlicerHeart.vencEncodedMmPerSec"
ENCODING = "SlicerHeart.encodingToWorld"  # nine values by rows; the columns are RAS directions
CORRECTED = "AortaFlow.corrected"
DISPUTED_SIGNS = "AortaFlow.disputedSigns"
ACQUIRED_SPACING = "AortaFlow.acquiredSpacingMm"  # along i, j and k
ACQUIRED_FRAMES = "AortaFlow.acquiredFrames"

# SlicerHeart leaves mm/s unsaid. A peak below this could as well be cm/s, so the user is asked.
MIN_UNLABELLED_PEAK = 600.0
SLICER_KEYS = ("SlicerHeart.", "DataNodeClassName", "axis ")
MM_S_BY_CONVENTION = Notice(
    "unit_by_convention", "The velocity sequence states no unit, so it is read in mm/s, as SlicerHeart does."
)


def exam_attributes(exam: Exam) -> dict[str, str]:
    """The velocity sequence's attributes: all but arrays, grid, times (see `sequence_index`) and identity."""
    attributes = {
        UNIT: "mm/s",
        ENCODING: as_text(exam.encoding.T),
        CORRECTED: json.dumps(exam.corrected),
        **notices_as_text(exam.notices),
    }
    if exam.venc_mm_s is not None:
        attributes[VENC_ENCODED] = as_text(exam.venc_mm_s)
        attributes[VENC_CM_S] = as_text(np.asarray(exam.venc_mm_s)[patient_order(exam.encoding)] / 10)
    if exam.rr_ms is not None:
        attributes[RR] = as_text(exam.rr_ms)
    if exam.acquired_spacing_mm is not None:
        attributes[ACQUIRED_SPACING] = as_text(np.asarray(exam.acquired_spacing_mm)[::-1])
    if exam.acquired_frames is not None:
        attributes[ACQUIRED_FRAMES] = as_text(exam.acquired_frames)
    if exam.disputed_signs:
        attributes[DISPUTED_SIGNS] = exam.disputed_signs
    return versioned(attributes)


def exam_from_sequences(
    grid: Grid,
    magnitude: Floats,
    velocity: Floats,
    times_ms: Floats | None,
    attributes: Mapping[str, str],
    parameters: ReadParameters = ReadParameters(),
    *,
    name: str = "the velocity sequence",
    in_place: bool = False,
) -> Exam:
    """The reverse of `exam_attributes`, given those of both sequences. `velocity` is RAS, in its stored unit.

    Unless `in_place`, a velocity that needs scaling is copied first.
    """
    check_version(attributes, name)
    units.value_range(magnitude, "the magnitude")
    encoding, stated = _encoding(attributes)
    order = patient_order(encoding)
    vencs, notices = units.settle_venc([stated[row] for row in order], parameters.venc_mm_s())
    venc_mm_s = np.array(vencs)[np.argsort(order)] if all(vencs) else None
    factor, unit_notices = _in_mm_s(velocity, attributes, venc_mm_s, parameters, name)
    if factor != 1:
        velocity = np.multiply(velocity, np.float32(factor), out=velocity if in_place else None)
    ours = VERSION_KEY in attributes  # then what is absent was unknown, and has been warned of already
    kept = list(without(read_notices(attributes), *["no_venc"] * all(vencs)))
    spacing, frames = (
        read_numbers(attributes, ACQUIRED_SPACING, 3),
        read_numbers(attributes, ACQUIRED_FRAMES, 1),
    )
    exam = Exam(
        grid=grid,
        magnitude=magnitude,
        velocity=velocity,
        times_ms=times_ms,
        rr_ms=stated_rr_ms(attributes),
        encoding=encoding,
        venc_mm_s=venc_mm_s,
        acquired_spacing_mm=None if spacing is None else spacing[::-1],
        acquired_frames=None if frames is None else float(frames[0]),
        disputed_signs=attributes.get(DISPUTED_SIGNS, ""),
        format=FORMAT,
        corrected=attributes.get(CORRECTED) == "true",
        notices=tuple(dict.fromkeys(kept + unit_notices + ([] if ours and venc_mm_s is None else notices))),
    )
    return units.with_timing(exam, parameters, infer_rr=not ours)


def _encoding(attributes: Mapping[str, str]) -> tuple[Floats, list[float | None]]:
    """The encoded directions as rows, and the VENC of each in mm/s."""
    matrix = read_numbers(attributes, ENCODING, 9)
    encoding = np.eye(3) if matrix is None else matrix.reshape(3, 3).T
    check_independent(encoding, f"the attribute {ENCODING}")
    venc = read_numbers(attributes, VENC_ENCODED, 1, 3)
    if venc is None and (by_axis := read_numbers(attributes, VENC_CM_S, 1, 3)) is not None:
        venc = 10 * np.resize(by_axis, 3)[np.argsort(patient_order(encoding))]
    values = np.zeros(3) if venc is None else np.resize(venc, 3)
    return encoding, [float(value) if value > 0 else None for value in values]


def _in_mm_s(
    velocity: Floats,
    attributes: Mapping[str, str],
    venc_mm_s: Floats | None,
    parameters: ReadParameters,
    name: str,
) -> tuple[float, list[Notice]]:
    """The factor that turns the velocity into mm/s, and warnings."""
    low, high = units.value_range(velocity, name)
    venc = None if venc_mm_s is None else float(venc_mm_s.max())
    stated, given = attributes.get(UNIT), parameters.velocity_unit
    # Turned with a slab, vectors pass the VENC by up to √3, and can reach 3142 or 4096 by chance.
    spanned = units.unit_spanned((low, high), venc)
    measured = spanned if spanned in units.MM_S_PER_UNIT else None
    too_fast_for_cm_s = max(-low, high) >= max(MIN_UNLABELLED_PEAK, 2 * (venc or 0) / 10)
    from_slicer = any(key.startswith(SLICER_KEYS) for key in attributes)
    by_convention = from_slicer and too_fast_for_cm_s and not (stated or given or measured)
    unit, notices = units.settle_unit("mm/s" if by_convention else stated, given, measured, (low, high), name)
    notices += [MM_S_BY_CONVENTION] * by_convention
    rest, factor = units.to_mm_s(unit, venc, name)
    if rest or (unit in units.PHASE_UNITS and np.ptp(np.asarray(venc_mm_s))):
        raise InputError(f"{name} holds vectors of raw phase. Open the three velocity series instead.")
    return factor, notices


def write_sequences(
    exam: Exam,
    folder: str | Path,
    *,
    inputs: Iterable[Path] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """Write the two .seq.nrrd files (LPS, mm/s): both or neither, and never over an input."""
    index = sequence_index(exam.frames, exam.times_ms)
    scalar = {"DataNodeClassName": "vtkMRMLScalarVolumeNode"}
    if exam.rr_ms:
        scalar[HEART_RATE] = as_text(60_000 / exam.rr_ms)
    vector = {"DataNodeClassName": "vtkMRMLVectorVolumeNode", **exam_attributes(exam)}
    with staged_folder(Path(folder), inputs=inputs, overwrite=overwrite) as scratch:
        work = [
            write_nrrd(scratch / MAGNITUDE_FILE, exam.grid, exam.magnitude, "f4", scalar, index=index),
            write_nrrd(
                scratch / VELOCITY_FILE, exam.grid, exam.velocity, "f4", vector, index=index, vectors=True
            ),
        ]
        run_together(work, "Writing the sequences", progress)


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredExam:
    """An exam as a scene's sequences hold it, in a form that a child process can check and convert."""

    name: str
    grid: Grid
    magnitude: Floats = field(repr=False)
    velocity: Floats = field(repr=False)  # RAS, in its stored unit
    times_ms: Floats | None
    attributes: dict[str, str]  # of both sequences
    parameters: ReadParameters  # what the user has added
    format: str | None  # of the files that it was opened from
    identity: Identity | None = field(repr=False)
    notices: tuple[Notice, ...]

    def exam(self, *, in_place: bool = False) -> Exam:
        arrays = self.grid, self.magnitude, self.velocity, self.times_ms
        exam = exam_from_sequences(
            *arrays, self.attributes, self.parameters, name=self.name, in_place=in_place
        )
        return replace(
            exam,
            format=self.format or exam.format,
            identity=self.identity,
            notices=exam.notices + self.notices,
        )
