"""The peak of a curve over the beat, between its frames too. Our own method."""

import numpy as np
from scipy.interpolate import make_interp_spline

from aortaflow.core.arrays import Floats
from aortaflow.haemodynamics.cycle import Cycle

# A cubic cuts the top off a pulse that is three frames wide; a quintic is nearly band-limited.
DEGREE = 5
STEPS_PER_FRAME = 16
# A frame that is the mean over its step reads f + f″Δ²/24, and an instant reads f. No file says which it
# is, so half of that is taken off, which halves the worst error.
AVERAGING = 0.5 / 24
# A spline overshoots where an upstroke of one frame meets a plateau. A true peak bends the curve at the
# frames on both its sides: a parabola rises by an eighth of that second difference, and a pulse by more.
MOST_RISE = 0.25


def peak_over_beat(curve: Floats, cycle: Cycle) -> float:
    """The top of a periodic spline through one value per frame, within a frame of the highest."""
    curve, cycle = cycle.as_acquired(curve)
    in_beat = cycle.shares > 0
    values = curve[in_beat].astype(float)
    if len(values) <= DEGREE:
        return float(values.max())
    times = np.arange(len(values), dtype=float)
    if cycle.times_ms is not None and cycle.step_ms and np.all(np.diff(cycle.times_ms) > 0):
        times = cycle.times_ms[in_beat] / cycle.step_ms
    before, after, top = np.roll(values, 1), np.roll(values, -1), values.argmax()
    bends = 2 * values - before - after
    beside = (top + 1) % len(values) if after[top] > before[top] else top - 1
    ceiling = values[top] + MOST_RISE * max(bends[beside], 0)
    values += AVERAGING * bends
    # Any diastole that was not sampled is flat, and so can be left out.
    closed = np.append(times, times[-1] + 1), np.append(values, values[0])
    spline = make_interp_spline(*closed, DEGREE, bc_type="periodic")
    return float(min(spline(times[top] + np.linspace(-1, 1, 2 * STEPS_PER_FRAME + 1)).max(), ceiling))
