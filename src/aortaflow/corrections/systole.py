"""Peak systole: the frame of highest mean velocity through a plane across the ascending aorta.

The plane is placed without a segmentation, by a method of our own: systolic flow is reduced to one smooth,
coarse vector field, and the arch is recognised in its streamlines.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths, plane_axes, unit
from aortaflow.core.grid import Blocks, Grid
from aortaflow.core.sampling import Sampler
from aortaflow.corrections.velocity_statistics import frame_products

BLOCK_MM = 4.0
SMOOTHING_MM = 4.0  # hides partial volume at the wall, yet keeps neighbouring arteries apart
FLOWING_SHARE = 0.12  # of the fast flow
FAST_PERCENTILE = 90
FLOW_CORRELATION = 0.4  # between successive frames; even ten frames of a heartbeat give more

# The aorta, recognised by its streamlines: they rise in front, turn over and fall a long way behind.
SEEDS = 400
STEP_MM = 3.0
STEPS = 130  # each way: enough to go from the diaphragm to the valve
CENTRING_MM = 3.0  # how hard lines are drawn to the fast core, which keeps them in their vessel at a bend
MAX_CENTRING = 0.5
LEAST_RISE_MM = 25.0
LEAST_WIDTH_MM = 25.0  # from the front limb to the back one
LONGER_BY_MM = 20.0
LEAST_LINES = 5
# The plane lies below the top by most of the arch's width: past the sinuses, in a child as in an adult.
PLANE_SHARE_OF_WIDTH = 0.8
PLANE_DEEPEST_MM = 55.0
PLANE_SHARE_OF_RISE = 0.6
VALVE_SEARCH_MM = 70.0
PAST_FASTEST_MM = 33.0  # the fastest step may lie in the outflow tract, 1 or 2 cm before the valve
SAME_ARCH_MM = 20.0
CLEAR_MAJORITY = 0.8
# The root mean square fall of the lines that arch. In simulated adults it is 110 to 260 mm from the head's
# side, and under 90 mm from any other.
AORTAS_FALL_MM, CLEARLY_LONGER = 100.0, 1.4
SIDES = dict(
    zip(("right", "front", "head", "left", "back", "feet"), np.vstack([np.eye(3), -np.eye(3)]), strict=True)
)

# The mean velocity through a plane across the ascending aorta; systole is its peak.
RADII_MM = np.arange(0.5, 30, 1.0)  # reaches the wall of an aneurysm of 6 cm
RAYS = 24
SLAB_MM = np.array([-4.0, 0.0, 4.0])  # three planes are averaged against noise
WALL_SHARE = 0.15  # of the fastest flow so far along a ray
NEXT_VESSEL_RISE = 0.1  # likewise
# Between successive frames. Of ten frames, a beat that fills only two gives about 0.35, and noise none.
LEAST_CORRELATION, FRAMES_TO_JUDGE = 0.25, 10
BUSY_BLOCK_MM, BRIGHT_PERCENTILE = 8.0, 95  # narrower than a child's aorta; about the brightness of blood


@dataclass(frozen=True, eq=False)
class SystolicFlowField:
    grid: Grid
    vectors: Floats  # [k, j, i, RAS], scaled so that fast flow is 1

    @property
    def speed(self) -> Floats:
        return lengths(self.vectors)

    @cached_property
    def streamlines(self) -> Floats:
        return _streamlines(self)

    def mapped(self, matrix: Floats) -> Self:
        if np.allclose(matrix, np.eye(3)):
            return self  # with its streamlines
        return replace(self, vectors=self.vectors @ matrix.T.astype(np.float32))

    def gradient(self, image: Floats) -> Floats:
        """Of an image [k, j, i, ...] on this grid: [k, j, i, ..., RAS], per mm."""
        steps = [ndimage.correlate1d(image, [-0.5, 0, 0.5], axis, mode="nearest") for axis in range(3)]
        return np.stack(steps, axis=-1) @ np.linalg.inv(self.grid.steps).T.astype(np.float32)


def systolic_flow_field(grid: Grid, region: Booleans, series: Floats, weights: Floats) -> SystolicFlowField:
    """The region's velocities [t, n, 3], summed over time with the weights of their main waveform.

    Any such sum conserves mass. Its sign is that of the net flow. `weights` [n] fade doubtful voxels.
    """
    weights = weights * np.square(_continuity(series))
    step = 1 + len(weights) // 10_000
    waveform = np.linalg.eigh(frame_products(series[:, ::step] * weights[::step, None]))[1][:, -1]
    # Flow to and fro has no net direction; its first strong beat then counts as forward.
    first = waveform[np.argmax(np.abs(waveform) > 0.5 * np.abs(waveform).max())]
    waveform *= np.copysign(1, waveform.sum() + 0.1 * first)
    fine = np.zeros((*grid.shape, 3), np.float32)
    fine[region] = np.tensordot(waveform.astype(np.float32), series, 1) * weights[:, None]
    blocks = Blocks.of(grid, BLOCK_MM, fewest=8)
    sigma = np.minimum(SMOOTHING_MM / blocks.grid.spacing_mm, 1.5)
    means = blocks.sums(fine) / blocks.sums(np.ones(grid.shape, bool))[..., None]
    pattern = SystolicFlowField(
        blocks.grid, ndimage.gaussian_filter(means, (*sigma, 0), mode="nearest", truncate=2.5)
    )
    speeds = pattern.speed[blocks.sums(region) > 0]
    fast = float(np.percentile(speeds, FAST_PERCENTILE)) if len(speeds) else 0.0
    return replace(pattern, vectors=pattern.vectors / (fast or 1.0))


def _continuity(series: Floats) -> Floats:
    """Per voxel, from 0 where successive frames are unrelated, as in a ghost, to 1 in flow."""
    energy = np.einsum("tnc,tnc->nc", series, series).sum(axis=1)
    correlation = np.einsum("tnc,tnc->nc", series[1:], series[:-1]).sum(axis=1) / np.maximum(energy, 1e-12)
    if not len(energy) or np.percentile(correlation, FAST_PERCENTILE) < FLOW_CORRELATION:
        return np.ones_like(energy)  # too few frames to tell
    return np.clip(correlation / FLOW_CORRELATION, 0, 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Arch:
    point: Floats  # RAS, in the ascending aorta
    normal: Floats  # along it, toward the arch
    forward: bool  # whether the pattern flows that way
    certain: bool  # whether the back limb is the longer one, as it is in no symmetric loop


def find_arch(pattern: SystolicFlowField) -> Arch | None:
    """None if no streamline has the aorta's shape. The pattern's sign plays no part in the shape."""
    lines = pattern.streamlines
    if len(lines) < LEAST_LINES:
        return None
    rows, top = np.arange(len(lines)), np.argmax(lines[..., 2], axis=1)
    depths, before, upstream, downstream = _limbs(lines[..., 2])
    width = lines[rows, upstream, 1] - lines[rows, downstream, 1]
    forward = width > 0
    front = np.where(forward[:, None], before, ~before)
    rise, fall = np.max(depths * front, axis=1), np.max(depths * ~front, axis=1)
    arches = (np.minimum(rise, fall) > LEAST_RISE_MM) & (np.abs(width) > LEAST_WIDTH_MM)
    if np.count_nonzero(arches) < LEAST_LINES:
        return None
    # The pulmonary artery arches too, but lower, and it falls only a little.
    votes = arches * np.square(fall)
    ahead = float(votes[forward].sum() / votes.sum())
    votes *= forward == (ahead > 0.5)
    depth = np.minimum(PLANE_SHARE_OF_WIDTH * np.abs(width), PLANE_SHARE_OF_RISE * rise)
    places = _first_below(depths, front, np.minimum(depth, PLANE_DEEPEST_MM)[:, None])
    points = lines[rows, places]
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    best = int(np.argmax((votes > 0) * (np.maximum(1 - distances / SAME_ARCH_MM, 0) @ votes)))
    # From the valve's end to the top.
    limb = lines[best, : top[best] + 1] if forward[best] else lines[best, top[best] :][::-1]
    place = _past_the_valve(pattern, limb, len(limb) - 1 - abs(int(places[best] - top[best])))
    longer = np.average(fall - rise, weights=votes) > LONGER_BY_MM
    return Arch(
        point=limb[place],
        normal=unit(limb[min(place + 3, len(limb) - 1)] - limb[max(place - 3, 0)]),
        forward=bool(forward[best]),
        certain=bool(longer and max(ahead, 1 - ahead) > CLEAR_MAJORITY),
    )


def _limbs(heights: Floats) -> tuple[Floats, Booleans, Integers, Integers]:
    """Of lines [line, step]: the depth below the top, the steps before it, and where each limb has fallen."""
    depths = heights.max(axis=1, keepdims=True) - heights
    before = np.arange(heights.shape[1]) < heights.argmax(axis=1)[:, None]
    upstream, downstream = (_first_below(depths, limb, LEAST_RISE_MM) for limb in (before, ~before))
    return depths, before, upstream, downstream


def misplaced_head(pattern: SystolicFlowField) -> str:
    """The side toward which the aorta arches, if that is clearly not the head's; else ""."""
    lines = pattern.streamlines
    if len(lines) < LEAST_LINES:
        return ""
    rows, falls = np.arange(len(lines)), {}
    for side, up in SIDES.items():
        depths, before, upstream, downstream = _limbs(lines @ up)
        shorter, longer = np.sort([np.max(depths * limb, axis=1) for limb in (before, ~before)], axis=0)
        width = lengths(np.cross(lines[rows, upstream] - lines[rows, downstream], up))
        falls[side] = np.sqrt(np.mean((shorter > LEAST_RISE_MM) * (width > LEAST_WIDTH_MM) * longer**2))
    side = max(falls, key=falls.__getitem__)
    return side if falls[side] > max(AORTAS_FALL_MM, CLEARLY_LONGER * falls["head"]) else ""


def _past_the_valve(pattern: SystolicFlowField, limb: Floats, place: int) -> int:
    """The step `place`, or one nearer the valve, since the pulse comes later with every centimetre.

    Blood is fastest in the valve or past it, so a little beyond the fastest step is still in the aorta.
    """
    first = max(place - round(VALVE_SEARCH_MM / STEP_MM), 0)
    speeds = Sampler(pattern.grid, limb[first : place + 1]).image(pattern.speed)
    return min(first + int(np.argmax(speeds)) + round(PAST_FASTEST_MM / STEP_MM), place)


def _first_below(depths: Floats, limb: np.ndarray, depth_mm: float | Floats) -> np.ndarray:
    """Per line, the step nearest the top at which the limb lies that far below it."""
    from_top = np.abs(np.arange(depths.shape[1]) - np.argmin(depths, axis=1)[:, None])
    return np.argmin(np.where(limb & (depths >= depth_mm), from_top, depths.shape[1]), axis=1)


def _streamlines(pattern: SystolicFlowField) -> Floats:
    """RAS points [line, step, 3] in the order of the flow. A line that has ended stays where it is."""
    speed = pattern.speed
    flowing = speed > FLOWING_SHARE
    if not flowing.any():
        return np.zeros((0, 1, 3))
    slowest = np.maximum(speed, FLOWING_SHARE)[..., None]
    heading = pattern.vectors / slowest
    inward = CENTRING_MM * pattern.gradient(speed) / slowest
    inward -= heading * np.sum(inward * heading, axis=-1, keepdims=True)
    inward /= np.maximum(lengths(inward) / MAX_CENTRING, 1)[..., None]
    to_index = STEP_MM * np.linalg.inv(pattern.grid.steps).astype(np.float32)
    moves = np.stack([(inward + sign * heading) @ to_index * flowing[..., None] for sign in (-1, 1)])
    moves = np.pad(moves, ((0, 0), (1, 1), (1, 1), (1, 1), (0, 0)))
    chances = np.minimum(speed[flowing], 1).astype(float) ** 2
    seeds = np.random.default_rng(0).choice(np.argwhere(flowing), SEEDS, p=chances / chances.sum())
    path = [np.stack([seeds, seeds]) + 1.0]
    way = np.arange(2)[:, None]
    for _ in range(STEPS):
        k, j, i = np.moveaxis(np.clip(np.rint(path[-1]).astype(int), 0, np.array(speed.shape) + 1), -1, 0)
        path.append(path[-1] + moves[way, k, j, i])
    back, forth = np.moveaxis(np.array(path) - 1, 0, 2)
    return pattern.grid.to_ras(np.concatenate([back[:, :0:-1], forth], axis=1))


def is_erratic(waveform: Floats) -> bool:
    """Whether noise or ghosts make the curve, so that its peak says nothing of systole."""
    correlated = waveform @ np.roll(waveform, 1) >= LEAST_CORRELATION * (waveform @ waveform)
    return len(waveform) >= FRAMES_TO_JUDGE and not correlated


def busiest_frame(exam: Exam, frames: Integers) -> int:
    """Which of some frames most agrees with its neighbours, over the whole exam, as noise cannot."""
    # Dark voxels have a random phase, and the variance of a velocity goes as 1 / m².
    weight = np.square(exam.magnitude.mean(axis=0))[..., None]
    weight = np.minimum(weight, np.percentile(weight, BRIGHT_PERCENTILE))
    blocks = Blocks.of(exam.grid, BUSY_BLOCK_MM, fewest=1)
    sums = [blocks.sums(exam.velocity[frame] * weight).ravel() for frame in frames]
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
