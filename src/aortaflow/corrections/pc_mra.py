"""PC-MRA, the phase-contrast angiogram, as in Barrera-Naranjo et al. (Journal of Imaging, 2023)."""

import numpy as np

from aortaflow.core.arrays import WHOLE, Box, Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths

PAPER_GAMMA = 0.2


def pc_mra(exam: Exam, gamma: float = PAPER_GAMMA, box: Box = WHOLE) -> Floats:
    """The mean over frames of m · (vx² + vy² + vz²)^γ, with v in mm/s."""
    total = np.zeros(exam.magnitude[0][box].shape, np.float32)
    for magnitude, velocity in zip(exam.magnitude, exam.velocity, strict=True):
        total += magnitude[box] * squared_lengths(velocity[box]) ** np.float32(gamma)
    return total / np.float32(exam.frames)
