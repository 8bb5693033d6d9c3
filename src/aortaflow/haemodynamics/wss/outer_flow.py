"""The flow just outside the boundary layer, at sites on the wall.

A vector along the wall is one complex number, in axes of the site's own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from aortaflow.anatomy.wall_surface import Motion, Wall
from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import plane_axes
from aortaflow.core.grid import Grid
from aortaflow.core.sampling import Sampler
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.wss.patches import (
    BRIGHTEST,
    TINY,
    normalised,
    patches,
    summed,
    thinned,
    voxel_size_mm,
)

# In voxels. The first holds blood and wall alike; blur no longer reaches the third from the wall.
DEPTHS = np.array([0.2, 0.9, 1.7, 2.8], np.float32)
PURE_BLOOD = 2
SITE_SPACING, SMOOTHING = 0.9, 0.7
# About how far blood travels along an aorta's wall before its layer is renewed.
RENEWAL_MM = 20.0
# Slower blood cannot be told from still.
STILL_MM_S = 10.0
SAMPLES = 256  # of the beat, for filters in time


@dataclass(frozen=True, eq=False)
class OuterFlow:
    sites: Wall
    voxel_mm: float
    times_ms: Floats
    along: np.ndarray  # [depth, site, t] in mm/s, relative to the wall
    toward: Floats  # the same, for the part that runs into the wall

    @cached_property
    def speed(self) -> Floats:
        """[site, t]: the root mean square over the depths in blood."""
        return (
            np.sqrt(np.mean(np.abs(self.along[1:]) ** 2, axis=0) + self.toward[PURE_BLOOD] ** 2) + STILL_MM_S
        )

    @cached_property
    def renewal(self) -> Floats:
        """[site, t]: the root of how often in a second the flow renews the layer."""
        return np.sqrt(self.speed / RENEWAL_MM)

    @cached_property
    def half_derivative(self) -> np.ndarray:
        """Of `along`, by time in seconds."""
        return self.filtered(self.along, np.sqrt)

    def filtered(self, series: np.ndarray, transfer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Series [..., t] through a linear filter, given as a function of iω in 1/s.

        The frames repeat. Any diastole that was not sampled is flat, and so can be left out.
        """
        times = (self.times_ms - self.times_ms[0]) / 1000
        period, frames = times[-1] * len(times) / (len(times) - 1), np.eye(len(times))
        spline = CubicSpline([*times, period], [*frames, frames[0]], bc_type="periodic")
        spectra = np.fft.rfft(spline(np.arange(SAMPLES) * period / SAMPLES), axis=0, norm="forward")
        spectra[1:] *= 2
        i_omega = 2j * np.pi * np.arange(len(spectra)) / period
        matrix = (transfer(i_omega) * np.exp(np.outer(times, i_omega)) @ spectra).real.astype(np.float32)
        return (series.reshape(-1, len(times)) @ matrix.T).reshape(series.shape)

    @cached_property
    def axes(self) -> np.ndarray:
        """[site, RAS] complex: the real and imaginary parts are each site's two axes."""
        return _axes(self.sites.normals)

    def to_ras(self, vectors: np.ndarray) -> Floats:
        """[site, t] to [site, t, RAS]."""
        return (vectors.conj()[..., None] * self.axes[:, None]).real

    def reached(self, steps_mm: np.ndarray) -> Integers:
        """Flat indices into [site, t] of the site that a step [site, t] along the wall leads to."""
        grid, nearest = self._nearest_sites
        ends = self.sites.points[:, None] + self.to_ras(steps_mm)
        return nearest[grid.nearest_voxels(ends)] * steps_mm.shape[1] + np.arange(steps_mm.shape[1])

    @cached_property
    def _nearest_sites(self) -> tuple[Grid, Integers]:
        points, matrix = self.sites.points, np.diag([*3 * [self.voxel_mm], 1.0])
        matrix[:3, 3] = points.min(axis=0)
        i, j, k = (np.ptp(points, axis=0) / self.voxel_mm + 2).astype(int).tolist()
        grid, sites = Grid((k, j, i), matrix), np.full((k, j, i), -1)
        sites[grid.nearest_voxels(points)] = np.arange(len(points))
        nearest = ndimage.distance_transform_edt(sites < 0, return_distances=False, return_indices=True)
        return grid, sites[tuple(nearest)]


def outer_flow(exam: Exam, wall: Wall, motion: Motion | None) -> OuterFlow:
    """Velocity counts by its share of blood's signal, so that neither lung nor bright fat changes it."""
    voxel_mm = voxel_size_mm(exam.grid)
    sites, motion = thinned(wall, motion, exam.grid, SITE_SPACING * voxel_mm)
    points = sites.points[:, None] - voxel_mm * DEPTHS[:, None] * sites.normals[:, None]
    reach_mm = 0.0 if motion is None else float(np.abs(motion.displacement).max()) * 2
    box = exam.grid.box_around_points(points, margin_mm=reach_mm)
    grid = exam.grid.cropped(box)
    still = Sampler(grid, points)
    flow = np.empty((len(points), len(DEPTHS), exam.frames, 3), np.float32)
    for frame in range(exam.frames):
        sampler = still if motion is None else Sampler(grid, points + motion.displacement[frame, :, None])
        magnitude = exam.magnitude[frame][box] + np.float32(TINY)
        signal = sampler.image(magnitude)
        blood = np.maximum(signal[:, PURE_BLOOD, None], signal / BRIGHTEST)
        blood[:, PURE_BLOOD:] = signal[:, PURE_BLOOD:]
        carried = sampler.image(exam.velocity[frame][box] * magnitude[..., None])
        if motion is not None:
            carried -= signal[..., None] * motion.velocity[frame, :, None]
        flow[:, :, frame] = carried / blood[..., None]
    flow = summed(normalised(patches(sites.points, sites.points, SMOOTHING * voxel_mm)), flow)
    axes = _axes(sites.normals)
    parts = flow.reshape(len(flow), -1, 3) @ np.stack([axes.real, axes.imag, sites.normals], axis=-1)
    first, second, toward = parts.reshape(flow.shape).transpose(3, 1, 0, 2)
    times = Cycle.of(exam).times_ms
    assert times is not None
    return OuterFlow(sites, voxel_mm, times, np.ascontiguousarray(first + 1j * second), toward.copy())


def _axes(normals: Floats) -> np.ndarray:
    first, second = plane_axes(normals).swapaxes(0, 1)
    return (first + 1j * second).astype(np.complex64)
