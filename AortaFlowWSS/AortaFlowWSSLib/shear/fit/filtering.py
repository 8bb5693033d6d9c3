"""How a scanner filtered k-space, from how alike the noise of neighbouring voxels is.

The flow alone hardly tells: a blurred steep layer looks like a gentle one that starts further out, with as
little as half the slope.
"""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowWSSLib.shear.fit.band import Band

# With fewer frames, even the highest harmonic holds more flow than noise.
FEWEST_FRAMES = 10
LAGS = (1, 2)  # in voxels
# A phase is not linear in the signal, and the fit has errors of its own, so some of what is left over was
# never filtered. It would pass for a taper. Its share of the noise was set on phantoms.
WHITE_SHARE, WHITE_CORRELATIONS = 0.06, (-0.5, 0.0)


@dataclass(frozen=True)
class Filter:
    acquired: float = 1.0  # the share of k-space along an axis; the rest was filled with zeros
    taper: float = 0.0  # how far a raised cosine lowers the edge of what was acquired: 1 is Hann's window

    @property
    def sigma(self) -> float:
        """The standard deviation, in voxels, of the blur that the taper adds."""
        return float(np.sqrt(self.taper / 2) / self.acquired)


UNFILTERED = Filter()
# A taper of 0.1 is worth 7% of the shear, and noise confuses it with 0.02 less acquired. So coarser steps of
# either would make the shear jump between like contours.
ACQUIRED, TAPERS = np.arange(400, 259, -1) / 400, np.arange(101) / 100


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
