"""An Analysis as JSON and plain array bytes, for a saved scene. Reading it runs no stored code."""

import json
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np

from AortaFlowSegLib.errors import InputError
from AortaFlowWSSLib.analysis import Analysis

# Raise it when a stored field changes its meaning; a field that comes or goes is noticed without.
FORMAT_VERSION = 1
ALIGNMENT = 8
UNREADABLE = "The stored result is damaged or from another version of AortaFlow. Compute it again."


def archived(analysis: Analysis) -> tuple[str, list[np.ndarray]]:
    """The description, and the pieces of bytes that it refers to by their place when joined."""
    pieces: list[np.ndarray] = []
    offsets: dict[int, int] = {}
    size = 0

    def offset_of(array: np.ndarray) -> int:
        nonlocal size
        if id(array) not in offsets:
            offsets[id(array)] = size
            padding = np.zeros(-array.nbytes % ALIGNMENT, np.uint8)
            pieces.extend((np.ascontiguousarray(array).reshape(-1).view(np.uint8), padding))
            size += array.nbytes + len(padding)
        return offsets[id(array)]

    def described(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"array": [value.dtype.str, value.shape, offset_of(value)]}
        if is_dataclass(value):
            parts = {each.name: described(getattr(value, each.name)) for each in fields(value) if each.init}
            return {type(value).__name__: parts}
        if isinstance(value, dict):
            return {"dict": {key: described(each) for key, each in value.items()}}
        if isinstance(value, tuple | list):
            return [described(each) for each in value]
        return value.item() if isinstance(value, np.generic) else value

    return json.dumps({"format_version": FORMAT_VERSION, "analysis": described(analysis)}), pieces


def restored(description: str | bytes, data: np.ndarray) -> Analysis:
    """Its arrays are read-only views of `data`."""
    kinds = _dataclasses_in(Analysis)

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(built, value))
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "array":
            dtype, shape, offset = content
            array = np.frombuffer(data, dtype, int(np.prod(shape)), offset).reshape(shape)
            array.flags.writeable = False
            return array
        parts = {key: built(each) for key, each in content.items()}
        return parts if kind == "dict" else kinds[kind](**parts)

    try:
        stored = json.loads(description)
        analysis = built(stored["analysis"]) if stored["format_version"] == FORMAT_VERSION else None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(UNREADABLE) from error
    if not isinstance(analysis, Analysis):
        raise InputError(UNREADABLE)
    return analysis


def _dataclasses_in(hint: Any) -> dict[str, Any]:
    """By name, the only classes that a description may ask for."""
    found = {hint.__name__: hint} if isinstance(hint, type) and is_dataclass(hint) else {}
    for inner in get_type_hints(hint).values() if found else get_args(hint):
        found |= _dataclasses_in(inner)
    return found
