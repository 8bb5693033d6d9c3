"""Pulsatile flow with known volumes and wave speed, in a tube and in an aorta's crook."""

from dataclasses import dataclass

import numpy as np

from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.results.analysis import analyse
from support.phantoms import Tube
from support.shapes import ARCH_RADIUS, ASCENDING_LENGTH, grid_over

RR_MS = 850.0
SYSTOLE_MS = 300.0
ONSET_MS = 40.0
PARABOLA = AnalysisParameters(estimator="parabola")


def as_acquired(exam, **choices):
    return prepare(exam, PreparationParameters(corrections=False, **choices))


def analysed(exam, mask, parameters=PARABOLA, **options):
    return analyse(as_acquired(exam), mask, parameters, **options)


def beat(times_ms, regurgitation=0.0):
    """Half a sine of peak 1, then a steady leak through diastole that returns a share of it."""
    since = (np.asarray(times_ms) - ONSET_MS) % RR_MS
    leak = regurgitation * (2 / np.pi) * SYSTOLE_MS / (RR_MS - SYSTOLE_MS)
    return np.where(since < SYSTOLE_MS, np.sin(np.pi * since / SYSTOLE_MS), -leak)


def frame_times(frames):
    return np.arange(frames) * RR_MS / frames


def stroke_ml(radius_mm, power=2, peak_mm_s=1000.0):
    """The forward volume of `beat` through a profile U (1 − ρⁿ)."""
    return np.pi * radius_mm**2 * peak_mm_s * power / (power + 2) * (2 / np.pi) * SYSTOLE_MS / 1e6


@dataclass(frozen=True, kw_only=True)
class WaveTube(Tube):
    """A parabolic profile whose `beat` travels along the axis."""

    wave_m_s: float = 6.0
    frames: int = 25

    def velocity(self, points):
        delay = (points @ self.direction) / self.wave_m_s
        rho = 1 - self.depth(points) / self.radius_mm
        speed = 1000 * (1 - rho**2) * beat(frame_times(self.frames)[:, None] - delay)
        return speed[..., None] * self.direction


@dataclass(frozen=True, kw_only=True)
class Oval(Tube):
    """An elliptical tube whose long semi-axis is `radius_mm`."""

    flatness: float = 0.75

    def depth(self, points):
        short = np.cross(self.direction, [1.0, 0.3, 0])
        short /= np.linalg.norm(short)
        stretched = self.radial(points) + np.outer(points @ short, short) * (1 / self.flatness - 1)
        return self.radius_mm - np.linalg.norm(stretched, axis=1)


@dataclass(frozen=True, kw_only=True)
class Crook:
    """An aorta of one radius: up from a valve in front, over half a torus, and down behind.

    `lean` makes the outer curve's shear (1 + lean) and the inner's (1 − lean) times the mean.
    `descending_gain` scales the flow behind, as no real aorta would without a branch.
    """

    radius_mm: float = 12.0
    frames: int = 8
    lean: float = 0.0
    descending_gain: float = 1.0

    @staticmethod
    def grid(spacing_mm=2.5):
        return grid_over((-25, -62, -150), (25, 62, 62), spacing_mm)

    def _across(self, points):
        x, y, z = points.T
        return x, np.hypot(y, np.maximum(z, 0)) - ARCH_RADIUS

    def depth(self, points):
        return self.radius_mm - np.hypot(*self._across(points))

    def within_ends(self, points):
        return (points[:, 1] < 0) | (points[:, 2] > -ASCENDING_LENGTH)

    def velocity(self, points):
        angle = np.arctan2(np.maximum(points[:, 2], 0), points[:, 1])
        tangent = np.column_stack([np.zeros(len(points)), -np.sin(angle), np.cos(angle)])
        sideways, outward = np.array(self._across(points)) / self.radius_mm
        speed = 1000 * (1 - sideways**2 - outward**2) * (1 + self.lean * outward)
        speed *= np.where(points[:, 1] < 0, self.descending_gain, 1)
        return beat(frame_times(self.frames))[:, None, None] * (speed[:, None] * tangent)
