"""Named places along the centreline, and the parts of the ascending aorta between them."""

from dataclasses import dataclass

import numpy as np

from aortaflow.anatomy.regions import Anatomy, find_arch
from aortaflow.anatomy.sections import Sections
from aortaflow.core.arrays import Floats
from aortaflow.core.mask import Mask
from aortaflow.haemodynamics.flow import equivalent_diameter

# An adult's root is about 22 mm tall, and a dilated one up to 35.
JUNCTION_SEARCH_MM = (14.0, 36.0)
USUAL_JUNCTION_MM = 22.0
# A waist shallower than this is the mask's own roughness.
LEAST_WAIST_MM = 0.5
# The brachiocephalic artery leaves about 2 cm below the centreline's apex.
ARCH_DEPTH_RADII = 1.5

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
    "upstream": "Upstream",
    "middle": "Middle",
    "downstream": "Downstream",
}


def label_of(name: str) -> str:
    """The words for a region, a sub-region such as `root_inner`, or a level."""
    part, _, side = name.rpartition("_")
    return f"{LABELS[part]}, {side} curve" if side in ("inner", "outer") else LABELS[name]


@dataclass(frozen=True)
class Levels:
    """Distances along the centreline, in mm."""

    planes_mm: dict[str, float]
    parts_mm: dict[str, tuple[float, float]]  # none on a plain tube


def find_levels(mask: Mask, anatomy: Anatomy) -> Levels:
    spans = anatomy.spans_mm
    if not anatomy.is_aorta:
        return Levels(quarters(spans["whole"], ("upstream", "middle", "downstream")), {})
    valve, arch_end = spans["ascending"]
    arch = float(np.clip(arch_start_mm(anatomy), valve, arch_end))
    sinuses, junction = (min(valve + height, arch) for height in root_heights_mm(mask, anatomy))
    middle = (junction + arch) / 2
    planes = {
        "sinuses": sinuses,
        "sinotubular_junction": junction,
        "mid_ascending": middle,
        "arch": (arch + arch_end) / 2,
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


def arch_start_mm(anatomy: Anatomy) -> float:
    """Where the centreline has climbed to the level of the arch's first branch."""
    line = anatomy.centreline
    arch = find_arch(line)
    if arch is None:
        return line.length_mm
    heights = line.points @ arch.up
    high = heights >= heights[arch.apex] - ARCH_DEPTH_RADII * line.radius_mm[arch.apex]
    return float(line.distance_mm[high.argmax()])


def root_heights_mm(mask: Mask, anatomy: Anatomy) -> tuple[float, float]:
    """The sinuses, where the root is widest, and the waist above them, or its usual place if effaced."""
    stations = np.arange(4.0, JUNCTION_SEARCH_MM[1] + 1, 2.0)
    widths = widths_mm(mask, anatomy, anatomy.spans_mm["whole"][0] + stations)
    # A waist has a wider level upstream of it.
    depths = np.nan_to_num(np.fmax.accumulate(widths) - widths) * (stations >= JUNCTION_SEARCH_MM[0])
    deepest = stations[(depths >= depths.max() - LEAST_WAIST_MM / 2).argmax()]
    junction = float(deepest) if depths.max() >= LEAST_WAIST_MM else USUAL_JUNCTION_MM
    widest = np.nan_to_num(widths[stations <= junction * 2 / 3]).argmax()
    return float(stations[widest]), junction


def widths_mm(mask: Mask, anatomy: Anatomy, stations_mm: Floats) -> Floats:
    sections = Sections(mask)
    found = (sections.at(*anatomy.centreline.at(station)) for station in stations_mm)
    return np.array([np.nan if each is None else equivalent_diameter(each.area_mm2) for each in found])
