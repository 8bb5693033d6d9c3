"""Where a mask's surface is not wall, by what the exam shows."""

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.sampling import Sampler
from AortaFlowWSSLib.wall import RIM_VOXELS, Wall, widened

# Flow that meets the surface at 30° or more may be crossing it.
CROSSING_SINE = 0.5
# It is, if it keeps much of its speed at all these distances out. A jet stops at the wall, even behind too
# tight a contour, and a neighbouring vessel's flow does not reach inside.
ACROSS_VOXELS = (-0.5, 1.2, 2.0)
KEPT_SPEED = 0.4
# Slower flow, as a share of the vessel's brisk flow, cannot be told from noise or from moving tissue.
LEAST_SPEED = 0.25
# The flow at the edge of an opening is too slow to be seen.
EDGE_VOXELS = 1.5


def true_wall(exam: Exam, wall: Wall) -> Booleans:
    """`wall.is_wall`, less the image's border and the openings through which blood flows."""
    voxel_mm = float(exam.grid.spacing_mm.mean())
    unseen = ~exam.grid.contains(wall.points + 0.5 * voxel_mm * wall.normals)
    return (
        wall.is_wall
        & ~widened(unseen, wall.points, RIM_VOXELS * voxel_mm)
        & ~widened(crossed(exam, wall, voxel_mm), wall.points, EDGE_VOXELS * voxel_mm)
    )


def crossed(exam: Exam, wall: Wall, voxel_mm: float) -> Booleans:
    """The points that a streamline passes through, in the frame with the fastest flow."""
    deep = Sampler(exam.grid, wall.points - 2 * voxel_mm * wall.normals)
    speeds = np.linalg.norm(deep.frames(exam.velocity), axis=-1)
    frame = int(speeds.mean(axis=1).argmax())
    blood = deep.image(exam.magnitude[frame])

    def flow_at(points: Floats) -> Floats:
        """Velocity, damped where the signal is darker than blood's: lung has any velocity at all."""
        sampler = Sampler(exam.grid, points)
        share = np.divide(
            sampler.image(exam.magnitude[frame]), blood, out=np.ones_like(blood), where=blood > 0
        )
        return sampler.image(exam.velocity[frame]) * np.minimum(share, 1)[:, None] ** 2

    outside = flow_at(wall.points + 0.5 * voxel_mm * wall.normals)
    speed, heading = np.linalg.norm(outside, axis=1), unit(outside)
    sine = (heading * wall.normals).sum(axis=1)
    through = (np.abs(sine) > CROSSING_SINE) & (speed > LEAST_SPEED * np.percentile(speeds[frame], 75))
    voxel_out = voxel_mm * heading / np.where(through, sine, 1)[:, None]
    for distance in ACROSS_VOXELS:
        through &= (flow_at(wall.points + distance * voxel_out) * heading).sum(axis=1) > KEPT_SPEED * speed
    return through
