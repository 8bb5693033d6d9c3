"""WSS by the `parabola` estimator of Barrera-Naranjo et al. (Journal of Imaging, 2023)."""

import numpy as np

from aortaflow.anatomy.wall_surface import FINEST_MESH_MM, Motion, Wall, tangential
from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths
from aortaflow.core.sampling import Sampler
from aortaflow.core.threads import in_threads

TINY = 1e-12


def parabola_rates(exam: Exam, wall: Wall, motion: Motion | None, offsets_mm: Floats) -> Floats:
    """Shear rates [offset, t, n, RAS] in 1/s: |4 s₁ − s₂| / 2h, along the flow nearest the wall.

    That is the slope at the wall of the parabola through 0 and the tangential speeds s₁ and s₂ at one and
    two steps h inward, h being the smallest spacing. It is no shorter than the wall's finest mesh: a
    shorter step would only magnify the errors of the wall and of interpolation. An offset moves the wall
    outward.
    """
    step = max(float(exam.grid.spacing_mm.min()), FINEST_MESH_MM)
    outward = np.subtract.outer(offsets_mm, [step, 2 * step])
    # A point's samples lie side by side, so that they find its voxels in the processor's cache.
    points = wall.points[:, None, None] + outward[..., None] * wall.normals[:, None, None]
    still, normals = Sampler(exam.grid, points), np.asfortranarray(wall.normals)
    rates = np.empty((len(offsets_mm), exam.frames, *wall.points.shape), np.float32)

    def fill(frame: int) -> None:
        if motion is None:
            samples = still.image(exam.velocity[frame])
        else:
            moved, own = (each[frame, :, None, None] for each in (motion.displacement, motion.velocity))
            samples = Sampler(exam.grid, points + moved).image(exam.velocity[frame]) - own
        # The arithmetic is quicker the other way round: [step, offset, n, RAS], with the points side by side.
        along = tangential(np.asfortranarray(samples).transpose(2, 1, 0, 3), normals)
        near, far = lengths(along)
        per_speed = np.abs(4 * near - far) / (2 * step * np.maximum(near, TINY))
        for axis in range(3):
            rates[:, frame, :, axis] = per_speed * along[0, ..., axis]

    in_threads(fill, range(exam.frames))
    return rates
