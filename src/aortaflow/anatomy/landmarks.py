"""The points that divide an aorta, and their file."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from aortaflow.core.errors import InputError
from aortaflow.core.output import check_format_version, staged_file

Point = tuple[float, float, float]  # RAS, mm

FILE_NAME = "landmarks.json"
FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Landmarks:
    """RAS points in mm. One that is None is found, or else estimated from the mask's shape."""

    valve: Point | None = None
    arch_end: Point | None = None  # of the paper's region `ascending`
    diaphragm: Point | None = None
    sinuses: Point | None = None
    sinotubular_junction: Point | None = None
    brachiocephalic: Point | None = None  # just before that trunk, where the segment `arch` begins
    left_subclavian: Point | None = None  # just past that artery, where it ends

    def given(self) -> dict[str, Point]:
        return {name: point for name, point in asdict(self).items() if point is not None}


NAMES = tuple(each.name for each in fields(Landmarks))


def write_landmarks(landmarks: Landmarks, path: Path) -> None:
    points = {name: list(map(float, point)) for name, point in landmarks.given().items()}
    with staged_file(path) as scratch:
        scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "ras_mm": points}, indent=2))


def read_landmarks(path: Path) -> Landmarks:
    try:
        stored = json.loads(path.read_bytes())
        check_format_version(stored["format_version"], FORMAT_VERSION, path)
        return Landmarks(**{name: _point(point) for name, point in stored["ras_mm"].items()})
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(
            f'{path} is not a landmarks file. It needs "format_version" and "ras_mm", with three numbers '
            f"for any of {', '.join(NAMES[:-1])} and {NAMES[-1]}."
        ) from error


def _point(numbers: list[float]) -> Point:
    right, anterior, superior = np.asarray_chkfinite(numbers, float).tolist()
    return right, anterior, superior
