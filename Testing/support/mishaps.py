"""Wrong masks, and exams that went wrong."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from aortaflow.core.grid import Grid
from support.phantoms import voxel_centres


def moved(mask, mm):
    matrix = mask.grid.ijk_to_ras.copy()
    matrix[:3, 3] += mm
    return replace(mask, grid=Grid(mask.grid.shape, matrix))


def layered(mask, layers, where=True):
    """With layers of voxels added, or taken off if negative."""
    change = ndimage.binary_dilation if layers > 0 else ndimage.binary_erosion
    voxels = change(mask.voxels, iterations=abs(layers), border_value=layers < 0)
    return replace(mask, voxels=np.where(where, voxels, mask.voxels))


def mirrored(mask, axis):
    return replace(mask, voxels=np.flip(mask.voxels, axis).copy())


def distances_mm(grid, point):
    return np.linalg.norm(voxel_centres(grid) - point, axis=1).reshape(grid.shape)


def scaled(exam, factor):
    """As if read in the wrong unit, or with the wrong VENC."""
    return replace(exam, velocity=exam.velocity * np.float32(factor), venc_mm_s=exam.venc_mm_s * factor)


def with_void(exam, centre, radius_mm, seed=0):
    """A ball without signal, where the phase is random, with an edge 4 mm wide."""
    kept = np.clip(0.5 + (distances_mm(exam.grid, centre) - radius_mm) / 4, 0.04, 1).astype(np.float32)
    lost, velocity = kept < 0.2, exam.velocity.copy()
    phases = np.random.default_rng(seed).uniform(-1, 1, (exam.frames, lost.sum(), 3))
    velocity[:, lost] = (phases * exam.venc_mm_s) @ exam.encoding
    return replace(exam, magnitude=exam.magnitude * kept, velocity=velocity)


def cropped(exam, box):
    images = {name: getattr(exam, name)[:, *box].copy() for name in ("magnitude", "velocity")}
    return replace(exam, grid=exam.grid.cropped(box), **images)


def thinned(exam, every, first=0):
    """Only every so many frames."""
    kept = {name: getattr(exam, name)[first::every].copy() for name in ("magnitude", "velocity", "times_ms")}
    return replace(exam, acquired_frames=None, **kept)
