"""The aorta, recognised by its streamlines: they rise in front, turn over and fall a long way behind."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import lengths, unit
from AortaFlowSegLib.preparation.pattern import FLOWING_SHARE, Pattern
from AortaFlowSegLib.sampling import Sampler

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


@dataclass(frozen=True, kw_only=True, eq=False)
class Arch:
    point: Floats  # RAS, in the ascending aorta
    normal: Floats  # along it, toward the arch
    forward: bool  # whether the pattern flows that way
    certain: bool  # whether the back limb is the longer one, as it is in no symmetric loop


def find_arch(pattern: Pattern) -> Arch | None:
    """None if no streamline has the aorta's shape. The pattern's sign plays no part in the shape."""
    lines = _streamlines(pattern)
    if len(lines) < LEAST_LINES:
        return None
    top = np.argmax(lines[..., 2], axis=1)
    rows = np.arange(len(lines))
    before = np.arange(lines.shape[1]) < top[:, None]
    depths = lines[rows, top, 2][:, None] - lines[..., 2]
    # Where each limb has fallen LEAST_RISE_MM, seen from the top.
    upstream, downstream = (
        _first_below(depths, before, LEAST_RISE_MM),
        _first_below(depths, ~before, LEAST_RISE_MM),
    )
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


def _past_the_valve(pattern: Pattern, limb: Floats, place: int) -> int:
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


def _streamlines(pattern: Pattern) -> Floats:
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
