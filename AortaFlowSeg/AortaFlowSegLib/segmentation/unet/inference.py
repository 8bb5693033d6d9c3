"""Running a U-Net on an exam."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.segmentation.unet.features import Features
from AortaFlowSegLib.segmentation.unet.model import Model

LOWEST_THRESHOLD = 0.01
MARGIN_MM = 15.0  # room for the clean-up to grow the mask


@dataclass(frozen=True, kw_only=True, eq=False)
class Probabilities:
    grid: Grid  # the box of the exam's grid outside which no threshold finds anything
    frames: tuple[int, ...]
    values: Floats = field(repr=False)  # [frame, k, j, i], from 0 to 1
    model_name: str
    notice: str  # what the model has seen, and what it cannot do


def probabilities(
    prepared: Prepared, model: str, frames: Sequence[int], *, progress: Progress = silent
) -> Probabilities:
    """How likely each voxel is to be aorta in some frames, by a shipped model or a model's file."""
    exam = prepared.exam
    frames = tuple(exam.check_frame(frame) for frame in frames)
    network = Model(model)
    features = Features(exam, prepared.systolic_frame, network.description.spacing_mm)
    values = np.empty((len(frames), *exam.grid.shape), np.float32)
    for done, frame in enumerate(frames):
        progress("Running the U-Net", done / len(frames))
        found = network(features.stack(network.description.channels, frame))
        np.clip(features.grid.to_exam(found), 0, 1, out=values[done])
    progress("Running the U-Net", 1.0)

    possible = values.max(0) >= LOWEST_THRESHOLD
    if not possible.any():
        raise InputError("The U-Net found no aorta in this exam. Check that it covers the chest.")
    box = exam.grid.box_around(possible, margin_mm=MARGIN_MM)
    return Probabilities(
        grid=exam.grid.cropped(box),
        frames=frames,
        values=values[:, *box].copy(),
        model_name=network.path.stem,
        notice=network.description.notice,
    )
