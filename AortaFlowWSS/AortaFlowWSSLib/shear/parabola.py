"""The paper's estimator (Barrera-Naranjo et al., Journal of Imaging, 2023)."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.sampling import Sampler
from AortaFlowWSSLib.contour import unit


def parabola_rates(velocity: Floats, grid: Grid, points: Floats, normals: Floats) -> Floats:
    """Shear rates [t, n, 3] in 1/s: |4 s₁ − s₂| / 2h, along the flow nearest the wall.

    That is the slope at the wall of the parabola through 0 and the tangential speeds s₁ and s₂ at one and
    two steps h inward, h being the smallest spacing.
    """
    step = float(grid.spacing_mm.min())
    samples = Sampler(grid, np.stack([points - step * normals, points - 2 * step * normals])).frames(velocity)
    near, far = np.moveaxis(tangential(samples, normals), 1, 0)
    slope = np.abs(4 * np.linalg.norm(near, axis=-1) - np.linalg.norm(far, axis=-1)) / (2 * step)
    return slope[..., None] * unit(near)


def tangential(vectors: Floats, normals: Floats) -> Floats:
    return vectors - np.einsum("...c,...c->...", vectors, normals)[..., None] * normals
