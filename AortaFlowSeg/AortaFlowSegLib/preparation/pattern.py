"""The flow of systole as one smooth, coarse vector field."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.geometry import lengths
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.preparation.blocks import Blocks
from AortaFlowSegLib.preparation.noise import frame_products

BLOCK_MM = 4.0
SMOOTHING_MM = 4.0  # hides partial volume at the wall, yet keeps neighbouring arteries apart
FLOWING_SHARE = 0.12  # of the fast flow
FAST_PERCENTILE = 90
FLOW_CORRELATION = 0.4  # between successive frames; even ten frames of a heartbeat give more


@dataclass(frozen=True, eq=False)
class Pattern:
    grid: Grid
    vectors: Floats  # [k, j, i, RAS], scaled so that fast flow is 1

    @property
    def speed(self) -> Floats:
        return lengths(self.vectors)

    def mapped(self, matrix: Floats) -> Self:
        return replace(self, vectors=self.vectors @ matrix.T.astype(np.float32))

    def gradient(self, image: Floats) -> Floats:
        """Of an image [k, j, i, ...] on this grid: [k, j, i, ..., RAS], per mm."""
        steps = [ndimage.correlate1d(image, [-0.5, 0, 0.5], axis, mode="nearest") for axis in range(3)]
        return np.stack(steps, axis=-1) @ np.linalg.inv(self.grid.steps).T.astype(np.float32)


def flow_pattern(grid: Grid, region: Booleans, series: Floats, weights: Floats) -> Pattern:
    """The region's velocities [t, n, 3], summed over time with the weights of their main waveform.

    Any such sum conserves mass. Its sign is that of the net flow. `weights` [n] fade doubtful voxels.
    """
    weights = weights * np.square(_continuity(series))
    step = 1 + len(weights) // 10_000
    waveform = np.linalg.eigh(frame_products(series[:, ::step] * weights[::step, None]))[1][:, -1]
    # Flow to and fro has no net direction; its first strong beat then counts as forward.
    first = waveform[np.argmax(np.abs(waveform) > 0.5 * np.abs(waveform).max())]
    waveform *= np.copysign(1, waveform.sum() + 0.1 * first)
    fine = np.zeros((*grid.shape, 3), np.float32)
    fine[region] = np.tensordot(waveform.astype(np.float32), series, 1) * weights[:, None]
    blocks = Blocks.of(grid, BLOCK_MM, fewest=8)
    sigma = np.minimum(SMOOTHING_MM / blocks.grid.spacing_mm, 1.5)
    means = blocks.sums(fine) / blocks.sums(np.ones(grid.shape, bool))[..., None]
    pattern = Pattern(blocks.grid, ndimage.gaussian_filter(means, (*sigma, 0), mode="nearest", truncate=2.5))
    speeds = pattern.speed[blocks.sums(region) > 0]
    fast = float(np.percentile(speeds, FAST_PERCENTILE)) if len(speeds) else 0.0
    return replace(pattern, vectors=pattern.vectors / (fast or 1.0))


def _continuity(series: Floats) -> Floats:
    """Per voxel, from 0 where successive frames are unrelated, as in a ghost, to 1 in flow."""
    energy = np.einsum("tnc,tnc->nc", series, series).sum(axis=1)
    correlation = np.einsum("tnc,tnc->nc", series[1:], series[:-1]).sum(axis=1) / np.maximum(energy, 1e-12)
    if not len(energy) or np.percentile(correlation, FAST_PERCENTILE) < FLOW_CORRELATION:
        return np.ones_like(energy)  # too few frames to tell
    return np.clip(correlation / FLOW_CORRELATION, 0, 1)
