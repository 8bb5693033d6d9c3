"""The rough vessels: wherever blood clearly flows. They need neither right directions nor a segmenter."""

from typing import NamedTuple

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.geometry import squared_lengths
from AortaFlowSegLib.preparation.polynomial import positions
from AortaFlowSegLib.preparation.robust_fit import CENTRAL
from AortaFlowSegLib.preparation.survey import Survey

CLEAR_CHI_SQUARED = 45.0  # noise passes it in one voxel of a million, with nine components
FAST_PERCENTILE = 95
SLOWEST_SHARE = 0.15  # of the fast flow: the heart's and the arteries' walls move more slowly
LEAST_PULSE_SHARE = 0.25  # of the fast flow; a heartbeat makes about 0.8
STEADY_SHARE = 0.3  # of a voxel's squared speed; in an artery the pulse makes about 0.7 of it


class Vessels(NamedTuple):
    voxels: Booleans
    fast_mm_s: float  # the fast flow's root mean square speed over the cycle
    pulsing: bool


def rough_vessels(survey: Survey, offset: Floats | None) -> Vessels:
    steady = survey.local_mean if offset is None else survey.local_mean - offset
    total = squared_lengths(steady) + survey.local_pulse
    clear = survey.signal & (total > CLEAR_CHI_SQUARED * survey.local_variance)
    if not clear.any():
        return Vessels(clear, 0.0, False)
    squared = total[clear] * np.square(likeness_to_blood(survey, clear))
    fast = float(np.sqrt(np.percentile(squared, FAST_PERCENTILE)))
    voxels = clear.copy()
    voxels[clear] = squared > (SLOWEST_SHARE * fast) ** 2
    pulse = survey.local_pulse[voxels] - CLEAR_CHI_SQUARED * survey.local_variance[voxels]
    pulsing = bool(np.percentile(pulse, FAST_PERCENTILE) > (LEAST_PULSE_SHARE * fast) ** 2)
    if pulsing:
        # Folded-over tissue brings the far side's offset with it, and so seems to flow steadily.
        k, j, i = (np.abs(positions(np.arange(size), size)) < CENTRAL for size in voxels.shape)
        voxels &= (k[:, None, None] & j[:, None] & i) | (survey.local_pulse > STEADY_SHARE * total)
    return Vessels(voxels, fast, pulsing)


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
