"""The rough vessels: wherever blood clearly flows. They need neither right directions nor a segmenter."""

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.preparation.angiogram import squared_speed
from AortaFlowSegLib.preparation.survey import Survey

CLEAR_CHI_SQUARED = 45.0  # noise passes it in one voxel of a million, with nine components
FAST_PERCENTILE = 95
SLOWEST_SHARE = 0.15  # of the fast flow: the heart's and the arteries' walls move more slowly


def rough_vessels(survey: Survey, offset: Floats | None) -> tuple[Booleans, float]:
    """The voxels with flow, and the fast flow's root mean square speed over the cycle in mm/s."""
    steady = survey.local_mean if offset is None else survey.local_mean - offset
    squared = squared_speed(steady) + survey.local_pulse
    clear = survey.signal & (squared > CLEAR_CHI_SQUARED * survey.local_variance)
    if not clear.any():
        return clear, 0.0
    squared = squared[clear] * np.square(likeness_to_blood(survey, clear))
    fast = float(np.sqrt(np.percentile(squared, FAST_PERCENTILE)))
    clear[clear.copy()] = squared > (SLOWEST_SHARE * fast) ** 2
    return clear, fast


def likeness_to_blood(survey: Survey, voxels: Booleans) -> Floats:
    """From 0 to 1 for moving voxels: 1 up to twice the noise of blood, then falling with the noise.

    An artery's ghost can look as fast as blood, but it flickers in diastole too. Blood is what pulses
    most clearly.
    """
    precision = 1 / survey.noise_mm_s[voxels]
    clarity = np.square(precision, dtype=float) * (survey.local_pulse[voxels] + 1)
    if not clarity.any():
        return precision
    return np.minimum(2 * precision / float(np.average(precision, weights=clarity)), 1)
