"""How a scanner filtered k-space, from how alike the noise of neighbouring voxels is.

The flow alone hardly tells: a blurred steep layer looks like a gentle one that starts further out, with as
little as half the slope.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowWSSLib.shear.fit.band import Band

# With fewer frames, even the highest harmonic holds more flow than noise.
FEWEST_FRAMES = 10
LAGS = (1, 2)  # in voxels


@dataclass(frozen=True)
class Filter:
    acquired: float = 1.0  # the share of k-space along an axis; the rest was filled with zeros
    taper: float = 0.0  # how far a raised cosine lowers the edge of what was acquired: 1 is Hann's window

    @property
    def sigma(self) -> float:
        """The standard deviation, in voxels, of the blur that the taper adds."""
        return float(np.sqrt(self.taper / 2) / self.acquired)

    def correlations(self) -> Floats:
        """Of the differences between neighbouring voxels of filtered white noise, at each lag."""
        phase = (np.arange(32) + 0.5) / 32 * np.pi
        frequency = phase * self.acquired
        power = (1 - self.taper * np.sin(phase / 2) ** 2) ** 2 * (1 - np.cos(frequency))
        return np.cos(np.outer(LAGS, frequency)) @ power / power.sum()


UNFILTERED = Filter()
# A taper of 0.1 is worth 7% of the shear, so coarser steps would make it jump between like contours.
FILTERS = tuple(
    Filter(acquired / 20, taper / 100) for acquired, taper in product(range(20, 12, -1), range(101))
)


def filter_from_noise(band: Band, residual: np.ndarray) -> Filter:
    """The filter that best explains what a fit left over, [v, harmonic, RAS]."""
    if band.frames < FEWEST_FRAMES:
        return UNFILTERED
    found = _correlations(band, residual[:, -1].real)
    if found is None:
        return UNFILTERED
    return min(FILTERS, key=lambda each: float(np.linalg.norm(each.correlations() - found)))


def _correlations(band: Band, noise: Floats) -> Floats | None:
    """As `Filter.correlations`, in blood and along the grid's axes. None without noise.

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
