"""Masks of shapes whose centreline is known in closed form."""

import numpy as np
from scipy.spatial.transform import Rotation

from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask

ARCH_RADIUS = 35.0
ASCENDING_LENGTH = 50.0
VALVE = np.array([0, ARCH_RADIUS, -ASCENDING_LENGTH])


def grid_over(low, high, spacing):
    spacing = np.broadcast_to(spacing, 3)
    matrix = np.diag([*spacing, 1.0])
    matrix[:3, 3] = np.array(low) + 0.37
    i, j, k = np.ceil((np.array(high) - low) / spacing).astype(int).tolist()
    return Grid((k, j, i), matrix)


def coordinates(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


def crook(*, spacing=2.0, descending_length=180.0, ascending_radius=15.0, descending_radius=11.0):
    """A straight anterior limb, half a torus above the origin, and a straight posterior limb."""
    grid = grid_over((-34, -60, -max(descending_length, ASCENDING_LENGTH) - 12), (34, 75, 110), spacing)
    x, y, z = np.moveaxis(coordinates(grid), -1, 0)
    radius = np.interp(np.arctan2(np.maximum(z, 0), y), (0, np.pi), (ascending_radius, descending_radius))
    off_axis = np.hypot(x, np.hypot(y, np.maximum(z, 0)) - ARCH_RADIUS)
    floor = np.where(y > 0, -ASCENDING_LENGTH, -descending_length)
    return Mask(grid=grid, voxels=(off_axis < radius) & (z > floor))


def cylinder(*, radius=10.0, length=80.0, axis=(0.3, 0.2, 0.93), spacing=2.0, centre=(0, 0, 0)):
    grid = grid_over((-36, -36, -56), (36, 36, 56), spacing)
    points, axis = coordinates(grid) - centre, np.array(axis) / np.linalg.norm(axis)
    along = points @ axis
    off_axis = np.linalg.norm(points - along[..., None] * axis, axis=-1)
    return Mask(grid=grid, voxels=(off_axis < radius) & (np.abs(along) < length / 2))


def turned(mask, degrees):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return Mask(grid=Grid(mask.grid.shape, matrix @ mask.grid.ijk_to_ras), voxels=mask.voxels)
