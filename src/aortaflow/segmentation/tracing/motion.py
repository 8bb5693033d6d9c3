"""The wall in another frame: the systolic wall, shifted and widened until the magnitudes match."""

import numpy as np
from scipy import ndimage, special

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import Grid
from aortaflow.core.sampling import values_at
from aortaflow.segmentation.tracing.tube import ANGLES, Tube

ACROSS_MM = np.arange(-4.5, 4.6, 1.5)  # the profile through the wall that is compared
SMOOTHING_MM = 1.5
SMOOTHING_STATIONS = 4
ROUNDS = 4
# Widening, and a shift along each of the section's two axes.
MODES = np.column_stack([np.ones_like(ANGLES), np.cos(ANGLES), np.sin(ANGLES)])
# As if every sample also saw this gradient stand still: where no edge shows, the wall stays.
STIFFNESS_PER_MM = 0.012
FARTHEST_MM = 5.0


def moved_wall(tube: Tube, grid: Grid, before: Floats, after: Floats) -> Tube:
    """From one magnitude image to another, by Gauss–Newton steps per station (Lucas and Kanade).

    A fourth unknown, the blood's change in brightness, keeps inflow from passing for distension.
    """
    before, after = (
        ndimage.gaussian_filter(each, SMOOTHING_MM / grid.spacing_mm) for each in (before, after)
    )

    def profiles(image: Floats, radii: Floats) -> Floats:
        return values_at(image, grid, tube.at(radii[..., None] + ACROSS_MM))

    def pooled(per_station: Floats) -> Floats:
        return ndimage.gaussian_filter1d(per_station, SMOOTHING_STATIONS, axis=0, mode="nearest")

    wanted = profiles(before, tube.radii)
    blood = pooled(wanted[..., 0].mean(axis=1))[:, None, None] + 1e-12
    wanted = wanted / blood
    slope = np.gradient(wanted, ACROSS_MM, axis=-1)
    inside = np.broadcast_to(special.ndtr(-ACROSS_MM / (2 * SMOOTHING_MM)), slope.shape)
    effects = np.concatenate([slope[..., None] * MODES[:, None], inside[..., None]], axis=-1).reshape(
        len(tube), -1, 4
    )
    stiffness = effects.shape[1] * STIFFNESS_PER_MM**2 * np.eye(4)
    normal = pooled(effects.swapaxes(1, 2) @ effects) + stiffness
    amounts = np.zeros((len(tube), 4))
    for _ in range(ROUNDS):
        found = (
            profiles(after, tube.radii + amounts[:, :3] @ MODES.T) / blood
            + amounts[:, 3, None, None] * inside
        )
        pull = pooled(np.einsum("nmp,nm->np", effects, (wanted - found).reshape(len(tube), -1)))
        amounts += np.linalg.solve(normal, (pull - amounts @ stiffness)[..., None])[..., 0]
    shift = np.clip(pooled(amounts[:, :3]) @ MODES.T, -FARTHEST_MM, FARTHEST_MM)
    return tube.with_radii(np.maximum(tube.radii + shift, tube.radii / 2))
