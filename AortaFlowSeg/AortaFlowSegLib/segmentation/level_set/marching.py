"""A front whose speed does not depend on its shape, found by fast marching."""

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Floats

# Slower than this, a front crosses no voxel in the 1,000 iterations allowed.
STILL = 1e-3
TOO_SLOW = 1e-9


def march(seeds: Booleans, speed: Floats, spacing_mm: Floats, *, reach_mm: float) -> Booleans:
    """The inside of φ_t = −F |∇φ|, once a front of F = 1 has moved `reach_mm`.

    No front crosses F = 0, so growth where F > 0 and retreat where F < 0 are separate problems.
    """
    gained = _reached(seeds, speed, spacing_mm, reach_mm)
    lost = _reached(~seeds, -speed, spacing_mm, reach_mm)
    return (seeds | gained) & ~lost


def _reached(start: Booleans, speed: Floats, spacing_mm: Floats, reach_mm: float) -> Booleans:
    """The voxels outside `start` that its front reaches."""
    import SimpleITK as sitk

    passable = ~start & (speed > STILL)
    first = passable & ndimage.binary_dilation(start)
    if not first.any():
        return first
    image = sitk.GetImageFromArray(np.where(passable, speed, np.float32(TOO_SLOW)))
    image.SetSpacing(spacing_mm[::-1].tolist())
    marcher = sitk.FastMarchingImageFilter()
    marcher.SetTrialPoints(np.argwhere(first)[:, ::-1].tolist())
    # The front starts between two voxels, so half a step from the first that it meets.
    marcher.SetInitialTrialValues((spacing_mm.min() / 2 / speed[first]).tolist())
    marcher.SetStoppingValue(reach_mm)
    return passable & (sitk.GetArrayFromImage(marcher.Execute(image)) <= reach_mm)
