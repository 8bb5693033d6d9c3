"""From stored velocity to mm/s: the unit and the VENC, neither of which is ever assumed."""

import math
from collections.abc import Sequence

import numpy as np

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.parameters import UNIT_NAMES
from AortaFlowSegLib.formats.questions import WhichUnit, WhichVenc

MM_S_PER_UNIT = {"mm/s": 1.0, "cm/s": 10.0, "m/s": 1000.0}
# Units of phase: the value at rest, and how far from it the VENC lies.
PHASE_UNITS = {
    "radians": (0.0, math.pi),
    "milliradians": (0.0, 1000 * math.pi),
    "phase-4096": (0.0, 4096.0),
    "phase-12-bit": (2048.0, 2048.0),
}
AXIS_NAMES = ("RL", "AP", "FH")
# Headers round the VENC, and quantisation stops a step short of it.
TOLERANCE = 0.02
# No blood moves faster, even in a tight stenosis after unwrapping.
MAX_SPEED_MM_S = 20_000.0
# An exam whose fastest voxel is slower than this is in a larger unit than it says.
MIN_PEAK_MM_S = 10.0
NO_VENC = "The files state no VENC"


def unit_reaching(value: float, venc_mm_s: float | None) -> str | None:
    """The one unit in which `value` is the VENC, if there is exactly one."""
    scales = {name: scale for name, (rest, scale) in PHASE_UNITS.items() if not rest}
    if venc_mm_s:
        scales |= {name: venc_mm_s / factor for name, factor in MM_S_PER_UNIT.items()}
    fitting = [name for name, scale in scales.items() if math.isclose(value, scale, rel_tol=TOLERANCE)]
    return fitting[0] if len(fitting) == 1 else None


def ask_unit(name: str, low: float, high: float, *, stated: str | None = None) -> WhichUnit:
    problem = f"cannot be in {stated}" if stated else "does not state its unit"
    return WhichUnit(
        f"The velocity in {name} {problem}: its values run from {low:.4g} to {high:.4g}. "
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


def fits_unit(unit: str, low: float, high: float) -> bool:
    """Whether velocity that runs from `low` to `high` can be in this unit."""
    if unit in MM_S_PER_UNIT:
        peak = max(-low, high) * MM_S_PER_UNIT[unit]
        return peak == 0 or MIN_PEAK_MM_S <= peak <= MAX_SPEED_MM_S
    rest, scale = PHASE_UNITS[unit]
    # Phase has noise on both sides of rest, and cannot pass the VENC.
    return low < rest < high and 0.05 * scale < max(rest - low, high - rest) <= scale * (1 + TOLERANCE)


def settle_venc(
    stated: Sequence[float | None], given: Sequence[float] | None
) -> tuple[list[float | None], list[str]]:
    """The VENC along RL, AP and FH, and warnings. The user's only fills in for the files'."""
    vencs = [own or other for own, other in zip(stated, given or [None] * 3, strict=True)]
    warnings = []
    if lacking := [axis for axis, venc in zip(AXIS_NAMES, vencs, strict=True) if not venc]:
        warnings.append(
            f"{NO_VENC} for the {', '.join(lacking)} velocity, so aliasing cannot be corrected. Give the VENC."
        )
    elif given and not np.allclose(np.array(vencs, float), given, rtol=TOLERANCE):
        used = ", ".join(f"{venc / 10:g}" for venc in vencs if venc)
        warnings.append(f"The files state a VENC of {used} cm/s, which is used in place of the one given.")
    return vencs, warnings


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
