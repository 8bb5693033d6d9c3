"""Velocity unit, VENC, frame times and RR interval, settled from the files and the user."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError, WhichUnit, WhichVenc
from aortaflow.core.exam import Exam
from aortaflow.core.notices import Notice, without
from aortaflow.io.directions import AXIS_NAMES
from aortaflow.io.parameters import RR_LIMITS_MS, UNIT_NAMES, ReadParameters

MM_S_PER_UNIT = {"mm/s": 1.0, "cm/s": 10.0, "m/s": 1000.0}
# Units of phase: the value at rest, and how far from it the VENC lies.
PHASE_UNITS = {
    "radians": (0.0, math.pi),
    "milliradians": (0.0, 1000 * math.pi),
    "phase-4096": (0.0, 4096.0),
    "phase-12-bit": (2048.0, 2048.0),
}
# Headers round the VENC, and quantisation stops a step short of it.
TOLERANCE = 0.02
# No blood moves faster, even in a tight stenosis after unwrapping.
MAX_SPEED_MM_S = 20_000.0
# An exam whose fastest voxel is slower than this is in a larger unit than it says.
MIN_PEAK_MM_S = 10.0
MIN_PEAK_OF_VENC = 0.005


def unit_reaching(value: float, venc_mm_s: float | None) -> str | None:
    """The unit in which `value` is the VENC, if there is one."""
    scales = {name: scale for name, (rest, scale) in PHASE_UNITS.items() if not rest}
    if venc_mm_s:
        scales |= {name: venc_mm_s / factor for name, factor in MM_S_PER_UNIT.items()}
    nearest = min(scales, key=lambda name: abs(value / scales[name] - 1))
    return nearest if math.isclose(value, scales[nearest], rel_tol=TOLERANCE) else None


def unit_spanned(span: tuple[float, float], venc_mm_s: float | None) -> str | None:
    """The unit in which the values run from −VENC to +VENC, as the phase of noise makes them do."""
    below, above = unit_reaching(-span[0], venc_mm_s), unit_reaching(span[1], venc_mm_s)
    return below if venc_mm_s and below == above else None


def settle_unit(
    stated: str | None, given: str | None, measured: str | None, span: tuple[float, float], name: str
) -> tuple[str, list[Notice]]:
    """The files' unit, else the user's, if the values can be in it; else that of `unit_spanned`."""
    for unit in filter(None, [stated, given] if stated or given else [measured]):
        if not _fits_unit(unit, *span):
            continue
        if given and unit != given:
            return unit, [
                Notice(
                    "unit_in_files",
                    f"The files state the velocity in {unit}, which is used in place of {given}.",
                )
            ]
        if not stated and not given:
            return unit, [
                Notice(
                    "unit_from_range",
                    f"The files state no velocity unit. Their values span exactly ±VENC in {unit}.",
                )
            ]
        return unit, []
    problem = f"cannot be in {given or stated}" if stated or given else "does not state its unit"
    raise WhichUnit(
        f"The velocity in {name} {problem}: its values run from {span[0]:.4g} to {span[1]:.4g}. "
        f"Give the unit (--velocity-unit): {', '.join(UNIT_NAMES)}."
    )


def to_mm_s(unit: str, venc_mm_s: float | None, name: str) -> tuple[float, float]:
    """(rest, factor), so that mm/s = (value − rest) × factor."""
    if unit in MM_S_PER_UNIT:
        return 0.0, MM_S_PER_UNIT[unit]
    if not venc_mm_s:
        raise WhichVenc(
            f"The VENC of {name} is unknown, and its speeds depend on it. Give it in cm/s (--venc)."
        )
    rest, scale = PHASE_UNITS[unit]
    return rest, venc_mm_s / scale


def _fits_unit(unit: str, low: float, high: float) -> bool:
    if unit in MM_S_PER_UNIT:
        peak = max(-low, high) * MM_S_PER_UNIT[unit]
        return peak == 0 or MIN_PEAK_MM_S <= peak <= MAX_SPEED_MM_S
    if unit not in PHASE_UNITS:
        return False
    rest, scale = PHASE_UNITS[unit]
    return MIN_PEAK_OF_VENC <= max(rest - low, high - rest) / scale <= 1 + TOLERANCE


def settle_venc(
    stated: Sequence[float | None], given: Sequence[float] | None
) -> tuple[list[float | None], list[Notice]]:
    """The VENC along RL, AP and FH, and warnings. The user's only fills in for the files'."""
    vencs = [own or other or None for own, other in zip(stated, given or [0.0] * 3, strict=True)]
    notices = []
    if lacking := [axis for axis, venc in zip(AXIS_NAMES, vencs, strict=True) if not venc]:
        notices.append(
            Notice(
                "no_venc",
                f"The files state no VENC for the {', '.join(lacking)} velocity, "
                "so aliasing cannot be corrected without one.",
            )
        )
    elif given and not np.allclose(np.array(vencs, float), given, rtol=TOLERANCE):
        used, unused = (", ".join(f"{venc / 10:g}" for venc in each if venc) for each in (vencs, given))
        notices.append(
            Notice(
                "venc_in_files", f"The files state a VENC of {used} cm/s, which is used in place of {unused}."
            )
        )
    return vencs, notices


def value_range(frames: np.ndarray, name: str) -> tuple[float, float]:
    """The least and greatest of [t, k, ...]. NaN and infinity are refused, with their place."""
    low, high = math.inf, -math.inf
    for index, frame in enumerate(frames):
        least, greatest = float(frame.min()), float(frame.max())
        if not math.isfinite(least + greatest):
            place = f"slice {np.argwhere(~np.isfinite(frame))[0, 0]}, frame {index}"
            raise InputError(f"There is a value that is not a number (NaN or infinity) in {name}, {place}.")
        low, high = min(low, least), max(high, greatest)
    return low, high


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
