"""What the level set needs of an exam, worked out once so that sliders are quick."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Box
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, silent


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelSetFields:
    exam: Exam
    frame: int
    box: Box
    automatic: dict[str, float]  # the value of each parameter whose default is None


def level_set_fields(prepared: Prepared, frame: int, *, progress: Progress = silent) -> LevelSetFields:
    exam = prepared.exam
    progress("Preparing the level set", 0)
    noise_cm_s = float(np.max(prepared.noise_mm_s)) / 10
    return LevelSetFields(
        exam=exam,
        frame=exam.check_frame(frame),
        box=exam.grid.box_around(prepared.vessels, margin_mm=10),
        automatic={
            "delta_cm_s": max(3 * noise_cm_s, 15),
            "epsilon_cm_s": max(noise_cm_s, 1),
            "sigma_mm": float(exam.grid.spacing_mm.mean()),
            "seed_threshold": 0.5,
        },
    )
