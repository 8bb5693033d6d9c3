"""Wall shear stress of every frame."""

from dataclasses import dataclass, field

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowWSSLib.shear.parabola import parabola_rates
from AortaFlowWSSLib.shear.parameters import ShearParameters
from AortaFlowWSSLib.wall import Wall

PA_S_PER_CP = 1e-3


@dataclass(frozen=True, kw_only=True, eq=False)
class Shear:
    vectors_pa: Floats = field(repr=False)  # [t, n, RAS]: the blood's drag on the wall
    points: Floats | None = field(repr=False)  # [t, n, RAS] of a moving wall
    shift_mm: Floats = field(repr=False)  # [n]: how far outside the contour the wall was taken to be
    is_wall: Booleans = field(repr=False)  # [n]: only these points enter a statistic
    # [2, t, n]: the magnitude with the contour half a voxel in, and half a voxel out.
    contour_range_pa: Floats = field(repr=False)


def wall_shear(
    exam: Exam,
    wall: Wall,
    mask: Mask,
    parameters: ShearParameters = ShearParameters(),  # noqa: B008
    *,
    progress: Progress = silent,
) -> Shear:
    progress("Wall shear stress", 0.0)
    half = float(exam.grid.spacing_mm.min()) / 2
    viscosity = parameters.viscosity_cp * PA_S_PER_CP
    inner, given, outer = (
        viscosity
        * parabola_rates(exam.velocity, exam.grid, wall.points + offset * wall.normals, wall.normals)
        for offset in (-half, 0, half)
    )
    return Shear(
        vectors_pa=given,
        points=None,
        shift_mm=np.zeros(len(wall.points), np.float32),
        is_wall=wall.is_wall & exam.grid.contains(wall.points + 2 * half * wall.normals),
        contour_range_pa=np.linalg.norm([inner, outer], axis=-1),
    )
