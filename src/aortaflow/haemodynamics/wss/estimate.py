"""Wall shear stress (WSS) of every frame, where the mask's surface is wall and not an opening.

The `parabola` estimator is that of Barrera-Naranjo et al. (Journal of Imaging, 2023). The `fit` estimator
and the search for openings are our own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from aortaflow.anatomy.wall_surface import (
    FINEST_MESH_MM,
    Motion,
    Wall,
    follow_wall,
    rim_mm,
    tangential,
    widened,
)
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import dots, lengths, unit
from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress, silent
from aortaflow.core.sampling import Sampler
from aortaflow.core.threads import in_threads, together
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.wss.fit import Fit

# Openings: where the surface is not wall, by what the exam shows.
FRAMES_AVERAGED = 4
# Flow that meets the surface at 30° or more may be crossing it.
CROSSING_SINE = 0.5
# It is, if it keeps much of its speed at all these distances out. A jet stops at the wall, even behind too
# tight a contour, and a neighbouring vessel's flow does not reach inside.
ACROSS_VOXELS = (-0.5, 1.2, 2.0)
KEPT_SPEED = 0.4
# Slower flow, as a share of the vessel's brisk flow, cannot be told from moving tissue.
LEAST_SPEED = 0.25
# Noise crosses at single points; an opening does at most of a point's nearest few.
NEIGHBOURS, QUORUM = 9, 6
# So far from an opening, a surface that still has flowing blood outside is part of it: a slanted cut.
SLANT_VOXELS = 4.0
# The flow at the edge of an opening is too slow to be seen.
EDGE_VOXELS = 2.0

PA_S_PER_CP = 1e-3
DEFAULTS = ShearParameters()
STAGE = "Estimating wall shear stress"
TINY = 1e-12


def true_wall(exam: Exam, wall: Wall) -> Booleans:
    """`wall.is_wall`, less the image's border and the openings through which blood flows."""
    voxel_mm = float(exam.grid.spacing_mm.mean())
    outward = voxel_mm * wall.normals
    unseen = widened(~exam.grid.contains(wall.points + outward / 2), wall.points, rim_mm(exam.grid))
    flow, tree = _SystolicFlow(exam, wall.points - 2 * outward), KDTree(wall.points)
    openings = _by_majority(_crossed(flow, wall, voxel_mm), tree)
    inside, outside = (lengths(flow.at(wall.points + side * outward)) for side in (-1, 1))
    in_blood = _by_majority(outside > np.maximum(KEPT_SPEED * inside, flow.least_mm_s), tree)
    openings |= in_blood & widened(openings, wall.points, SLANT_VOXELS * voxel_mm)
    return wall.is_wall & ~unseen & ~widened(openings, wall.points, EDGE_VOXELS * voxel_mm)


class _SystolicFlow:
    """The mean of the frames that are most like the fastest, around each of some points in blood."""

    def __init__(self, exam: Exam, in_blood: Floats) -> None:
        self._exam = exam
        sampler = Sampler(exam.grid, in_blood)
        flow = sampler.frames(exam.velocity)
        likeness = np.einsum("tnx,nx->t", flow, flow[lengths(flow).mean(axis=1).argmax()])
        self._frames = np.argsort(-np.abs(likeness))[:FRAMES_AVERAGED]
        self._weights = likeness[self._frames] / max(np.abs(likeness[self._frames]).sum(), 1e-9)
        self._blood = np.mean([sampler.image(exam.magnitude[frame]) for frame in self._frames], axis=0)
        self.least_mm_s = LEAST_SPEED * np.percentile(lengths(self.at(in_blood)), 75)

    def at(self, points: Floats, which: Booleans | slice = slice(None)) -> Floats:
        """Velocity, damped where the signal is darker than blood's: lung has any velocity at all.

        There is a point for each of those in blood, or for the ones that `which` picks.
        """
        sampler, flow, blood = Sampler(self._exam.grid, points), np.zeros(points.shape), self._blood[which]
        for frame, weight in zip(self._frames, self._weights, strict=True):
            magnitude = sampler.image(self._exam.magnitude[frame])
            share = np.divide(magnitude, blood, out=np.ones_like(magnitude), where=blood > 0)
            flow += weight * np.minimum(share, 1)[:, None] ** 2 * sampler.image(self._exam.velocity[frame])
        return flow


def _crossed(flow: _SystolicFlow, wall: Wall, voxel_mm: float) -> Booleans:
    """The points that a streamline passes through."""
    outside = flow.at(wall.points + 0.5 * voxel_mm * wall.normals)
    speed, heading = lengths(outside), unit(outside)
    sine = dots(heading, wall.normals)
    through = (np.abs(sine) > CROSSING_SINE) & (speed > flow.least_mm_s)
    points, heading, speed = wall.points[through], heading[through], speed[through]
    voxel_out = voxel_mm * heading / sine[through, None]
    kept = [dots(flow.at(points + distance * voxel_out, through), heading) for distance in ACROSS_VOXELS]
    through[through] = np.min(kept, axis=0) > KEPT_SPEED * speed
    return through


def _by_majority(chosen: Booleans, points: KDTree) -> Booleans:
    nearest = points.query(points.data[chosen], min(NEIGHBOURS, points.n))[1]
    confirmed = chosen.copy()
    confirmed[chosen] = chosen[nearest].sum(axis=1) >= QUORUM
    return confirmed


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


def parabola_rates(exam: Exam, wall: Wall, motion: Motion | None, offsets_mm: Sequence[float]) -> Floats:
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
