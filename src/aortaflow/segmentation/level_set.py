"""Level set segmentation by velocity, after Barrera-Naranjo et al. (Journal of Imaging, 2023).

The terms of its speed are worked out once, so that sliders are quick. The speed does not depend on the
front's shape, so the front is found by fast marching (Sethian, PNAS, 1996). Guiding it by the traced wall is
our own.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, TypeVar

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Box, Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress, silent
from aortaflow.corrections.pc_mra import pc_mra
from aortaflow.corrections.prepared import Prepared
from aortaflow.segmentation.parameters import LevelSetParameters
from aortaflow.segmentation.tracing.aorta import SLACK_MM, TracedAorta, trace_aorta
from aortaflow.segmentation.tracing.tube import STEP_MM
from aortaflow.segmentation.tracing.wall import FULL_SIGNAL

TINY = 1e-12
BRIGHT_PERCENTILE = 99.9
WALL_LAYER_MM = 1.0
LEAST_DELTA_MM_S = 20.0  # tissue itself moves this fast
EPSILON_OVER_DELTA = 0.5
GAMMA = LevelSetParameters().gamma

Value = TypeVar("Value")

# Slower than this, a front crosses no voxel in the 1,000 iterations allowed.
STILL = 1e-3
TOO_SLOW = 1e-9

STEP_VOXELS = 0.4
# At an edge weight of 1, lying this far inside the traced wall is worth the automatic δ.
EDGE_MM = 0.5
CURVATURE_MM = 2.5  # the blur at a weight of 1


def heaviside(x: Floats, epsilon: float) -> Floats:
    """0 below −ε, 1 above ε, and ½ (1 + x/ε + sin(πx/ε)/π) between."""
    ratio = np.clip(x / np.float32(epsilon), -1, 1)
    return np.clip((1 + ratio + np.sin(np.pi * ratio) / np.pi) / 2, 0, 1)


def otsu_threshold(angiogram: Floats) -> float:
    """The upper of the two thresholds that best part air, still tissue and flowing blood."""
    import SimpleITK as sitk

    otsu = sitk.OtsuMultipleThresholdsImageFilter()
    otsu.SetNumberOfThresholds(2)
    otsu.Execute(sitk.GetImageFromArray(np.minimum(angiogram, 1)))
    return float(otsu.GetThresholds()[-1])


def discontinuity(velocity: Floats, grid: Grid, *, sigma_mm: float) -> Floats:
    """How far flow is from having one direction: R = 4 λ1 λ2 / (λ1 + λ2)², from 0 to 1.

    λ1 ≥ λ2 are the leading eigenvalues of Gaussian_σ ∗ (v vᵀ).
    """
    tensor = [
        ndimage.gaussian_filter(velocity[..., a] * velocity[..., b], sigma_mm / grid.spacing_mm, truncate=3)
        for a, b in combinations_with_replacement(range(3), 2)
    ]
    trace = tensor[0] + tensor[3] + tensor[5]
    first, second = _leading_eigenvalues(*(entry / np.maximum(trace, TINY) for entry in tensor))
    return np.clip(4 * first * second / np.maximum((first + second) ** 2, TINY), 0, 1)


def _leading_eigenvalues(
    xx: Floats, xy: Floats, xz: Floats, yy: Floats, yz: Floats, zz: Floats
) -> tuple[Floats, Floats]:
    """Cardano's solution for symmetric 3 × 3 matrices, many times quicker than LAPACK on each."""
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    spread = np.sqrt((xx**2 + yy**2 + zz**2 + 2 * (xy**2 + xz**2 + yz**2)) / 6)
    determinant = xx * (yy * zz - yz**2) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = np.arccos(np.clip(determinant / np.maximum(2 * spread * spread * spread, TINY), -1, 1)) / 3
    return mean + 2 * spread * np.cos(angle), mean + 2 * spread * np.cos(angle - 2 * np.pi / 3)


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelSetFields:
    """`dataclasses.replace(fields, frame=...)` gives another frame's, and shares what they have in common.

    Guided fields lie on the aorta's box; the paper's plain ones on the whole exam.
    """

    exam: Exam
    frame: int
    course: TracedAorta  # at systole
    _latest: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, repr=False)

    @cached_property
    def automatic(self) -> dict[str, float]:
        """The value that each parameter takes when it is None, the others being at their defaults."""
        return {
            "delta_cm_s": self.wall_speed_mm_s / 10,
            "epsilon_cm_s": EPSILON_OVER_DELTA * self.wall_speed_mm_s / 10,
            "sigma_mm": self.sigma_mm,
            "seed_threshold": self.angiogram(GAMMA, guided=True)[1],
        }

    @property
    def sigma_mm(self) -> float:
        return float(self.exam.grid.spacing_mm.mean())

    @cached_property
    def frame_course(self) -> TracedAorta:
        """The aorta with this frame's wall."""
        return self.course.in_frame(self.exam, self.frame)

    @cached_property
    def wall_speed_mm_s(self) -> float:
        """The median speed on the traced wall, which holds both the noise and the blur of the flow."""
        on_wall = np.abs(self.frame_course.depth_mm) < WALL_LAYER_MM
        speeds = self.speed(guided=True)[on_wall]
        return max(float(np.median(speeds)) if speeds.size else 0.0, LEAST_DELTA_MM_S)

    def box(self, *, guided: bool) -> Box:
        k, j, i = (slice(0, size) for size in self.exam.grid.shape)
        return self.course.box if guided else (k, j, i)

    def velocity(self, *, guided: bool) -> Floats:
        """Guided, it fades where the magnitude does: the velocity of lung is only noise."""
        if not guided:
            return self.exam.velocity[self.frame]
        course = self.course
        blood = np.interp(course.station_mm / STEP_MM, np.arange(len(course.blood)), course.blood)
        share = self.exam.magnitude[self.frame][course.box] / (FULL_SIGNAL * blood.astype(np.float32) + TINY)
        return self.exam.velocity[self.frame][course.box] * np.square(np.clip(share, 0, 1))[..., None]

    def speed(self, *, guided: bool) -> Floats:
        return self._cached("speed", (self.frame, guided), lambda: lengths(self.velocity(guided=guided)))

    def discontinuity(self, sigma_mm: float, *, guided: bool) -> Floats:
        return self._cached(
            "discontinuity",
            (self.frame, guided, sigma_mm),
            lambda: discontinuity(self.velocity(guided=guided), self.exam.grid, sigma_mm=sigma_mm),
        )

    def angiogram(self, gamma: float, *, guided: bool) -> tuple[Floats, float]:
        """As a share of its bright end, with Otsu's threshold."""

        def scaled() -> tuple[Floats, float]:
            image = pc_mra(self.exam, gamma, self.box(guided=guided))
            image /= max(float(np.percentile(image, BRIGHT_PERCENTILE)), TINY)
            return image, otsu_threshold(image)

        return self._cached("angiogram", (guided, gamma), scaled)

    def _cached(self, name: str, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Only the latest of each field is kept: a slider moves one parameter at a time."""
        if name not in self._latest or self._latest[name][0] != key:
            self._latest[name] = (key, compute())
        return self._latest[name][1]


def level_set_fields(prepared: Prepared, frame: int, *, progress: Progress = silent) -> LevelSetFields:
    frame = prepared.exam.check_frame(frame)
    progress("Tracing the aorta", 0)
    fields = LevelSetFields(exam=prepared.exam, frame=frame, course=trace_aorta(prepared))
    progress("Preparing the level set", 0.8)
    fields.discontinuity(fields.automatic["sigma_mm"], guided=True)
    return fields


def march(seeds: Booleans, speed: Floats, spacing_mm: Floats, *, reach_mm: float) -> Booleans:
    """The inside of φ_t = −F |∇φ|, once a front of F = 1 has moved `reach_mm`.

    No front crosses F = 0, so growth where F > 0 and retreat where F < 0 are separate problems.
    """
    gained = _reached(seeds, speed, spacing_mm, reach_mm)
    lost = _reached(~seeds, -speed, spacing_mm, reach_mm)
    return (seeds | gained) & ~lost


def _reached(start: Booleans, speed: Floats, spacing_mm: Floats, reach_mm: float) -> Booleans:
    """The voxels outside `start` that its front reaches."""
    import SimpleITK as sitk

    passable = ~start & (speed > STILL)
    first = passable & ndimage.binary_dilation(start)
    if not first.any():
        return first
    image = sitk.GetImageFromArray(np.where(passable, speed, np.float32(TOO_SLOW)))
    image.SetSpacing(spacing_mm[::-1].tolist())
    marcher = sitk.FastMarchingImageFilter()
    marcher.SetTrialPoints(np.argwhere(first)[:, ::-1].tolist())
    # The front starts between two voxels, so half a step from the first that it meets.
    marcher.SetInitialTrialValues((spacing_mm.min() / 2 / speed[first]).tolist())
    marcher.SetStoppingValue(reach_mm)
    return passable & (sitk.GetArrayFromImage(marcher.Execute(image)) <= reach_mm)


def run_level_set(fields: LevelSetFields, parameters: LevelSetParameters) -> Mask:
    """φ_t = (w R − χ) |∇φ| from the thresholded angiogram, then a spell of motion by curvature.

    The mask lies on a box of the exam's grid.
    """
    grid = fields.exam.grid.cropped(fields.box(guided=parameters.follow_aorta))
    reach_mm = parameters.iterations * STEP_VOXELS * float(grid.spacing_mm.min())
    start, speed = seeds(fields, parameters), front_speed(fields, parameters)
    if not parameters.follow_aorta:
        # In the paper the angiogram also keeps the front out of noise, which is often faster than δ.
        image, otsu = fields.angiogram(parameters.gamma, guided=False)
        speed = np.where(start | (image > otsu), speed, np.float32(0))
    voxels = march(start, speed, grid.spacing_mm, reach_mm=reach_mm)
    if parameters.curvature_weight:
        # Blurring by σ and cutting at ½ is mean curvature flow for a time σ²/2 (Merriman, Bence and Osher).
        sigma = CURVATURE_MM * np.sqrt(parameters.curvature_weight) / grid.spacing_mm
        voxels = ndimage.gaussian_filter(voxels, sigma, output=np.float32, mode="nearest", truncate=3) > 0.5
    return Mask(grid=grid, voxels=voxels, frame=fields.frame, method="level-set")


def seeds(fields: LevelSetFields, parameters: LevelSetParameters) -> Booleans:
    image, otsu = fields.angiogram(parameters.gamma, guided=parameters.follow_aorta)
    bright = image > _given(parameters.seed_threshold, otsu)
    if not parameters.follow_aorta:
        return bright
    # The axis is a seed too, since the angiogram fades with distance from the coils.
    return (bright & (fields.frame_course.depth_mm > 0)) | fields.course.on_axis


def front_speed(fields: LevelSetFields, parameters: LevelSetParameters) -> Floats:
    """χ − w R, positive outward. Near the traced wall, χ = H(|v| + edge − δ)."""
    guided, wall_mm_s = parameters.follow_aorta, fields.wall_speed_mm_s
    excess = fields.speed(guided=guided) - 10 * _given(parameters.delta_cm_s, wall_mm_s / 10)
    if guided:
        excess += (
            parameters.edge_weight * wall_mm_s / EDGE_MM * np.maximum(fields.frame_course.depth_mm, -SLACK_MM)
        )
    fast = heaviside(excess, 10 * _given(parameters.epsilon_cm_s, EPSILON_OVER_DELTA * wall_mm_s / 10))
    sigma_mm = _given(parameters.sigma_mm, fields.sigma_mm)
    speed = fast - parameters.discontinuity_weight * fields.discontinuity(sigma_mm, guided=guided)
    return np.where(fields.frame_course.depth_mm > -SLACK_MM, speed, np.float32(-1)) if guided else speed


def _given(value: float | None, automatic: float) -> float:
    return automatic if value is None else value
