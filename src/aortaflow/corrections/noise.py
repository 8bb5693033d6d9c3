"""Velocity noise, measured in the exam itself."""

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.sampling import series_at

SAMPLE_VOXELS = 12_000  # enough for a median per class of brightness
BRIGHTNESS_CLASSES = 32
MIN_CLASS_VOXELS = 50
QUIET_PAIRS = 3
FEWEST_FRAMES = 4  # with fewer, time cannot tell flow from noise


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


def waveforms(series: Floats) -> Floats:
    """Orthonormal waveforms [t - 1, t] of zero mean, the strongest in the series first."""
    frames = len(series)
    zero_mean = np.linalg.svd(np.ones((1, frames)))[2][1:]
    products = zero_mean @ frame_products(series) @ zero_mean.T
    return (np.linalg.eigh(products)[1].T[::-1] @ zero_mean).astype(np.float32)


def voxel_noise(velocity: Floats, voxels: Integers) -> Floats:
    """Per voxel, a median-unbiased standard deviation of one component, in mm/s.

    It is what the strongest quarter of the waveforms leaves unexplained, since flow shares a few
    waveforms and noise shares none. An exam of very few frames uses second differences in space.
    """
    series = series_at(velocity, voxels)
    if len(series) >= FEWEST_FRAMES:
        weak = waveforms(series)[max(2, len(series) // 4) :]
        residual = np.tensordot(weak, series - series[0], 1)
    else:
        last = velocity[0].size // 3 - 1
        before, after = (series_at(velocity, np.clip(voxels + step, 0, last)) for step in (-1, 1))
        residual = (before + after - 2 * series) / np.sqrt(6)
    freedom = 3 * len(residual)
    median_chi_squared = freedom * (1 - 2 / (9 * freedom)) ** 3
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
    precision = np.maximum.accumulate([1 / np.median(noise[each]) for each in classes])
    # Below the darkest class, signal fades to nothing.
    curve = np.interp(magnitude, [0, *brightness], [1e-3 * precision[0], *precision])
    return (1 / curve).astype(np.float32)


def blood_noise(velocity: Floats, vessels: Booleans) -> float:
    """The standard deviation of one component in the vessels, in mm/s; 0 if there are none."""
    voxels = sample_of(vessels, SAMPLE_VOXELS // 4)
    return float(np.median(voxel_noise(velocity, voxels))) if len(voxels) else 0.0
