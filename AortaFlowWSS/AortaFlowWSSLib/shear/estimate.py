"""Wall shear stress of every frame."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import lengths
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.threads import in_threads, together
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
    half_voxel = float(exam.grid.spacing_mm.min()) / 2
    offsets_mm = (0.0, -half_voxel, half_voxel)
    parabola = partial(parabola_rates, exam, wall, offsets_mm=offsets_mm)
    # On a still wall, the parabola need not wait to hear where the openings are.
    at_once = parameters.estimator == "parabola" and mask.every_frame is None
    is_wall, early = together(lambda: true_wall(exam, wall), lambda: parabola(None) if at_once else None)
    wall = replace(wall, is_wall=is_wall)
    if not wall.is_wall.any():
        raise InputError("No wall of the segmentation lies inside the image. Check that it is of this exam.")
    motion = follow_wall(exam, wall, mask)
    if parameters.estimator == "fit":
        fit = Fit(exam, wall, motion, may_shift=parameters.shift_wall)
        progress(STAGE, 0.4)
        fitted = in_threads(lambda offset: fit.rates_and_shift(offset_mm=offset), offsets_mm)
        (rates, *others), shift = (each for each, _ in fitted), fitted[0][1]
    else:
        (rates, *others), shift = parabola(motion) if early is None else early, np.zeros(len(wall.points))
    viscosity = np.float32(parameters.viscosity_cp * PA_S_PER_CP) * wall.is_wall
    return Shear(
        vectors_pa=(np.repeat(viscosity[:, None], 3, axis=1) * rates).astype(np.float32, copy=False),
        points=None if motion is None else wall.points + motion.displacement,
        shift_mm=(shift * wall.is_wall).astype(np.float32),
        is_wall=wall.is_wall,
        contour_range_pa=np.stack([viscosity * lengths(other) for other in others], dtype=np.float32),
    )
