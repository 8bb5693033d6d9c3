"""Zero-filling: how many lines of k-space were acquired along each axis, from the images themselves.

Noise fills what was acquired and nothing beyond, so its spectrum ends in an edge. The rules are our own.
"""

import numpy as np
from scipy import fft, ndimage

from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.corrections.velocity_statistics import is_noise

SAMPLE_VOXELS = 50_000  # per axis; the spectrum then scatters by a few percent
FRAME_PAIRS = 3
FEWEST_LINES, FEWEST_VOXELS = 30, 12  # of voxels, and along one
LEAST_SHARE = 0.25  # of k-space: half the lines, zero-filled to twice the matrix
QUIET_PERCENTILE = 50  # of the brighter voxels
MOST_LASTING = -0.2  # correlation of successive changes; noise has -0.5
SMOOTHING_VOXELS = 2.0

# An edge is a fall in power over two bins, beyond what a filter's slope explains.
NOISE_FALL, SIGNAL_FALL = 2.0, 8.0  # the spectrum of a noise-free image has dips of its own
# With an even number of lines, the first bin keeps a quarter of the power, and the second falls further.
PARTLY_FILLED, EVEN = np.log(4.5), 0.8
EMPTY = 0.2  # of the plateau: with more beyond the edge that a header states, the header is wrong
FAINTEST_EDGE = 0.015  # of the plateau
LEAST_FLATNESS = 0.12  # halfway to the edge; Hann's window leaves 0.25, and flow far less
# A filter that falls to nothing leaves no edge. Hann's passes these levels at 0.5 and 0.705 of its width.
FADING_LEVELS, FADING_REST = (0.25, 0.04), 1.44
CLEARLY_FADED = 0.9  # of the stored k-space


def acquired_spacing_mm(exam: Exam) -> Floats | None:
    """Per array axis: by the images where they tell, and else by the header. Frames must be independent."""
    field_mm = exam.grid.spacing_mm * exam.grid.shape
    stated = field_mm / exam.resolution_mm
    found = [_lines_along(exam, axis, lines) for axis, lines in enumerate(stated)]
    if not any(found):
        return exam.acquired_spacing_mm
    return field_mm / [lines or other for lines, other in zip(found, stated, strict=True)]


def _lines_along(exam: Exam, axis: int, stated: float) -> float | None:
    """The stored size if nothing was zero-filled, and None if the images do not tell."""
    size = exam.grid.shape[axis]
    magnitude, phase = _rows(exam, axis)
    if size < FEWEST_VOXELS or magnitude.shape[1] < FEWEST_LINES:
        return None
    noise = _noise(magnitude, phase)
    if noise is not None:
        power = _spectrum(noise)
        beyond = power[min(int(stated / 2) + 1, len(power) - 1) :].mean()
        possible = beyond < EMPTY * _level(power, stated / 2)
        lines = _edge(power, NOISE_FALL) or (stated if possible and stated < size else _faded(power)) or size
        if _level(power, lines / 2) > LEAST_FLATNESS * _level(power, lines / 8):
            # A header is the more exact where the image was cropped, which smears the edge.
            return stated if abs(stated - lines) <= 1 and round(stated) < size else lines
    return _edge(_spectrum(magnitude[..., None] * np.exp(1j * phase)), SIGNAL_FALL, faintest=0.0)


def _rows(exam: Exam, axis: int) -> tuple[Floats, Floats]:
    """Magnitude [t, row, voxel] and phase [t, row, voxel, 3] of some rows, in the quietest frames."""
    magnitude, velocity = (np.moveaxis(each, axis + 1, 3) for each in (exam.magnitude, exam.velocity))
    across, size = magnitude.shape[1:3], magnitude.shape[3]
    chosen = np.random.default_rng(0).permutation(across[0] * across[1])[: SAMPLE_VOXELS // size]
    a, b = np.unravel_index(np.sort(chosen), across)
    few = velocity[:, a[::8], b[::8]] * magnitude[0, a[::8], b[::8], :, None]
    changes = np.square(np.diff(few, axis=0)).sum(axis=(1, 2, 3))
    # Successive frames share one, so that four frames give three pairs.
    pairs = min(FRAME_PAIRS, len(changes))
    first = int(np.convolve(changes, np.ones(pairs), "valid").argmin()) if pairs else 0
    frames = slice(first, first + pairs + 1)
    return magnitude[frames, a, b], velocity[frames, a, b] @ exam.to_phase.T


def _noise(magnitude: Floats, phase: Floats) -> Floats | None:
    """The complex images' change between frames, faded out in air and in flow. None if it is no noise.

    The phase is linear in the noise only where there is signal. Air would fill the whole spectrum.
    """
    if len(phase) < 2:
        return None
    change, mean = np.diff(phase, axis=0), magnitude.mean(axis=0)
    flicker = np.square(np.sin(change / 2)).mean(axis=(0, 3))
    bright = (flicker > 0) & (mean > 0) & (mean >= np.median(mean))
    if np.count_nonzero(bright) < FEWEST_LINES * FEWEST_VOXELS:
        return None
    flicker = ndimage.gaussian_filter1d(flicker, SMOOTHING_VOXELS, mode="wrap")
    weight = np.clip(2 - flicker / (1.5 * np.percentile(flicker[bright], QUIET_PERCENTILE)), 0, 1)
    signal = magnitude[1:] * magnitude[:-1] * np.divide(weight, mean, out=np.zeros_like(mean), where=mean > 0)
    noise = np.sin(change) * signal[..., None]
    # Successive changes share a frame's noise with opposite signs, while motion goes on the same way.
    lasting = len(noise) > 1 and np.mean(noise[1:] * noise[:-1]) > MOST_LASTING * np.mean(np.square(noise))
    return noise if is_noise(noise) and not lasting else None


def _spectrum(rows: np.ndarray) -> Floats:
    """The power of rows [t, row, voxel, 3], from zero frequency to the highest."""
    power = np.square(np.abs(fft.fft(rows, axis=2))).mean(axis=(0, 1, 3), dtype=float)
    both = (power + np.roll(power[::-1], 1))[: len(power) // 2 + 1]
    return both + 1e-12 * both.max() + 1e-300


def _level(power: Floats, lines: float) -> float:
    """The power around the edge that so many lines would have."""
    return float(np.median(power[max(int(0.375 * lines), 1) : int(0.625 * lines) + 2]))


def _edge(power: Floats, least_fall: float, faintest: float = FAINTEST_EDGE) -> int | None:
    """The lines within the first edge, past which the power never recovers."""
    falls = np.append(-np.diff(np.log(power), prepend=np.log(power[0])), 0)
    for past in range(max(round(LEAST_SHARE * len(power)), 3), len(power)):
        slope = max(falls[past - 1], 0)
        first, second = falls[past] - slope, max(falls[past + 1] - slope, 0)
        inside = power[past - 2 : past].min()
        if inside < faintest * _level(power, past / 2):
            break
        stays = power[past + 1 :].max(initial=0) < inside / least_fall
        if first > max(np.log(least_fall) / 2, slope) and first + second > np.log(least_fall) and stays:
            # The outermost of an even number of lines has no partner, so its bin is only partly filled.
            return 2 * past if first < min(second / EVEN, PARTLY_FILLED) else 2 * past - 1
    return None


def _faded(power: Floats) -> int | None:
    """The lines under a filter that falls to nothing before the stored k-space ends."""
    ceiling = np.maximum.accumulate(power[::-1])[::-1] / _level(power, len(power) / 8)
    if ceiling[-1] > FADING_LEVELS[-1]:
        return None
    half, faint = np.interp(FADING_LEVELS, ceiling[::-1], np.arange(len(power))[::-1])
    share = (faint + FADING_REST * (faint - half)) / (len(power) - 1)
    return round(2 * share * (len(power) - 1)) if LEAST_SHARE < share < CLEARLY_FADED else None
