"""The mean velocity through a plane across the ascending aorta; systole is its peak."""

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.blocks import Blocks
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import plane_axes, unit
from aortaflow.core.sampling import Sampler
from aortaflow.corrections.flow_field import SystolicFlowField

RADII_MM = np.arange(0.5, 30, 1.0)  # reaches the wall of an aneurysm of 6 cm
RAYS = 24
SLAB_MM = np.array([-4.0, 0.0, 4.0])  # three planes are averaged against noise
WALL_SHARE = 0.15  # of the fastest flow so far along a ray
NEXT_VESSEL_RISE = 0.1  # likewise
# Between successive frames. Of ten frames, a beat that fills only two gives about 0.35, and noise none.
LEAST_CORRELATION, FRAMES_TO_JUDGE = 0.25, 10
BLOCK_MM, BRIGHT_PERCENTILE = 8.0, 95  # narrower than a child's aorta; about the brightness of blood


def is_erratic(waveform: Floats) -> bool:
    """Whether noise or ghosts make the curve, so that its peak says nothing of systole."""
    correlated = waveform @ np.roll(waveform, 1) >= LEAST_CORRELATION * (waveform @ waveform)
    return len(waveform) >= FRAMES_TO_JUDGE and not correlated


def busiest_frame(exam: Exam) -> int:
    """The frame whose flow, over the whole exam, most agrees with its neighbours', as noise cannot."""
    # Dark voxels have a random phase, and the variance of a velocity goes as 1 / m².
    weight = np.square(exam.magnitude.mean(axis=0))[..., None]
    weight = np.minimum(weight, np.percentile(weight, BRIGHT_PERCENTILE))
    blocks = Blocks.of(exam.grid, BLOCK_MM, fewest=1)
    sums = [blocks.sums(frame * weight).ravel() for frame in exam.velocity]
    pulses = np.array(sums, float) - np.median(sums, axis=0)
    with_next = np.sum(pulses * np.roll(pulses, -1, axis=0), axis=1)
    return int(np.argmax(with_next + np.roll(with_next, 1)))


def strongest_flow(pattern: SystolicFlowField) -> tuple[Floats, Floats]:
    """A point amid the fastest flow and the direction there, for an exam that shows no arch."""
    speed = pattern.speed
    # An ascending aorta whose arch is outside the slab is still the strongest flow toward the head.
    strength = speed + 0.5 * np.maximum(pattern.vectors[..., 2], 0)
    fast = np.argwhere(strength >= 0.8 * strength.max())
    block = fast[np.argmin(np.linalg.norm((fast - fast.mean(axis=0)) * pattern.grid.spacing_mm, axis=1))]
    along = pattern.vectors[tuple(block)].astype(float) if speed.max() > 0 else np.array([0.0, 0.0, 1.0])
    return pattern.grid.to_ras(block), unit(along)


def mean_velocity(exam: Exam, pattern: SystolicFlowField, point: Floats, normal: Floats) -> Floats:
    """Per frame, in mm/s along the normal, over the one stream that passes the point.

    Rays from the point stop where the flow dies away, or where it rises again in a neighbouring vessel.
    """
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    rays = np.stack([np.cos(angles), np.sin(angles)], axis=1) @ plane_axes(normal)
    points = point + RADII_MM[:, None, None] * rays
    through = Sampler(pattern.grid, points).image(pattern.vectors) @ normal
    through *= np.copysign(1, through[0].sum())
    peak = np.maximum.accumulate(through)
    valley = np.minimum.accumulate(through - peak) + peak
    inside = (through > WALL_SHARE * peak) & (through < valley + NEXT_VESSEL_RISE * peak)
    inside = np.logical_and.accumulate(inside & exam.grid.contains(points))
    inside[0] = True
    areas = np.broadcast_to(RADII_MM[:, None], inside.shape)[inside]
    slab = points[inside] + SLAB_MM[:, None, None] * normal
    return Sampler(exam.grid, slab).frames(exam.velocity).mean(axis=1) @ normal @ (areas / areas.sum())
