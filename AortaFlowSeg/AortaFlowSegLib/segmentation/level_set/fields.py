"""What the level set needs of an exam, worked out once so that sliders are quick."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from AortaFlowSegLib.arrays import Box, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import lengths
from AortaFlowSegLib.preparation.angiogram import angiogram
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.segmentation.level_set.parameters import LevelSetParameters
from AortaFlowSegLib.segmentation.level_set.terms import TINY, discontinuity, otsu_threshold
from AortaFlowSegLib.segmentation.level_set.tracing.course import Course, trace_aorta
from AortaFlowSegLib.segmentation.level_set.tracing.score import FULL_SIGNAL
from AortaFlowSegLib.segmentation.level_set.tracing.tube import STEP_MM

BRIGHT_PERCENTILE = 99.9
WALL_LAYER_MM = 1.0
LEAST_DELTA_MM_S = 20.0  # tissue itself moves this fast
EPSILON_OVER_DELTA = 0.5
GAMMA = LevelSetParameters().gamma

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelSetFields:
    """`dataclasses.replace(fields, frame=...)` gives another frame's, and shares what they have in common.

    Guided fields lie on the aorta's box; the paper's plain ones on the whole exam.
    """

    exam: Exam
    frame: int
    course: Course  # at systole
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
    def frame_course(self) -> Course:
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
        return self._kept("speed", (self.frame, guided), lambda: lengths(self.velocity(guided=guided)))

    def discontinuity(self, sigma_mm: float, *, guided: bool) -> Floats:
        return self._kept(
            "discontinuity",
            (self.frame, guided, sigma_mm),
            lambda: discontinuity(self.velocity(guided=guided), self.exam.grid, sigma_mm=sigma_mm),
        )

    def angiogram(self, gamma: float, *, guided: bool) -> tuple[Floats, float]:
        """As a share of its bright end, with Otsu's threshold."""

        def scaled() -> tuple[Floats, float]:
            image = angiogram(self.exam, gamma, self.box(guided=guided))
            image /= max(float(np.percentile(image, BRIGHT_PERCENTILE)), TINY)
            return image, otsu_threshold(image)

        return self._kept("angiogram", (guided, gamma), scaled)

    def _kept(self, name: str, key: Hashable, compute: Callable[[], Value]) -> Value:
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
