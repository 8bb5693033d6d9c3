"""Frame times and the length of a heartbeat, from the files and the user."""

from dataclasses import replace

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.notices import Notice, without
from aortaflow.io.parameters import RR_LIMITS_MS, ReadParameters

MIN_FRAME_STEP_MS = 3.0  # less than one repetition


def with_timing(exam: Exam, parameters: ReadParameters, *, infer_rr: bool) -> Exam:
    """Settle `times_ms` and `rr_ms`, which come in as the files state them. The user's RR wins."""
    times, rr_ms, notices = exam.times_ms, exam.rr_ms, list(exam.notices)
    if times is not None and not (len(times) == exam.frames and np.all(np.diff(times) > 0)):
        raise InputError(f"The frame times do not rise through the exam's {exam.frames} frames.")
    if times is not None and not _within_a_beat(times):  # such as Slicer's default index: 0, 1, 2 seconds
        notices.append(
            Notice(
                "times_unusable",
                f"The frames are said to span {np.ptp(times):g} ms, so their times are not used.",
            )
        )
        times = None
    if times is None and parameters.frame_step_ms:
        times = np.arange(exam.frames) * float(parameters.frame_step_ms)
    if parameters.rr_ms:
        rr_ms = float(parameters.rr_ms)
        notices = list(without(notices, "rr_inferred"))
        if times is None:
            times = np.arange(exam.frames) * rr_ms / exam.frames
            notices.append(
                Notice(
                    "times_assumed",
                    "The files state no frame times, so the frames are spread evenly "
                    "over the given RR interval.",
                )
            )
        if not _holds(rr_ms, times):
            raise InputError(
                f"An RR of {rr_ms:g} ms is shorter than the frames, which span {np.ptp(times):g} ms."
            )
    elif rr_ms is not None and not _holds(rr_ms, times):
        notices.append(
            Notice(
                "rr_unusable",
                f"The RR interval in the files, {rr_ms:g} ms, does not fit the frames and is not used.",
            )
        )
        rr_ms = None
    if rr_ms is None and infer_rr and times is not None and len(times) > 1:
        covered = float(np.ptp(times)) * len(times) / (len(times) - 1)
        if _holds(covered, times):
            rr_ms = covered
            notices.append(
                Notice(
                    "rr_inferred",
                    f"The files state no RR interval, so it is taken as frames × frame step, {rr_ms:.0f} ms. "
                    "That is too short if gating was prospective; if so, give the RR.",
                )
            )
    return replace(exam, times_ms=times, rr_ms=rr_ms, notices=tuple(notices))


def _within_a_beat(times: Floats) -> bool:
    return MIN_FRAME_STEP_MS * (len(times) - 1) <= float(np.ptp(times)) <= RR_LIMITS_MS[1]


def _holds(rr_ms: float, times: Floats | None) -> bool:
    low, high = RR_LIMITS_MS
    return low <= rr_ms <= high and (times is None or rr_ms >= float(np.ptp(times)))
