"""Aortic regions, from a mask's geometry alone.

The three regions are those of Barrera-Naranjo et al. (Journal of Imaging, 2023). The rules that find the
arch and the boundaries are our own, and use the vessel's shape rather than the scanner's axes.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from aortaflow.anatomy.centreline import Centreline, trace_centreline
from aortaflow.anatomy.landmarks import Landmarks, Point
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.geometry import unit
from aortaflow.core.mask import Mask

# An aorta turns through about 180° from the ascending to the descending limb; a bent tube turns less.
LEAST_TURN_DEGREES = 120.0
SHORTEST_LIMB_MM = 10.0
# From the apex, the arch takes about this long to become the descending aorta.
BEND_MM = 40.0
ANTERIOR = 1

# The paper's three regions, from a mask's geometry alone.
REGIONS = ("whole", "ascending", "descending", "abdominal")

# The arch ends where the vessel first heads this nearly straight down, which is about the isthmus.
ARCH_END_DEGREES = 45.0
# The diaphragm's depth below the valve, as a share of the apex's height above it: it scales with the body.
DIAPHRAGM_DEPTH = 0.7
SHORTEST_REGION_MM = 10.0
FARTHEST_LANDMARK_MM = 60.0
REGION_LANDMARKS = ("valve", "arch_end", "diaphragm")

# The guidelines' segments share names with the regions, so where both are listed they carry this.
SEGMENT = "segment_"

# The planes across the aorta that an analysis can have; the last three are a plain tube's.
PLANES = (
    "sinuses",
    "sinotubular_junction",
    "mid_ascending",
    "arch",
    "proximal_descending",
    "mid_descending",
    "distal_descending",
    "abdominal",
    "widest",
    "narrowest",
    "upstream",
    "middle",
    "downstream",
)

LABELS = {
    "whole": "Whole",
    "ascending": "Ascending and arch",
    "descending": "Descending",
    "abdominal": "Abdominal",
    "root": "Root",
    "proximal_ascending": "Proximal ascending",
    "distal_ascending": "Distal ascending",
    "arch": "Arch",
    "sinuses": "Sinuses",
    "sinotubular_junction": "Sinotubular junction",
    "mid_ascending": "Mid-ascending",
    "proximal_descending": "Proximal descending",
    "mid_descending": "Mid-descending",
    "distal_descending": "Distal descending",
    "widest": "Widest",
    "narrowest": "Narrowest",
    "upstream": "Upstream",
    "middle": "Middle",
    "downstream": "Downstream",
    "segment_root": "Root",
    "segment_ascending": "Ascending",
    "segment_arch": "Arch",
    "segment_descending": "Descending",
    "segment_abdominal": "Abdominal",
    "brachiocephalic": "Brachiocephalic trunk",
    "left_carotid": "Left common carotid",
    "left_subclavian": "Left subclavian",
    "main_pulmonary": "Main pulmonary",
}


@dataclass(frozen=True)
class Arch:
    up: Floats  # the direction of the head, as the descending limb gives it
    apex: int  # index of the centreline's highest point


def find_arch(line: Centreline) -> Arch | None:
    """The arch of a centreline that starts at the valve, or None for a plain tube."""
    up = _arch_direction(line)
    if up is None:
        return None
    apex = int((line.points @ up).argmax())
    descending = line.distance_mm > line.distance_mm[apex] + BEND_MM
    if np.ptp(line.distance_mm[descending] if descending.any() else 0.0) > BEND_MM:
        along_limb = -unit(line.tangents[descending].mean(axis=0))
        if _has_two_limbs(line, along_limb):
            up = along_limb
    return Arch(up, int((line.points @ up).argmax()))


def starts_upstream(line: Centreline) -> bool:
    """Whether the first end is the valve's: the limb that is two of shorter, wider and more anterior.

    A plain tube starts at its upper end, as a descending aorta does.
    """
    up = _arch_direction(line)
    if up is None:
        chord = line.points[0] - line.points[-1]
        return bool(chord[2] >= 0)
    apex = int((line.points @ up).argmax())
    reach = min(apex, len(line.points) - 1 - apex)
    first, second = slice(apex - reach, apex), slice(apex + 1, apex + 1 + reach)
    votes = (
        apex == reach,
        line.radius_mm[first].mean() > line.radius_mm[second].mean(),
        line.points[first, ANTERIOR].mean() > line.points[second, ANTERIOR].mean(),
    )
    return bool(np.sum(votes) >= 2)


def _arch_direction(line: Centreline) -> Floats | None:
    """The direction in which the crook is closed: between the chords from its two ends to its tip."""
    if (line.tangents @ line.tangents.T).min() > np.cos(np.radians(LEAST_TURN_DEGREES)):
        return None
    chords = line.points[:, None] - line.points[[0, -1]]
    tip = np.linalg.norm(chords, axis=-1).sum(axis=1).argmax()
    up = unit(unit(chords[tip]).sum(axis=0))
    return up if _has_two_limbs(line, up) else None


def _has_two_limbs(line: Centreline, up: Floats) -> bool:
    height = line.points @ up
    return bool(height.max() - max(height[0], height[-1]) >= SHORTEST_LIMB_MM)


@dataclass(frozen=True, kw_only=True, eq=False)
class Anatomy:
    centreline: Centreline
    spans_mm: dict[str, tuple[float, float]]  # along the centreline, for the regions that the mask reaches
    is_aorta: bool  # False for a plain tube
    apex_mm: float | None  # the top of the arch
    landmarks: Landmarks  # on the centreline
    estimated: tuple[str, ...]  # the landmarks that were neither placed by the user nor found
    segments_mm: dict[str, tuple[float, float]] = field(default_factory=dict)  # from `find_levels`

    @property
    def segment_parts_mm(self) -> dict[str, tuple[float, float]]:
        return {SEGMENT + name: span for name, span in self.segments_mm.items()}

    def regions_of(self, points: Floats, *, segments: bool = False) -> dict[str, Booleans]:
        """Which RAS points [..., 3] belong to each region, and to each segment if asked."""
        regions = {"whole": np.ones(points.shape[:-1], bool)}
        if len(self.spans_mm) > 1:
            station = self.centreline.station_of(points)
            for name, span in (self.spans_mm | (self.segment_parts_mm if segments else {})).items():
                regions.setdefault(name, self.within(station, span))
        return regions

    def within(self, stations_mm: Floats, span_mm: tuple[float, float]) -> Booleans:
        start, end = span_mm
        return (stations_mm >= start) & ((stations_mm < end) | (end == self.centreline.length_mm))


def find_anatomy(mask: Mask, landmarks: Landmarks | None = None) -> Anatomy:
    line = trace_centreline(mask)
    given = (landmarks or Landmarks()).given()
    line = _from_valve(line, given)
    placed = {name: station_of(line, name, given[name]) for name in REGION_LANDMARKS if name in given}
    arch = find_arch(line)
    stations = _estimated_stations(line, arch, placed) if arch else placed
    return Anatomy(
        centreline=line,
        spans_mm=_spans(stations, line.length_mm),
        is_aorta=arch is not None or "arch_end" in placed,
        apex_mm=float(line.distance_mm[arch.apex]) if arch else None,
        landmarks=Landmarks(**{name: tuple(line.at(at)[0].tolist()) for name, at in stations.items()}),
        estimated=tuple(name for name in stations if name not in placed),
    )


def _from_valve(line: Centreline, given: dict[str, Point]) -> Centreline:
    if "valve" in given:
        forward = station_of(line, "valve", given["valve"]) <= line.length_mm / 2
    else:
        forward = starts_upstream(line)
    return line if forward else line.reversed()


def station_of(line: Centreline, name: str, point: Point) -> float:
    distance = np.linalg.norm(line.points - point, axis=1).min()
    if distance > FARTHEST_LANDMARK_MM:
        raise InputError(f"The {spoken(name)} landmark is {distance:.0f} mm from the aorta. Move it closer.")
    return float(line.station_of(np.array([point]))[0])


def _estimated_stations(line: Centreline, arch: Arch, placed: dict[str, float]) -> dict[str, float]:
    """The placed stations, and the rule's for the others that the mask reaches."""
    stations = {"valve": 0.0} | placed
    height = line.points @ arch.up
    valve_height = line.at(stations["valve"])[0] @ arch.up
    rules = {
        "arch_end": line.tangents @ arch.up < -np.cos(np.radians(ARCH_END_DEGREES)),
        "diaphragm": height < valve_height - DIAPHRAGM_DEPTH * (height[arch.apex] - valve_height),
    }
    after = line.distance_mm[arch.apex]
    for name, met in rules.items():
        allowed = (line.distance_mm > after) & (line.distance_mm < line.length_mm - SHORTEST_REGION_MM)
        if name not in stations and np.any(met & allowed):
            stations[name] = float(line.distance_mm[np.argmax(met & allowed)])
        after = stations.get(name, np.inf) + SHORTEST_REGION_MM
    return stations


def _spans(stations: dict[str, float], length_mm: float) -> dict[str, tuple[float, float]]:
    valve = stations.get("valve", 0.0)
    starts = {"ascending": ("valve", valve)} if "valve" in stations or "arch_end" in stations else {}
    for region, name in (("descending", "arch_end"), ("abdominal", "diaphragm")):
        if name in stations:
            starts[region] = (name, stations[name])
    for (earlier, first), (later, second) in pairwise(starts.values()):
        if second <= first:
            raise InputError(f"The {spoken(later)} landmark must lie downstream of the {spoken(earlier)}.")
    edges = [*(station for _, station in starts.values()), length_mm]
    return {"whole": (valve, length_mm)} | dict(zip(starts, pairwise(edges), strict=True))


def spoken(name: str) -> str:
    return name.replace("_", " ")


def label_of(name: str) -> str:
    """The words for a region, a sub-region such as `root_inner`, or a level."""
    part, _, side = name.rpartition("_")
    return f"{LABELS[part]}, {side} curve" if side in ("inner", "outer") else LABELS[name]


@dataclass(frozen=True)
class Levels:
    """Distances along the centreline, in mm."""

    planes_mm: dict[str, float]
    parts_mm: dict[str, tuple[float, float]]  # none on a plain tube
