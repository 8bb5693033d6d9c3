"""The one shape that an exam has after reading."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.notices import HasNotices, Notice

# Headers round, so voxels that are up to this much larger than the stored ones count as the same.
SAME_SPACING = 1.02


@dataclass(frozen=True)
class Identity:
    """Whose exam it is. It reaches no log or export unless the user asks."""

    patient_name: str = field(repr=False)
    patient_id: str = field(repr=False)
    study_date: str = field(repr=False)

    @property
    def readable(self) -> tuple[str, str, str]:
        """Name, ID and date without DICOM's notation."""
        date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", self.study_date)
        return self.patient_name.replace("^", " "), self.patient_id, date


@dataclass(frozen=True, kw_only=True, eq=False)
class Exam(HasNotices):
    """A magnitude and a velocity per frame. What the files did not say is None, never a guess.

    The arrays may be read-only views of a file or of a Slicer node.
    """

    grid: Grid
    magnitude: Floats = field(repr=False)  # [t, k, j, i]
    velocity: Floats = field(repr=False)  # [t, k, j, i, RAS] in mm/s
    times_ms: Floats | None = None  # after the R wave
    rr_ms: float | None = None
    # Rows are the RAS unit vectors along which velocity was encoded, and so wraps.
    encoding: Floats = field(default_factory=lambda: np.eye(3))
    venc_mm_s: Floats | None = None  # one per row of `encoding`
    # A sentence on the signs that other readers of this format take otherwise; "" if they all agree.
    disputed_signs: str = ""
    # What the scanner resolved before it interpolated. `resolution_mm` and `resolved_frames` always answer.
    acquired_spacing_mm: Floats | None = None  # per array axis (k, j, i)
    acquired_frames: float | None = None  # in the time that the stored frames span
    format: str = ""
    corrected: bool = False
    notices: tuple[Notice, ...] = ()
    identity: Identity | None = field(default=None, repr=False)

    @property
    def frames(self) -> int:
        return len(self.velocity)

    @property
    def resolution_mm(self) -> Floats:
        """The acquired voxel size per array axis (k, j, i). It is never finer than the stored one."""
        stored = self.grid.spacing_mm
        if self.acquired_spacing_mm is None:
            return stored
        return np.where(self.acquired_spacing_mm > SAME_SPACING * stored, self.acquired_spacing_mm, stored)

    @property
    def strides(self) -> Integers:
        """Per array axis, the whole number of stored voxels that is about one acquired voxel."""
        # Too long a stride would step out of a narrow jet, so it is rounded up only from two thirds.
        return (self.resolution_mm / self.grid.spacing_mm + 1 / 3).astype(int)

    @property
    def resolved_frames(self) -> int:
        """How many frames were acquired. They are never more than the stored ones."""
        if self.acquired_frames is None:
            return self.frames
        return int(min(max(round(self.acquired_frames), 2), self.frames))

    @cached_property
    def to_phase(self) -> Floats:
        """The matrix from an RAS velocity to its phases. Without a VENC, the fastest has half a turn."""
        venc = self.venc_mm_s
        if venc is None:
            venc = np.full(3, max(self.velocity.max(), -self.velocity.min(), 1))
        return (self.encoding * np.pi / np.asarray(venc)[:, None]).astype(np.float32)

    def check_frame(self, frame: int) -> int:
        if not 0 <= frame < self.frames:
            raise InputError(f"There is no frame {frame}: this exam has frames 0 to {self.frames - 1}.")
        return frame

    def facts(self) -> dict[str, Any]:
        """Plain values, with the shape and spacing along i, j and k."""

        def listed(values: Floats | None, scale: float = 1.0) -> list[float] | None:
            return None if values is None else [round(float(value) * scale, 4) for value in values]

        return {
            "format": self.format,
            "shape": [int(size) for size in self.grid.shape[::-1]],
            "spacing_mm": listed(self.grid.spacing_mm[::-1]),
            "frames": self.frames,
            "times_ms": listed(self.times_ms),
            "rr_ms": self.rr_ms,
            "venc_cm_s": listed(self.venc_mm_s, 0.1),
            "corrected": self.corrected,
        }
