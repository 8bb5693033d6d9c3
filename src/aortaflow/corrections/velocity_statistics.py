"""Each voxel's velocity statistics over the beat, which tell static tissue from vessels and noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.blocks import neighbourhood_sum
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.sampling import series_at
from aortaflow.corrections.noise import noise_by_brightness, quiet_variance, sample_of, voxel_noise, waveforms
from aortaflow.corrections.polynomial_fit import CENTRAL, positions

# One pass over the exam that tells signal from noise and steady from pulsing voxels.

PULSE_WAVEFORMS = 2  # ejection, and its delay or the filling of the ventricles
# Shares of the range of stored velocities. Pure noise fills that range evenly, which makes 0.58.
NOISIEST_SIGNAL = 0.35
NOISE_FLOOR = 1e-3  # about two steps of a scanner's 12 bits
FRAMES_WITH_DIASTOLE = 8  # with fewer, even the quietest frames differ by flow
ROUGH_MARGIN = 1.5
MAX_EXCESS = 100.0  # of a voxel's variance over that of equally bright ones
# Interpolated images have correlated noise, which averaging lowers less: up to 2 × 2 × 2 voxels share it.
MAX_NOISE_INFLATION = 8.0


@dataclass(frozen=True, kw_only=True, eq=False)
class VelocityStatistics:
    """Images [k, j, i]. "Local" is a mean over 3 × 3 × 3 voxels, each weighted by 1 / noise²."""

    noise_mm_s: Floats  # of one component in one frame
    signal: Booleans  # neither air, lung nor blanked
    weight: Floats  # 1 / variance of `mean`, as it counts in an average; 0 without signal
    mean: Floats  # [..., 3], velocity over time
    local_mean: Floats  # [..., 3]
    local_pulse: Floats  # mean squared speed of the part that varies over time
    local_variance: Floats  # what noise adds to a squared local component, per waveform
    pulse_freedom: int  # how many such components `local_pulse` sums


def survey_exam(exam: Exam) -> VelocityStatistics:
    magnitude = exam.magnitude.mean(axis=0, dtype=np.float32)
    if not magnitude.max() > 0:  # computed flow fields come without a magnitude
        magnitude = np.ones_like(magnitude)
    sample = sample_of(magnitude > 0)
    series = series_at(exam.velocity, sample)
    reach = max(float(np.sqrt(np.square(series @ exam.encoding.T).max(axis=(0, 1)).mean())), 1.0)
    noise, signal = _noise_and_signal(exam, magnitude, series * magnitude.ravel()[sample, None], reach)
    pulses = waveforms(series / noise.ravel()[sample, None])[:PULSE_WAVEFORMS]
    shapes = np.vstack([np.full(exam.frames, 1 / exam.frames), pulses / np.sqrt(exam.frames)])
    mean, *pulsing = _project(exam.velocity, shapes.astype(np.float32))

    # Noise that wraps pulls a mean phase toward zero, all the way in air. The power fits Rician noise.
    limit = reach if exam.venc_mm_s is None else max(reach, float(np.mean(exam.venc_mm_s)))
    kept = 1 - np.minimum(noise * np.float32(np.sqrt(3) / limit), 0.9) ** np.float32(3.5)
    mean /= kept[..., None]
    weight = signal * np.float32(exam.frames) / np.square(noise)
    variance = 1 / np.maximum(neighbourhood_sum(weight), np.float32(1 / reach**2))
    weights = np.repeat(weight[..., None], 3, axis=-1)
    pulse = np.zeros_like(variance)
    for part in pulsing:
        pulse += squared_lengths(neighbourhood_sum(part * weights))
    pulse *= np.square(variance)
    freedom = 3 * len(pulsing)
    inflation = _noise_inflation((pulse / variance)[signal], freedom)
    return VelocityStatistics(
        noise_mm_s=noise,
        signal=signal,
        weight=weight / inflation,
        mean=mean,
        local_mean=neighbourhood_sum(mean * weights) * variance[..., None],
        local_pulse=pulse,
        local_variance=variance * inflation,
        pulse_freedom=freedom,
    )


def _project(velocity: Floats, shapes: Floats) -> list[Floats]:
    """The velocity's share [k, j, i, 3] of each waveform."""
    shares = [np.empty(velocity.shape[1:], np.float32) for _ in shapes]
    for k in range(velocity.shape[1]):
        for share, values in zip(shares, shapes @ velocity[:, k].reshape(len(velocity), -1), strict=True):
            share[k] = values.reshape(share.shape[1:])
    return shares


def _noise_and_signal(
    exam: Exam, magnitude: Floats, series: Floats, reach_mm_s: float
) -> tuple[Floats, Booleans]:
    floor = NOISE_FLOOR * reach_mm_s
    flicker = quiet_variance(exam.velocity, series)
    # No measured voxel repeats all three components exactly, unless the exam has no noise at all.
    varies = flicker > 0
    sample = sample_of(varies & (magnitude > 0))
    measured = voxel_noise(exam.velocity, sample) if len(sample) else np.zeros(0)
    # Wraps raise the first estimate and flow the second, which is also the rougher.
    measured = np.maximum(np.minimum(measured, ROUGH_MARGIN * np.sqrt(flicker.ravel()[sample])), floor)
    if not len(sample) or np.median(measured) <= floor:
        return np.full(magnitude.shape, floor, np.float32), magnitude > 0
    noise = noise_by_brightness(magnitude, magnitude.ravel()[sample], measured)
    if exam.frames >= FRAMES_WITH_DIASTOLE:
        # Parallel imaging and coil correction make equally bright voxels unequally noisy.
        excess = neighbourhood_sum(np.minimum(flicker / np.square(noise), MAX_EXCESS))
        noise *= np.sqrt(np.maximum(excess / 27, 1))
    return noise, varies & (noise < NOISIEST_SIGNAL * reach_mm_s)


def _noise_inflation(scores: Floats, freedom: int) -> float:
    """How much more the quietest quarter of the image pulses than independent noise would make it."""
    if not (freedom and len(scores)):
        return 1.0
    quartile_chi_squared = freedom * (1 - 2 / (9 * freedom) - 0.6745 * np.sqrt(2 / (9 * freedom))) ** 3
    quartile = np.percentile(scores[:: 1 + len(scores) // 20_000], 25)
    return float(np.clip(quartile / quartile_chi_squared, 1, MAX_NOISE_INFLATION))


# The rough vessels: wherever blood clearly flows. They need neither right directions nor a segmenter.

CLEAR_CHI_SQUARED = 45.0  # noise passes it in one voxel of a million, with nine components
FAST_PERCENTILE = 95
SLOWEST_SHARE = 0.15  # of the fast flow: the heart's and the arteries' walls move more slowly
LEAST_PULSE_SHARE = 0.25  # of the fast flow; a heartbeat makes about 0.8
STEADY_SHARE = 0.3  # of a voxel's squared speed; in an artery the pulse makes about 0.7 of it


class Vessels(NamedTuple):
    voxels: Booleans
    fast_mm_s: float  # the fast flow's root mean square speed over the cycle
    pulsing: bool


def rough_vessels(survey: VelocityStatistics, offset: Floats | None) -> Vessels:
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


def likeness_to_blood(survey: VelocityStatistics, voxels: Booleans) -> Floats:
    """From 0 to 1 for moving voxels: 1 up to twice the noise of blood, then falling with the noise.

    An artery's ghost can look as fast as blood, but it flickers in diastole too. Blood is what pulses
    most clearly.
    """
    precision = 1 / survey.noise_mm_s[voxels]
    clarity = np.square(precision, dtype=float) * (survey.local_pulse[voxels] + 1)
    if not clarity.any():
        return precision
    return np.minimum(2 * precision / float(np.average(precision, weights=clarity)), 1)
