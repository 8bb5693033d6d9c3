"""A vessel as an axis with radii, and the images in which its wall shows best."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Box, Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import arc_length, dots, interpolate_rows, plane_axes, unit
from aortaflow.core.grid import Grid
from aortaflow.core.sampling import Sampler, values_at

STEP_MM = 2.5
RAYS = 24
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
EQUAL_AREAS = np.sqrt(np.linspace(1 / 12, 11 / 12, 6))  # radii that share a section equally

# The images in which a vessel's wall shows best, drawn from all frames.
CORE_MM = np.array([2.0, 4.0])  # so near the axis, there is only blood
WAVE_SMOOTHING_MM = 25.0  # the pulse takes about 5 ms to travel this far
FAINT_SHARE = 0.15  # of a waveform's peak: such frames add more noise than signal
MAGNITUDE_SMOOTHING_VOXELS = 0.5  # damps the ringing beside strong edges
FLOW_SMOOTHING_VOXELS = 0.7
SMOOTHED_NOISE = 0.25  # the share of noise that this leaves
MAGNITUDE_WINDOW = 0.2  # of a heartbeat: more frames have less noise and inflow, but the wall moves


@dataclass(frozen=True, eq=False)
class Tube:
    """Stations lie STEP_MM apart, in the order of the flow."""

    points: Floats  # [n, 3]
    tangents: Floats  # [n, 3]
    axes: Floats  # [n, 2, 3], across the vessel and without twist
    radii: Floats  # [n, RAYS]

    @classmethod
    def along(cls, path: Floats, radius_mm: Floats | float, *, smoothing_mm: float) -> Self:
        """A round tube about a smoothed path, which keeps its two ends."""
        points = _evenly(path, np.broadcast_to(radius_mm, len(path)))
        # Odd reflection carries the path straight on, and smoothing the remainder again spares its bends.
        reach = int(4 * smoothing_mm / STEP_MM) + 1
        padded = np.pad(points, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
        smooth = ndimage.gaussian_filter1d(padded, smoothing_mm / STEP_MM, axis=0, mode="nearest")
        smooth += ndimage.gaussian_filter1d(padded - smooth, smoothing_mm / STEP_MM, axis=0, mode="nearest")
        rows = _evenly(smooth[reach:-reach, :3], smooth[reach:-reach, 3])
        tangents = unit(np.gradient(rows[:, :3], axis=0))
        return cls(rows[:, :3], tangents, _untwisted(tangents), np.repeat(rows[:, 3:], RAYS, axis=1))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, stations: slice) -> Self:
        return type(self)(*(each[stations] for each in (self.points, self.tangents, self.axes, self.radii)))

    @property
    def rays(self) -> Floats:
        """Unit vectors [n, RAYS, 3]."""
        return np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) @ self.axes

    @property
    def mean_radius_mm(self) -> Floats:
        return np.sqrt(np.square(self.radii).mean(axis=1))

    @property
    def centroids(self) -> Floats:
        moment = np.einsum("na,nax->nx", self.radii**3, self.rays)
        return self.points + 2 / 3 * moment / np.square(self.radii).sum(axis=1, keepdims=True)

    def with_radii(self, radii: Floats) -> Self:
        return replace(self, radii=radii)

    def nearest_row(self, point: Floats) -> int:
        return int(np.linalg.norm(self.points - point, axis=1).argmin())

    def at(self, radii: Floats) -> Floats:
        """RAS points [n, RAYS, m, 3] at radii that broadcast to [n, RAYS, m]."""
        rays, origins = self.rays.astype(np.float32), self.points.astype(np.float32)
        return origins[:, None, None] + rays[:, :, None] * radii.astype(np.float32)[..., None]

    def owners(self, grid: Grid) -> tuple[Integers, Floats]:
        """Per voxel, the station whose section is nearest, and about how far outside it the voxel lies."""
        points = self.at(self.radii[..., None] * np.linspace(0, 1, 5))
        inside = grid.contains(points)
        rows = np.full(grid.shape, -1, np.int16)
        rows[grid.nearest_voxels(points[inside])] = np.nonzero(inside)[0]
        distance, nearest = ndimage.distance_transform_edt(rows < 0, grid.spacing_mm, return_indices=True)
        return rows[tuple(nearest)], distance

    def locate(self, grid: Grid, *, within_mm: float) -> tuple[Floats, Floats]:
        """Per voxel, the depth below the wall and the distance along the axis; −inf well outside."""
        owners, distance = self.owners(grid)
        near: Booleans = distance <= within_mm + 2 * self.mean_radius_mm.max() / RAYS * np.pi
        points, rows = grid.to_ras(np.argwhere(near)), owners[near].astype(int)
        for _ in range(3):
            ahead = np.einsum("mx,mx->m", points - self.points[rows], self.tangents[rows]) / STEP_MM
            rows = np.clip(rows + np.rint(0.8 * ahead).astype(int), 0, len(self) - 1)
        offset = points - self.points[rows]
        station = rows + np.einsum("mx,mx->m", offset, self.tangents[rows]) / STEP_MM
        x, y = np.einsum("mcx,mx->cm", self.axes[rows], offset)
        closed = np.column_stack([self.radii, self.radii[:, 0]])
        angle = np.arctan2(y, x) % (2 * np.pi) / ANGLES[1]
        wall = ndimage.map_coordinates(closed, [station, angle], order=1, mode="nearest")
        depth, along = np.full((2, *grid.shape), -np.inf, np.float32)
        depth[near] = np.where(
            (station >= -0.5) & (station <= len(self) - 0.5), wall - np.hypot(x, y), -np.inf
        )
        along[near] = station * STEP_MM
        return depth, along


def _evenly(path: Floats, values: Floats) -> Floats:
    """Rows of a point and its value, STEP_MM apart along the path."""
    along = arc_length(path)
    wanted = np.arange(max(round(along[-1] / STEP_MM), 1) + 1) * STEP_MM
    return interpolate_rows(wanted * along[-1] / wanted[-1], along, np.column_stack([path, values]))


def _untwisted(tangents: Floats) -> Floats:
    first = [plane_axes(tangents[0])[0]]
    for tangent in tangents[1:]:
        across = first[-1] - tangent * (first[-1] @ tangent)
        first.append(across / np.sqrt(across @ across + 1e-12))
    return np.stack([first, np.cross(tangents, first)], axis=1)


def matched_filter(waveform: Floats) -> Floats:
    """Weights [..., t] that turn frames which follow the waveform into its peak, with least noise."""
    peak = np.maximum(waveform.max(axis=-1, keepdims=True), 1e-6)
    shape = np.where(waveform > FAINT_SHARE * peak, waveform / peak, 0)
    return (shape / np.maximum(np.square(shape).sum(axis=-1, keepdims=True), 1)).astype(np.float32)


def weighted_sum(frames: Floats, weights: Floats, box: Box | tuple[()] = ()) -> Floats:
    total = np.zeros(frames[0][box].shape, np.float32)
    for frame in np.flatnonzero(weights):
        total += np.float32(weights[frame]) * frames[frame][box]
    return total


def core_velocity(exam: Exam, tube: Tube) -> Floats:
    """[t, n]: the mean velocity along the tube, near its axis."""
    core = tube.at(CORE_MM)[:, ::4].reshape(len(tube), -1, 3)
    velocity = Sampler(exam.grid, core).frames(exam.velocity).mean(axis=2)
    return np.sum(velocity * tube.tangents, axis=-1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    grid: Grid
    magnitude: Floats
    forward: Floats  # peak velocity along the vessel, in mm/s
    noise_mm_s: float  # of `forward`

    @classmethod
    def around(cls, tube: Tube, exam: Exam, box: Box, weights: Floats, noise_mm_s: float) -> Self:
        """Each voxel's frames are weighted by the pulse as it arrives at the nearest station."""
        grid = exam.grid.cropped(box)
        rows = tube.owners(grid)[0].astype(np.intp)
        pulse = ndimage.gaussian_filter1d(core_velocity(exam, tube), WAVE_SMOOTHING_MM / STEP_MM, axis=1)
        filters = matched_filter(pulse.T).T
        velocity = np.zeros((*grid.shape, 3), np.float32)
        for frame in np.flatnonzero(filters.any(axis=1)):
            # Broadcasting over the three components would be much slower than repeating the weights.
            weighted = np.repeat(filters[frame, :, None], 3, axis=1).take(rows, axis=0)
            weighted *= exam.velocity[frame][box]
            velocity += weighted
        systole = ndimage.gaussian_filter1d(weights, len(weights) * MAGNITUDE_WINDOW, mode="wrap", truncate=2)
        magnitude = weighted_sum(exam.magnitude, systole / systole.sum(), box)
        power = np.square(magnitude / max(float(magnitude.max()), 1e-12))
        velocity = ndimage.gaussian_filter(
            velocity * power[..., None], (*[FLOW_SMOOTHING_VOXELS] * 3, 0), truncate=2
        )
        velocity /= ndimage.gaussian_filter(power, FLOW_SMOOTHING_VOXELS, truncate=2)[..., None] + 1e-12
        return cls(
            grid=grid,
            magnitude=ndimage.gaussian_filter(magnitude, MAGNITUDE_SMOOTHING_VOXELS, truncate=2),
            forward=dots(velocity, tube.tangents.astype(np.float32).take(rows, axis=0)),
            noise_mm_s=noise_mm_s * float(np.linalg.norm(weights)) * SMOOTHED_NOISE,
        )

    def sample(self, points: Floats) -> tuple[Floats, Floats]:
        """The magnitude and the forward velocity at RAS points."""
        return values_at(self.magnitude, self.grid, points), values_at(self.forward, self.grid, points)
