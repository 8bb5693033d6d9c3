"""Scoring an estimator of wall shear on a vessel of `support.phantoms`."""

from dataclasses import dataclass

import numpy as np

from aortaflow.anatomy.wall_surface import build_wall
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.wss.estimate import Shear, wall_shear
from support.phantoms import acquire, centred_grid, exact_shear_pa, mask_of

GRID = centred_grid((32, 32, 32), 2.0)
HALF_LENGTH_MM = 12  # of the stretch that is scored: truncating k-space wraps the image's sides


def scan(vessel, *, seed=0, **changes):
    """2 mm voxels from truncated k-space, 5 cm/s of noise, and uneven surroundings."""
    protocol = {"blur": "k-space", "background": (1 / 4, 2 / 3), "noise_mm_s": 50} | changes
    return acquire(vessel, GRID, seed=seed, **protocol)


@dataclass(frozen=True)
class Score:
    """Magnitudes at the scored points, in the frame of the greatest flow."""

    found: np.ndarray
    exact: np.ndarray
    points: np.ndarray
    scored: np.ndarray
    shear: Shear

    @property
    def rms(self):
        return np.sqrt(np.mean((self.found - self.exact) ** 2)) / self.exact.mean()

    @property
    def bias(self):
        return self.found.mean() / self.exact.mean() - 1


def score(vessel, exam, *, grow_mm=0.0, half_length_mm=HALF_LENGTH_MM, **parameters):
    mask = mask_of(vessel, exam.grid, grow_mm=grow_mm)
    wall = build_wall(mask)
    shear = wall_shear(exam, wall, mask, ShearParameters(**parameters))
    scored = shear.is_wall & (np.abs(wall.points @ vessel.direction) < half_length_mm)
    peak = np.abs((exam.velocity[:, mask.voxels] @ vessel.direction).mean(axis=1)).argmax()
    found, exact = shear.vectors_pa[peak, scored], exact_shear_pa(vessel, wall.points[scored])[peak]
    return Score(
        np.linalg.norm(found, axis=1), np.linalg.norm(exact, axis=1), wall.points[scored], scored, shear
    )
