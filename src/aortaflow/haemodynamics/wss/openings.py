"""Where a mask's surface is not wall but an opening, by what the exam shows. The method is our own."""

import numpy as np
from scipy.spatial import KDTree

from aortaflow.anatomy.wall_surface import Wall, rim_mm, widened
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import dots, lengths, unit
from aortaflow.core.sampling import Sampler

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
