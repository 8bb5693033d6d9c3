"""Flows with a known pressure, energy or path, as the work-up takes them."""

from dataclasses import dataclass

import numpy as np

from aortaflow.anatomy.centreline import Centreline
from aortaflow.haemodynamics.blood import Blood
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.lumen import find_lumen
from support.phantoms import Tube, acquire, centred_grid, mask_of

DENSITY, MMHG = 1060.0, 133.322


def blood_of(tube, grid=None, *, exam=None, **scan):
    """The centreline is the tube's axis, from one end of its mask to the other."""
    grid = grid or (exam.grid if exam else centred_grid((40, 32, 28), 2.0))
    exam = exam or acquire(tube, grid, **scan)
    distance = np.arange(tube.length_mm + 1.0)
    points = np.outer(distance - tube.length_mm / 2, tube.direction)
    line = Centreline(
        points, np.tile(tube.direction, (len(points), 1)), 0 * distance + tube.radius_mm, distance
    )
    return Blood(find_lumen(exam, mask_of(tube, grid), 0, "mask"), Cycle.of(exam), line)


@dataclass(frozen=True, kw_only=True)
class Helix(Tube):
    """Blood that turns as a solid while it advances, both in step with a factor per frame."""

    turn_per_s: float = 20.0
    advance_mm_s: float = 40.0
    waveform: tuple = (1.0,) * 10

    def velocity(self, points):
        steady = self.turn_per_s * np.cross(self.direction, points) + self.advance_mm_s * self.direction
        return np.multiply.outer(self.waveform, steady)


@dataclass(frozen=True, kw_only=True)
class Nozzle(Tube):
    """Steady potential flow towards a wall, v = a (−x, −y, 2z), in its own stream tube. Bernoulli holds."""

    strain_per_s: float = 12.0
    origin_mm: float = -55.0

    def _height(self, points):
        return np.maximum(points @ self.direction - self.origin_mm, 10)

    def depth(self, points):
        radius = self.radius_mm * np.sqrt(-self.origin_mm / self._height(points))
        return radius - np.linalg.norm(self.radial(points), axis=1)

    def velocity(self, points):
        steady = np.outer(2 * self._height(points), self.direction) - self.radial(points)
        return np.stack([self.strain_per_s * steady] * 4)
