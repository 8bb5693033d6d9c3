"""The three points that divide an aorta, and their file."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aortaflow.core.errors import InputError
from aortaflow.core.output import check_format_version, staged_file

Point = tuple[float, float, float]  # RAS, mm

FILE_NAME = "landmarks.json"
FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Landmarks:
    """RAS points in mm. One that is None is found from the mask."""

    valve: Point | None = None
    arch_end: Point | None = None
    diaphragm: Point | None = None


def write_landmarks(landmarks: Landmarks, path: Path) -> None:
    named = {"valve": landmarks.valve, "arch_end": landmarks.arch_end, "diaphragm": landmarks.diaphragm}
    points = {name: list(map(float, point)) for name, point in named.items() if point is not None}
    with staged_file(path) as scratch:
        scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "ras_mm": points}, indent=2))


def read_landmarks(path: Path) -> Landmarks:
    try:
        stored = json.loads(path.read_bytes())
        check_format_version(stored["format_version"], FORMAT_VERSION, path)
        points = {name: _point(point) for name, point in stored["ras_mm"].items()}
        valve, arch_end, diaphragm = (points.pop(name, None) for name in ("valve", "arch_end", "diaphragm"))
        if points:
            raise KeyError(*points)
        return Landmarks(valve=valve, arch_end=arch_end, diaphragm=diaphragm)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(
            f'{path} is not a landmarks file. It needs "format_version" and "ras_mm", with three numbers '
            "for any of valve, arch_end and diaphragm."
        ) from error


def _point(numbers: list[float]) -> Point:
    right, anterior, superior = np.asarray_chkfinite(numbers, float).tolist()
    return right, anterior, superior
