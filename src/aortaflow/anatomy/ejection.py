"""The flow of ejection around a mask, in which the arteries stand out from veins, lung and still tissue."""

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Box, Floats
from aortaflow.core.mask import Mask
from aortaflow.corrections.prepared import Prepared

# Frames with this share of the peak flow are averaged.
BRISK = 0.6
SMOOTHING_VOXELS = 0.5


def ejection_flow(prepared: Prepared, aorta: Mask, box: Box) -> Floats:
    """[k, j, i, RAS] in mm/s: velocity, scaled down where a voxel is darker than the aorta's blood.

    The mask must be on the exam's grid.
    """
    exam, curve = prepared.exam, np.abs(prepared.ascending_mm_s)
    frames = np.flatnonzero(curve >= BRISK * curve[prepared.systolic_frame])
    total = np.zeros(exam.velocity[0][box].shape, np.float32)
    for frame in frames:
        blood = max(float(np.median(exam.magnitude[frame][aorta.voxels])), 1e-9)
        total += exam.velocity[frame][box] * np.minimum(exam.magnitude[frame][box] / blood, 1)[..., None]
    return ndimage.gaussian_filter(total / len(frames), SMOOTHING_VOXELS, axes=(0, 1, 2))
