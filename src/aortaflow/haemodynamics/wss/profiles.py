"""No-slip velocity profiles, as a scanner with its k-space filter sees them."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy import fft, ndimage

from aortaflow.core.arrays import Floats, Integers
from aortaflow.haemodynamics.wss.band import Band

# How a scanner filtered k-space, from how alike the noise of neighbouring voxels is.
# The flow alone hardly tells: a blurred steep layer looks like a gentle one that starts further out, with as
# little as half the slope.

# With fewer frames, even the highest harmonic holds more flow than noise.
FEWEST_FRAMES = 10
LAGS = (1, 2)  # in voxels
# A phase is not linear in the signal, and the fit has errors of its own, so some of what is left over was
# never filtered. It would pass for a taper. Its share of the noise was set on phantoms.
WHITE_SHARE, WHITE_CORRELATIONS = 0.06, (-0.5, 0.0)
# A taper of 0.1 is worth 7% of the shear, and noise confuses it with 0.02 less acquired. So coarser steps of
# either would make the shear jump between like contours.
ACQUIRED, TAPERS = np.arange(400, 259, -1) / 400, np.arange(101) / 100

# No-slip profiles of unit slope at the wall, as an image would show them. Lengths are in voxels.
STEP = 0.025
DEPTHS = np.arange(-160, 240) * STEP
SPREAD = np.arange(-160, 161) * STEP
# k-space is a box, so it reaches further along a slanted normal. This is a sinc's width in the mean.
SINC_WIDTH = 0.85


@dataclass(frozen=True)
class Filter:
    acquired: float = 1.0  # the share of k-space along an axis; the rest was filled with zeros
    taper: float = 0.0  # how far a raised cosine lowers the edge of what was acquired: 1 is Hann's window

    @property
    def sigma(self) -> float:
        """The standard deviation, in voxels, of the blur that the taper adds."""
        return float(np.sqrt(self.taper / 2) / self.acquired)


UNFILTERED = Filter()


def filter_from_noise(band: Band, residual: np.ndarray) -> Filter:
    """The filter that best explains what a fit left over, [v, harmonic, RAS]."""
    if band.frames < FEWEST_FRAMES:
        return UNFILTERED
    found = _correlations(band, residual[:, -1].real)
    if found is None:
        return UNFILTERED
    misfits = np.linalg.norm(_expected_correlations() - found, axis=-1)
    row, column = np.unravel_index(misfits.argmin(), misfits.shape)
    return Filter(float(ACQUIRED[row]), float(TAPERS[column]))


def _expected_correlations() -> Floats:
    """[acquired, taper, lag]: of the differences between neighbouring voxels of filtered white noise."""
    phase = (np.arange(32) + 0.5) / 32 * np.pi
    frequency = ACQUIRED[:, None, None] * phase
    spectrum = (1 - TAPERS[:, None] * np.sin(phase / 2) ** 2) ** 2
    power = spectrum / spectrum.sum(axis=-1, keepdims=True) * (1 - np.cos(frequency))
    covariances = power @ np.cos(frequency.swapaxes(1, 2) * LAGS) + WHITE_SHARE * np.array(WHITE_CORRELATIONS)
    return covariances / (power.sum(axis=-1, keepdims=True) + WHITE_SHARE)


def _correlations(band: Band, noise: Floats) -> Floats | None:
    """As `_expected_correlations`, in blood and along the grid's axes. None without noise.

    Differences leave out the smooth part, which the fit absorbed. Their signs alone count, so that a wrap
    weighs no more than any voxel.
    """
    in_blood = band.depth > 0
    voxels, noise = band.voxels[in_blood], noise[in_blood]
    _, rows, columns = band.grid.shape
    products: dict[int, list[Floats]] = {lag: [] for lag in LAGS}
    for stride in (1, columns, rows * columns):
        paired, here, behind = np.intersect1d(voxels, voxels + stride, True, return_indices=True)
        signs = np.sign(noise[here] - noise[behind])
        for lag, found in products.items():
            _, here, behind = np.intersect1d(paired, paired + lag * stride, True, return_indices=True)
            found.append((signs[here] * signs[behind]).ravel())
    joined = [np.concatenate(each) for each in products.values()]
    if not all(each.any() for each in joined):
        return None
    return np.sin(np.pi / 2 * np.array([each[each != 0].mean() for each in joined]))


class Blur(Enum):
    """How a voxel's velocity came from the flow around its centre."""

    K_SPACE = auto()  # a scanner: the signal's spectrum is cut off
    BOX = auto()  # the signal's mean in the voxel
    PLAIN_MEAN = auto()  # the velocity's mean in the voxel, whatever the signal: resampled images
    NONE = auto()  # the velocity at the centre: CFD


@dataclass(frozen=True)
class Model:
    """What holds for a whole exam."""

    blur: Blur = Blur.K_SPACE
    # √(2ν/ω) of the first harmonic: how far the wall holds back pulsing blood. None if no inertia shows.
    stokes_layer: float | None = None
    filter: Filter = UNFILTERED

    def flow(self, band: Band) -> np.ndarray:
        """What the profiles are fitted to."""
        return band.velocity if self.blur is Blur.PLAIN_MEAN else band.blood_flow

    def profiles(self, bluntness: Floats, harmonics: int, *, times_depth: bool = False) -> np.ndarray:
        """A table [bluntness, depth, harmonic], for the bluntness κ = −u″/u′ at the wall.

        Steady flow has the slope (1 − κd/2)² at the depth d, until that reaches 0. With inertia, harmonic n
        has Stokes's profile (1 − exp(−kd))/k, where k² = κ² + 2in/δ² and δ is the Stokes layer.
        Without it one profile serves all harmonics, and the last axis has length 1.
        """
        steps = np.arange(len(DEPTHS) + len(SPREAD) - 1, dtype=np.float32)[:, None]
        depth = np.maximum(steps * STEP + np.float32(DEPTHS[0] + SPREAD[0]), 0)
        kappa = bluntness[:, None, None].astype(np.float32)
        shapes = (1 - np.maximum(1 - kappa * depth / 2, 0) ** 3) / (1.5 * kappa)
        if self.stokes_layer is not None:
            k = np.sqrt(kappa**2 + 2j * np.arange(1, harmonics, dtype=np.float32) / self.stokes_layer**2)
            shapes = np.concatenate([shapes, (1 - np.exp(-k * depth)) / k], axis=-1)
        return _blurred(shapes * depth if times_depth else shapes, _line_spread(self.blur, self.filter))


def rows_at(depth: Floats) -> Integers:
    """Where depths are in a table of profiles."""
    return np.clip(np.rint((depth - DEPTHS[0]) / STEP), 0, len(DEPTHS) - 1).astype(np.intp)


def _blurred(shapes: np.ndarray, spread: Floats) -> np.ndarray:
    """Convolved along the depth, where they overlap wholly. scipy.signal takes half a second to import."""
    size = fft.next_fast_len(shapes.shape[1])
    spectrum = fft.fft(shapes, size, axis=1) * fft.fft(spread, size)[:, None]
    blurred = fft.ifft(spectrum, axis=1)[:, len(spread) - 1 : shapes.shape[1]]
    return blurred if np.iscomplexobj(shapes) else blurred.real


def _line_spread(blur: Blur, window: Filter) -> Floats:
    if blur is Blur.NONE:
        weights = 1.0 * (SPREAD == 0)
    elif blur is Blur.K_SPACE:
        weights = (
            np.sinc(SPREAD * window.acquired / SINC_WIDTH) * np.cos(np.pi / 2 * SPREAD / SPREAD[-1]) ** 2
        )
    else:  # a cube seen at a slant is nearly a Gaussian of variance 1/12
        weights = np.exp(-6 * SPREAD**2)
    if window.taper:
        weights = ndimage.gaussian_filter1d(weights, window.sigma / STEP, mode="constant")
    return (weights / weights.sum()).astype(np.float32)
