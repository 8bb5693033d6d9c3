"""Facts as text, in a file's header or on a Slicer node."""

import json
from collections.abc import Mapping

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError

VERSION_KEY = "AortaFlow.formatVersion"
VERSION = "1"


def versioned(attributes: Mapping[str, str]) -> dict[str, str]:
    return {VERSION_KEY: VERSION, **attributes}


def check_version(attributes: Mapping[str, str]) -> None:
    if attributes.get(VERSION_KEY, VERSION) != VERSION:
        raise InputError("This was saved by a newer AortaFlow. Update AortaFlow to open it.")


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


def read_texts(attributes: Mapping[str, str], key: str) -> tuple[str, ...]:
    try:
        return tuple(str(text) for text in json.loads(attributes.get(key) or "[]"))
    except (ValueError, TypeError) as error:
        raise InputError(f"The attribute {key} is damaged.") from error


def sequence_index(frames: int, times_ms: Floats | None) -> tuple[str, str, list[str]]:
    """A sequence's index name, unit and values. Unknown times are counted as frames, never made up."""
    if times_ms is None:
        return "frame", "", [str(frame) for frame in range(frames)]
    return "time", "ms", [as_text(time) for time in times_ms]
