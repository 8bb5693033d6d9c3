"""An Analysis as JSON and plain array bytes, for a saved scene. Reading it runs no stored code."""

import json
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.landmarks import Landmarks
from aortaflow.anatomy.regions import Anatomy, Levels
from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.core.output import check_format_version
from aortaflow.core.vessels import Vessels
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.energy import Energy
from aortaflow.haemodynamics.flow import Plane, Profile
from aortaflow.haemodynamics.lumen import Lumen
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.haemodynamics.peaks import peak_over_beat
from aortaflow.haemodynamics.pressure import Pressure, PressureDrop
from aortaflow.haemodynamics.pulse_wave import PulseWave
from aortaflow.haemodynamics.stenosis import Jet
from aortaflow.haemodynamics.wall_maps import Quantity, Surface, WallMap
from aortaflow.haemodynamics.wss.estimate import Shear
from aortaflow.results.measurements import Analysis
from aortaflow.results.quality import AcquisitionFacts, Check
from aortaflow.results.regions import RegionResult, Statistics, WallResult
from aortaflow.results.workup import WorkUp

# A new field needs only a default. To rename or drop one, raise the version and add to UPGRADES.
FORMAT_VERSION = 3
# The names in users' scenes. They stay, whatever the classes come to be called.
KINDS: dict[str, type] = {
    "Acquisition": AcquisitionFacts,
    "Analysis": Analysis,
    "AnalysisParameters": AnalysisParameters,
    "Anatomy": Anatomy,
    "Centreline": Centreline,
    "Check": Check,
    "Cycle": Cycle,
    "Energy": Energy,
    "Grid": Grid,
    "Jet": Jet,
    "Landmarks": Landmarks,
    "Levels": Levels,
    "Lumen": Lumen,
    "Mask": Mask,
    "Measured": WallResult,
    "Notice": Notice,
    "Plane": Plane,
    "PreparationParameters": PreparationParameters,
    "Pressure": Pressure,
    "PressureDrop": PressureDrop,
    "Profile": Profile,
    "PulseWave": PulseWave,
    "Quantity": Quantity,
    "RegionResult": RegionResult,
    "Shear": Shear,
    "Statistics": Statistics,
    "Surface": Surface,
    "Vessels": Vessels,
    "Wall": Wall,
    "WallMap": WallMap,
    "WorkUp": WorkUp,
}
STORED_NAMES = {kind: name for name, kind in KINDS.items()}
ALIGNMENT = 8
UNREADABLE = "The stored result is damaged. Compute it again."
# The codes of version 1's checks, where they are not their names.
CHECK_CODES = {
    "evenly spaced": "frame_times_unknown",
    "no beat": "frame_times_unknown",
    "need the RR": "no_rr",
    "Check the RR": "partial_coverage",
    "Late diastole": "partial_coverage",
    "far above": "high_venc",
    "faster than": "above_venc",
}


def _notices_for_warnings(kind: str, parts: dict[str, Any]) -> None:
    """Version 1 had only texts, and each check listed its figures."""
    if kind == "Check":
        del parts["figures"]
    elif kind == "Mask":
        parts["notices"] = tuple(map(Notice.from_stored, parts.pop("warnings")))
    elif kind == "Analysis":
        parts["quality"] = tuple(
            replace(
                check, code=next((code for words, code in CHECK_CODES.items() if words in check.caveat), "")
            )
            for check in parts["quality"]
        )
        known = {each.text: each for check in parts["quality"] for each in check.notices}
        parts["findings"] = tuple(
            known.get(text) or Notice.from_stored(text) for text in parts.pop("warnings")
        )


def _ranges_and_peaks(kind: str, parts: dict[str, Any]) -> None:
    """Version 2 had only the contour's range, and no region's peak."""
    if kind in ("Shear", "Surface"):
        parts["range_pa"] = np.sort(parts.pop("contour_range_pa"), axis=0)
    elif kind == "Measured":
        del parts["parabola_peaks_pa"]
    elif kind == "Analysis":
        for group in ("regions", "subregions"):
            parts[group] = {name: _with_peak(each, parts["cycle"]) for name, each in parts[group].items()}


def _with_peak(region: RegionResult, cycle: Cycle) -> RegionResult:
    curves = (region.lowest_curves, region.curves, region.highest_curves)
    peaks = [peak_over_beat(each.mean_pa, cycle) for each in curves if each]
    return (
        replace(region, wss_peak_pa=peaks[1], wss_peak_range_pa=(min(peaks), max(peaks))) if peaks else region
    )


# The first leads from version 1 to 2. Each changes one object's parts before it is built.
UPGRADES = (_notices_for_warnings, _ranges_and_peaks)


def archived(analysis: Analysis) -> tuple[str, list[np.ndarray]]:
    """The description, and the pieces of bytes that it refers to by their place when joined.

    It never names the patient.
    """
    arrays = _Arrays()
    description = {
        "format_version": FORMAT_VERSION,
        "analysis": _described(replace(analysis, identity=None), arrays),
    }
    return json.dumps(description), arrays.pieces


def restored(description: str | bytes, data: np.ndarray) -> Analysis:
    """Its arrays are read-only views of `data`."""
    try:
        stored = json.loads(description)
        check_format_version(stored["format_version"], FORMAT_VERSION, "The result")
        analysis = _built(stored["analysis"], data, stored["format_version"])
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
        return {STORED_NAMES[type(value)]: {name: _described(getattr(value, name), arrays) for name in names}}
    if isinstance(value, dict):
        return {"dict": {key: _described(each, arrays) for key, each in value.items()}}
    if isinstance(value, tuple | list):
        return [_described(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _built(value: Any, data: np.ndarray, version: int) -> Any:
    if isinstance(value, list):
        return tuple(_built(each, data, version) for each in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        dtype, shape, offset = content
        array = np.frombuffer(data, dtype, int(np.prod(shape)), offset).reshape(shape)
        array.flags.writeable = False
        return array
    parts = {key: _built(each, data, version) for key, each in content.items()}
    for upgrade in UPGRADES[version - 1 :]:
        upgrade(kind, parts)
    return parts if kind == "dict" else KINDS[kind](**parts)
