"""One pass over the exam that tells signal from noise and steady from pulsing voxels."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.preparation.angiogram import squared_speed
from AortaFlowSegLib.preparation.noise import (
    noise_by_brightness,
    sample_of,
    series_at,
    voxel_noise,
    waveforms,
)

PULSE_WAVEFORMS = 2  # ejection, and its delay or the filling of the ventricles
# Shares of the range of stored velocities. Pure noise fills that range evenly, which makes 0.58.
NOISIEST_SIGNAL = 0.35
NOISE_FLOOR = 1e-3  # about two steps of a scanner's 12 bits
# Interpolated images have correlated noise, which averaging lowers less: up to 2 × 2 × 2 voxels share it.
MAX_NOISE_INFLATION = 8.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """Images [k, j, i]. "Local" is a mean over 3 × 3 × 3 voxels, each weighted by 1 / noise²."""

    noise_mm_s: Floats  # of one component in one frame
    signal: Booleans  # neither air, lung nor blanked
    weight: Floats  # 1 / variance of `mean`; 0 without signal
    mean: Floats  # [..., 3], velocity over time
    local_mean: Floats  # [..., 3]
    local_pulse: Floats  # mean squared speed of the part that varies over time
    local_variance: Floats  # what noise adds to a squared local component, per waveform
    pulse_freedom: int  # how many such components `local_pulse` sums


def survey_exam(exam: Exam) -> Survey:
    magnitude = exam.magnitude.mean(axis=0, dtype=np.float32)
    if not magnitude.max() > 0:  # computed flow fields come without a magnitude
        magnitude = np.ones_like(magnitude)
    sample = sample_of(magnitude > 0)
    series = series_at(exam.velocity, sample)
    pulses = waveforms(series * magnitude.ravel()[sample, None] / magnitude.max())[:PULSE_WAVEFORMS]
    shapes = np.vstack([np.full(exam.frames, 1 / exam.frames), pulses / np.sqrt(exam.frames)])
    mean, *pulsing = _project(exam.velocity, shapes.astype(np.float32))

    reach = max(float(np.sqrt(np.square(series @ exam.encoding.T).max(axis=(0, 1)).mean())), 1.0)
    noise, signal = _noise_and_signal(exam, magnitude, reach)
    weight = signal * np.float32(exam.frames) / np.square(noise)
    variance = 1 / np.maximum(_neighbourhood_sum(weight), np.float32(1 / reach**2))
    weights = np.repeat(weight[..., None], 3, axis=-1)
    pulse = np.zeros_like(variance)
    for part in pulsing:
        pulse += squared_speed(_neighbourhood_sum(part * weights))
    pulse *= np.square(variance)
    freedom = 3 * len(pulsing)
    return Survey(
        noise_mm_s=noise,
        signal=signal,
        weight=weight,
        mean=mean,
        local_mean=_neighbourhood_sum(mean * weights) * variance[..., None],
        local_pulse=pulse,
        local_variance=variance * _noise_inflation((pulse / variance)[signal], freedom),
        pulse_freedom=freedom,
    )


def _project(velocity: Floats, shapes: Floats) -> list[Floats]:
    """The velocity's share [k, j, i, 3] of each waveform."""
    shares = [np.empty(velocity.shape[1:], np.float32) for _ in shapes]
    for k in range(velocity.shape[1]):
        for share, values in zip(shares, shapes @ velocity[:, k].reshape(len(velocity), -1), strict=True):
            share[k] = values.reshape(share.shape[1:])
    return shares


def _noise_and_signal(exam: Exam, magnitude: Floats, reach_mm_s: float) -> tuple[Floats, Booleans]:
    floor = NOISE_FLOOR * reach_mm_s
    # No measured voxel repeats all three components exactly, unless the exam has no noise at all.
    other = exam.velocity[exam.frames // 3 or -1] if exam.frames > 1 else 0
    varies = squared_speed(exam.velocity[0] - other) > 0
    sample = sample_of(varies & (magnitude > 0))
    measured = np.maximum(voxel_noise(exam.velocity, sample), floor) if len(sample) else np.full(1, floor)
    if np.median(measured) <= floor:
        return np.full(magnitude.shape, floor, np.float32), magnitude > 0
    noise = noise_by_brightness(magnitude, magnitude.ravel()[sample], measured)
    return noise, varies & (noise < NOISIEST_SIGNAL * reach_mm_s)


def _neighbourhood_sum(image: Floats) -> Floats:
    """The sum over 3 × 3 × 3 voxels; shifted additions are several times as fast as scipy's filter."""
    for axis in range(3):
        source, image = image.swapaxes(0, axis), image.copy()
        total = image.swapaxes(0, axis)
        total[1:] += source[:-1]
        total[:-1] += source[1:]
    return image


def _noise_inflation(scores: Floats, freedom: int) -> float:
    """How much more the quietest quarter of the image pulses than independent noise would make it."""
    if not (freedom and len(scores)):
        return 1.0
    quartile_chi_squared = freedom * (1 - 2 / (9 * freedom) - 0.6745 * np.sqrt(2 / (9 * freedom))) ** 3
    quartile = np.percentile(scores[:: 1 + len(scores) // 20_000], 25)
    return float(np.clip(quartile / quartile_chi_squared, 1, MAX_NOISE_INFLATION))
