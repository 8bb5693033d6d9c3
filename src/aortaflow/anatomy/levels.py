"""Named levels along an aorta, and its segments as the guidelines cut them.

Each level is the user's, or else found in the images, or else estimated from the shape and marked so.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from aortaflow.anatomy import root
from aortaflow.anatomy.branches import ostium_mm, usual_arch_mm
from aortaflow.anatomy.landmarks import Landmarks
from aortaflow.anatomy.regions import Anatomy, Levels, find_anatomy, find_arch, spoken, station_of
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.vessels import Vessels
from aortaflow.corrections.prepared import Prepared

# Upstream first.
ORDER = ("valve", "sinuses", "sinotubular_junction", "brachiocephalic", "left_subclavian", "diaphragm")
SEGMENT_STARTS = {
    "root": "valve",
    "ascending": "sinotubular_junction",
    "arch": "brachiocephalic",
    "descending": "left_subclavian",
    "abdominal": "diaphragm",
}
SHORTEST_SEGMENT_MM = 3.0
# The pulmonary trunk arches into a branch too, but ends within this many of its radii.
LONGEST_PULMONARY_RADII = 24.0


def is_another_vessel(prepared: Prepared, anatomy: Anatomy) -> bool:
    """Whether a mask with an arch is short, and passes beside the ascending aorta that the flow shows."""
    line = anatomy.centreline
    if not (anatomy.is_aorta and prepared.ascending_found):
        return False
    beside = np.linalg.norm(line.points - prepared.ascending_point, axis=1) > 1.5 * line.radius_mm
    return bool(beside.all() and line.length_mm < LONGEST_PULMONARY_RADII * np.percentile(line.radius_mm, 75))


def as_tube(anatomy: Anatomy) -> Anatomy:
    line = anatomy.centreline
    return Anatomy(
        centreline=line,
        spans_mm={"whole": (0.0, line.length_mm)},
        is_aorta=False,
        apex_mm=None,
        landmarks=Landmarks(),
        estimated=(),
    )


def find_levels(
    prepared: Prepared, mask: Mask, anatomy: Anatomy, landmarks: Landmarks | None, vessels: Vessels | None
) -> tuple[Anatomy, Levels]:
    """The anatomy comes back with its segments and every landmark, and begins at a valve within the mask."""
    if not anatomy.is_aorta:
        return anatomy, Levels(quarters(anatomy.spans_mm["whole"], ("upstream", "middle", "downstream")), {})
    landmarks, line = landmarks or Landmarks(), anatomy.centreline
    placed = {name: station_of(line, name, point) for name, point in landmarks.given().items()}
    widths, found = root.root_widths(mask, anatomy), set(placed)
    valve = None if "valve" in placed else root.find_valve_mm(mask, anatomy, widths, prepared)
    if valve is not None and valve < min(placed.values(), default=np.inf):
        found.add("valve")
        if valve:
            anatomy = find_anatomy(mask, replace(landmarks, valve=tuple(line.at(valve)[0].tolist())))

    stations, seen = _stations(mask, anatomy, widths, placed, vessels)
    ordered = _in_order(stations, placed, line.length_mm)
    found |= {name for name in seen if ordered.get(name) == stations[name]}
    points = anatomy.landmarks.given() | {
        name: tuple(line.at(at)[0].tolist()) for name, at in ordered.items()
    }
    starts = {segment: ordered[name] for segment, name in SEGMENT_STARTS.items() if name in ordered}
    spans = zip(starts, pairwise([*starts.values(), line.length_mm]), strict=True)
    anatomy = replace(
        anatomy,
        landmarks=Landmarks(**points),
        estimated=tuple(name for name in (*ORDER, "arch_end") if name in points and name not in found),
        segments_mm={
            name: (start, end) for name, (start, end) in spans if end - start >= SHORTEST_SEGMENT_MM
        },
    )
    return anatomy, _levels(anatomy, ordered)


def _stations(
    mask: Mask, anatomy: Anatomy, widths: root.Widths, placed: dict[str, float], vessels: Vessels | None
) -> tuple[dict[str, float], set[str]]:
    """Every level's, and the names of those that were found."""
    line, (valve, arch_end) = anatomy.centreline, anatomy.spans_mm["ascending"]
    arch = find_arch(line)
    first, last = usual_arch_mm(line, arch) if arch else (arch_end, arch_end)
    usual = {
        "valve": valve,
        "sinotubular_junction": valve + root.USUAL_JUNCTION_MM,
        "brachiocephalic": first,
        "left_subclavian": last,
    }
    if "abdominal" in anatomy.spans_mm:
        usual["diaphragm"] = anatomy.spans_mm["abdominal"][0]
    seen = {}
    if (junction := root.find_junction_mm(widths, valve)) is not None:
        seen["sinotubular_junction"] = junction
    for name, side in (("brachiocephalic", 0), ("left_subclavian", 1)):
        if vessels and (ostium := ostium_mm(vessels, name, mask, line)):
            seen[name] = ostium[side]
    junction = (usual | seen | placed)["sinotubular_junction"]
    sinuses, bulges = root.find_sinuses_mm(widths, valve, max(junction, valve))
    (seen if bulges or "sinotubular_junction" in seen else usual)["sinuses"] = sinuses
    return usual | seen | placed, set(seen)


def _in_order(stations: dict[str, float], placed: dict[str, float], length_mm: float) -> dict[str, float]:
    """Levels that were not placed give way to those that were, and to those downstream."""
    for earlier, later in pairwise(name for name in ORDER if name in placed):
        if placed[later] <= placed[earlier]:
            raise InputError(f"The {spoken(later)} landmark must lie downstream of the {spoken(earlier)}.")
    names, ordered = [name for name in ORDER if name in stations], {}
    for number, name in enumerate(names):
        lowest = max([stations["valve"], *(placed.get(each, 0.0) for each in names[:number])])
        highest = min(stations[each] for each in names[number:])
        ordered[name] = placed.get(name, max(highest, lowest))
    return {name: at for name, at in ordered.items() if at < length_mm or name in placed}


def _levels(anatomy: Anatomy, stations: dict[str, float]) -> Levels:
    spans = anatomy.spans_mm
    valve, arch_end = spans["ascending"]
    sinuses, junction, arch = (min(stations.get(name, np.inf), arch_end) for name in ORDER[1:4])
    middle = (junction + arch) / 2
    planes = {
        "sinuses": sinuses,
        "sinotubular_junction": junction,
        "mid_ascending": middle,
        "arch": sum(anatomy.segments_mm.get("arch", (arch, arch_end))) / 2,
    }
    if "descending" in spans:
        planes |= quarters(
            spans["descending"], ("proximal_descending", "mid_descending", "distal_descending")
        )
    if "abdominal" in spans:
        planes["abdominal"] = sum(spans["abdominal"]) / 2
    parts = {
        "root": (valve, junction),
        "proximal_ascending": (junction, middle),
        "distal_ascending": (middle, arch),
        "arch": (arch, arch_end),
    }
    return Levels(planes, parts)


def quarters(span_mm: tuple[float, float], names: tuple[str, str, str]) -> dict[str, float]:
    return dict(zip(names, np.linspace(*span_mm, 5)[1:-1].tolist(), strict=True))
