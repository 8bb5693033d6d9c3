"""The aortic valve, the sinuses of Valsalva and the sinotubular junction. The rules are our own.

The annulus is the foot of a short bulge of the lumen, into which blood speeds up from the ventricle.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.regions import Anatomy
from aortaflow.anatomy.sections import Sections
from aortaflow.core.arrays import Floats
from aortaflow.core.geometry import lengths, plane_axes
from aortaflow.core.mask import Mask
from aortaflow.core.sampling import Sampler
from aortaflow.corrections.prepared import Prepared

STEP_MM = 2.0
# A mask that begins this near to the valve begins at it: the annulus is not flat, and it moves as far.
AT_VALVE_MM = 6.0
LONGEST_OUTFLOW_MM = 44.0
# Sinuses are a quarter wider than the annulus or more, which voxels blur to this.
LEAST_BULGE = 1.1
# They gain most of that within this height, and their waist follows within the next two. An aneurysm of
# the ascending aorta takes longer over both.
RISE_MM = 10.0
# The valve lies 7 to 9 of the arch's radii before the apex, and the junction about 2 fewer.
LEAST_RADII_TO_APEX = 5.0
# Blood in the outflow tract is this much faster than in the ventricle, at these heights above the valve.
ACCELERATION, VENTRICLE_MM, OUTFLOW_MM = 1.15, (-30.0, -26.0), (-12.0, -8.0, -4.0, 0.0, 4.0)
CORE_MM = 8.0
WIDEST_ANNULUS_MM = 35.0
# A section that is less round than this has lost a part to the mask's slanting end, but not its length.
ROUND = 0.9

# An adult's root is about 22 mm tall, and a dilated one up to 35.
JUNCTION_SEARCH_MM = (14.0, 36.0)
USUAL_JUNCTION_MM = 22.0
# A waist shallower than this is the mask's own roughness.
LEAST_WAIST_MM, CLEAR_WAIST_MM = 0.5, 1.5


@dataclass(frozen=True, eq=False)
class Widths:
    """Area-equivalent diameters along the first part of a centreline."""

    stations_mm: Floats
    widths_mm: Floats

    @classmethod
    def of(cls, mask: Mask, line: Centreline, end_mm: float) -> Self:
        stations, sections = (
            np.arange(STEP_MM, max(min(end_mm, line.length_mm), 2 * STEP_MM), STEP_MM),
            Sections(mask),
        )
        found = (sections.at(*line.at(station)) for station in stations)
        widths = [
            max(each.equivalent_diameter_mm, ROUND * each.max_diameter_mm) if each else 0 for each in found
        ]
        return cls(stations, np.array(widths, float))

    def at(self, stations_mm: float | Floats) -> Floats:
        return np.asarray(np.interp(stations_mm, self.stations_mm, self.widths_mm))


def root_widths(mask: Mask, anatomy: Anatomy) -> Widths:
    start = max(anatomy.spans_mm["whole"][0], LONGEST_OUTFLOW_MM)
    return Widths.of(mask, anatomy.centreline, start + JUNCTION_SEARCH_MM[1] + STEP_MM)


def find_valve_mm(mask: Mask, anatomy: Anatomy, widths: Widths, prepared: Prepared) -> float | None:
    """Along the centreline: 0 if the mask begins at the valve, and None if nothing shows where it is."""
    line = anatomy.centreline
    if mask.vessels is not None and (seen := mask.vessels.valve_ras_mm) is not None:
        station = float(line.station_of(seen[None])[0])
        point, tangent = line.at(station)
        if (
            station <= LONGEST_OUTFLOW_MM
            and abs((seen - point) @ tangent) <= AT_VALVE_MM
            and np.linalg.norm(seen - point) <= widths.at(station + RISE_MM) / 2
        ):
            return station * (station > AT_VALVE_MM)
    if anatomy.apex_mm is None:
        return None
    arch_radius = np.interp(anatomy.apex_mm, line.distance_mm, line.radius_mm)
    last = min(LONGEST_OUTFLOW_MM, anatomy.apex_mm - LEAST_RADII_TO_APEX * arch_radius)
    for station in np.arange(AT_VALVE_MM, last, 1.0).tolist():
        if _is_foot(widths, station) and _accelerates(prepared, line, station):
            return station * (station > AT_VALVE_MM)
    return 0.0 if _bulges(widths, 0.0) and _accelerates(prepared, line, 0.0) else None


def _is_foot(widths: Widths, station: float) -> bool:
    """Whether an outflow tract ends here in sinuses."""
    before, foot, just_past = widths.at(station + np.array([-2, 0, 1]) * STEP_MM)
    risen, later = widths.at(station + np.array([1, 2]) * RISE_MM)
    rise = risen - foot
    if not 0 < foot <= WIDEST_ANNULUS_MM:
        return False
    if risen < LEAST_BULGE * foot or min(just_past - foot, rise / 4) < max(foot - before, rise / 8):
        return False
    heights = np.arange(0.0, 3 * RISE_MM + 1, STEP_MM)
    above = widths.at(station + heights)
    waists = np.maximum.accumulate(above) - above
    if waists[heights <= USUAL_JUNCTION_MM + STEP_MM].max() >= CLEAR_WAIST_MM:
        return True
    # Without a clear waist, what is wide upstream may be the sinuses, and this the junction.
    upstream = widths.at(np.arange(0.0, station, STEP_MM))
    bulged = upstream.max() > max(foot + LEAST_WAIST_MM, LEAST_BULGE * upstream[0])
    if bulged or widths.at(station - RISE_MM) >= risen:
        return False
    return bool(later - risen < rise / 3 or waists.max() >= 2 * LEAST_WAIST_MM)


def _bulges(widths: Widths, valve_mm: float) -> bool:
    above = widths.at(valve_mm + np.arange(0.0, 2 * RISE_MM, STEP_MM))
    # The first section lies a step above the valve, where the bulge has begun.
    return bool(above.max() >= np.sqrt(LEAST_BULGE) * above[0] > 0)


def _accelerates(prepared: Prepared, line: Centreline, station: float) -> bool:
    """Along the vessel's axis, carried straight on before the mask's start."""
    stations = station + np.array([*VENTRICLE_MM, *OUTFLOW_MM])
    centres, tangents = line.at(stations)
    centres += np.minimum(stations, 0)[:, None] * tangents
    disc = np.mgrid[-1:1:7j, -1:1:7j].reshape(2, -1).T * CORE_MM
    exam = prepared.exam
    sampler = Sampler(exam.grid, centres[:, None] + disc @ plane_axes(tangents))
    speeds = np.percentile(lengths(sampler.image(exam.velocity[prepared.systolic_frame])), 85, axis=1)
    ventricle, outflow = np.split(speeds, [len(VENTRICLE_MM)])
    return bool(outflow.max() > ACCELERATION * ventricle.min())


def find_junction_mm(widths: Widths, valve_mm: float) -> float | None:
    """The deepest waist above the sinuses; None if it is effaced."""
    heights = np.arange(2 * STEP_MM, JUNCTION_SEARCH_MM[1] + 1, STEP_MM)
    above = widths.at(valve_mm + heights)
    # A waist has a wider level upstream of it.
    depths = (np.maximum.accumulate(above) - above) * (heights >= JUNCTION_SEARCH_MM[0]) * (above > 0)
    deepest = heights[(depths >= depths.max() - LEAST_WAIST_MM / 2).argmax()]
    return valve_mm + float(deepest) if depths.max() >= LEAST_WAIST_MM else None


def find_sinuses_mm(widths: Widths, valve_mm: float, junction_mm: float) -> tuple[float, bool]:
    """Where the root is widest in its first two thirds, and whether that is a bulge."""
    height = (junction_mm - valve_mm) * 2 / 3
    stations = valve_mm + np.arange(min(2 * STEP_MM, height), height + 1e-6, STEP_MM)
    return float(stations[widths.at(stations).argmax()]), _bulges(widths, valve_mm)
