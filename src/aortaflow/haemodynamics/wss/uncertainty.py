"""The range that holds a true WSS figure nine times in ten, given the `boundary-layer` estimate.

The factors are the 5th and 95th percentiles of truth over estimate in solved flows, each estimated with gains
that were fitted without it. They lean high, since no image shows the sharpest peaks.
"""

import numpy as np

from aortaflow.core.arrays import Floats

# Errors average out over a large wall: the factors are for a sub-region's area, and for a region's.
AREAS_CM2 = (25.0, 100.0)
LOW = {"mean_pa": (0.68, 0.8), "sd_pa": (0.72, 0.85), "p95_pa": (0.72, 0.82), "max_pa": (0.67, 0.77)}
HIGH = {"mean_pa": (1.65, 1.4), "sd_pa": (2.25, 1.85), "p95_pa": (1.9, 1.65), "max_pa": (1.9, 1.7)}
# Between these shares of its peak, a figure leaves diastole, in which noise may double it.
QUIET, LOW_WHEN_QUIET = (0.2, 0.45), 0.5


def likely_range(statistic: str, curve_pa: Floats, area_cm2: float) -> tuple[Floats, Floats]:
    """The low and high ends for a statistic of each frame."""
    low, high = (np.interp(area_cm2, AREAS_CM2, each[statistic]) for each in (LOW, HIGH))
    peak = curve_pa.max()
    return curve_pa * np.interp(curve_pa, np.multiply(QUIET, peak), (LOW_WHEN_QUIET, low)), curve_pa * high
