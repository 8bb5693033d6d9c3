"""WSS by our own `fit` estimator: the slope at the wall of a no-slip profile fitted to each frame."""

from functools import cached_property

import numpy as np
from scipy import fft

from aortaflow.anatomy.wall_surface import Motion, Wall, tangential
from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.haemodynamics.wss.band import WIDE_PATCH, Band, energy, gather_band, window
from aortaflow.haemodynamics.wss.layer import BLUNTNESS, HARMONICS, Layer, LayerSearch, Quality
from aortaflow.haemodynamics.wss.patches import (
    TINY,
    Patches,
    averaged,
    normalised,
    patches,
    summed,
    thinned,
    voxel_size_mm,
)
from aortaflow.haemodynamics.wss.profiles import Model, filter_from_noise, rows_at

TABULATED = np.geomspace(BLUNTNESS[0], BLUNTNESS[-1], 64)
# A detail counts once its local power is this many times what noise alone would give it. The finer it is,
# the fewer voxels it rests on, and the further chance takes it.
SECOND_SIGNIFICANT, PEAK_SIGNIFICANT = 2.0, 3.0
# Smoothing twice takes about as much off a peak as smoothing once did (Tukey's twicing). The shift and the
# bluntness are smooth too, and take about half as much again.
PEAK_RESTORED = 1.5
# The share of a Gaussian patch's noise that smoothing it again removes: 1 − 2 × 2/3 + 1/2.
PEAK_NOISE = 1 / 6
# A detail is rarely larger than this share of the slope. Where its noise is, it is chance.
PLAUSIBLE_DETAIL = 0.5
# A voxel that misses the fit by this many times its neighbours' miss counts half.
OUTLYING = 3.0
# ... and a miss under 3% of the flow's speed is never outlying.
HARMLESS_ENERGY = 1e-3
# With Gaussian weights, a fit's variance under unit noise is about this over the weighted norm of its term.
VARIANCE_BY_NORM = 0.5
NOISE_SMOOTHINGS = 6  # spread the estimate of noise over about three voxels
# Squared noise is skewed, so its geometric mean, which outliers hardly move, is a little low.
NOISE_OVER_GEOMETRIC_MEAN = 1.2

# Marching cubes on the exam's own grid gives 1.5 points per voxel's face. Many more only cost time.
DENSEST_POINTS = 3.0
THINNED_SPACING, THINNED_SIGMA = 0.9, 0.6  # in voxels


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
        self._band, self._flow = band, flow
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
        return energy(self._residual) / self._flow.shape[1] + TINY

    def quality(self) -> Quality:
        trust, left_over = self._outlier_trust(), self._residual
        residual = left_over[:, :HARMONICS] * (trust * window(self._depth))[:, None, None]
        # Noise is new in every frame, but a profile's own error repeats. The participation ratio of the
        # residual's covariance over time counts what is new.
        parts = np.concatenate([residual.real, residual.imag], axis=1).swapaxes(1, 2).astype(float)
        covariance = np.tensordot(parts, parts, axes=((0, 1), (0, 1)))
        looks = np.trace(covariance) ** 2 / (np.sum(covariance**2) + TINY)
        return Quality(trust, self.misses, max(float(looks), 1.0), filter_from_noise(self._band, left_over))

    def _outlier_trust(self) -> Floats:
        """[v]: near 0 for a dropout, a wrap or a neighbouring vessel, and near 1 for the rest."""
        misses, weights, wide = self.misses, window(self._depth), self._band.wide
        usual = np.exp(averaged(wide, np.log(misses), weights))
        usual += HARMLESS_ENERGY * self._patch_energy / self._flow.shape[1]
        return (1 / (1 + (misses / (OUTLYING**2 * usual[self._band.nearest])) ** 2)).astype(np.float32)

    def noise(self, around: Patches) -> Floats:
        """[point]: the variance of a voxel's velocity along the wall in one frame, from the misses."""
        log_noise = averaged(self._band.wide, np.log(self.misses), window(self._depth))
        for _ in range(NOISE_SMOOTHINGS):
            log_noise = around @ log_noise
        return NOISE_OVER_GEOMETRIC_MEAN * np.exp(log_noise)

    def per_frame(self, around: Patches, noise: Floats) -> Floats:
        """[point, t, RAS] in mm/s per voxel: the first term's slope, refined as far as the noise allows.

        The second term and the peaks that the patch flattened add detail, each scaled by its Wiener gain.
        """
        slopes = self._in_time(self._alone * self._harmonic_gains(around, noise))
        plausible = PLAUSIBLE_DETAIL**2 * _power_around(around, slopes)

        def believed(detail: Floats, variance: Floats, significant: float) -> Floats:
            found = _power_around(around, detail)
            from_noise = (noise * (around @ variance.mean(axis=(1, 2))))[:, None]
            gain = np.maximum(1 - significant * from_noise / found, 0) * plausible / (plausible + from_noise)
            return gain[..., None] * detail

        second = self._in_time(self._a - self._alone)
        variance = VARIANCE_BY_NORM * np.abs(self._overlap) ** 2 / self._novelty
        slopes += believed(second, variance, SECOND_SIGNIFICANT)
        peaks = PEAK_RESTORED * self._in_time(self._alone - summed(around, self._alone))
        variance = PEAK_RESTORED**2 * PEAK_NOISE * VARIANCE_BY_NORM / self._first_norm
        return slopes + believed(peaks, variance, PEAK_SIGNIFICANT)

    def _harmonic_gains(self, around: Patches, noise: Floats) -> Floats:
        """[point, harmonic, 1]: keeps a harmonic without signal as quiet as the steady flow.

        Inertia gives high harmonics thin layers, which magnify their noise. Without it all gains are 1.
        """
        variance = VARIANCE_BY_NORM / self._first_norm
        if variance.shape[1] == 1:
            return np.ones_like(variance)
        power = (self._alone.real**2 + self._alone.imag**2).sum(axis=-1, keepdims=True)
        signal_to_noise = summed(around, power / variance) / noise[:, None, None]
        wiener = 1 - 1 / np.maximum(signal_to_noise, 1)
        return np.maximum(wiener, np.sqrt(variance[:, :1] / variance).clip(max=1))

    @cached_property
    def _patch_energy(self) -> Floats:
        return averaged(self._band.wide, energy(self._flow), window(self._depth))

    @cached_property
    def _residual(self) -> np.ndarray:
        left = self._flow - self._first * self._a[self._band.nearest]
        left -= self._second * self._b[self._band.nearest]
        return left

    def _in_time(self, harmonics: np.ndarray) -> Floats:
        return fft.irfft(harmonics, self._band.frames, axis=1, norm="ortho")


def _power_around(around: Patches, vectors: Floats) -> Floats:
    return around @ np.einsum("ntx,ntx->nt", vectors, vectors) + TINY


class Fit:
    """Gathers the voxels, and finds the outliers, the noise and the model, which hold for any contour."""

    def __init__(self, exam: Exam, wall: Wall, motion: Motion | None, *, may_shift: bool) -> None:
        self._normals = wall.normals
        wall, motion, self._to_all = _thinned(wall, motion, exam.grid)
        self._band = band = gather_band(exam, wall, motion)
        self._around = normalised(
            patches(wall.points, wall.points, WIDE_PATCH * band.voxel_mm) * wall.is_wall
        )
        self._search = LayerSearch(band, wall, exam.grid, may_shift=may_shift)
        self._quality = Quality(np.ones_like(band.depth), np.zeros_like(band.depth))
        self._use(Model())
        draft = self._slopes(band.depth)[0]
        self._quality = draft.quality()
        self._noise = draft.noise(self._around)
        self._use(self._search.best_model(self._quality))

    def rates_and_shift(self, *, offset_mm: float = 0.0) -> tuple[Floats, Floats]:
        """Shear rates [t, n, RAS] in 1/s and the wall's shift [n] in mm, for a contour moved outward."""
        voxel_mm = self._band.voxel_mm
        slopes, layer = self._slopes(self._band.depth + offset_mm / voxel_mm)
        per_voxel, shift = slopes.per_frame(self._around, self._noise), layer.shift
        if self._to_all is not None:
            per_voxel, shift = summed(self._to_all, per_voxel), summed(self._to_all, shift)
        return tangential(per_voxel.swapaxes(0, 1) / voxel_mm, self._normals), shift * voxel_mm

    def _use(self, model: Model) -> None:
        self._model = model
        self._flow = model.flow(self._band)
        self._profiles = Profiles(model, self._flow.shape[1])

    def _slopes(self, depth: Floats) -> tuple[Slopes, Layer]:
        layer = self._search.layer(self._model, depth, self._quality)
        return Slopes(self._band, self._flow, self._profiles, depth, layer, self._quality.trust), layer


def _thinned(wall: Wall, motion: Motion | None, grid: Grid) -> tuple[Wall, Motion | None, Patches | None]:
    """Fewer points of a wall from a fine mask, and the matrix that interpolates from them to all."""
    voxel_mm = voxel_size_mm(grid)
    if wall.areas_mm2.mean() * DENSEST_POINTS > voxel_mm**2:
        return wall, motion, None
    few, motion = thinned(wall, motion, grid, THINNED_SPACING * voxel_mm)
    to_all = normalised(patches(wall.points, few.points, THINNED_SIGMA * voxel_mm) * few.is_wall)
    return few, motion, to_all
