"""Pulsing flow in a straight tube (Womersley, Journal of Physiology, 1955), and random scans of it."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths, unit
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.haemodynamics.wss.boundary_layer import kinematic_mm2_s

FINER = 3  # than the scan, the grid on which the flow is drawn
SAMPLES = 240  # of the beat


@dataclass(frozen=True, eq=False)
class Womersley:
    radius_mm: float
    rr_ms: float
    viscosity_cp: float
    mean_mm_s: np.ndarray  # [harmonic], complex: the amplitudes of the section's mean velocity

    def profiles(self, relative_radius: Floats) -> np.ndarray:
        """[harmonic, ...] in mm/s."""
        omega = 2 * np.pi * np.arange(1, len(self.mean_mm_s))[:, None] * 1000 / self.rr_ms
        roots = 1j**1.5 * self.radius_mm * np.sqrt(omega / kinematic_mm2_s(self.viscosity_cp))
        at_wall = special.jv(0, roots)
        waves = (at_wall - special.jv(0, roots * relative_radius)) / (
            at_wall - 2 * special.jv(1, roots) / roots
        )
        return self.mean_mm_s[:, None] * np.vstack([2 * (1 - relative_radius**2), waves])

    def at(self, harmonics: np.ndarray, times_ms: Floats) -> Floats:
        """[harmonic, ...] to [t, ...]."""
        turns = np.exp(2j * np.pi * np.outer(times_ms / self.rr_ms, np.arange(len(harmonics))))
        return np.tensordot(turns.astype(harmonics.dtype), harmonics, 1).real

    def shear_pa(self, times_ms: Floats) -> Floats:
        depth = 1e-6
        slopes = self.profiles(np.array([1 - depth]))[:, 0] / (depth * self.radius_mm)
        return self.viscosity_cp / 1000 * self.at(slopes, times_ms)


def draw_womersley(random: np.random.Generator) -> Womersley:
    """From a lone pulse or wave to a mostly steady flow."""
    phase = np.arange(SAMPLES) / SAMPLES / random.uniform(0.28, 0.5)
    spectrum = (
        2
        * np.fft.rfft(np.sin(np.pi * np.minimum(phase, 1)), norm="forward")[
            : random.choice([2, 3, 4, 5, 6, 7])
        ]
    )
    spectrum[0] *= random.choice([random.uniform(0, 0.6), 0.5, random.uniform(0.5, 2)])
    spectrum *= np.exp(2j * np.pi * random.random() * np.arange(len(spectrum)))
    mean = spectrum * random.uniform(300, 1100) / np.abs(spectrum).sum()
    return Womersley(random.uniform(7, 17), random.uniform(600, 1200), random.uniform(2.8, 4.4), mean)


def scan_womersley(flow: Womersley, random: np.random.Generator) -> tuple[Exam, Mask, Floats]:
    """An exam, a mask up to half a voxel off, and the tube's direction. It passes through the origin."""
    voxel_mm = random.uniform(1.3, 3)
    size = int(2 * flow.radius_mm / voxel_mm) + 14
    direction = unit(random.standard_normal(3) * (1 if random.random() < 0.8 else np.array([0.01, 0.01, 1])))
    corner = (random.random(3) - size / 2) * voxel_mm
    grid = Grid((size,) * 3, np.vstack([np.c_[voxel_mm * np.eye(3), corner], [0, 0, 0, 1]]))
    points = grid.to_ras(np.moveaxis(np.indices((FINER * size,) * 3), 0, -1) / FINER).astype(np.float32)
    radius = lengths(np.cross(points, direction.astype(np.float32)))
    table = flow.profiles(np.linspace(0, 1, 1001)).astype(np.complex64)
    rows = np.minimum(np.rint(1000 * radius / flow.radius_mm), 1000).astype(int)
    blood = np.clip(0.5 + (flow.radius_mm - radius) * FINER / voxel_mm, 0, 1)
    # From a sharp cut of k-space to a taper.
    edge = 2 * np.abs(fft.fftfreq(size))
    window = 1 - max(random.uniform(-0.4, 0.6), 0) * np.sin(np.pi / 2 * edge) ** 2
    kept = np.rint(fft.fftfreq(size) * size).astype(int)
    waves = np.exp(-2j * np.pi * np.outer(kept, np.arange(FINER * size)) / (FINER * size)) / FINER
    to_voxels = fft.ifft(window[:, None] * waves, axis=0).real.astype(np.float32)

    def imaged(fine: np.ndarray) -> np.ndarray:
        return np.einsum("ak,bj,ci,kji->abc", to_voxels, to_voxels, to_voxels, fine, optimize=True)

    frames = random.integers(max(2 * len(table), 10), 31)
    times = np.arange(frames) * flow.rr_ms / frames
    signal = np.abs(imaged(blood + (1 - blood) * random.uniform(0.05, 0.8))) + 0.01
    carried = flow.at(np.stack([imaged(each[rows]) for each in table]), times)[..., None] * direction
    noise = max(random.uniform(-10, 80), 0) * random.standard_normal(carried.shape)
    exam = Exam(
        grid=grid,
        magnitude=np.repeat(signal[None], frames, axis=0).astype(np.float32),
        velocity=((carried + noise) / signal[..., None]).astype(np.float32),
        times_ms=times,
        rr_ms=flow.rr_ms,
    )
    reach_mm = flow.radius_mm + voxel_mm * random.uniform(-0.55, 0.55)
    return exam, Mask(grid=grid, voxels=radius[::FINER, ::FINER, ::FINER] < reach_mm), direction
