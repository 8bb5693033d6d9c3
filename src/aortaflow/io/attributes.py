"""Facts as text, in a file's header or on a Slicer node."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.notices import Notice
from aortaflow.core.output import check_format_version

VERSION_KEY = "AortaFlow.formatVersion"
VERSION = "1"
HEART_RATE = "SlicerHeart.heartRateBpm"
RR = "AortaFlow.rrMs"
NOTICES, WARNINGS = "AortaFlow.notices", "AortaFlow.warnings"


def versioned(attributes: Mapping[str, str]) -> dict[str, str]:
    return {VERSION_KEY: VERSION, **attributes}


def check_version(attributes: Mapping[str, str], name: str = "This") -> None:
    stated = attributes.get(VERSION_KEY, VERSION)
    if not stated.isdecimal():
        raise InputError(f"{name} is damaged, or was saved by a newer AortaFlow, in format {stated!r}.")
    check_format_version(int(stated), int(VERSION), name)


def as_text(numbers: Floats | float) -> str:
    return ",".join(f"{number:.12g}" for number in np.ravel(numbers))


def read_numbers(attributes: Mapping[str, str], key: str, *counts: int) -> Floats | None:
    """None if the attribute is absent or blank."""
    if not attributes.get(key):
        return None
    try:
        numbers = np.array(attributes[key].replace(",", " ").split(), float)
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) not in counts or not np.isfinite(numbers).all():
        raise InputError(f"The attribute {key} is damaged: {attributes[key]!r}.")
    return numbers


def notices_as_text(notices: Iterable[Notice]) -> dict[str, str]:
    """The texts alone stand beside them, for AortaFlow 0.2."""
    stored = [notice.stored() for notice in notices]
    return {NOTICES: json.dumps(stored), WARNINGS: json.dumps([each["text"] for each in stored])}


def read_notices(attributes: Mapping[str, str]) -> tuple[Notice, ...]:
    try:
        return tuple(
            map(Notice.from_stored, json.loads(attributes.get(NOTICES) or attributes.get(WARNINGS) or "[]"))
        )
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"The attribute {NOTICES} or {WARNINGS} is damaged.") from error


def sequence_index(frames: int, times_ms: Floats | None) -> tuple[str, str, list[str]]:
    """A sequence's index name, unit and values. Unknown times are counted as frames, never made up."""
    if times_ms is None:
        return "frame", "", [str(frame) for frame in range(frames)]
    return "time", "ms", [as_text(time) for time in times_ms]


def stated_rr_ms(attributes: Mapping[str, str]) -> float | None:
    if (rr := read_numbers(attributes, RR, 1)) is not None:
        return float(rr[0])
    rate = read_numbers(attributes, HEART_RATE, 1)
    return 60_000 / float(rate[0]) if rate is not None and rate[0] > 0 else None
