"""The level set's contour for given parameters."""

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.segmentation.level_set.fields import EPSILON_OVER_DELTA, LevelSetFields
from AortaFlowSegLib.segmentation.level_set.marching import march
from AortaFlowSegLib.segmentation.level_set.parameters import LevelSetParameters
from AortaFlowSegLib.segmentation.level_set.terms import heaviside
from AortaFlowSegLib.segmentation.level_set.tracing.course import SLACK_MM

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
