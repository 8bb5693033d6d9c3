"""An Analysis as JSON and plain array bytes, for a saved scene. Reading it runs no stored code."""

import json
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np

from aortaflow.core.errors import InputError
from aortaflow.results.analysis import Analysis

# Raise it when a stored field changes its meaning; a field that comes or goes is noticed without.
FORMAT_VERSION = 1
ALIGNMENT = 8
UNREADABLE = "The stored result is damaged or from another version of AortaFlow. Compute it again."


def archived(analysis: Analysis) -> tuple[str, list[np.ndarray]]:
    """The description, and the pieces of bytes that it refers to by their place when joined."""
    arrays = _Arrays()
    description = {"format_version": FORMAT_VERSION, "analysis": _described(analysis, arrays)}
    return json.dumps(description), arrays.pieces


def restored(description: str | bytes, data: np.ndarray) -> Analysis:
    """Its arrays are read-only views of `data`."""
    try:
        stored = json.loads(description)
        known = stored["format_version"] == FORMAT_VERSION
        analysis = _built(stored["analysis"], data, _dataclasses_in(Analysis)) if known else None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(UNREADABLE) from error
    if not isinstance(analysis, Analysis):
        raise InputError(UNREADABLE)
    return analysis


class _Arrays:
    """Laid end to end, each once."""

    def __init__(self) -> None:
        self.pieces: list[np.ndarray] = []
        self._offsets: dict[int, int] = {}
        self._size = 0

    def offset_of(self, array: np.ndarray) -> int:
        if id(array) not in self._offsets:
            self._offsets[id(array)] = self._size
            padding = np.zeros(-array.nbytes % ALIGNMENT, np.uint8)
            self.pieces.extend((np.ascontiguousarray(array).reshape(-1).view(np.uint8), padding))
            self._size += array.nbytes + len(padding)
        return self._offsets[id(array)]


def _described(value: Any, arrays: _Arrays) -> Any:
    """Not a closure: one that calls itself would keep the arrays, and their files, until a collection."""
    if isinstance(value, np.ndarray):
        return {"array": [value.dtype.str, value.shape, arrays.offset_of(value)]}
    if is_dataclass(value):
        names = [each.name for each in fields(value) if each.init]
        return {type(value).__name__: {name: _described(getattr(value, name), arrays) for name in names}}
    if isinstance(value, dict):
        return {"dict": {key: _described(each, arrays) for key, each in value.items()}}
    if isinstance(value, tuple | list):
        return [_described(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _built(value: Any, data: np.ndarray, kinds: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(_built(each, data, kinds) for each in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        dtype, shape, offset = content
        array = np.frombuffer(data, dtype, int(np.prod(shape)), offset).reshape(shape)
        array.flags.writeable = False
        return array
    parts = {key: _built(each, data, kinds) for key, each in content.items()}
    return parts if kind == "dict" else kinds[kind](**parts)


def _dataclasses_in(hint: Any) -> dict[str, Any]:
    """By name, the only classes that a description may ask for."""
    found = {hint.__name__: hint} if isinstance(hint, type) and is_dataclass(hint) else {}
    for inner in get_type_hints(hint).values() if found else get_args(hint):
        found |= _dataclasses_in(inner)
    return found
