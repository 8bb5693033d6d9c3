"""Velocity noise and each voxel's statistics over the beat, which tell static tissue from vessels and air.

All is measured in the exam itself, by estimators of our own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.grid import neighbourhood_sum
from aortaflow.core.sampling import series_at

SAMPLE_VOXELS = 12_000  # enough for a median per class of brightness
BRIGHTNESS_CLASSES = 32
MIN_CLASS_VOXELS = 50
QUIET_PAIRS = 3
LEAST_ISOTROPY = 0.08  # of variances; three phases that share a reference have 0.25
FEWEST_FRAMES = 4  # with fewer, time cannot tell flow from noise

# One pass over the exam that tells signal from noise and steady from pulsing voxels.
PULSE_WAVEFORMS = 2  # ejection, and its delay or the filling of the ventricles
# Shares of the range of stored velocities. Pure noise fills that range evenly, which makes 0.58.
NOISIEST_SIGNAL = 0.35
NOISE_FLOOR = 1e-3  # about two steps of a scanner's 12 bits
FRAMES_WITH_DIASTOLE = 8  # with fewer, even the quietest frames differ by flow
DARK = 0.25  # of the brightest voxels
JITTER = 0.3  # of their noise
ROUGH_MARGIN = 1.5
MAX_EXCESS = 100.0  # of a voxel's variance over that of equally bright ones
# Interpolated images have correlated noise, which averaging lowers less: up to 2 × 2 × 2 voxels share it.
MAX_NOISE_INFLATION = 8.0

# The rough vessels: wherever blood clearly flows. They need neither right directions nor a segmenter.
CLEAR_CHI_SQUARED = 45.0  # noise passes it in one voxel of a million, with nine components
FAST_PERCENTILE = 95
CENTRAL = 0.6  # fold-over comes in from two opposite faces and rarely reaches this far to the middle
SLOWEST_SHARE = 0.15  # of the fast flow: the heart's and the arteries' walls move more slowly
LEAST_PULSE_SHARE = 0.25  # of the fast flow; a heartbeat makes about 0.8
STEADY_SHARE = 0.3  # of a voxel's squared speed; in an artery the pulse makes about 0.7 of it


def sample_of(voxels: Booleans, count: int = SAMPLE_VOXELS) -> Integers:
    """Flat indices of at most `count` of the set voxels, the same in every run."""
    indices = np.flatnonzero(voxels)
    if len(indices) <= count:
        return indices
    return indices[np.sort(np.random.default_rng(0).integers(len(indices), size=count))]


def frame_products(series: Floats) -> Floats:
    """The scalar product of every two frames of [t, ...]."""
    rows = series.reshape(len(series), -1)
    return (rows @ rows.T).astype(float)


def is_noise(vectors: Floats) -> bool:
    """Whether phases [..., 3] scatter every way, as noise does and the flow of a noise-free tube does not."""
    rows = vectors.reshape(-1, 3)
    least, _, most = np.linalg.eigvalsh((rows.T @ rows).astype(float))
    return bool(least > LEAST_ISOTROPY * most)


def waveforms(series: Floats) -> Floats:
    """Orthonormal waveforms [t - 1, t] of zero mean, the strongest in the series first."""
    frames = len(series)
    zero_mean = np.linalg.svd(np.ones((1, frames)))[2][1:]
    products = zero_mean @ frame_products(series) @ zero_mean.T
    return (np.linalg.eigh(products)[1].T[::-1] @ zero_mean).astype(np.float32)


def voxel_noise(velocity: Floats, voxels: Integers, to_acquired: Floats | None = None) -> Floats:
    """Per voxel, a median-unbiased standard deviation of one component, in mm/s.

    It is what the strongest quarter of the waveforms leaves unexplained, since flow shares a few
    waveforms and noise shares none. An exam of very few frames uses second differences in space.
    Interpolated frames share their noise, so they need the matrix [acquired, stored] that undoes that.
    """
    series = series_at(velocity, voxels)
    if to_acquired is not None and len(to_acquired) >= FEWEST_FRAMES:
        series = np.tensordot(to_acquired, series, 1)
    if len(series) >= FEWEST_FRAMES:
        weak = waveforms(series)[max(2, len(series) // 4) :]
        residual = np.tensordot(weak, series - series[0], 1)
    else:
        last = velocity[0].size // 3 - 1
        before, after = (series_at(velocity, np.clip(voxels + step, 0, last)) for step in (-1, 1))
        residual = (before + after - 2 * series) / np.sqrt(6)
    median_chi_squared = float(chdtri(3 * len(residual), 0.5))
    return np.sqrt(np.square(residual).sum(axis=0).sum(axis=-1) / median_chi_squared)


def quiet_variance(velocity: Floats, sample: Floats) -> Floats:
    """Per voxel, a component's variance between those successive frames that differ least in `sample`.

    Diastole has neither wraps nor much flow, so this is noise. A single frame is compared with zero.
    """
    if len(velocity) == 1:
        return squared_lengths(velocity[0]) / 3
    changes = np.abs(np.diff(sample, axis=0)).sum(axis=(1, 2))
    quiet = np.argsort(changes)[: min(QUIET_PAIRS, len(velocity) // 2)]
    total = np.zeros(velocity.shape[1:4], np.float32)
    for k, plane in enumerate(total):
        plane += squared_lengths(velocity[quiet + 1, k] - velocity[quiet, k]).sum(axis=0)
    return total / np.float32(6 * len(quiet))


def noise_by_brightness(magnitude: Floats, sampled: Floats, noise: Floats) -> Floats:
    """A noise map, from the noise of voxels whose magnitudes are `sampled`.

    Noise goes as 1 / magnitude in tissue, but not in air, nor after every reconstruction, so the curve
    is measured. It never rises with brightness: what would raise it is flow, not noise.
    """
    count = np.clip(len(sampled) // MIN_CLASS_VOXELS, 1, BRIGHTNESS_CLASSES)
    classes = np.array_split(np.argsort(sampled, kind="stable"), count)
    brightness = [float(np.median(sampled[each])) for each in classes]
    precision = np.array([1 / np.median(noise[each]) for each in classes])
    # Air that is quieter than brighter voxels was blanked, and tells nothing of the noise.
    noisiest = precision[: max(np.searchsorted(brightness, DARK * brightness[-1]) + 1, 1)].argmin()
    precision[:noisiest] = precision[noisiest]
    precision = np.maximum.accumulate(precision)
    # Below the darkest class, signal fades to nothing.
    curve = np.interp(magnitude, [0, *brightness], [1e-3 * precision[0], *precision])
    return (1 / curve).astype(np.float32)


def blood_noise(velocity: Floats, vessels: Booleans, to_acquired: Floats | None = None) -> float:
    """The standard deviation of one component in the vessels, in mm/s; 0 if there are none."""
    voxels = sample_of(vessels, SAMPLE_VOXELS // 4)
    return float(np.median(voxel_noise(velocity, voxels, to_acquired))) if len(voxels) else 0.0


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


def velocity_statistics(exam: Exam) -> VelocityStatistics:
    magnitude = exam.magnitude.mean(axis=0, dtype=np.float32)
    if not magnitude.max() > 0:  # computed flow fields come without a magnitude
        magnitude = np.ones_like(magnitude)
    sample = sample_of(magnitude > 0)
    series = series_at(exam.velocity, sample)
    reach = max(float(np.sqrt(np.square(series @ exam.encoding.T).max(axis=(0, 1)).mean())), 1.0)
    noise, signal, blanked = _noise_and_signal(
        exam, magnitude, series * magnitude.ravel()[sample, None], reach
    )
    pulses = waveforms(series / noise.ravel()[sample, None])[:PULSE_WAVEFORMS]
    shapes = np.vstack([np.full(exam.frames, 1 / exam.frames), pulses / np.sqrt(exam.frames)])
    mean, *pulsing = _project(exam.velocity, shapes.astype(np.float32))

    # Noise that wraps pulls a mean phase toward zero, all the way in air. The power fits Rician noise.
    limit = reach if exam.venc_mm_s is None else max(reach, float(np.mean(exam.venc_mm_s)))
    kept = 1 - np.minimum(noise * np.float32(np.sqrt(3) / limit), 0.9) ** np.float32(3.5)
    mean /= kept[..., None]
    mean[blanked] = 0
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
) -> tuple[Floats, Booleans, Booleans]:
    """The noise map, the voxels with signal, and those that were blanked but jitter."""
    floor = NOISE_FLOOR * reach_mm_s
    flicker = quiet_variance(exam.velocity, series)
    # No measured voxel repeats all three components exactly, unless the exam has no noise at all.
    blanked = _jittering_air(exam.velocity, magnitude, flicker)
    varies = (flicker > 0) & ~blanked
    sample = sample_of(varies & (magnitude > 0))
    measured = voxel_noise(exam.velocity, sample) if len(sample) else np.zeros(0)
    # Wraps raise the first estimate and flow the second, which is also the rougher.
    measured = np.maximum(np.minimum(measured, ROUGH_MARGIN * np.sqrt(flicker.ravel()[sample])), floor)
    if not len(sample) or np.median(measured) <= floor:
        return np.full(magnitude.shape, floor, np.float32), magnitude > 0, np.zeros_like(blanked)
    noise = noise_by_brightness(magnitude, magnitude.ravel()[sample], measured)
    if exam.frames >= FRAMES_WITH_DIASTOLE:
        # Parallel imaging and coil correction make equally bright voxels unequally noisy.
        excess = neighbourhood_sum(np.minimum(flicker / np.square(noise), MAX_EXCESS))
        noise *= np.sqrt(np.maximum(excess / 27, 1))
    return noise, varies & (noise < NOISIEST_SIGNAL * reach_mm_s), blanked


def _jittering_air(velocity: Floats, magnitude: Floats, flicker: Floats) -> Booleans:
    """Voxels far quieter than brighter ones: air that was set to zero, and then compressed with loss.

    The darker half is set against the brighter. Air may fill more than half, so the darkest are also set
    against the brightest.
    """
    middle, bright = np.percentile(magnitude.ravel()[sample_of(np.isfinite(magnitude))], [50, 98])
    blanked = np.zeros(magnitude.shape, bool)
    for below, above in ((middle, middle), (DARK * bright, bright)):
        voxels = sample_of(magnitude >= above, 500)
        variance = np.minimum(np.square(voxel_noise(velocity, voxels)), flicker.ravel()[voxels])
        blanked |= (magnitude < below) & (flicker < JITTER**2 * np.median(variance))
    return blanked & (flicker > 0)


def _noise_inflation(scores: Floats, freedom: int) -> float:
    """How much more the quietest quarter of the image pulses than independent noise would make it."""
    if not (freedom and len(scores)):
        return 1.0
    quartile_chi_squared = chdtri(freedom, 0.75)  # of the upper tail
    quartile = np.percentile(scores[:: 1 + len(scores) // 20_000], 25)
    return float(np.clip(quartile / quartile_chi_squared, 1, MAX_NOISE_INFLATION))


class Vessels(NamedTuple):
    voxels: Booleans
    fast_mm_s: float  # the fast flow's root mean square speed over the cycle
    pulsing: bool


def rough_vessels(statistics: VelocityStatistics, offset: Floats | None) -> Vessels:
    steady = statistics.local_mean if offset is None else statistics.local_mean - offset
    total = squared_lengths(steady) + statistics.local_pulse
    clear = statistics.signal & (total > CLEAR_CHI_SQUARED * statistics.local_variance)
    if not clear.any():
        return Vessels(clear, 0.0, False)
    squared = total[clear] * np.square(likeness_to_blood(statistics, clear))
    fast = float(np.sqrt(np.percentile(squared, FAST_PERCENTILE)))
    voxels = clear.copy()
    voxels[clear] = squared > (SLOWEST_SHARE * fast) ** 2
    pulse = statistics.local_pulse[voxels] - CLEAR_CHI_SQUARED * statistics.local_variance[voxels]
    pulsing = bool(np.percentile(pulse, FAST_PERCENTILE) > (LEAST_PULSE_SHARE * fast) ** 2)
    if pulsing:
        # Folded-over tissue brings the far side's offset with it, and so seems to flow steadily.
        k, j, i = (np.abs(positions(np.arange(size), size)) < CENTRAL for size in voxels.shape)
        voxels &= (k[:, None, None] & j[:, None] & i) | (statistics.local_pulse > STEADY_SHARE * total)
    return Vessels(voxels, fast, pulsing)


def likeness_to_blood(statistics: VelocityStatistics, voxels: Booleans) -> Floats:
    """From 0 to 1 for moving voxels: 1 up to twice the noise of blood, then falling with the noise.

    An artery's ghost can look as fast as blood, but it flickers in diastole too. Blood is what pulses
    most clearly.
    """
    precision = 1 / statistics.noise_mm_s[voxels]
    clarity = np.square(precision, dtype=float) * (statistics.local_pulse[voxels] + 1)
    if not clarity.any():
        return precision
    return np.minimum(2 * precision / float(np.average(precision, weights=clarity)), 1)


def positions(index: np.ndarray, size: int | tuple[int, ...]) -> Floats:
    """Voxel indices as positions from -1 to 1."""
    return (2 * index + 1) / np.array(size) - 1
