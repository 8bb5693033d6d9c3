"""Pulse wave velocity (PWV), from the transit time of the flow's upstroke.

Arrival time is fitted against distance over many planes, as by Markl et al. (Magnetic Resonance in Medicine,
2010), here with the slope of Sen (Journal of the American Statistical Association, 1968). The timing of the
upstroke and the rules for withholding a result are our own.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.interpolate import CubicSpline

from aortaflow.core.arrays import Floats
from aortaflow.corrections.frame_interpolation import FrameInterpolation
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Profile

# An upstroke lasts 100 to 150 ms, and needs at least two frames on it to be timed.
COARSEST_STEP_MS = 55.0
SHORTEST_PATH_MM = 80.0
# The timed part of the upstroke, or else its delay along the vessel, must last this many frames.
# If neither does, where the frames happen to fall on it can move the velocity by a third.
FEWEST_FRAMES = 1.15
# The part of the upstroke that is timed: above the noise of diastole, before reflections shape the peak.
UPSTROKE_SHARES = np.linspace(0.2, 0.8, 13)
FINE_STEPS_PER_FRAME = 20
# Flow that rises by less than this share of its peak has no upstroke to time.
LEAST_RISE = 0.3
# Planes nearer than this share voxels, and so their noise.
INDEPENDENT_MM = 10.0
# A velocity that the scatter alone could move by more than a fifth would mislead.
WIDEST_UNCERTAINTY = 0.2
PLAUSIBLE_M_S = (1.5, 30.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class PulseWave:
    velocity_m_s: float | None = None
    interval_m_s: tuple[float, float] | None = None  # 95%, from the scatter of the arrival times
    withheld: str = ""  # why there is no velocity
    distance_mm: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    arrival_ms: Floats = field(default_factory=lambda: np.empty(0), repr=False)


def pulse_wave(profile: Profile, cycle: Cycle) -> PulseWave:
    """1 / slope of the upstroke's arrival time against distance, by a line that outliers cannot pull."""
    step_ms = cycle.acquired_step_ms
    if step_ms is None:
        return PulseWave(withheld="the times of the frames are not known")
    apart = f"{'acquired ' * (cycle.acquired_frames < cycle.frames)}{step_ms:.0f} ms apart"
    if step_ms > COARSEST_STEP_MS:
        return PulseWave(withheld=f"frames are {apart}; it needs {COARSEST_STEP_MS:.0f} ms or less")
    flowing = profile.with_flow()
    distances = flowing.values("distance_mm")
    if not len(distances) or np.ptp(distances) < SHORTEST_PATH_MM:
        return PulseWave(withheld=f"it needs {SHORTEST_PATH_MM:.0f} mm of vessel")
    crossings = crossing_times(*_as_acquired(flowing.values("flow_ml_s"), cycle))
    timed = np.isfinite(crossings[:, 0])
    if timed.mean() < 0.5 or np.ptp(distances[timed]) < SHORTEST_PATH_MM:
        return PulseWave(withheld="the flow curves show no clear upstroke")
    wave = fitted_wave(distances[timed], crossings[timed].mean(axis=1))
    if wave.velocity_m_s is not None:
        rise_ms, delay_ms = (
            np.median(np.ptp(crossings[timed], axis=1)),
            np.ptp(wave.distance_mm) / wave.velocity_m_s,
        )
        if max(rise_ms, delay_ms) < FEWEST_FRAMES * step_ms:
            return PulseWave(withheld=f"frames {apart} are too coarse for this upstroke")
    return wave


def _as_acquired(curves: Floats, cycle: Cycle) -> tuple[Floats, Cycle]:
    """Curves [m, t] at the acquired frames: straight lines between those would bend the upstroke."""
    count = cycle.acquired_frames
    if count == cycle.frames:
        return curves, cycle
    interpolation = FrameInterpolation.fitted(curves.T, count)
    return interpolation.acquired(curves.T).T, Cycle(count, interpolation.times(cycle.times_ms), cycle.rr_ms)


def fitted_wave(distance_mm: Floats, arrival_ms: Floats) -> PulseWave:
    """Theil and Sen's slope: the median over pairs of planes that lie far enough apart to tell."""
    run, rise = (np.subtract.outer(values, values) for values in (distance_mm, arrival_ms))
    far = run >= np.ptp(distance_mm) / 3
    slope = float(np.median(rise[far] / run[far]))
    residuals = arrival_ms - slope * distance_mm
    scatter = 1.4826 * np.median(np.abs(residuals - np.median(residuals)))
    margin = float(2 * scatter / (distance_mm.std() * np.sqrt(np.ptp(distance_mm) / INDEPENDENT_MM)))
    if margin >= WIDEST_UNCERTAINTY * slope or not PLAUSIBLE_M_S[0] <= 1 / slope <= PLAUSIBLE_M_S[1]:
        return PulseWave(withheld="the delay of the upstroke along the vessel is too small or too uneven")
    return PulseWave(
        velocity_m_s=1 / slope,
        interval_m_s=(1 / (slope + margin), 1 / (slope - margin)),
        distance_mm=distance_mm,
        arrival_ms=arrival_ms,
    )


def crossing_times(curves: Floats, cycle: Cycle) -> Floats:
    """[m, shares]: when each curve [m, t] climbs through each share of its peak; NaN without an upstroke."""
    times, fine = around_systole(curves, cycle)
    crossings = np.full((len(curves), len(UPSTROKE_SHARES)), np.nan)
    for number, curve in enumerate(fine):
        peak = int(curve.argmax())
        # Falling back from the peak, so that only the last crossing of each level counts.
        upstroke = np.minimum.accumulate(curve[peak::-1])[::-1]
        foot = max(upstroke[0], 0)
        if curve[peak] > 0 and foot < (1 - LEAST_RISE) * curve[peak]:
            levels = foot + UPSTROKE_SHARES * (curve[peak] - foot)
            crossings[number] = np.interp(levels, upstroke, times[: peak + 1])
    return crossings


def around_systole(curves: Floats, cycle: Cycle) -> tuple[Floats, Floats]:
    """The curves, finely interpolated over one beat that has their common peak in its middle."""
    assert cycle.times_ms is not None and cycle.step_ms is not None
    period = cycle.beat_ms or cycle.frames * cycle.step_ms
    beat = cycle.times_ms < cycle.times_ms[0] + period - cycle.step_ms / 2
    times, curves = cycle.times_ms[beat], curves[:, beat]
    spline = CubicSpline(
        np.append(times, times[0] + period), np.hstack([curves, curves[:, :1]]), axis=1, bc_type="periodic"
    )
    fine = times[curves.sum(axis=0).argmax()] + period * np.linspace(
        -0.5, 0.5, FINE_STEPS_PER_FRAME * len(times)
    )
    return fine, spline(fine)
