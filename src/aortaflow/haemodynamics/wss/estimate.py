"""Wall shear stress (WSS) of every frame, by the chosen estimator, where the mask's surface is wall."""

from dataclasses import dataclass, field, replace

import numpy as np

from aortaflow.anatomy.wall_surface import Motion, Wall, follow_wall
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths
from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress, silent
from aortaflow.core.threads import in_threads, together
from aortaflow.corrections.resampling import as_acquired, on_acquired_frames, on_stored_frames
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.wss.boundary_layer import has_history, kinematic_mm2_s, layer_rates
from aortaflow.haemodynamics.wss.fit import Fit
from aortaflow.haemodynamics.wss.gains import Gains
from aortaflow.haemodynamics.wss.openings import true_wall
from aortaflow.haemodynamics.wss.outer_flow import outer_flow
from aortaflow.haemodynamics.wss.parabola import parabola_rates
from aortaflow.haemodynamics.wss.patches import TINY
from aortaflow.haemodynamics.wss.resolved import fully_developed, steady_in_shape, thick

PA_S_PER_CP = 1e-3
DEFAULTS = ShearParameters()
STAGE = "Estimating wall shear stress"
# Estimators look a few voxels past the wall, which may also move.
MARGIN_MM = 15.0
# In voxels, outward: the contour as it is, and moved to either side.
OFFSETS = np.array([0, -0.5, 0.5])
AGREEING = (0.65, 0.8)


@dataclass(frozen=True, kw_only=True, eq=False)
class Shear:
    vectors_pa: Floats = field(repr=False)  # [t, n, RAS]: the blood's drag on the wall; 0 off the wall
    points: Floats | None = field(repr=False)  # [t, n, RAS] of a moving wall
    shift_mm: Floats = field(repr=False)  # [n]: how far outside the contour the wall was taken to be
    is_wall: Booleans = field(repr=False)  # [n]: only these points enter a statistic
    # [2, t, n], low and high: the magnitude with the contour half a voxel off. `boundary-layer` has none.
    range_pa: Floats | None = field(repr=False)
    estimator: str = ""  # the one that ran; results of format 2 and earlier do not say
    parabola_pa: Floats | None = field(default=None, repr=False)  # [t, n]: the magnitude by the paper's


def wall_shear(
    exam: Exam, wall: Wall, mask: Mask, parameters: ShearParameters = DEFAULTS, *, progress: Progress = silent
) -> Shear:
    """τ = μ ∂u/∂n at the wall's points, u being the velocity along the wall and relative to it.

    The geometry is the wall's. The mask only tells how it moves.
    """
    progress(STAGE, 0.0)
    wall, acquired = wall_and_acquired(exam, wall)
    motion, estimator = follow_wall(exam, wall, mask), parameters.estimator
    progress(STAGE, 0.3)
    if estimator == "parabola":
        rates = parabolas = list(parabola_rates(exam, wall, motion, OFFSETS * exam.grid.spacing_mm.min()))
        shift: Floats = np.zeros(len(wall.points))
    else:
        estimator = estimator if has_history(acquired) else "fit"
        moving = motion and Motion(
            *(on_acquired_frames(each, exam) for each in (motion.displacement, motion.velocity))
        )
        (rates, shift), parabolas = together(
            lambda: (_fitted if estimator == "fit" else _layered)(acquired, wall, moving, parameters),
            lambda: list(parabola_rates(exam, wall, motion, np.zeros(1))),
        )
        rates = [on_stored_frames(each, exam) for each in rates]
    viscosity = np.float32(parameters.viscosity_cp * PA_S_PER_CP) * wall.is_wall
    moved = np.sort([viscosity * lengths(each) for each in rates[1:]], axis=0).astype(np.float32)
    return Shear(
        vectors_pa=(np.repeat(viscosity[:, None], 3, axis=1) * rates[0]).astype(np.float32, copy=False),
        points=None if motion is None else wall.points + motion.displacement,
        shift_mm=(shift * wall.is_wall).astype(np.float32),
        is_wall=wall.is_wall,
        range_pa=moved if len(moved) else None,
        estimator=estimator,
        parabola_pa=viscosity * lengths(parabolas[0]),
    )


def wall_and_acquired(exam: Exam, wall: Wall) -> tuple[Wall, Exam]:
    """The wall less its openings, and the images around it at the resolution that was acquired."""
    if exam.grid.contains(wall.points).any():
        acquired = as_acquired(exam, exam.grid.box_around_points(wall.points, margin_mm=MARGIN_MM))
        if (is_wall := true_wall(acquired, wall)).any():
            return replace(wall, is_wall=is_wall), acquired
    raise InputError("No wall of the segmentation lies inside the image. Check that it is of this exam.")


def _fitted(
    exam: Exam,
    wall: Wall,
    motion: Motion | None,
    parameters: ShearParameters,
    offsets: Floats = OFFSETS,
) -> tuple[list[Floats], Floats]:
    """Shear rates for the contour moved outward by each offset in voxels, and the first's shift."""
    fit, voxel_mm = Fit(exam, wall, motion, may_shift=parameters.shift_wall), exam.grid.spacing_mm.min()
    fitted = in_threads(lambda offset: fit.rates_and_shift(offset_mm=float(offset * voxel_mm)), offsets)
    return [rates for rates, _ in fitted], fitted[0][1]


def _layered(
    exam: Exam, wall: Wall, motion: Motion | None, parameters: ShearParameters
) -> tuple[list[Floats], Floats]:
    """The boundary layer's shear rates, giving way to the fit's as far as the images resolve the layer."""
    flow = outer_flow(exam, wall, motion)
    rates = layer_rates(flow, wall, parameters.viscosity_cp, Gains.shipped())
    voxel_mm = float(np.cbrt(1000 * exam.grid.voxel_ml))
    resolved = max(thick(flow, kinematic_mm2_s(parameters.viscosity_cp), voxel_mm), steady_in_shape(flow))
    developed = fully_developed(flow)
    if not (resolved or developed):
        return [rates], np.zeros(len(wall.points))
    (fitted,), shift = _fitted(exam, wall, motion, parameters, np.zeros(1))
    # A short piece of an aorta looks developed too, but there the fit falls short.
    found, expected = (lengths(each[:, wall.is_wall]).mean(axis=1).max() for each in (fitted, rates))
    share = max(resolved, developed * float(np.interp(found / (expected + TINY), AGREEING, (0, 1))))
    return [rates + share * (fitted - rates)], share * shift
