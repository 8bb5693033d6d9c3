"""Vessels with analytic flow, and exams and masks of them.

tube = Tube(radius_mm=10, profile=power_law(1000, waveform=[0.2, 1, 0.3]))
grid = centred_grid((32, 32, 32), 2.0)
exam, mask = acquire(tube, grid), mask_of(tube, grid)
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import fft, ndimage, special

from aortaflow.core.exam import Exam
from aortaflow.core.geometry import unit
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask

OBLIQUE = (0.36, 0.48, 0.8)
FINER = 3  # samples per voxel and axis of the signal that is blurred; odd, so that centres coincide


def centred_grid(shape, spacing_mm, *, left_handed=False):
    """A grid about the origin; shape and spacing in (k, j, i)."""
    steps = np.broadcast_to(spacing_mm, 3)[::-1] * np.array([-1.0 if left_handed else 1.0, 1, 1])
    matrix = np.diag([*steps, 1])
    matrix[:3, 3] = -steps * (np.array(shape[::-1]) - 1) / 2
    return Grid(tuple(shape), matrix)


def voxel_centres(grid):
    return grid.to_ras(np.indices(grid.shape).reshape(3, -1).T)


def power_law(peak_mm_s=1000.0, power=2, waveform=(1.0,)):
    """U (1 − ρⁿ) times a factor per frame. Its slope at the wall is nU/R and its flow πR²U n/(n + 2)."""
    return lambda rho: peak_mm_s * np.outer(waveform, 1 - rho**power)


def womersley(radius_mm, peak_mm_s=1000.0, frames=12, rr_ms=850.0, harmonics=4):
    """Womersley's solution for blood, with a systolic pulse on the axis for a third of the beat."""
    phases = np.arange(240) / 240
    spectrum = np.fft.rfft(np.sin(3 * np.pi * phases) * (phases < 1 / 3))[: harmonics + 1]
    spectrum[1:] *= 2
    orders = np.arange(harmonics + 1)
    in_time = spectrum * np.exp(2j * np.pi * np.outer(np.arange(frames) / frames, orders))
    kinematic_mm2_s = 3.2 / 1.06
    roots = 1j**1.5 * radius_mm * np.sqrt(2 * np.pi * orders[1:, None] * 1000 / rr_ms / kinematic_mm2_s)
    radii = np.linspace(0, 1, 4001)
    waves = (special.jv(0, roots) - special.jv(0, roots * radii)) / (special.jv(0, roots) - 1)
    table = (in_time @ np.vstack([1 - radii**2, waves])).real
    table *= peak_mm_s / table[:, 0].max()
    return lambda rho: np.stack([np.interp(rho, radii, row) for row in table])


@dataclass(frozen=True, kw_only=True)
class Tube:
    """A straight tube through the origin. `length_mm` cuts its mask; the vessel itself goes on.

    Any vessel has `depth(points)`, positive inside and in mm near the wall, `velocity(points)` [t, n, 3]
    for points inside, and `within_ends(points)`.
    """

    radius_mm: float = 10.0
    axis: tuple = OBLIQUE
    length_mm: float = np.inf
    profile: Callable = field(default_factory=power_law)  # r/R [n] to axial velocity [t, n]
    swirl_per_s: float = 0.0  # ω of the swirl ωr(1 − r²/R²)

    @property
    def direction(self):
        return unit(np.array(self.axis, float))

    def radial(self, points):
        return points - np.outer(points @ self.direction, self.direction)

    def depth(self, points):
        return self.radius_mm - np.linalg.norm(self.radial(points), axis=1)

    def within_ends(self, points):
        return np.abs(points @ self.direction) <= self.length_mm / 2

    def velocity(self, points):
        rho = 1 - self.depth(points) / self.radius_mm
        swirl = self.swirl_per_s * np.cross(self.direction, points) * (1 - rho**2)[:, None]
        return self.profile(rho)[..., None] * self.direction + swirl


def mask_of(vessel, grid, *, grow_mm=0.0, frame=None):
    points = voxel_centres(grid)
    inside = (vessel.depth(points) > -grow_mm) & vessel.within_ends(points)
    return Mask(grid=grid, voxels=inside.reshape(grid.shape), frame=frame)


def nearest_wall(vessel, points):
    """The points moved onto the vessel's true wall, and the outward normals there."""
    points = points.astype(float)
    for _ in range(5):
        slope = (
            np.stack([vessel.depth(points + h) - vessel.depth(points - h) for h in np.eye(3) / 200], 1) * 100
        )
        points = points - slope * (vessel.depth(points) / np.maximum((slope**2).sum(1), 1e-6))[:, None]
    return points, -unit(slope)


def exact_wall(vessel, wall):
    points, normals = nearest_wall(vessel, wall.points)
    return replace(wall, points=points.astype(np.float32), normals=normals.astype(np.float32))


def exact_shear_pa(vessel, points, viscosity_cp=3.2):
    """[t, n, 3] at the true wall nearest to each point, from the analytic velocity 5 µm inside it."""
    points, normals = nearest_wall(vessel, points)
    rates = vessel.velocity(points - 0.005 * normals) / 0.005
    return viscosity_cp / 1000 * (rates - (rates * normals).sum(-1, keepdims=True) * normals)


def acquire(
    vessel, grid, *, blur="point", background=0.3, noise_mm_s=0.0, venc_mm_s=1500.0, rr_ms=850.0, seed=0
):
    """An exam of a vessel whose blood has a magnitude of 1.

    `blur` is "point" (none), "box" (the mean velocity of each voxel) or "k-space" (a finer complex signal,
    truncated). `background` is a magnitude, or a (lowest, highest) pair for uneven surroundings. With
    "k-space" the noise is complex, so `noise_mm_s` holds in blood and darker voxels have more.
    """
    random = np.random.default_rng(seed)
    finer = 1 if blur == "point" else FINER
    to_coarse = np.diag([1 / finer] * 3 + [1])
    to_coarse[:3, 3] = -(finer // 2) / finer
    fine = Grid(tuple(finer * size for size in grid.shape), grid.ijk_to_ras @ to_coarse)
    points = voxel_centres(fine)
    depth = vessel.depth(points)
    moving = vessel.velocity(points[depth > 0]).astype(np.float32)
    blood = (depth > 0) if blur == "point" else np.clip(0.5 + depth / fine.spacing_mm.mean(), 0, 1)
    brightness = (blood + (1 - blood) * _surroundings(background, fine, random)).astype(np.float32)
    brightness = brightness.reshape(fine.shape)
    magnitudes, velocities = [], []
    for frame in moving:
        flow = np.zeros((*fine.shape, 3), np.float32)
        flow[depth.reshape(fine.shape) > 0] = frame
        if blur == "k-space":
            magnitude, velocity = _scanned(brightness, flow, noise_mm_s, venc_mm_s, random)
        else:
            magnitude, velocity = _averaged(brightness, finer), _averaged(flow, finer)
            velocity = velocity + (random.normal(0, noise_mm_s, velocity.shape) if noise_mm_s else 0)
        magnitudes.append(magnitude)
        velocities.append(velocity)
    return Exam(
        grid=grid,
        magnitude=np.array(magnitudes, np.float32),
        velocity=np.array(velocities, np.float32),
        times_ms=np.arange(len(moving)) * rr_ms / len(moving),
        rr_ms=rr_ms,
        venc_mm_s=np.full(3, venc_mm_s),
    )


def filtered(exam, *, acquired=1.0, taper=0.0):
    """The exam, noise and all, with a share of k-space per axis under a raised cosine of a given depth."""
    window = 1
    for frequency in np.ix_(*map(fft.fftfreq, exam.grid.shape)):
        edge = 2 * np.abs(frequency) / acquired
        window = window * (edge <= 1) * (1 - taper * np.sin(np.pi / 2 * edge) ** 2)
    phases = np.pi * np.moveaxis(exam.velocity / exam.venc_mm_s, -1, 0)
    signals = exam.magnitude * np.exp(1j * np.concatenate([0 * phases[:1], phases]))
    signals = fft.ifftn(window * fft.fftn(signals, axes=(2, 3, 4)), axes=(2, 3, 4))
    velocity = np.moveaxis(np.angle(signals[1:] * signals[0].conj()), 0, -1) * exam.venc_mm_s / np.pi
    magnitude = np.abs(signals).mean(axis=0)
    return replace(exam, magnitude=magnitude.astype(np.float32), velocity=velocity.astype(np.float32))


def _surroundings(background, grid, random):
    if np.isscalar(background):
        return background
    # Patches about 12 mm across, which span the whole range.
    knots = random.uniform(*background, np.ceil(grid.shape * grid.spacing_mm / 12).astype(int) + 1)
    return ndimage.zoom(knots.astype(np.float32), np.divide(grid.shape, knots.shape), order=1).ravel()


def _averaged(image, finer):
    k, j, i = np.array(image.shape[:3]) // finer
    return image.reshape(k, finer, j, finer, i, finer, *image.shape[3:]).mean(axis=(1, 3, 5))


def _truncated(signal):
    for axis, size in enumerate(signal.shape):
        kept = np.rint(fft.fftfreq(size // FINER) * (size // FINER)).astype(int)
        centred = fft.fft(np.roll(signal, -(FINER // 2), axis), axis=axis)
        signal = fft.ifft(centred.take(kept, axis), axis=axis) / FINER
    return signal


def _scanned(brightness, flow, noise_mm_s, venc_mm_s, random):
    """Four-point phase contrast: a reference, and one signal per direction."""
    phases = np.pi / venc_mm_s * np.moveaxis(flow, -1, 0)
    encoded = [brightness * (np.cos(phase) + 1j * np.sin(phase)) for phase in phases]
    signals = np.array([_truncated(signal) for signal in [brightness, *encoded]])
    noise = random.normal(0, np.pi * noise_mm_s / venc_mm_s / np.sqrt(2), (2, *signals.shape))
    signals = signals + noise[0] + 1j * noise[1]
    velocity = np.angle(signals[1:] * signals[0].conj()) * venc_mm_s / np.pi
    return np.abs(signals).mean(axis=0), np.moveaxis(velocity, 0, -1)
