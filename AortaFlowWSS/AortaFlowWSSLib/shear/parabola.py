"""The paper's estimator (Barrera-Naranjo et al., Journal of Imaging, 2023)."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import lengths, unit
from AortaFlowSegLib.sampling import Sampler
from AortaFlowWSSLib.contour import FINEST_MESH_MM
from AortaFlowWSSLib.shear.motion import Motion
from AortaFlowWSSLib.wall import Wall, tangential


def parabola_rates(exam: Exam, wall: Wall, motion: Motion | None, *, offset_mm: float = 0.0) -> Floats:
    """Shear rates [t, n, RAS] in 1/s: |4 s₁ − s₂| / 2h, along the flow nearest the wall.

    That is the slope at the wall of the parabola through 0 and the tangential speeds s₁ and s₂ at one and
    two steps h inward, h being the smallest spacing. It is no shorter than the wall's finest mesh: a
    shorter step would only magnify the errors of the wall and of interpolation. The offset moves the wall
    outward.
    """
    step = max(float(exam.grid.spacing_mm.min()), FINEST_MESH_MM)
    points = np.stack([wall.points + (offset_mm - steps * step) * wall.normals for steps in (1, 2)])
    if motion is None:
        samples = Sampler(exam.grid, points).frames(exam.velocity)
    else:
        frames = zip(exam.velocity, motion.displacement, motion.velocity, strict=True)
        samples = np.stack(
            [Sampler(exam.grid, points + moved).image(flow) - own for flow, moved, own in frames]
        )
    near, far = np.moveaxis(tangential(samples, wall.normals), 1, 0)
    slope = np.abs(4 * lengths(near) - lengths(far)) / (2 * step)
    return slope[..., None] * unit(near)
