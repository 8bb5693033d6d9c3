"""A wall that follows a segmentation of every frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from aortaflow.anatomy.wall_surface import EDGE_VOXELS, LEVEL, Contour, Wall
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.mask import Mask

# A contour shows only motion across itself. Over about an aorta's radius, that also tells how it slides.
SLIDE_SIGMA_MM = 15.0
SLIDE_CENTRES = 200
# Holds still what the contours cannot show, such as sliding along the vessel.
SLIDE_DAMPING = 0.02
SEARCH_STEPS = 6  # each of at most a voxel
FOUND_WITHIN = 0.05  # of the contour's level: a quarter of a voxel


@dataclass(frozen=True, eq=False)
class Motion:
    displacement: Floats  # [t, n, RAS] from the wall's points
    velocity: Floats  # [t, n, RAS] in mm/s; zero if the frames' times are unknown


def follow_wall(exam: Exam, wall: Wall, mask: Mask) -> Motion | None:
    """The wall's points, carried to the contour of each frame. None if the mask does not move."""
    if mask.every_frame is None:
        return None
    _check_frames(mask.every_frame, exam.frames)
    contours = [Contour.smooth(voxels, mask.grid) for voxels in mask.every_frame]
    # A raw wall lies a little off the smooth contour, and keeps that distance.
    resting = _gaps(Contour.smooth(mask.voxels, mask.grid), wall.points, wall.normals)
    slides = _slides(wall, np.stack([_gaps(each, wall.points, wall.normals) - resting for each in contours]))
    gaps = [
        _gaps(each, wall.points + slide, wall.normals) for each, slide in zip(contours, slides, strict=True)
    ]
    displacement = (slides + (np.stack(gaps) - resting)[..., None] * wall.normals).astype(np.float32)
    if exam.times_ms is None or exam.frames < 2 or np.any(np.diff(exam.times_ms) <= 0):
        return Motion(displacement, np.zeros_like(displacement))
    return Motion(displacement, np.gradient(displacement, exam.times_ms / 1000, axis=0).astype(np.float32))


def _check_frames(every_frame: Booleans, frames: int) -> None:
    if len(every_frame) != frames:
        raise InputError(f"The segmentation has {len(every_frame)} frames, but the exam has {frames}.")
    for frame, voxels in enumerate(every_frame):
        if not voxels.any():
            raise InputError(f"Frame {frame} of the segmentation is empty.")


def _gaps(contour: Contour, points: Floats, normals: Floats) -> Floats:
    """How far out along each normal the contour lies, in mm; 0 where it is out of reach."""
    voxel_mm = contour.grid.spacing_mm.mean()
    gaps = np.zeros(len(points))
    for _ in range(SEARCH_STEPS):
        excess = contour.at(points + gaps[:, None] * normals) - LEVEL
        gaps += voxel_mm * np.clip(0.8 * EDGE_VOXELS * excess, -1, 1)
    return np.where(np.abs(excess) < FOUND_WITHIN, gaps, 0)


def _slides(wall: Wall, gaps: Floats) -> Floats:
    """[t, n, RAS]: the translation of each neighbourhood that best explains its gaps (Lucas and Kanade)."""
    centres = wall.points[:: max(len(wall.points) // SLIDE_CENTRES, 1)]
    nearness = np.exp(-cdist(centres, wall.points, "sqeuclidean") / (2 * SLIDE_SIGMA_MM**2)) + 1e-30
    weights = nearness * (wall.areas_mm2 * wall.is_wall + 1e-9)
    weights /= weights.sum(axis=1, keepdims=True)
    # A vessel that widens has the same gap all round; that is no translation.
    normals = wall.normals - (weights @ wall.normals)[:, None]
    weighted = (weights[..., None] * normals).transpose(0, 2, 1)
    translations = np.linalg.solve(weighted @ normals + SLIDE_DAMPING * np.eye(3), weighted @ gaps.T)
    return np.einsum("cn,cxt->tnx", nearness / nearness.sum(axis=0), translations, optimize=True)
