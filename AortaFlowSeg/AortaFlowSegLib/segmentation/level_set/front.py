"""The level set's contour for given parameters."""

import numpy as np

from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.angiogram import angiogram
from AortaFlowSegLib.segmentation.level_set.fields import LevelSetFields
from AortaFlowSegLib.segmentation.level_set.marching import march
from AortaFlowSegLib.segmentation.level_set.parameters import LevelSetParameters
from AortaFlowSegLib.segmentation.level_set.terms import discontinuity, heaviside

STEP_VOXELS = 0.4


def run_level_set(fields: LevelSetFields, parameters: LevelSetParameters) -> Mask:
    """φ_t = (w R − χ) |∇φ| from the thresholded angiogram, on a box of the exam's grid."""
    value = {name: getattr(parameters, name) for name in fields.automatic}
    value = {name: fields.automatic[name] if given is None else given for name, given in value.items()}
    grid = fields.exam.grid.cropped(fields.box)
    velocity = fields.exam.velocity[fields.frame][fields.box]
    bright = angiogram(fields.exam, parameters.gamma, fields.box)
    seeds = bright > value["seed_threshold"] * np.percentile(bright, 99.5)
    fast = heaviside(np.linalg.norm(velocity, axis=-1) - 10 * value["delta_cm_s"], 10 * value["epsilon_cm_s"])
    speed = fast - parameters.discontinuity_weight * discontinuity(velocity, grid, sigma_mm=value["sigma_mm"])
    reach_mm = parameters.iterations * STEP_VOXELS * float(grid.spacing_mm.min())
    voxels = march(seeds, speed, grid.spacing_mm, reach_mm=reach_mm)
    return Mask(grid=grid, voxels=voxels, frame=fields.frame, method="level-set")
