"""Pathlines: where blood travels as the beat goes on, by the classical fourth-order Runge–Kutta method.

Velocity is linear between voxels and between frames, and the beat repeats.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.geometry import lengths
from aortaflow.haemodynamics.blood import Blood, untimed
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Plane
from aortaflow.haemodynamics.plane_view import plane_view
from aortaflow.haemodynamics.streamlines import Streamlines

COUNT = 2000
# For the eye: so many lines, each lasting this share of the beat, before noise has led it far astray.
SHOWN_COUNT, SHOWN_LIFE = 6000, 0.2
# A moving particle is drawn with the path of so many frames behind it.
TRAIL_FRAMES = 1.5
# How far all but the fastest hundredth of the blood may travel in a step, which samples velocity four times.
STEP_VOXELS, STEP_PERCENTILE = 2.0, 99
# A line ends where the mask, interpolated, has fallen to this: a quarter of a voxel outside the contour.
LEAST_INSIDE = 0.25
# Every line has a point this often per frame, and more where it is fast.
TICKS = 2
CORNERS = np.array(list(product((0, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Pathlines(Streamlines):
    time_ms: Floats = field(repr=False)  # [p], after the R wave; it runs on into the next beat
    beat_ms: float

    def trails(self, at_ms: float, length_ms: float) -> Streamlines:
        """The pieces that were travelled just before a moment of any beat."""
        # The allowance keeps the points at both ends, whatever the rounding.
        behind = (at_ms + 0.01 - self.time_ms) % self.beat_ms
        shown = np.flatnonzero(behind <= length_ms + 0.02)
        breaks = (np.diff(shown, prepend=-2) > 1) | np.isin(shown, self.offsets)
        counts = np.diff([*np.flatnonzero(breaks), len(shown)])
        shown = shown[np.repeat(counts > 1, counts)]
        return Streamlines(self.points[shown], self.speed_cm_s[shown], np.cumsum([0, *counts[counts > 1]]))


def seeds_in_lumen(blood: Blood, count: int) -> Floats:
    """RAS points spread evenly through the voxels that are wholly blood."""
    random = np.random.default_rng(0)
    return _points_in(blood, np.resize(random.permutation(_whole_voxels(blood)), count), random)


def _whole_voxels(blood: Blood) -> Integers:
    return np.flatnonzero(blood.lumen.core if blood.lumen.core.any() else blood.lumen.inside)


def _points_in(blood: Blood, voxels: Integers, random: np.random.Generator) -> Floats:
    return blood.lumen.grid.to_ras(blood.lumen.index[voxels] + random.uniform(-0.3, 0.3, (len(voxels), 3)))


def _drawn(random: np.random.Generator, odds: Floats, count: int) -> tuple[Integers, Integers]:
    """Frames and places, from odds [t, place]."""
    return np.divmod(
        random.choice(odds.size, count, p=odds.ravel().astype(float) / odds.sum(dtype=float)), odds.shape[1]
    )


def trace_pathlines(
    blood: Blood, seeds: Floats, released: Integers | None = None, frames: int | None = None
) -> Pathlines:
    """From RAS seeds, each `released` in a frame or else in the first, for so many `frames` or one beat.

    A line that leaves the lumen ends there.
    """
    cycle, grid = blood.cycle, blood.lumen.grid
    if reason := untimed(cycle):
        raise InputError(f"Pathlines cannot be traced: {reason}.")
    knots = frame_knots_ms(cycle)
    count, beat_ms, flow = len(knots) - 1, float(knots[-1] - knots[0]), FlowField(blood)
    first = np.zeros(len(seeds), int) if released is None else np.asarray(released) % count
    last = first + (frames or count)
    places, alive = grid.to_index(seeds).T.astype(np.float32), np.ones(len(seeds), bool)
    records: list[tuple[Integers, Floats, float, bool]] = []
    for lap, frame in (divmod(each, count) for each in range(first.min(), last.max())):
        number = lap * count + frame
        lines = np.flatnonzero(alive & (first <= number) & (number < last))
        start_ms, span_ms = knots[frame] + lap * beat_ms, knots[frame + 1] - knots[frame]
        steps = flow.enter(frame, (frame + 1) % count, span_ms)
        here, share = places[:, lines], 1 / steps
        slope, new = flow.at(here, 0), first[lines] == number
        records.append((lines[new], np.vstack([here, slope])[:, new], start_ms, True))
        for step in range(1, steps + 1):
            here = runge_kutta(flow, here, slope, (step - 1) * share, share, span_ms)
            slope = flow.at(here, step * share)
            tick = step * TICKS % steps == 0
            records.append((lines, np.vstack([here, slope]), start_ms + step * share * span_ms, tick))
            if (left := flow.inside(here) < LEAST_INSIDE).any():
                alive[lines[left]] = False
                lines, here, slope = lines[~left], here[:, ~left], slope[:, ~left]
        places[:, lines] = here
    return _joined(blood, records, beat_ms)


def moving_blood(blood: Blood, plane: Plane | None = None) -> Pathlines:
    """Lines to watch the beat by: released in every frame, or the root would empty in systole.

    In the lumen they favour fast blood, so that a narrow jet shows. From a plane they are released where and
    when the blood passes it, and last a beat.
    """
    lumen, random = blood.lumen, np.random.default_rng(0)
    if plane is None:
        voxels = _whole_voxels(blood)
        released, chosen = _drawn(random, lengths(lumen.velocity[:, voxels]) + 1e-9, SHOWN_COUNT)
        seeds = _points_in(blood, voxels[chosen], random)
        return trace_pathlines(blood, seeds, released, max(round(SHOWN_LIFE * blood.cycle.frames), 2))
    view = plane_view(lumen, plane)
    passing = np.abs(view.through_cm_s[:, view.inside]) + 1e-9
    if plane.flow_ml_s is not None:  # or noise would release blood all through diastole
        passing *= ((np.abs(plane.flow_ml_s) + 1e-9) / passing.sum(axis=1))[:, None]
    released, pixels = _drawn(random, passing, COUNT)
    within = random.uniform(-0.5, 0.5, (COUNT, 2)) @ view.axes * view.pixel_mm
    return trace_pathlines(blood, view.points[view.inside][pixels] + within, released)


def frame_knots_ms(cycle: Cycle) -> Floats:
    """The times of one beat's frames, and of the first again in the next beat."""
    assert cycle.times_ms is not None and cycle.step_ms is not None
    end = cycle.times_ms[0] + (cycle.beat_ms or cycle.frames * cycle.step_ms)
    return np.append(cycle.times_ms[cycle.times_ms < end - cycle.step_ms / 2], end)


class FlowField:
    """Between two frames: velocity in voxels per ms, interpolated with each voxel's blood as its weight."""

    def __init__(self, blood: Blood) -> None:
        self._lumen = lumen = blood.lumen
        self._to_voxels = (np.linalg.inv(lumen.grid.steps) / 1000).astype(np.float32)
        # Row 0 stands for all that lies outside the list.
        self._rows = np.pad(lumen.image(np.arange(1, len(lumen.index) + 1, dtype=np.int32)), 1)
        self._strides = np.array(self._rows.strides) // self._rows.itemsize
        self._highest = np.array(lumen.grid.shape, np.float32)[:, None] - 1e-3
        self._inside = np.pad(lumen.inside, (1, 0)).astype(np.float32)
        self._ends = np.zeros((2, len(self._inside), 4), np.float32)
        self._ends[:, 1:, 3] = blood.shares
        self._share, self._blend = -1.0, self._ends[0]

    def enter(self, frame: int, following: int, span_ms: float) -> int:
        """Returns the number of steps that this interval needs."""
        velocity = self._lumen.velocity[[frame, following]] @ self._to_voxels
        self._ends[:, 1:, :3], self._share = velocity * self._ends[:, 1:, 3:], -1.0
        fast = np.percentile(lengths(self._ends[:, ::5, :3]), STEP_PERCENTILE)
        return TICKS * max(int(np.ceil(fast * span_ms / STEP_VOXELS / TICKS)), 1)

    def at(self, places: Floats, share: float) -> Floats:
        """[3, m], at array indices [3, m] and a share of the way from the one frame to the other."""
        if abs(share - self._share) > 1e-9:
            self._share, self._blend = share, self._ends[0] + share * (self._ends[1] - self._ends[0])
        rows, weights = self._corners(places)
        sums = (weights[:, None] @ self._blend.take(rows, axis=0))[:, 0].T
        return np.divide(sums[:3], np.maximum(sums[3], 1e-6), order="C")

    def inside(self, places: Floats) -> Floats:
        rows, weights = self._corners(places)
        return np.vecdot(weights, self._inside.take(rows))

    def _corners(self, places: Floats) -> tuple[Integers, Floats]:
        """[m, 8]. A `Sampler` takes several times as long to set up, and would serve only once."""
        places = np.clip(places, -1, self._highest)
        low = np.floor(places)
        k, j, i = np.stack([low + 1 - places, places - low], axis=1)
        cells = (self._strides @ (low + 1).astype(np.intp))[:, None] + CORNERS @ self._strides
        return self._rows.ravel().take(cells), (k[:, None, None] * j[:, None] * i).reshape(8, -1).T.copy()


def runge_kutta(
    flow: FlowField, here: Floats, slope: Floats, start: float, share: float, span_ms: float
) -> Floats:
    step_ms = float(share * span_ms)
    second = flow.at(here + step_ms / 2 * slope, start + share / 2)
    third = flow.at(here + step_ms / 2 * second, start + share / 2)
    fourth = flow.at(here + step_ms * third, start + share)
    return here + step_ms / 6 * (slope + 2 * (second + third) + fourth)


def _joined(blood: Blood, records: list[tuple[Integers, Floats, float, bool]], beat_ms: float) -> Pathlines:
    """Line after line, with the points at the ticks, at the ends, and about two voxels apart."""
    grid, (numbers, states, times, ticks) = blood.lumen.grid, zip(*records, strict=True)
    sizes, lines = list(map(len, numbers)), np.concatenate(numbers)
    order = np.argsort(lines, kind="stable")
    lines, state = lines[order], np.concatenate(states, axis=1).T[order]
    travelled = np.cumsum(lengths(np.diff(state[:, :3], axis=0, prepend=0)), dtype=float) // STEP_VOXELS
    kept = (
        np.repeat(ticks, sizes)[order]
        | (np.diff(travelled, prepend=0) > 0)
        | (np.diff(lines, append=-1) != 0)
    )
    return Pathlines(
        points=grid.to_ras(state[kept, :3]).astype(np.float32),
        speed_cm_s=100 * lengths(state[kept, 3:] @ grid.steps.astype(np.float32)),
        offsets=np.cumsum([0, *np.bincount(lines[kept])]),
        time_ms=np.repeat(times, sizes)[order][kept].astype(np.float32),
        beat_ms=beat_ms,
    )
