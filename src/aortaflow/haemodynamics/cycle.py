"""How an exam's frames sample the heartbeat."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.corrections.frame_interpolation import FrameInterpolation

# Frames that span less of the RR may end in systole; frames that span more belong to another RR.
USABLE_COVERAGE = (0.6, 1.4)


@dataclass(frozen=True, eq=False)
class Cycle:
    frames: int
    times_ms: Floats | None
    rr_ms: float | None
    acquired_at: Integers | None = None  # if the frames were interpolated, the nearest to each acquired one

    @classmethod
    def of(cls, exam: Exam) -> Self:
        """Frames without times are spread evenly over the RR, as retrospective gating does."""
        times = exam.times_ms
        if times is None and exam.rr_ms is not None:
            times = np.arange(exam.frames) * (exam.rr_ms / exam.frames)
        times = None if times is None else np.asarray(times, float)
        interpolated = exam.resolved_frames < exam.frames
        return cls(
            exam.frames, times, exam.rr_ms, FrameInterpolation.of(exam).nearest if interpolated else None
        )

    @property
    def step_ms(self) -> float | None:
        if self.times_ms is None or self.frames < 2:
            return None
        return float(self.times_ms[-1] - self.times_ms[0]) / (self.frames - 1) or None

    @property
    def acquired_frames(self) -> int:
        return self.frames if self.acquired_at is None else len(self.acquired_at)

    @property
    def acquired_step_ms(self) -> float | None:
        """The temporal resolution: the step between frames before any were interpolated."""
        if self.step_ms is None:
            return None
        return self.step_ms * self.frames / self.acquired_frames

    @property
    def coverage(self) -> float | None:
        """The share of the RR that the frames span."""
        if self.step_ms is None or self.rr_ms is None:
            return None
        return self.frames * self.step_ms / self.rr_ms

    @property
    def beat_ms(self) -> float | None:
        """The RR, if the frames span enough of it to give a volume per beat."""
        usable = self.coverage is not None and USABLE_COVERAGE[0] <= self.coverage <= USABLE_COVERAGE[1]
        return self.rr_ms if usable else None

    @cached_property
    def shares(self) -> Floats:
        """The share of the beat that is nearest to each frame. The last stands for unsampled diastole."""
        times, step = self.times_ms, self.step_ms
        if times is None or step is None:
            return np.full(self.frames, 1 / self.frames)
        period = self.beat_ms or self.frames * step
        between = (times[1:] + times[:-1]) / 2 - (times[0] - step / 2)
        return np.diff(np.clip([0, *between, period], 0, period)) / period

    def as_acquired(self, values: Floats) -> tuple[Floats, "Cycle"]:
        """The acquired frames of values [t, ...] that came through `on_stored_frames`, and their cycle."""
        if self.acquired_at is None:
            return values, self
        count, step, times = self.acquired_frames, self.acquired_step_ms, self.times_ms
        times = None if times is None or step is None else times[0] + step * np.arange(count)
        return values[self.acquired_at], Cycle(count, times, self.rr_ms)

    def mean(self, values: Floats) -> Floats:
        """The average over the beat of values [t, ...]."""
        return np.tensordot(self.shares.astype(values.dtype), values, 1)

    def volume_ml(self, flow_ml_s: Floats) -> float | None:
        return None if self.beat_ms is None else float(self.mean(flow_ml_s)) * self.beat_ms / 1000
