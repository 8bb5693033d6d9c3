"""The phase offset as Barrera-Naranjo et al. (2023) fit it."""

import numpy as np

from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.preparation.noise import sample_of
from AortaFlowSegLib.preparation.offset import (
    PAPER_DEGREE,
    TOLERATED_MM_S,
    Offset,
    robust_offset,
    size_in,
    unmeasured,
)
from AortaFlowSegLib.preparation.polynomial import Polynomial, least_squares, terms_at
from AortaFlowSegLib.preparation.survey import Survey

PAPER_DARK_PERCENTILE = 15
PLAIN_FIT_VOXELS = 200_000  # per direction; more would only slow the fit of 20 terms


def plain_offset(exam: Exam, survey: Survey) -> Offset:
    """The paper's fit: per direction, least squares on the voxels that vary less than the median."""
    magnitude = exam.magnitude.mean(axis=0)
    bright = magnitude >= np.percentile(magnitude, PAPER_DARK_PERCENTILE)
    axes = exam.encoding.T.astype(np.float32)
    variance = np.zeros_like(survey.mean)
    for frame in exam.velocity:
        variance += np.square((frame - survey.mean) @ axes)
    static = bright[..., None] & (variance < np.median(variance[bright], axis=0))
    if not static.any(axis=(0, 1, 2)).all():
        return unmeasured(survey)
    columns = []
    for direction, axis in enumerate(axes.T):
        sample = sample_of(static[..., direction], PLAIN_FIT_VOXELS)
        design = terms_at(sample, exam.grid.shape, PAPER_DEGREE)
        columns.append(least_squares(design, survey.mean.reshape(-1, 3)[sample] @ axis, np.ones(len(sample))))
    field = Polynomial(PAPER_DEGREE, np.stack(columns, axis=1) @ np.linalg.inv(axes)).on(exam.grid.shape)
    # The paper has no test of its fit, so the robust one is the judge.
    robust = robust_offset(exam, survey)
    differs_mm_s = np.inf if robust.field is None else size_in(field - robust.field, robust.vessels)
    return Offset(
        field=field,
        static=static.all(axis=-1),
        vessels=robust.vessels,
        size_mm_s=size_in(field, robust.vessels),
        reliable=robust.reliable and differs_mm_s < TOLERATED_MM_S,
    )
