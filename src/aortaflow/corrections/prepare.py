"""From an exam as read to one that is corrected, with its systolic frame."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress, part, silent
from aortaflow.corrections.correction_report import correction_report
from aortaflow.corrections.directions import DirectionMapping
from aortaflow.corrections.findings import Findings, examine
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepared import Prepared
from aortaflow.corrections.systole import busiest_frame, is_erratic, mean_velocity, strongest_flow
from aortaflow.corrections.velocity_statistics import blood_noise
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam_and_files

DEFAULTS = PreparationParameters()


def prepare(
    exam: Exam,
    parameters: PreparationParameters = DEFAULTS,
    *,
    in_place: bool = False,
    progress: Progress = silent,
) -> Prepared:
    """Correct the offset, the wraps and the directions, in a copy; an exam marked corrected is kept.

    `in_place` spares the copy, for a caller that has no more use for the exam.
    """
    if parameters.frame is not None:
        exam.check_frame(parameters.frame)
    findings = examine(exam, parameters, part(progress, 0.0, 0.6))
    correcting = parameters.corrections and not exam.corrected
    subtracted = correcting and parameters.correct_offset and findings.offset.field is not None
    unwrapped = correcting and parameters.unwrap
    corrections, notices = correction_report(exam, findings, subtracted=subtracted, unwrapped=unwrapped)

    progress("Correcting the velocities", 0.6)
    corrected = replace(
        findings.resolution.exam,
        velocity=_corrected_velocity(
            exam.velocity, findings, subtracted=subtracted, unwrapped=unwrapped, in_place=in_place
        ),
        # Each VENC stays with its row, and so travels with its component.
        encoding=findings.wraps.encoding @ np.linalg.inv(findings.matrix),
        corrected=exam.corrected or correcting,
    )
    progress("Finding systole", 0.8)
    arch = findings.verdict.arch
    point, normal = (arch.point, arch.normal) if arch else strongest_flow(findings.pattern)
    ascending = mean_velocity(corrected, findings.pattern, point, normal)
    # Under directions that are wrong but were kept, blood leaves the heart with a negative velocity.
    backward = arch and not arch.forward
    # Systole is an acquired frame: between two, the curve is only the interpolation's guess.
    interpolation = findings.resolution.interpolation
    frames = interpolation.nearest if interpolation else np.arange(exam.frames)
    curve = interpolation.acquired(ascending) if interpolation else ascending
    erratic = is_erratic(curve)
    peak = busiest_frame(corrected, frames) if erratic else np.argmax(-curve if backward else curve)
    systole = int(frames[peak])
    if erratic and parameters.frame is None:
        notices += (
            Notice(
                "unclear_systole",
                f"The flow curve shows no clear heartbeat, so frame {systole} may not be systole.",
            ),
        )
    prepared = Prepared(
        exam=corrected,
        vessels=findings.offset.vessels,
        static=findings.offset.static,
        noise_mm_s=blood_noise(
            corrected.velocity, findings.offset.vessels, interpolation.inverse if interpolation else None
        ),
        systolic_frame=systole,
        frame=systole if parameters.frame is None else parameters.frame,
        ascending_mm_s=ascending,
        ascending_point=point,
        ascending_normal=normal,
        ascending_found=arch is not None,
        corrections=corrections,
        notices=notices,
        parameters=parameters,
    )
    progress("Finding systole", 1.0)
    return prepared


def _corrected_velocity(
    velocity: Floats, findings: Findings, *, subtracted: bool, unwrapped: bool, in_place: bool
) -> Floats:
    """One copy, or the velocity itself when nothing changes."""
    wraps, offset = findings.wraps, findings.offset.field
    if not (subtracted and offset is not None and offset.any()):
        offset = None
    unwrapped = unwrapped and (len(wraps.frames) > 0 or findings.unwrapped is not None)
    mapped = findings.verdict.mapping != DirectionMapping()
    if offset is None and not (unwrapped or mapped):
        return velocity
    out = velocity if in_place and velocity.flags.carray else None
    corrected = np.subtract(velocity, 0 if offset is None else offset, out=out, dtype=np.float32, order="C")
    vectors = corrected.reshape(len(velocity), -1, 3)
    if unwrapped and findings.unwrapped is not None:
        vectors[:, findings.region] = findings.unwrapped
        if offset is not None:
            vectors[:, findings.region] -= offset.reshape(-1, 3)[findings.region]
    elif unwrapped:
        vectors[wraps.frames, findings.region[wraps.voxels]] += wraps.changes
    if mapped:
        for frame in vectors:
            frame[:] = frame @ findings.matrix.T.astype(np.float32)
    return corrected


def open_exam(
    path: Path, options: Mapping[str, Any], *, progress: Progress = silent
) -> tuple[Prepared, list[Path]]:
    """The prepared exam, and its files, which no output may replace. `options` may hold other steps' too."""
    reading, preparation = ReadParameters.picked_from(options), PreparationParameters.picked_from(options)
    exam, files = read_exam_and_files(path, reading, progress=part(progress, 0, 0.7))
    return prepare(exam, preparation, in_place=True, progress=part(progress, 0.7, 1)), files
