"""The paper's three regions, from a mask's geometry alone."""

from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np

from AortaFlowSegLib.anatomy.arch import Arch, find_arch, starts_upstream
from AortaFlowSegLib.anatomy.centreline import Centreline, trace_centreline
from AortaFlowSegLib.anatomy.landmarks import Landmarks, Point
from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask

REGIONS = ("whole", "ascending", "descending", "abdominal")

# The arch ends where the vessel first heads this nearly straight down, which is about the isthmus.
ARCH_END_DEGREES = 45.0
# The diaphragm's depth below the valve, as a share of the apex's height above it: it scales with the body.
DIAPHRAGM_DEPTH = 0.7
SHORTEST_REGION_MM = 10.0
FARTHEST_LANDMARK_MM = 60.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Anatomy:
    centreline: Centreline
    spans_mm: dict[str, tuple[float, float]]  # along the centreline, for the regions that the mask reaches
    is_aorta: bool  # False for a plain tube
    apex_mm: float | None  # the top of the arch
    landmarks: Landmarks  # on the centreline
    estimated: tuple[str, ...]  # the landmarks that the user did not place

    def regions_of(self, points: Floats) -> dict[str, Booleans]:
        """Which RAS points [..., 3] belong to each region."""
        regions = {"whole": np.ones(points.shape[:-1], bool)}
        if len(self.spans_mm) > 1:
            station = self.centreline.station_of(points)
            for name, (start, end) in self.spans_mm.items():
                before_end = (station < end) | (end == self.centreline.length_mm)
                regions.setdefault(name, (station >= start) & before_end)
        return regions


def find_anatomy(mask: Mask, landmarks: Landmarks | None = None) -> Anatomy:
    line = trace_centreline(mask)
    given = {name: point for name, point in asdict(landmarks or Landmarks()).items() if point is not None}
    line = _from_valve(line, given)
    placed = {name: _station(line, name, point) for name, point in given.items()}
    arch = find_arch(line)
    stations = _by_rule(line, arch, placed) if arch else placed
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
        forward = _station(line, "valve", given["valve"]) <= line.length_mm / 2
    else:
        forward = starts_upstream(line)
    return line if forward else line.reversed()


def _station(line: Centreline, name: str, point: Point) -> float:
    distance = np.linalg.norm(line.points - point, axis=1).min()
    if distance > FARTHEST_LANDMARK_MM:
        raise InputError(f"The {_spoken(name)} landmark is {distance:.0f} mm from the aorta. Move it closer.")
    return float(line.station_of(np.array([point]))[0])


def _by_rule(line: Centreline, arch: Arch, placed: dict[str, float]) -> dict[str, float]:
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
            raise InputError(f"The {_spoken(later)} landmark must lie downstream of the {_spoken(earlier)}.")
    edges = [*(station for _, station in starts.values()), length_mm]
    return {"whole": (valve, length_mm)} | dict(zip(starts, pairwise(edges), strict=True))


def _spoken(name: str) -> str:
    return name.replace("_", " ")
