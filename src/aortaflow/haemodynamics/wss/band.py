"""The voxels near a wall: how deep each lies, and the flow along the wall that it holds."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage
from scipy.spatial import KDTree

from aortaflow.anatomy.wall_surface import Motion, Wall, tangential
from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.core.sampling import series_at
from aortaflow.haemodynamics.wss.patches import BRIGHTEST, TINY, Patches, patches, summed, voxel_size_mm

# A voxel's weight rises and falls linearly between these depths. Blur carries signal a voxel past the wall.
WINDOW = (-1.6, -1.0, 1.5, 3.0)
# The band is this much thicker than the window on either side, so that the wall can shift.
SLACK = 0.6
# The standard deviation along the wall. At 2 mm, a patch is 5 mm across at half its height.
WIDE_PATCH = 1.1
# Between these depths a voxel becomes pure blood, and its magnitude no longer tells a share of blood.
PURE_BLOOD = (1.5, 2.5)


def energy(vectors: np.ndarray) -> Floats:
    """The sum of squared magnitudes over all axes but the first."""
    parts = np.ascontiguousarray(vectors).reshape(len(vectors), -1).view(vectors.real.dtype)
    return np.einsum("vx,vx->v", parts, parts)


@dataclass(frozen=True, kw_only=True, eq=False)
class Band:
    grid: Grid
    voxels: Integers  # [v]: flat indices in the grid
    voxel_mm: float
    frames: int
    moving: bool  # the voxels were interpolated to follow the wall
    depth: Floats  # [v], inside the contour
    nearest: Integers  # [v]: the wall's point
    velocity: np.ndarray  # [v, harmonic, RAS]: along the wall, transformed over the frames
    # The same of velocity times the share of blood's signal, which is the blood's own velocity, blurred.
    # It does not depend on how bright the surroundings are, and lung adds little noise to it.
    blood_flow: np.ndarray
    wide: Patches  # [point, v]


def gather_band(exam: Exam, wall: Wall, motion: Motion | None) -> Band:
    voxel_mm = voxel_size_mm(exam.grid)
    index = _voxels_near(exam.grid, wall.points[wall.is_wall], (WINDOW[-1] + SLACK) * voxel_mm)
    centres = exam.grid.to_ras(index)
    nearest = KDTree(wall.points, balanced_tree=False).query(centres, workers=-1)[1]
    depth = ((wall.points[nearest] - centres) * wall.normals[nearest]).sum(axis=1) / voxel_mm
    kept = wall.is_wall[nearest] & (depth > WINDOW[0] - SLACK) & (depth < WINDOW[-1] + SLACK)
    index, centres, nearest, depth = index[kept], centres[kept], nearest[kept], depth[kept]
    voxels = np.ravel_multi_index(tuple(index.T), exam.grid.shape)
    if motion is None:
        magnitude, velocity = series_at(exam.magnitude, voxels), series_at(exam.velocity, voxels)
    else:
        magnitude, velocity = _moving_with_wall(exam, centres, motion.displacement[:, nearest])
        velocity -= motion.velocity[:, nearest]
    magnitude, velocity = (np.ascontiguousarray(each.swapaxes(0, 1)) for each in (magnitude, velocity))
    # A voxel belongs where its normal meets the wall, so a patch never reaches across the lumen.
    feet = centres + voxel_mm * depth[:, None] * wall.normals[nearest]
    wide = patches(wall.points, feet, WIDE_PATCH * voxel_mm)
    along_wall = tangential(velocity, wall.normals[nearest, None])
    return Band(
        grid=exam.grid,
        voxels=voxels,
        voxel_mm=voxel_mm,
        frames=exam.frames,
        moving=motion is not None,
        depth=depth.astype(np.float32),
        nearest=nearest,
        velocity=_harmonics(along_wall),
        blood_flow=_harmonics(along_wall * _blood_share(magnitude, depth, wide, nearest)[..., None]),
        wide=wide,
    )


def window(depth: Floats) -> Floats:
    return np.interp(depth, WINDOW, (0, 1, 1, 0)).astype(np.float32)


def _voxels_near(grid: Grid, points: Floats, reach_mm: float) -> Integers:
    """Indices [v, (k, j, i)] of the voxels within about a distance of any point."""
    touched = np.zeros(grid.shape, bool)
    touched[grid.nearest_voxels(points)] = True
    box = grid.box_around(touched, margin_mm=reach_mm)
    distance = ndimage.distance_transform_edt(~touched[box], sampling=grid.spacing_mm)
    return np.argwhere(distance <= reach_mm) + np.array([side.start for side in box])


def _moving_with_wall(exam: Exam, centres: Floats, displacement: Floats) -> tuple[Floats, Floats]:
    """Magnitude [t, v] and velocity [t, v, RAS] by cubic splines, since linear interpolation would blur."""
    samples = np.empty((exam.frames, len(centres), 4), np.float32)
    for frame, moved in enumerate(displacement):
        index = np.clip(exam.grid.to_index(centres + moved), 0, np.array(exam.grid.shape) - 1)
        first = np.maximum(index.min(axis=0).astype(int) - 2, 0)
        box = tuple(map(slice, first, index.max(axis=0).astype(int) + 4))
        for channel, image in enumerate([exam.magnitude[frame], *np.moveaxis(exam.velocity[frame], -1, 0)]):
            samples[frame, :, channel] = ndimage.map_coordinates(image[box], (index - first).T, mode="mirror")
    return samples[..., 0], samples[..., 1:]


def _blood_share(magnitude: Floats, depth: Floats, wide: Patches, nearest: Integers) -> Floats:
    """[v, t]: each magnitude over that of the blood beside it in that frame."""
    deep = np.interp(depth, (0, *PURE_BLOOD), (1e-4, 0.1, 1)).astype(np.float32)[:, None]
    blood = (summed(wide, deep * magnitude) / (wide @ deep + TINY))[nearest]
    share = np.divide(magnitude, blood, out=np.ones_like(blood), where=blood > 0).clip(0, BRIGHTEST)
    return share + (1 - share) * np.interp(depth, PURE_BLOOD, (0, 1)).astype(np.float32)[:, None]


def _harmonics(flow: Floats) -> np.ndarray:
    return fft.rfft(flow.astype(np.float32, copy=False), axis=1, norm="ortho")
