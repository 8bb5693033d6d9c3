"""Streamlines of one frame inside the lumen, by second-order Runge–Kutta steps."""

from dataclasses import dataclass, field

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.geometry import lengths, unit
from aortaflow.core.sampling import Sampler
from aortaflow.haemodynamics.lumen import Lumen

STEP_VOXELS = 0.5
# Each way from a seed. Longer lines mostly show accumulated noise.
REACH_MM = 50.0
# Slower blood has no direction that can be told from noise.
SLOWEST_MM_S = 50.0
SLOWEST_NOISES = 2.5
FEWEST_POINTS = 8


@dataclass(frozen=True, eq=False)
class Streamlines:
    points: Floats = field(repr=False)  # [p, RAS]: line after line, each running with the flow
    speed_cm_s: Floats = field(repr=False)  # [p]
    offsets: Integers = field(repr=False)  # [lines + 1]: where each line starts in the above


def trace_streamlines(lumen: Lumen, frame: int, count: int, noise_mm_s: float) -> Streamlines:
    """By the midpoint rule, both ways from seeds spread evenly through the blood that clearly moves."""
    velocity = lumen.velocity[frame]
    moving = lumen.inside & (lengths(velocity) >= max(SLOWEST_MM_S, SLOWEST_NOISES * noise_mm_s))
    flow = lumen.image(np.column_stack([velocity, moving.astype(np.float32)]))
    seeds = np.random.default_rng(0).permutation(lumen.points[moving])[:count]
    step_mm = STEP_VOXELS * float(lumen.grid.spacing_mm.min())
    behind, ahead = (walk(lumen, flow, seeds, way * step_mm) for way in (-1, 1))
    lines = np.concatenate([behind[:0:-1], ahead]).swapaxes(0, 1)
    alive = np.isfinite(lines[..., 3])
    alive &= alive.sum(axis=1, keepdims=True) >= FEWEST_POINTS
    counts = alive.sum(axis=1)
    return Streamlines(lines[alive][:, :3], lines[alive][:, 3] / 10, np.cumsum([0, *counts[counts > 0]]))


def walk(lumen: Lumen, flow: Floats, seeds: Floats, step_mm: float) -> Floats:
    """[steps, seeds, (x, y, z, speed)]. The speed is NaN from where a line has ended."""
    points, alive, trail = seeds, np.ones(len(seeds), bool), []
    for _ in range(round(REACH_MM / abs(step_mm))):
        here = Sampler(lumen.grid, points).image(flow)
        speed = np.linalg.norm(here[:, :3], axis=1)
        alive = alive & (here[:, 3] >= 0.5) & lumen.grid.contains(points)
        trail.append(np.column_stack([points, np.where(alive, speed, np.nan)]))
        halfway = Sampler(lumen.grid, points + unit(here[:, :3]) * step_mm / 2).image(flow)
        points = points + unit(halfway[:, :3]) * step_mm
    return np.array(trail, np.float32)
