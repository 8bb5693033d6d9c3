"""A curved vessel, and coordinates along and across it.

A position across a vessel is one complex number, in a frame that does not twist along it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.geometry import arc_length, interpolate_rows, unit
from aortaflow.core.grid import Grid

STEP_MM = 0.5
# Every so many centreline points are searched for the nearest; Newton's method does the rest.
SEARCH_STRIDE = 10
# Inside a bend that is tighter than the vessel is wide, the coordinates would fold.
LEAST_STRETCH = 0.35
POUCH_ROOM_MM = 10.0


@dataclass(frozen=True, eq=False)
class Tube:
    points: Floats  # [n, RAS], STEP_MM apart
    stations: Floats  # mm along the centreline
    knots: Floats  # the stations of the control points
    radius: Floats
    lobes: np.ndarray | None = None  # [m, n]: the wall is at radius · (1 + Re Σ lobes[m] e^(i (m+1) θ))

    @classmethod
    def through(cls, controls: Floats, radii: Floats, *, smoothing_mm: float = 3.0) -> Self:
        """A smooth tube along control points [c, RAS], with a radius at each."""
        chords = arc_length(controls)
        along = np.linspace(0, chords[-1], int(chords[-1] / STEP_MM) + 2)
        curve = smoothed(CubicSpline(chords, controls, bc_type="natural")(along), smoothing_mm)
        lengths = arc_length(curve)
        stations = np.arange(0, lengths[-1], STEP_MM)
        points = interpolate_rows(stations, lengths, curve)
        knots = np.interp(chords, along, lengths)
        radius = smoothed(np.interp(stations, knots, radii), smoothing_mm)
        return cls(points, stations.astype(np.float32), knots, radius.astype(np.float32))

    @cached_property
    def tangents(self) -> Floats:
        return unit(np.gradient(self.points, axis=0)).astype(np.float32)

    @cached_property
    def across(self) -> np.ndarray:
        """[n, RAS] complex: the real and imaginary parts are the section's two axes."""
        candidates = unit(np.indices((3, 3, 2)).reshape(3, -1).T - [0.9, 1.1, 0.0])
        never_parallel = candidates[np.abs(self.tangents @ candidates.T).max(0).argmin()]
        first = unit(np.cross(self.tangents, never_parallel))
        second = np.cross(self.tangents, first)
        twist = np.cumsum(np.vecdot(np.gradient(first, axis=0), second))
        return ((first + 1j * second) * np.exp(1j * twist)[:, None]).astype(np.complex64)

    @cached_property
    def bend(self) -> np.ndarray:
        """The curvature vector in the section, in 1/mm."""
        return (np.gradient(self.tangents, STEP_MM, axis=0) * self.across).sum(1)

    def row(self, stations: Floats | float) -> Integers:
        """The nearest centreline point that has a next one."""
        rows = np.rint((stations - self.stations[0]) / STEP_MM)
        return np.clip(rows, 0, len(self.stations) - 2).astype(np.intp)

    def bulge(self, row: Integers, direction: np.ndarray) -> Floats:
        """How far the wall lies past the mean radius in a unit direction, as a share of that radius."""
        total = np.zeros_like(direction)
        for lobe in () if self.lobes is None else self.lobes[::-1]:
            total = (total + lobe[row]) * direction
        return total.real

    def stretch(self, row: Integers, offset: np.ndarray) -> Floats:
        """Length of a path beside the centreline, per length of centreline."""
        return np.maximum(1 - (offset * self.bend[row].conj()).real, LEAST_STRETCH)

    def to_ras(self, row: Integers, along: Floats | float, across: np.ndarray) -> Floats:
        """Vectors [m, RAS] from their parts along and across the tube."""
        sideways = (across.conj()[:, None] * self.across.take(row, 0)).real
        return np.asarray(along, np.float32)[..., None] * self.tangents.take(row, 0) + sideways

    def coordinates(self, points: Floats) -> tuple[Floats, np.ndarray]:
        """The station and the offset across the tube of RAS points [m, 3]."""
        middle = self.points.mean(0)
        line, points = (self.points - middle).astype(np.float32), (points - middle).astype(np.float32)
        coarse = line[::SEARCH_STRIDE]
        nearness = points @ coarse.T
        nearness -= np.vecdot(coarse, coarse) / 2
        station = self.stations[nearness.argmax(1) * SEARCH_STRIDE]
        for _ in range(2):
            row = self.row(station)
            away = points - line.take(row, 0)
            offset = np.einsum("mi,mi->m", away, self.across.take(row, 0))
            along = np.einsum("mi,mi->m", away, self.tangents.take(row, 0))
            station = self.stations[row] + along / self.stretch(row, offset)
        return station, offset

    def overshoot(self, station: Floats) -> Floats:
        """Distance past either end."""
        return station - np.clip(station, self.stations[0], self.stations[-1])


@dataclass(frozen=True, eq=False)
class Sleeve:
    """The voxels in and around a tube, in its coordinates."""

    voxels: Integers  # flat indices
    station: Floats
    offset: np.ndarray
    width_mm: Floats  # of each voxel, across the wall

    @classmethod
    def around(cls, tube: Tube, grid: Grid, margin_mm: Floats | float) -> Self:
        swell = 0 if tube.lobes is None else np.abs(tube.lobes).sum(0)
        reach = tube.radius * (1 + swell) + margin_mm + grid.spacing_mm.max() / 2
        voxels = _voxels_near(grid, tube.points[::SEARCH_STRIDE], reach[::SEARCH_STRIDE])
        points = grid.to_ras(np.stack(np.unravel_index(voxels, grid.shape), 1).astype(np.float32))
        station, offset = tube.coordinates(points)
        near = np.hypot(np.abs(offset), tube.overshoot(station)) < reach[tube.row(station)]
        # A voxel centre exactly on the centreline would have no direction.
        station, offset = station[near], offset[near] + np.complex64(1e-4j)
        outward = tube.to_ras(tube.row(station), 0.0, offset / np.abs(offset))
        steps = outward @ grid.steps.T.astype(np.float32)
        return cls(voxels[near], station, offset, np.sqrt(np.einsum("mi,mi->m", steps, steps)))


@dataclass(frozen=True)
class Pouch:
    """An ellipsoid in a tube's coordinates, so that it bends and moves with the tube."""

    station_mm: float
    centre: complex
    radius_mm: float
    half_length_mm: float
    swirl_mm_s: float = 0.0  # the peak speed of the vortex that the passing flow drives in it

    def _relative(self, station: Floats, offset: np.ndarray) -> tuple[Floats, np.ndarray]:
        return (station - self.station_mm) / self.half_length_mm, (offset - self.centre) / self.radius_mm

    def depth(self, station: Floats, offset: np.ndarray) -> Floats:
        along, across = self._relative(station, offset)
        return (1 - np.hypot(along, np.abs(across))) * self.radius_mm

    def reach(self, tube: Tube) -> Floats:
        """Per station, how far past the tube's radius it may lie, with room for a wall and its motion."""
        near = np.abs(tube.stations - self.station_mm) < self.half_length_mm + POUCH_ROOM_MM
        return near * np.maximum(abs(self.centre) + self.radius_mm - tube.radius, 0)

    def vortex(self, station: Floats, offset: np.ndarray) -> tuple[Floats, np.ndarray]:
        """Velocity along and across the tube: forward at the neck, back at the dome, none at the wall."""
        along, across = self._relative(station, offset)
        outward = self.centre / abs(self.centre)
        # r (1 − r²) peaks at 0.385.
        speed = self.swirl_mm_s / 0.385 * np.maximum(1 - along**2 - np.abs(across) ** 2, 0)
        turning = along * self.radius_mm / self.half_length_mm
        return -speed * (across / outward).real, speed * turning * outward


def covered(depth_mm: Floats, width_mm: Floats | float) -> Floats:
    """The share of a voxel that lies inside a surface, from the depth of its centre."""
    return np.clip(0.5 + depth_mm / width_mm, 0, 1)


def smoothed(values: Floats, sigma_mm: float) -> Floats:
    """Smooth along a centreline. The ends keep their place and their slope."""
    pad = int(4 * sigma_mm / STEP_MM) + 1
    padded = np.pad(values, [(pad, pad)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(padded, sigma_mm / STEP_MM, axis=0)[pad:-pad]


def _voxels_near(grid: Grid, centres: Floats, reach_mm: Floats) -> Integers:
    near = np.zeros(grid.shape, bool)
    index, half = grid.to_index(centres), (reach_mm[:, None] + 1) / grid.spacing_mm
    starts, stops = (np.ceil(index + side * half).clip(0).astype(int).tolist() for side in (-1, 1))
    for start, stop in zip(starts, stops, strict=True):
        near[tuple(map(slice, start, stop))] = True
    return np.flatnonzero(near)


@dataclass(frozen=True, eq=False)
class Vessel:
    """A vessel or chamber other than the aorta."""

    tube: Tube
    curve: str  # which of the heartbeat's flows it follows
    share: float  # of that flow
    shares: tuple[float, ...] | None = None  # a further factor at each knot, where flow joins or leaves
    walls_mm: tuple[float, ...] | None = None  # thickness at each knot, where it has muscle
    origin_mm: float = 0.0  # the aorta's station at which a branch leaves
    label: int = 0  # its number among the true vessels, if it has one
    label_from_knot: float = 0.0  # upstream of this it is a chamber
