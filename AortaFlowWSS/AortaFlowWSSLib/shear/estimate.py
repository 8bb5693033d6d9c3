"""Wall shear stress of every frame."""

from dataclasses import dataclass, field, replace

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import lengths
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.threads import in_threads
from AortaFlowWSSLib.shear.fit.estimator import Fit
from AortaFlowWSSLib.shear.motion import follow_wall
from AortaFlowWSSLib.shear.openings import true_wall
from AortaFlowWSSLib.shear.parabola import parabola_rates
from AortaFlowWSSLib.shear.parameters import ShearParameters
from AortaFlowWSSLib.wall import Wall

PA_S_PER_CP = 1e-3
DEFAULTS = ShearParameters()
STAGE = "Estimating wall shear stress"


@dataclass(frozen=True, kw_only=True, eq=False)
class Shear:
    vectors_pa: Floats = field(repr=False)  # [t, n, RAS]: the blood's drag on the wall; 0 off the wall
    points: Floats | None = field(repr=False)  # [t, n, RAS] of a moving wall
    shift_mm: Floats = field(repr=False)  # [n]: how far outside the contour the wall was taken to be
    is_wall: Booleans = field(repr=False)  # [n]: only these points enter a statistic
    # [2, t, n]: the magnitude with the contour half a voxel in, and half a voxel out.
    contour_range_pa: Floats = field(repr=False)


def wall_shear(
    exam: Exam, wall: Wall, mask: Mask, parameters: ShearParameters = DEFAULTS, *, progress: Progress = silent
) -> Shear:
    """τ = μ ∂u/∂n at the wall's points, u being the velocity along the wall and relative to it.

    The geometry is the wall's. The mask only tells how it moves.
    """
    progress(STAGE, 0.0)
    wall = replace(wall, is_wall=true_wall(exam, wall))
    if not wall.is_wall.any():
        raise InputError("No wall of the segmentation lies inside the image. Check that it is of this exam.")
    motion = follow_wall(exam, wall, mask)
    fit = Fit(exam, wall, motion, may_shift=parameters.shift_wall) if parameters.estimator == "fit" else None
    viscosity = np.float32(parameters.viscosity_cp * PA_S_PER_CP) * wall.is_wall[:, None]

    def stress_and_shift(offset_mm: float) -> tuple[Floats, Floats]:
        if fit is not None:
            rates, shift = fit.rates_and_shift(offset_mm=offset_mm)
        else:
            rates, shift = parabola_rates(exam, wall, motion, offset_mm=offset_mm), np.zeros(len(wall.points))
        return (viscosity * rates).astype(np.float32, copy=False), (shift * wall.is_wall).astype(np.float32)

    half_voxel = float(exam.grid.spacing_mm.min()) / 2
    progress(STAGE, 0.4)
    (vectors, shift_mm), *others = in_threads(stress_and_shift, (0.0, -half_voxel, half_voxel))
    return Shear(
        vectors_pa=vectors,
        points=None if motion is None else wall.points + motion.displacement,
        shift_mm=shift_mm,
        is_wall=wall.is_wall,
        contour_range_pa=np.stack([lengths(other) for other, _ in others]),
    )
