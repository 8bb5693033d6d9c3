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
    fast = float(np.sqrt(np.percentile(squared[clear], FAST_PERCENTILE)))
    return clear & (squared > (SLOWEST_SHARE * fast) ** 2), fast
