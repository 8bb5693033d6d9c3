"""The CFD aorta of WSSNet (Edward Ferdian, MIT licence), from the optional validation data."""

import h5py
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from support.shared import SHARED

VISCOSITY_CP = 4.0


def cfd_aorta():
    """Its exam, with a uniform magnitude since it has none, and its mask with the holes filled."""
    with h5py.File(SHARED / "public" / "cfd-aorta-grid.h5") as file:
        velocity = 1000 * np.stack([file[name][()].transpose(0, 3, 2, 1) for name in "uvw"], axis=-1)
        matrix = np.diag([*file["dx"][0].astype(float), 1])
        matrix[:3, 3] = file["origin"][0]
        voxels = ndimage.binary_fill_holes(file["mask"][0].T)
    grid = Grid(voxels.shape, matrix)
    exam = Exam(grid=grid, magnitude=np.ones(velocity.shape[:4], np.float32), velocity=velocity)
    return exam, Mask(grid=grid, voxels=voxels)


def against_cfd(wall, shear, frame, *, averaged_mm=0.0):
    """Correlation and relative bias, between each point of the true wall and the nearest of ours.

    The reference is a parabola through trilinear samples of the same grid, so it has that grid's moiré and
    dropouts. `averaged_mm` is the radius over which to average them out of it.
    """
    with h5py.File(SHARED / "public" / "cfd-aorta-wall.h5") as file:
        points, truth = file["xyz0"][0].reshape(-1, 3), np.abs(file["wss_clean"][frame].ravel())
    truth = np.array([truth[near].mean() for near in KDTree(points).query_ball_point(points, averaged_mm)])
    nearest = KDTree(wall.points).query(points)[1]
    kept = shear.is_wall[nearest]
    found = np.linalg.norm(shear.vectors_pa[frame, nearest], axis=1)
    return np.corrcoef(found[kept], truth[kept])[0, 1], found[kept].mean() / truth[kept].mean() - 1
