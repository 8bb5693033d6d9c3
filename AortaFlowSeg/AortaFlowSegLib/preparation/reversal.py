"""Frames whose velocities all have the wrong sign, as when a reconstruction swaps two acquisitions."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.preparation.noise import frame_products, sample_of
from AortaFlowSegLib.preparation.offset import Offset
from AortaFlowSegLib.sampling import series_at

CLEAR_STANDARD_ERRORS = 8.0
STRONG_SHARE = 0.5  # of the strongest frame: even a leaking valve sends less back
OPPOSED = -0.5  # correlation with the frames on either side
SMOOTHER = 0.6  # of the roughness in time
LONGEST_RUN = 4
FEWEST_VOXELS = 100


def reversed_in_tissue(velocity: Floats, offset: Offset) -> list[int]:
    """The frames in which static tissue shows the opposite of its offset."""
    voxels = sample_of(offset.static, 4000)
    if offset.field is None or len(voxels) < FEWEST_VOXELS:
        return []
    expected = offset.field.reshape(-1, 3)[voxels]
    agreement = np.sum(series_at(velocity, voxels) * expected, axis=-1)
    limit = CLEAR_STANDARD_ERRORS * agreement.std(axis=1) / np.sqrt(len(voxels))
    means = agreement.mean(axis=1)
    usual = float(np.median(means))
    # The chest's own motion can outweigh a small offset, but it would not mirror it.
    return np.flatnonzero((means < -limit) & (np.abs(means + usual) < usual / 2)).tolist()


def reversed_in_flow(series: Floats) -> list[int]:
    """The run of strong frames that opposes both its neighbours, and is far smoother in time once negated."""
    frames = len(series)
    if frames < 2 * LONGEST_RUN or series.shape[1] < FEWEST_VOXELS:
        return []
    products = frame_products(series[:, :: 1 + series.shape[1] // 10_000])
    sizes = np.sqrt(np.diag(products))
    bend = np.roll(np.eye(frames), 1, axis=0) + np.roll(np.eye(frames), -1, axis=0) - 2 * np.eye(frames)
    roughness = bend @ bend * products
    found, least = [], SMOOTHER * roughness.sum()
    for start in range(frames):
        for length in range(1, LONGEST_RUN + 1):
            before, *run, after = np.arange(start - 1, start + length + 1) % frames
            across = products[before, run[0]] + products[run[-1], after]
            scale = sizes[before] * sizes[run[0]] + sizes[run[-1]] * sizes[after]
            signs = np.ones(frames)
            signs[run] = -1
            strong = sizes[run].max() > STRONG_SHARE * sizes.max()
            if strong and across < OPPOSED * scale and signs @ roughness @ signs < least:
                found, least = sorted(map(int, run)), signs @ roughness @ signs
    return found
