"""The acquired resolution of an exam, from its images and its headers, and the report of it."""

from dataclasses import dataclass, replace

import numpy as np

from aortaflow.core.exam import Exam
from aortaflow.corrections.frame_interpolation import FrameInterpolation, acquired_frames
from aortaflow.corrections.zero_filling import acquired_spacing_mm

DIFFERENT = 1.1  # a header that is off by less is not worth a sentence


@dataclass(frozen=True, eq=False)
class Resolution:
    exam: Exam  # as stored, with what was found
    interpolation: FrameInterpolation | None  # of its frames
    independent: Exam  # with frames whose noise is independent: the acquired ones, or those nearest to them
    text: str


def find_resolution(stated: Exam) -> Resolution:
    exam = independent = replace(stated, acquired_frames=acquired_frames(stated))
    interpolation = FrameInterpolation.of(exam) if exam.resolved_frames < exam.frames else None
    if interpolation:
        independent = interpolation.undone_as_read(exam)
    spacing = acquired_spacing_mm(independent)
    exam, independent = (replace(each, acquired_spacing_mm=spacing) for each in (exam, independent))
    return Resolution(exam, interpolation, independent, _text(stated, exam))


def _text(stated: Exam, found: Exam) -> str:
    def size(spacing: np.ndarray) -> str:
        return " × ".join(f"{side:.1f}" for side in spacing[::-1]) + " mm"

    sentences = []
    if np.any(found.resolution_mm > found.grid.spacing_mm):
        sentences.append(
            f"Voxels of {size(found.grid.spacing_mm)} were interpolated from {size(found.resolution_mm)}."
        )
    if found.resolved_frames < found.frames:
        sentences.append(f"The {found.frames} frames were interpolated from {found.resolved_frames}.")
    sentences.append(
        "The analysis works at the acquired resolution."
        if sentences
        else "No interpolation of voxels or frames was found."
    )
    apart = np.abs(np.log(stated.resolution_mm / found.resolution_mm)).max()
    if stated.acquired_spacing_mm is not None and apart > np.log(DIFFERENT):
        sentences.append(f"The files state {size(stated.resolution_mm)}, which the images contradict.")
    apart = abs(np.log(stated.resolved_frames / found.resolved_frames))
    if stated.acquired_frames is not None and apart > np.log(DIFFERENT):
        sentences.append(f"The files state {stated.resolved_frames} frames, which the images contradict.")
    return " ".join(sentences)
