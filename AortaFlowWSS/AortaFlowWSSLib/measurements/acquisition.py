"""What is known of how an exam was acquired and corrected."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.formats.timing import RR_INFERRED, TIMES_ASSUMED
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowWSSLib.measurements.cycle import Cycle


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """Plain values; None is what the files did not say."""

    format: str
    shape: tuple[int, ...]  # i, j, k
    spacing_mm: tuple[float, ...]  # i, j, k
    frames: int
    frame_step_ms: float | None
    rr_ms: float | None
    rr_covered_percent: float | None
    venc_cm_s: tuple[float, ...] | None
    peak_velocity_cm_s: float | None  # in the mask
    noise_cm_s: float  # standard deviation of one component
    offset_reliable: bool
    wraps_fixed: int | None
    wraps_left: int | None
    corrections: tuple[str, ...]


def describe_acquisition(prepared: Prepared, cycle: Cycle, peak_velocity_cm_s: float | None) -> Acquisition:
    exam, corrections = prepared.exam, prepared.corrections
    # Frames fill the RR by construction when either was derived from the other.
    assumed = exam.times_ms is None or any(
        text.startswith((RR_INFERRED, TIMES_ASSUMED)) for text in exam.warnings
    )
    return Acquisition(
        format=exam.format,
        shape=tuple(map(int, exam.grid.shape[::-1])),
        spacing_mm=tuple(exam.grid.spacing_mm[::-1].tolist()),
        frames=exam.frames,
        frame_step_ms=cycle.step_ms,
        rr_ms=exam.rr_ms,
        rr_covered_percent=None if cycle.coverage is None or assumed else 100 * cycle.coverage,
        venc_cm_s=None if exam.venc_mm_s is None else tuple((np.asarray(exam.venc_mm_s) / 10).tolist()),
        peak_velocity_cm_s=peak_velocity_cm_s,
        noise_cm_s=float(prepared.noise_mm_s) / 10,
        offset_reliable=bool(corrections.offset_reliable),
        wraps_fixed=corrections.wraps_fixed,
        wraps_left=corrections.wraps_left,
        corrections=corrections.texts,
    )
