"""The level set's contour for given parameters."""

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.mask import Mask
from aortaflow.segmentation.level_set.fields import EPSILON_OVER_DELTA, LevelSetFields, heaviside
from aortaflow.segmentation.parameters import LevelSetParameters
from aortaflow.segmentation.tracing.aorta import SLACK_MM

# A front whose speed does not depend on its shape, found by fast marching.

# Slower than this, a front crosses no voxel in the 1,000 iterations allowed.
STILL = 1e-3
TOO_SLOW = 1e-9


def march(seeds: Booleans, speed: Floats, spacing_mm: Floats, *, reach_mm: float) -> Booleans:
    """The inside of φ_t = −F |∇φ|, once a front of F = 1 has moved `reach_mm`.

    No front crosses F = 0, so growth where F > 0 and retreat where F < 0 are separate problems.
    """
    gained = _reached(seeds, speed, spacing_mm, reach_mm)
    lost = _reached(~seeds, -speed, spacing_mm, reach_mm)
    return (seeds | gained) & ~lost


def _reached(start: Booleans, speed: Floats, spacing_mm: Floats, reach_mm: float) -> Booleans:
    """The voxels outside `start` that its front reaches."""
    import SimpleITK as sitk

    passable = ~start & (speed > STILL)
    first = passable & ndimage.binary_dilation(start)
    if not first.any():
        return first
    image = sitk.GetImageFromArray(np.where(passable, speed, np.float32(TOO_SLOW)))
    image.SetSpacing(spacing_mm[::-1].tolist())
    marcher = sitk.FastMarchingImageFilter()
    marcher.SetTrialPoints(np.argwhere(first)[:, ::-1].tolist())
    # The front starts between two voxels, so half a step from the first that it meets.
    marcher.SetInitialTrialValues((spacing_mm.min() / 2 / speed[first]).tolist())
    marcher.SetStoppingValue(reach_mm)
    return passable & (sitk.GetArrayFromImage(marcher.Execute(image)) <= reach_mm)


STEP_VOXELS = 0.4
# At an edge weight of 1, lying this far inside the traced wall is worth the automatic δ.
EDGE_MM = 0.5
CURVATURE_MM = 2.5  # the blur at a weight of 1


def run_level_set(fields: LevelSetFields, parameters: LevelSetParameters) -> Mask:
    """φ_t = (w R − χ) |∇φ| from the thresholded angiogram, then a spell of motion by curvature.

    The mask lies on a box of the exam's grid.
    """
    grid = fields.exam.grid.cropped(fields.box(guided=parameters.follow_aorta))
    reach_mm = parameters.iterations * STEP_VOXELS * float(grid.spacing_mm.min())
    start, speed = seeds(fields, parameters), front_speed(fields, parameters)
    if not parameters.follow_aorta:
        # In the paper the angiogram also keeps the front out of noise, which is often faster than δ.
        image, otsu = fields.angiogram(parameters.gamma, guided=False)
        speed = np.where(start | (image > otsu), speed, np.float32(0))
    voxels = march(start, speed, grid.spacing_mm, reach_mm=reach_mm)
    if parameters.curvature_weight:
        # Blurring by σ and cutting at ½ is mean curvature flow for a time σ²/2 (Merriman, Bence and Osher).
        sigma = CURVATURE_MM * np.sqrt(parameters.curvature_weight) / grid.spacing_mm
        voxels = ndimage.gaussian_filter(voxels, sigma, output=np.float32, mode="nearest", truncate=3) > 0.5
    return Mask(grid=grid, voxels=voxels, frame=fields.frame, method="level-set")


def seeds(fields: LevelSetFields, parameters: LevelSetParameters) -> Booleans:
    image, otsu = fields.angiogram(parameters.gamma, guided=parameters.follow_aorta)
    bright = image > _given(parameters.seed_threshold, otsu)
    if not parameters.follow_aorta:
        return bright
    # The axis is a seed too, since the angiogram fades with distance from the coils.
    return (bright & (fields.frame_course.depth_mm > 0)) | fields.course.on_axis


def front_speed(fields: LevelSetFields, parameters: LevelSetParameters) -> Floats:
    """χ − w R, positive outward. Near the traced wall, χ = H(|v| + edge − δ)."""
    guided, wall_mm_s = parameters.follow_aorta, fields.wall_speed_mm_s
    excess = fields.speed(guided=guided) - 10 * _given(parameters.delta_cm_s, wall_mm_s / 10)
    if guided:
        excess += (
            parameters.edge_weight * wall_mm_s / EDGE_MM * np.maximum(fields.frame_course.depth_mm, -SLACK_MM)
        )
    fast = heaviside(excess, 10 * _given(parameters.epsilon_cm_s, EPSILON_OVER_DELTA * wall_mm_s / 10))
    sigma_mm = _given(parameters.sigma_mm, fields.sigma_mm)
    speed = fast - parameters.discontinuity_weight * fields.discontinuity(sigma_mm, guided=guided)
    return np.where(fields.frame_course.depth_mm > -SLACK_MM, speed, np.float32(-1)) if guided else speed


def _given(value: float | None, automatic: float) -> float:
    return automatic if value is None else value
