"""No-slip profiles of unit slope at the wall, as an image would show them. Lengths are in voxels."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy import fft, ndimage

from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowWSSLib.shear.fit.band import Band
from AortaFlowWSSLib.shear.fit.filtering import UNFILTERED, Filter

STEP = 0.025
DEPTHS = np.arange(-160, 240) * STEP
SPREAD = np.arange(-160, 161) * STEP
# k-space is a box, so it reaches further along a slanted normal. This is a sinc's width in the mean.
SINC_WIDTH = 0.85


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
