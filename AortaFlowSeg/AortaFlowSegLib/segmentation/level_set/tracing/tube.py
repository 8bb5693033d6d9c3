"""A vessel as an axis and a radius per station and angle."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowSegLib.geometry import arc_length, interpolate_rows, plane_axes, unit
from AortaFlowSegLib.grid import Grid

STEP_MM = 2.5
RAYS = 24
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
EQUAL_AREAS = np.sqrt(np.linspace(1 / 12, 11 / 12, 6))  # radii that share a section equally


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
        rows[nearest_voxels(grid, points[inside])] = np.nonzero(inside)[0]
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


def nearest_voxels(grid: Grid, points: Floats) -> tuple[Integers, ...]:
    """An index into images on the grid, for RAS points [..., 3]."""
    index = np.clip(np.rint(grid.to_index(points)).astype(int), 0, np.array(grid.shape) - 1)
    return tuple(np.moveaxis(index, -1, 0))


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
