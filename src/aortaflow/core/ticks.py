"""Round numbers for axes and colour scales."""

import math
from collections.abc import Sequence

STEPS = (1, 2, 5, 10)
# Each divides into three to six round steps.
ENDS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
LABEL_COUNTS = (5, 6, 4, 7, 3)  # the best first
MOST_DECIMALS = 4


def round_step(least: float) -> float:
    return _next_of(STEPS, least)


def round_up(value: float) -> float:
    """The end of a scale that starts at 0 and reaches a positive value."""
    return _next_of(ENDS, value)


def even_ticks(low: float, high: float) -> tuple[int, int]:
    """How many evenly spaced labels from end to end are round, and their decimals. At worst, two."""

    def awkwardness(count: int) -> tuple[bool, bool, int]:
        step = (high - low) / (count - 1)
        return not _is_whole(low / step), not math.isclose(step, round_step(step)), _digits(step)

    usable = [count for count in LABEL_COUNTS if _is_round((high - low) / (count - 1))]
    count = min(usable, key=awkwardness, default=2)
    shown = low, (high - low) / (count - 1)
    exact = (d for d in range(MOST_DECIMALS) if all(_is_whole(each * 10**d) for each in shown))
    return count, next(exact, MOST_DECIMALS)


def _next_of(mantissas: Sequence[float], least: float) -> float:
    exponent = math.floor(math.log10(least))
    candidates = (float(f"{mantissa}e{exponent}") for mantissa in mantissas)
    return next(each for each in candidates if each >= least * (1 - 1e-9))


def _is_round(step: float) -> bool:
    return _digits(step) <= 1 or _digits(2 * step) <= 1


def _digits(value: float) -> int:
    """Significant ones."""
    return len(f"{value:.6e}".partition("e")[0].replace(".", "").rstrip("0"))


def _is_whole(value: float) -> bool:
    return math.isclose(value, round(value), abs_tol=1e-6)
