"""Frames that were interpolated from fewer: how many there were, by which kernel, and the way back.

Noise is independent between acquired frames, so its covariance over time has their number as its rank. The
rules are our own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import CubicHermiteSpline, CubicSpline

from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.sampling import series_at
from aortaflow.corrections.velocity_statistics import frame_products, is_noise, sample_of

FEWEST_ACQUIRED, LEAST_SHARE = 6, 0.24  # with fewer, a few waveforms of flow would pass for the noise
FEWEST_VOXELS = 200
# Ratios of the noise's eigenvalues.
CLIFF = 3.0  # from the last of the acquired frames to the next
PLATEAU = 0.04  # from their middle one to that last; linear interpolation leaves about 0.3
FAINT = 0.1  # of the strong ones: what linear interpolation leaves just past the acquired frequencies
INDEPENDENT = 0.5  # from the middle one to the very last, above which nothing was interpolated
EXACT = 0.15  # of the noise's variance: what the right kernel may leave over, since a phase is not linear
# In acquired frames. The stored frames this near to one are hardly mixed, whatever was interpolated.
NEAR = 0.15
LINEAR_SWING = 1.0  # radians; over less, the phase of a mean is the mean of the phases
DARK = 0.15  # of the brightest voxels; the phase of darker ones is not worth refining
REFINEMENTS = 8


@dataclass(frozen=True, eq=False)
class FrameInterpolation:
    weights: Floats  # [stored, acquired]
    places: Floats  # [stored], in acquired frames
    exact: bool = False  # whether the stored frames were made so; if not, it only describes them

    @classmethod
    def fitted(cls, series: Floats, count: int) -> Self:
        """The usual interpolation from `count` frames that best explains values [t, ...]."""
        products = frame_products(series - series.mean(axis=0))
        candidates = [cls(weights, places) for weights, places in _kernels(count, len(series))]
        left = np.array(
            [
                np.sum((np.eye(len(series)) - c.weights @ np.linalg.pinv(c.weights)) * products)
                for c in candidates
            ]
        ) / (len(series) - count)
        variance = np.trace(products) / (len(series) - 1)
        # Fourier interpolation fits alike wherever its frames start, so the first of equals is taken.
        best = int(np.argmax(left <= 1.01 * left.min() + 1e-6 * variance))
        return replace(candidates[best], exact=True) if left[best] < EXACT * variance else candidates[0]

    @classmethod
    def of(cls, exam: Exam) -> Self:
        noise = tissue_noise(exam)
        if noise is None:
            return cls(*next(_kernels(exam.resolved_frames, exam.frames)))
        return cls.fitted(noise, exam.resolved_frames)

    @property
    def count(self) -> int:
        return self.weights.shape[1]

    @property
    def nearest(self) -> np.ndarray:
        """The stored frame nearest to each acquired one; of two, the earlier."""
        return np.abs(self.places - np.arange(self.count)[:, None] + 1e-6).argmin(axis=1)

    @property
    def inverse(self) -> Floats:
        """[acquired, stored], by least squares."""
        distance = np.abs(self.places - np.rint(self.places)) * self.exact
        trust = np.maximum(np.exp(-0.5 * np.square(distance / NEAR)), 0.01)
        return (np.linalg.pinv(self.weights * trust[:, None], rcond=1e-4) * trust).astype(np.float32)

    def stored(self, acquired: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights.astype(np.float32), acquired, 1)

    def acquired(self, stored: np.ndarray) -> np.ndarray:
        return np.tensordot(self.inverse, stored, 1)

    def times(self, stored_ms: Floats | None) -> Floats | None:
        if stored_ms is None:
            return None
        return np.polyval(np.polyfit(self.places, stored_ms, 1), np.arange(self.count))

    def undone(self, exam: Exam) -> Exam:
        """The acquired frames of an exam whose velocities were interpolated as they are."""
        return replace(
            exam,
            magnitude=np.abs(self.acquired(exam.magnitude)),
            velocity=self.acquired(exam.velocity),
            times_ms=self.times(exam.times_ms),
            acquired_frames=self.count,
        )

    def undone_as_read(self, exam: Exam) -> Exam:
        """Likewise, whether velocities or complex images were interpolated. They differ in fast flow.

        If the kernel is not known, the nearest frames stand in: a mix of wrapped frames means nothing.
        """
        if not self.exact:
            times = None if exam.times_ms is None else exam.times_ms[self.nearest]
            images = exam.magnitude[self.nearest], exam.velocity[self.nearest]
            return replace(exam, magnitude=images[0], velocity=images[1], times_ms=times)
        acquired = self.undone(exam)
        if exam.venc_mm_s is None or exam.corrected:
            return acquired
        mean = acquired.magnitude.mean(axis=0).ravel()
        frames = acquired.velocity.reshape(self.count, -1, 3)
        swing = np.zeros(len(mean), np.float32)
        for frame in frames[1:]:
            np.maximum(swing, squared_lengths((frame - frames[0]) @ exam.to_phase.T), out=swing)
        fast, bright = swing > LINEAR_SWING**2, mean > DARK * np.percentile(mean, 99)
        voxels = np.flatnonzero(fast & bright)
        phase = series_at(exam.velocity, voxels) @ exam.to_phase.T
        magnitude = series_at(acquired.magnitude, voxels)[..., None]
        few = np.argsort(-mean[voxels])[:FEWEST_VOXELS]
        some, weight = phase[:, few], magnitude[:, few]
        as_complex = self.stored(weight * np.exp(1j * self._phases(some, weight))) * np.exp(-1j * some)
        if np.abs(np.angle(as_complex)).sum() <= np.abs(self.stored(self.acquired(some)) - some).sum():
            frames[:, voxels] = self._phases(phase, magnitude) @ np.linalg.inv(exam.to_phase).T
            air = np.flatnonzero(fast & ~bright)
            for frame, nearest in zip(frames, self.nearest, strict=True):
                frame[air] = exam.velocity[nearest].reshape(-1, 3)[air]
        return acquired

    def _phases(self, phase: Floats, magnitude: Floats) -> Floats:
        """The acquired phases whose complex images, of a given magnitude, interpolate to the stored ones.

        The length of an interpolated signal was not stored, so it is estimated in turns with them.
        """
        turned = np.cos(phase) + 1j * np.sin(phase)
        signal = self.acquired(self.stored(magnitude) * turned)
        for _ in range(REFINEMENTS):
            signal *= magnitude / np.maximum(np.abs(signal), 1e-20)
            signal = self.acquired(np.abs(self.stored(signal)) * turned)
        return np.angle(signal)


def periodic_spline(count: int, places: Floats) -> Floats:
    """[place, frame]: cubic interpolation between the frames of a beat."""
    knots = np.eye(count)[[*range(count), 0]]
    return CubicSpline(np.arange(count + 1), knots, bc_type="periodic")(places)


def _kernels(count: int, frames: int) -> Iterator[tuple[Floats, Floats]]:
    """Weights and places, the likeliest first. Frames start together, end together too, or span alike."""
    even, knots, eye = np.arange(frames) * count / frames, np.arange(count), np.eye(count)
    around = np.arange(-2, count + 2)
    for places in (even, np.linspace(0, count - 1, frames), even + (count / frames - 1) / 2):
        yield periodic_spline(count, places), places
        harmonics = np.fft.fftfreq(count)
        yield np.cos(2 * np.pi * (places[:, None] - knots)[..., None] * harmonics).mean(axis=-1), places
        # Past the last frame comes the first, or the last again.
        for values in (eye[around % count], eye[np.clip(around, 0, count - 1)]):
            yield np.transpose([np.interp(places, around, each) for each in values.T]), places
            yield CubicHermiteSpline(around, values, np.gradient(values, axis=0))(places), places
            for rounded in (np.floor(places + 0.5), np.floor(places + 1e-9)):
                yield values[rounded.astype(int) + 2], places
        for at in (places, np.clip(places, 0, count - 1)):
            yield CubicSpline(knots, eye)(at), places


def tissue_noise(exam: Exam) -> Floats | None:
    """[t, n, 3] about its mean, in bright voxels that hardly move. None if the exam has no noise."""
    voxels = sample_of(exam.magnitude[0] > 0, 6000)
    if len(voxels) < 4 * FEWEST_VOXELS:
        return None
    brightness = series_at(exam.magnitude, voxels).mean(axis=0)
    series = series_at(exam.velocity, voxels[brightness >= np.median(brightness)]) @ exam.to_phase.T
    size = (series - series[0]).std(axis=0).mean(axis=-1)
    if np.count_nonzero(size) < 2 * FEWEST_VOXELS:
        return None
    quiet = (size > 0) & (size <= np.median(size[size > 0]))
    noise = (series - series.mean(axis=0))[:, quiet] / size[quiet, None]
    return noise if is_noise(noise) else None


def acquired_frames(exam: Exam) -> int | None:
    """How many frames were acquired: by the noise where that is clear, and else by the header."""
    credible = exam.acquired_frames is not None and exam.acquired_frames >= LEAST_SHARE * exam.frames
    stated = exam.resolved_frames if credible else None
    fewest = max(FEWEST_ACQUIRED, int(np.ceil(LEAST_SHARE * exam.frames)))
    noise = tissue_noise(exam) if exam.frames > fewest else None
    if noise is None:
        return stated
    # The mean was taken off, so n frames leave n − 1 eigenvalues.
    powers = np.linalg.eigvalsh(frame_products(noise))[:0:-1]
    powers = np.maximum(powers, 1e-9 * powers[0])
    ranks = np.arange(fewest - 1, len(powers))
    cliffs = powers[ranks - 1] / powers[ranks] * (powers[ranks - 1] > PLATEAU * powers[ranks // 2])
    if cliffs.max() > CLIFF:
        return int(ranks[cliffs.argmax()]) + 1
    if powers[-1] > INDEPENDENT * np.median(powers):
        return exam.frames
    # Gating interpolates each line of k-space at its own times, which leaves a slope and no cliff.
    strong = int(np.count_nonzero(powers > FAINT * powers[fewest // 2]))
    return stated or max(strong + 1, fewest)
