"""The slope at the wall in each frame, once the layer is known: linear least squares per harmonic."""

from functools import cached_property

import numpy as np
from scipy import fft

from AortaFlowSegLib.arrays import Floats
from AortaFlowWSSLib.shear.fit.band import Band, window
from AortaFlowWSSLib.shear.fit.layer import BLUNTNESS, HARMONICS, Layer, Quality
from AortaFlowWSSLib.shear.fit.patches import TINY, Patches, averaged, energy, summed
from AortaFlowWSSLib.shear.fit.profiles import Model, rows_at

TABULATED = np.geomspace(BLUNTNESS[0], BLUNTNESS[-1], 64)
# The depths that speak most directly of the wall, for the finest detail.
NEAR_WINDOW = (-0.6, 0.2, 0.4, 1.4)
# A detail counts once its local power is this many times what noise alone would give it. The fine patch
# rests on fewer voxels, so chance takes it further.
SECOND_SIGNIFICANT, FINE_SIGNIFICANT = 2.0, 3.0
# A detail is rarely larger than this share of the slope. Where its noise is, it is chance.
PLAUSIBLE_DETAIL = 0.5
# Keeps a fine patch that happens to hold hardly a voxel from having a say.
FINE_DAMPING = 0.1
# A voxel that misses the fit by this many times its neighbours' miss counts half.
OUTLYING = 3.0
# ... and a miss under 3% of the flow's speed is never outlying.
HARMLESS_ENERGY = 1e-3
# With Gaussian weights, a fit's variance under unit noise is about this over the weighted norm of its term.
VARIANCE_BY_NORM = 0.5
NOISE_SMOOTHINGS = 6  # spread the estimate of noise over about three voxels
# Squared noise is skewed, so its geometric mean, which outliers hardly move, is a little low.
NOISE_OVER_GEOMETRIC_MEAN = 1.2


class Profiles:
    """Each voxel's value of the two terms of u = a φ(d) + b d φ(d), where a is the slope at the wall."""

    def __init__(self, model: Model, harmonics: int) -> None:
        self._first = model.profiles(TABULATED, harmonics)
        self._second = model.profiles(TABULATED, harmonics, times_depth=True)

    def at(self, depth: Floats, bluntness: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays [v, harmonic, 1]."""
        column = np.rint(np.interp(bluntness, TABULATED, np.arange(len(TABULATED)))).astype(np.intp)
        rows = rows_at(depth)
        return self._first[column, rows, :, None], self._second[column, rows, :, None]


class Slopes:
    """The fit of both terms to each point's wide patch."""

    def __init__(
        self, band: Band, flow: np.ndarray, profiles: Profiles, depth: Floats, layer: Layer, trust: Floats
    ) -> None:
        self._band, self._flow, self._trust = band, flow, trust
        self._depth = depth + layer.shift[band.nearest]
        self._first, self._second = first, second = profiles.at(self._depth, layer.bluntness[band.nearest])
        weights = (trust * window(self._depth))[:, None, None]
        by_first, by_second = weights * first.conj(), weights * second.conj()
        self._first_norm = first_norm = summed(band.wide, (by_first * first).real) + TINY
        second_norm = summed(band.wide, (by_second * second).real)
        self._overlap = summed(band.wide, by_first * second) / first_norm
        self._alone = summed(band.wide, by_first * flow) / first_norm
        # What the second term has that the first has not; never quite nothing.
        self._novelty = 1.001 * second_norm - np.abs(self._overlap) ** 2 * first_norm + TINY
        unexplained = summed(band.wide, by_second * flow) - self._overlap.conj() * first_norm * self._alone
        self._b = unexplained / self._novelty
        self._a = self._alone - self._overlap * self._b

    @cached_property
    def misses(self) -> Floats:
        """[v]: the squared residual, per harmonic."""
        return energy(self._flow - self._fitted()) / self._flow.shape[1] + TINY

    def quality(self) -> Quality:
        trust = self._outlier_trust()
        residual = (self._flow - self._fitted())[:, :HARMONICS] * (trust * window(self._depth))[:, None, None]
        # Noise is new in every frame, but a profile's own error repeats. The participation ratio of the
        # residual's covariance over time counts what is new.
        parts = np.concatenate([residual.real, residual.imag], axis=1).swapaxes(1, 2).astype(float)
        covariance = np.tensordot(parts, parts, axes=((0, 1), (0, 1)))
        looks = np.trace(covariance) ** 2 / (np.sum(covariance**2) + TINY)
        return Quality(trust, self.misses, max(float(looks), 1.0))

    def _outlier_trust(self) -> Floats:
        """[v]: near 0 for a dropout, a wrap or a neighbouring vessel, and near 1 for the rest."""
        misses, weights, wide = self.misses, window(self._depth), self._band.wide
        usual = np.exp(averaged(wide, np.log(misses), weights))
        usual += HARMLESS_ENERGY * averaged(wide, energy(self._flow), weights) / self._flow.shape[1]
        return (1 / (1 + (misses / (OUTLYING**2 * usual[self._band.nearest])) ** 2)).astype(np.float32)

    def noise(self, around: Patches) -> Floats:
        """[point]: the variance of a voxel's velocity along the wall in one frame, from the misses."""
        log_noise = averaged(self._band.wide, np.log(self.misses), window(self._depth))
        seen = (self._band.wide.sum(axis=1) > 0).astype(np.float32)
        for _ in range(NOISE_SMOOTHINGS):
            log_noise = averaged(around, log_noise, seen)
        return NOISE_OVER_GEOMETRIC_MEAN * np.exp(log_noise)

    def per_frame(self, around: Patches, noise: Floats) -> Floats:
        """[point, t, RAS] in mm/s per voxel: the first term's slope, refined as far as the noise allows.

        The second term and then the fine patch each add a detail, scaled by its Wiener gain.
        """
        slopes = self._in_time(self._alone * self._harmonic_gains(around, noise))
        second = self._a - self._alone, VARIANCE_BY_NORM * np.abs(self._overlap) ** 2 / self._novelty
        details = (SECOND_SIGNIFICANT, *second), (FINE_SIGNIFICANT, *self._fine_detail())
        plausible = PLAUSIBLE_DETAIL**2 * _power_around(around, slopes)
        for significant, change, variance in details:
            detail = self._in_time(change)
            from_noise = (noise * (around @ variance.mean(axis=(1, 2))))[:, None]
            gain = np.maximum(1 - significant * from_noise / _power_around(around, detail), 0)
            slopes += (gain * plausible / (plausible + from_noise))[..., None] * detail
        return slopes

    def _harmonic_gains(self, around: Patches, noise: Floats) -> Floats:
        """[point, harmonic, 1]: keeps a harmonic without signal as quiet as the steady flow.

        Inertia gives high harmonics thin layers, which magnify their noise. Without it all gains are 1.
        """
        variance = VARIANCE_BY_NORM / self._first_norm
        power = (self._alone.real**2 + self._alone.imag**2).sum(axis=-1, keepdims=True)
        signal_to_noise = summed(around, power / variance) / (noise * around.sum(axis=1))[:, None, None]
        wiener = 1 - 1 / np.maximum(signal_to_noise, 1)
        return np.maximum(wiener, np.sqrt(variance[:, :1] / variance).clip(max=1))

    def _fine_detail(self) -> tuple[np.ndarray, Floats]:
        """The change of slope that the nearest voxels ask for, and its variance under unit noise."""
        # Only an outlier that is faster than the fit could make a false maximum.
        trust = np.where(energy(self._flow) > energy(self._fitted()), self._trust, np.float32(1))
        fine, weights = self._band.fine, (trust * window(self._depth, NEAR_WINDOW))[:, None, None]
        first = summed(fine, weights * self._first)
        expected = first * self._a + summed(fine, weights * self._second) * self._b
        damped = first + FINE_DAMPING * first.mean(axis=0) + TINY
        variance = summed(fine.power(2), weights**2) / np.abs(damped) ** 2
        return (summed(fine, weights * self._flow) - expected) / damped, variance

    def _fitted(self) -> np.ndarray:
        return self._first * self._a[self._band.nearest] + self._second * self._b[self._band.nearest]

    def _in_time(self, harmonics: np.ndarray) -> Floats:
        return fft.irfft(harmonics, self._band.frames, axis=1, norm="ortho")


def _power_around(around: Patches, vectors: Floats) -> Floats:
    return around @ np.einsum("ntx,ntx->nt", vectors, vectors) + TINY
