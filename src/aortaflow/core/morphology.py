"""Morphology in millimetres. A vessel that leaves the image is taken to go on."""

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.grid import Grid

CRUMB_SHARE = 0.05  # of the largest piece
DISTANCE_SMOOTHING_VOXELS = 0.8
PAST_WALL_VOXELS = 0.3  # how far beyond a curved wall the nearest voxel of the other side lies


def large_pieces(voxels: Booleans, *, share: float = CRUMB_SHARE) -> Booleans:
    """The connected pieces with at least that share of the largest one's volume."""
    labels, _ = ndimage.label(voxels)
    sizes = np.bincount(labels[voxels], minlength=1)
    return (sizes >= max(share * sizes.max(), 1))[labels]


def without_cavities(voxels: Booleans) -> Booleans:
    """A hole that a mask encloses is a flaw of the mask, and its surface is no wall."""
    spaces, _ = ndimage.label(np.pad(~voxels, 1, constant_values=True))
    return spaces[1:-1, 1:-1, 1:-1] != spaces[0, 0, 0]


def filled(voxels: Booleans, grid: Grid) -> Booleans:
    """The same, looking only in the box around the voxels."""
    box, result = grid.box_around(voxels), voxels.copy()
    result[box] = without_cavities(voxels[box])
    return result


def opened(voxels: Booleans, grid: Grid, radius_mm: float) -> Booleans:
    """What a ball can reach from inside."""
    if not voxels.any():
        return voxels
    steps = grid.spacing_mm
    # Without the allowance, rounding would decide whether a ball of 3 mm reaches a voxel 3 mm away.
    radius_mm *= 1.001
    offsets = np.ix_(*(np.arange(-(radius_mm // step), radius_mm // step + 1) * step for step in steps))
    ball = sum(offset**2 for offset in offsets) <= radius_mm**2
    box = grid.box_around(voxels, margin_mm=float(steps.max()))
    inside, result = voxels[box], np.zeros_like(voxels)
    centres = ndimage.binary_erosion(inside, ball, mask=inside, border_value=1)
    result[box] = ndimage.binary_dilation(centres, ball, mask=inside)
    return result


def grown(voxels: Booleans, grid: Grid, distance_mm: float) -> Booleans:
    """The wall moved outward, or inward if negative, also by less than a voxel."""
    if not distance_mm or not voxels.any():
        return voxels
    box = grid.box_around(voxels, margin_mm=abs(distance_mm) + 3 * float(grid.spacing_mm.max()))
    depth, result = _smooth_depth(voxels[box], grid.spacing_mm), voxels.copy()
    # Smoothing shrinks a vessel, so the wall's level is the one that keeps the volume.
    moved = depth > np.quantile(depth, 1 - voxels[box].mean()) - distance_mm
    result[box] = voxels[box] | moved if distance_mm > 0 else voxels[box] & moved
    return result


def _smooth_depth(voxels: Booleans, spacing_mm: Floats) -> Floats:
    inward, outward = (ndimage.distance_transform_edt(side, spacing_mm) for side in (voxels, ~voxels))
    depth = np.where(voxels, 1, -1) * (inward + outward - PAST_WALL_VOXELS * spacing_mm.min())
    return ndimage.gaussian_filter(depth, DISTANCE_SMOOTHING_VOXELS, mode="nearest")
