"""Dual and multiple VENC: the high VENC unwraps the low one, whose noise remains.

The result is an ordinary exam of the highest VENC: it keeps within that VENC and wraps there, so that flow
which passed it is unwrapped later like any other. Its noise and background phase are the lowest VENC's.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.errors import WhichAcquisition
from aortaflow.core.exam import Exam
from aortaflow.core.grid import neighbourhood_sum
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress, part
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.stack import Acquisition

PARALLEL = 0.9995  # the cosine between two sets' encoded directions
BRIGHT_PERCENTILE = 75  # of the magnitude: above it there is no air or lung
SAMPLES = 200_000
MEDIAN_TO_SIGMA = 1.4826
# Of the low VENC. Beyond it over 1% of voxels get a wrong turn; unrelated images scatter by 0.74.
MOST_SCATTER = 0.4
# In flow alone, turbulence and misregistration add to the scatter.
MOST_SCATTER_IN_FLOW = 0.55
FEWEST_IN_FLOW = 50
FAST = 0.3  # of the high VENC: noise in tissue does not reach it
CLEAR_SIGMAS = 3.5
ROUNDING = 0.01  # of the high VENC, which headers state in whole cm/s
DEPHASED = 0.5  # of the low VENC: a difference beyond it is no background phase
# Mean cosines of phase differences. Below the first, the high VENC's noise is over 0.27 of the low VENC;
# above the second, the low one's is under 0.37 of it, which air and lung exceed.
NOISY_BELOW, STEADY_ABOVE = 0.7, 0.25
JUDGED_FRAMES = 8
SLOW = 0.5  # of the low VENC, as a mean over 3 × 3 × 3 voxels
NEAR_VENC = 0.8  # of the high VENC: wrapped and unwrapped flow may cancel in that mean


class Component(NamedTuple):
    """One encoded direction at two VENCs."""

    row: int
    axis: Floats
    high: Floats  # vectors [t, k, j, i, RAS]
    low: Floats
    high_venc: float
    low_venc: float


def read_together(parts: list[Acquisition], parameters: ReadParameters, progress: Progress) -> Exam:
    """One VENC after the other, from the highest down, so that only two are in memory."""
    parts = sorted(parts, key=lambda each: -sum(_vencs(each)))
    exam = parts[0].read(parameters, part(progress, 0, 1 / len(parts)))
    magnitude, finest = exam.magnitude, np.asarray(exam.venc_mm_s)
    for index, each in enumerate(parts[1:], 1):
        lower = each.read(parameters, part(progress, index / len(parts), (index + 1) / len(parts)))
        exam, finest = combine(exam, lower, finest), np.minimum(finest, np.asarray(lower.venc_mm_s))
        magnitude += (lower.magnitude - magnitude) / np.float32(index + 1)
    names = ["/".join(dict.fromkeys(f"{venc / 10:g}" for venc in _vencs(each))) for each in parts]
    notice = Notice(
        "multiple_venc",
        f"VENCs of {' and '.join(names)} cm/s were combined: noise is that of the lowest, "
        "and only the highest can still be passed.",
    )
    return replace(exam, notices=(*exam.notices, notice))


def _vencs(acquisition: Acquisition) -> list[float]:
    return [each.channel.venc_mm_s or 0.0 for each in acquisition.stacks if each.channel.kind == "velocity"]


def combine(exam: Exam, other: Exam, finest: Floats) -> Exam:
    """Both in the memory of `exam`, whose noise is that of the VENCs `finest`."""
    parallel = np.abs(np.sum(exam.encoding * other.encoding, axis=1)).min() > PARALLEL
    if not (parallel and exam.grid.matches(other.grid) and exam.frames == other.frames):
        raise _apart("they differ in their grid or their directions")
    own, theirs = np.asarray(exam.venc_mm_s), np.asarray(other.venc_mm_s)
    encoding = exam.encoding.astype(np.float32)
    components = []
    for row, axis in enumerate(encoding):
        if theirs[row] > own[row]:  # a direction's VENCs may be in the other order
            components.append(Component(row, axis, other.velocity, exam.velocity, theirs[row], own[row]))
        elif theirs[row] < finest[row]:
            components.append(Component(row, axis, exam.velocity, other.velocity, own[row], theirs[row]))
    brightness = exam.magnitude.mean(axis=0)
    bright = np.argwhere(brightness >= np.percentile(brightness, BRIGHT_PERCENTILE))
    scatters = [_scatter(each, bright[:: 1 + exam.frames * len(bright) // SAMPLES]) for each in components]
    dark = _dark_tissue(components, exam.frames)
    decoding = np.linalg.inv(encoding).T
    for index, frame in enumerate(exam.velocity):
        along = frame @ encoding.T
        for each, scatter in zip(components, scatters, strict=True):
            high, low = each.high[index] @ each.axis, each.low[index] @ each.axis
            # The high VENC's noise would add false turns there, and spoil the fit of the background phase.
            still = dark & (np.abs(neighbourhood_sum(high) / 27) < SLOW * each.low_venc)
            still &= np.abs(high) < NEAR_VENC * each.high_venc
            unwrapped = unwrap_by(high, low, each.high_venc, each.low_venc, scatter)
            along[..., each.row] = np.where(still, low, unwrapped)
        frame[...] = along @ decoding
    notices = tuple(dict.fromkeys(exam.notices + other.notices))
    return replace(exam, venc_mm_s=np.maximum(own, theirs), notices=notices)


def _dark_tissue(components: list[Component], frames: int) -> Booleans:
    """Where the low VENC has signal, but the high one is too noisy to count its turns."""
    agreement, steadiness = [], []
    for each in components:
        to_phase = each.axis * np.float32(np.pi / each.low_venc)
        sums = np.zeros((2, *each.low.shape[1:-1]), np.float32)
        judged = range(0, frames, max(frames // JUDGED_FRAMES, 1))
        for index in judged:
            phase = each.low[index] @ to_phase
            sums[0] += np.cos(phase - each.high[index] @ to_phase)
            sums[1] += np.cos(phase - each.low[index - 1] @ to_phase)
        agreement.append(sums[0] / len(judged))
        steadiness.append(sums[1] / len(judged))
    if not components:
        return np.zeros((), bool)
    steady = neighbourhood_sum(np.mean(steadiness, axis=0)) / 27 > STEADY_ABOVE
    return steady & (np.mean(agreement, axis=0) < NOISY_BELOW)


def unwrap_by(high: Floats, low: Floats, high_venc: float, low_venc: float, scatter: float) -> Floats:
    """The value of `low`, plus the whole turns that bring it nearest to `high`.

    `scatter` is the standard deviation of their difference where both are sound.
    """
    step = _wrapped(low - high, low_venc)
    clear = max(CLEAR_SIGMAS * scatter, ROUNDING * high_venc)
    doubtful = _is_fast(high, high_venc) & (np.abs(step) > clear)
    plain = step[doubtful]
    # Where `high` wrapped too, the two agree one turn of it further on. That turn is left to be made later.
    beyond = _wrapped(plain + np.copysign(np.float32(2 * high_venc), high[doubtful]), low_venc)
    best = np.where(np.abs(beyond) < clear, beyond, plain)
    # Turbulence dephases the low VENC first.
    step[doubtful] = np.where(np.abs(best) > max(clear, DEPHASED * low_venc), 0, best)
    limit = np.maximum(np.abs(high), np.float32(high_venc))
    return np.clip(high + step, -limit, limit)


def _wrapped(values: Floats, venc: float) -> Floats:
    return values - np.float32(2 * venc) * np.rint(values / np.float32(2 * venc))


def _is_fast(high: Floats, high_venc: float) -> Booleans:
    return np.abs(high) > FAST * high_venc


def _scatter(component: Component, bright: Integers) -> float:
    """At the voxels [n, 3]. Sets that do not show the same flow are refused."""
    _, axis, *vectors, high_venc, low_venc = component
    high, low = (each[:, *bright.T] @ axis for each in vectors)
    plain = _wrapped(low - high, low_venc)
    beyond = _wrapped(plain + np.copysign(2 * high_venc, high), low_venc)
    in_flow = np.minimum(np.abs(plain), np.abs(beyond))[_is_fast(high, high_venc)]
    scatter = MEDIAN_TO_SIGMA * float(np.median(np.abs(plain)))
    flow_scatter = MEDIAN_TO_SIGMA * float(np.median(in_flow)) if len(in_flow) >= FEWEST_IN_FLOW else 0.0
    if scatter > MOST_SCATTER * low_venc or flow_scatter > MOST_SCATTER_IN_FLOW * low_venc:
        raise _apart(
            f"the velocities at {high_venc / 10:g} and {low_venc / 10:g} cm/s scatter by "
            f"{max(scatter, flow_scatter) / 10:.0f} cm/s, so they are too noisy or not of one scan"
        )
    return scatter


def _apart(reason: str) -> WhichAcquisition:
    return WhichAcquisition(f"The VENCs cannot be combined: {reason}. Choose one alone (--acquisition):")
