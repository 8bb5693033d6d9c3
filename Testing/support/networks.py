"""Exams, cohorts and masks for the tests and benchmarks of the U-Net."""

from dataclasses import replace
from functools import cache

import numpy as np

from aortaflow.core.grid import Grid
from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import write_mask
from aortaflow.io.sequences import write_sequences
from aortaflow.segmentation.draft import UNetDraft
from aortaflow.segmentation.edits import NO_EDITS
from aortaflow.segmentation.parameters import SegmentationParameters
from aortaflow.segmentation.unet.inference import probabilities
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate


@cache
def small_patient(seed=0):
    made = simulate(seed, SimulationParameters(protocol="small", wall_motion=True))
    return prepare(made.exam), made.truth


def unet_masks(prepared, model="flow", frames=None):
    """The cleaned contours on the exam's grid, without the time that the checks and the level set take."""
    frames = [prepared.frame] if frames is None else frames
    draft = UNetDraft(prepared=prepared, probabilities=probabilities(prepared, model, frames), model=model)
    return [
        draft.cleaned(SegmentationParameters(), NO_EDITS, frame).on(prepared.exam.grid) for frame in frames
    ]


def restored(exam, order, signs, gain=1.0):
    """The same exam with its array axes in another order and direction, and its magnitude scaled."""
    matrix = exam.grid.ijk_to_ras.copy()
    first = np.zeros(3)
    for axis, (old, sign) in enumerate(zip(order, signs, strict=True)):
        matrix[:3, 2 - axis] = exam.grid.steps[old] * sign
        first[old] = 0 if sign > 0 else exam.grid.shape[old] - 1
    matrix[:3, 3] = exam.grid.to_ras(first)

    def moved(frames):
        turned = np.moveaxis(frames, [1 + old for old in order], [1, 2, 3])
        return np.ascontiguousarray(turned[:, :: signs[0], :: signs[1], :: signs[2]])

    return replace(
        exam,
        grid=Grid(tuple(exam.grid.shape[old] for old in order), matrix),
        magnitude=moved(exam.magnitude) * np.float32(gain),
        velocity=moved(exam.velocity),
    )


def write_patient(folder, exam, truth):
    write_sequences(exam, folder / "exam")
    write_mask(truth, folder / "truth.nrrd")
