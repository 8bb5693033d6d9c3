"""From an exam as read to one that is corrected, with its vessels and its systolic frame."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.preparation.angiogram import angiogram, squared_speed
from AortaFlowSegLib.preparation.parameters import PreparationParameters
from AortaFlowSegLib.preparation.prepared import Corrections, Prepared
from AortaFlowSegLib.progress import Progress, silent

DEFAULTS = PreparationParameters()


def prepare(
    exam: Exam, parameters: PreparationParameters = DEFAULTS, *, progress: Progress = silent
) -> Prepared:
    """Correct the offset as the paper does, and find the vessels and systole."""
    progress("Correcting the phase offset", 0.0)
    magnitude, mean, deviation = exam.magnitude.mean(0), exam.velocity.mean(0), exam.velocity.std(0).max(-1)
    bright = magnitude >= np.percentile(magnitude, 15)
    static = bright & (deviation < np.median(deviation[bright]))
    fitted = bool(
        parameters.corrections and parameters.correct_offset and not exam.corrected and static.any()
    )
    if fitted:
        z, y, x = (np.linspace(-1, 1, size, dtype=np.float32) for size in exam.grid.shape)
        powers = [(a, b, c) for a in range(4) for b in range(4 - a) for c in range(4 - a - b)]
        terms = np.stack([z[:, None, None] ** a * y[:, None] ** b * x**c for a, b, c in powers], -1)
        offset = terms @ np.linalg.lstsq(terms[static][::7], mean[static][::7])[0]
        exam = replace(exam, velocity=exam.velocity - offset, corrected=True)
    progress("Finding the vessels", 0.5)
    level = np.median(magnitude[static]) if static.any() else 0.0
    weighted = [squared_speed(ndimage.uniform_filter(each, (3, 3, 3, 1))) for each in exam.velocity]
    peak = np.sqrt(np.max(weighted, 0)) * (magnitude >= 0.7 * level)
    vessels = peak > 0.25 * np.percentile(peak, 99.8)
    noise = (
        float(np.median((deviation * magnitude)[static]) / np.median(magnitude[vessels])) if fitted else 0.0
    )
    speeds = [np.sqrt(each[vessels]).sum() for each in weighted]
    systole = int(np.argmax(speeds))
    upward = ndimage.uniform_filter(exam.velocity[systole] * vessels[..., None], (7, 7, 7, 1))
    centre = np.unravel_index(np.argmax(upward[..., 2]), exam.grid.shape)
    normal = upward[centre] / max(float(np.linalg.norm(upward[centre])), 1e-9)
    return Prepared(
        exam=exam,
        vessels=vessels,
        static=static,
        angiogram=angiogram(exam),
        noise_mm_s=noise,
        systolic_frame=systole,
        frame=systole if parameters.frame is None else exam.check_frame(parameters.frame),
        ascending_mm_s=exam.velocity[(slice(None), *centre)] @ normal,
        ascending_point=exam.grid.to_ras(np.array(centre)),
        ascending_normal=normal,
        ascending_found=False,
        corrections=Corrections(
            offset_text="The phase offset was subtracted."
            if fitted
            else "The phase offset was not corrected.",
            offset_reliable=exam.corrected,
            unwrap_text="Velocities were not unwrapped.",
            direction_text="The velocity directions were not checked.",
        ),
        warnings=exam.warnings,
    )
