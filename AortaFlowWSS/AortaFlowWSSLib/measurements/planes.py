"""Diameter and flow at planes across the vessel."""

from dataclasses import dataclass, field, replace

import numpy as np

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.planes import Section, Sections
from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.mask import Mask
from AortaFlowWSSLib.measurements.cycle import Cycle
from AortaFlowWSSLib.measurements.flow import FlowMeter
from AortaFlowWSSLib.measurements.lumen import Lumen

PADDING_VOXELS = 4


@dataclass(frozen=True, kw_only=True, eq=False)
class Plane:
    """Flow is positive downstream. Volumes are per beat, and None without an RR."""

    label: str = ""
    distance_mm: float  # along the centreline that the regions are cut on
    centre: Floats  # RAS
    normal: Floats  # downstream
    outline: Floats = field(repr=False)
    max_diameter_mm: float
    equivalent_diameter_mm: float  # of a circle of the same area
    flow_ml_s: Floats | None = field(default=None, repr=False)  # [t]
    mean_flow_ml_s: float | None = None
    net_flow_ml: float | None = None
    forward_flow_ml: float | None = None
    backward_flow_ml: float | None = None
    regurgitant_fraction_percent: float | None = None
    peak_velocity_cm_s: float | None = None
    flow_displacement_mm: float | None = None
    flow_displacement_percent: float | None = None  # of the equivalent diameter

    def with_flow(self, flow_ml_s: Floats, cycle: Cycle) -> "Plane":
        """This plane with a flow curve and its volumes: the areas above and below the curve's zero."""
        forward, backward = np.maximum(flow_ml_s, 0), np.maximum(-flow_ml_s, 0)
        forward_ml, backward_ml = cycle.volume_ml(forward), cycle.volume_ml(backward)
        fraction = 100 * backward_ml / forward_ml if forward_ml and backward_ml is not None else None
        return replace(
            self,
            flow_ml_s=flow_ml_s,
            mean_flow_ml_s=float(cycle.mean(flow_ml_s)),
            net_flow_ml=cycle.volume_ml(flow_ml_s),
            forward_flow_ml=forward_ml,
            backward_flow_ml=backward_ml,
            regurgitant_fraction_percent=fraction,
        )


class PlaneMeter:
    """Measures any number of planes of one mask."""

    def __init__(self, mask: Mask, lumen: Lumen, cycle: Cycle, frame: int, reference: Centreline) -> None:
        # A mask's file may be cropped to its voxels, so only the exam's border can cut a section.
        k, j, i = (slice(-PADDING_VOXELS, size + PADDING_VOXELS) for size in mask.grid.shape)
        padded = Mask(grid=mask.grid.cropped((k, j, i)), voxels=np.pad(mask.voxels, PADDING_VOXELS))
        self._sections = Sections(padded)
        self._image = lumen.grid
        self._cycle = cycle
        self._reference = reference
        self.flow = FlowMeter(lumen, frame)

    def at(self, centre: Floats, normal: Floats) -> Plane | None:
        """None where the plane does not cut the lumen whole. Flow counts along `normal`."""
        section = self._sections.at(centre, normal)
        if section is None or not section.complete or not self._imaged(section):
            return None
        plane = Plane(
            distance_mm=self._station_of(centre),
            centre=section.centroid,
            normal=section.normal,
            outline=section.outline,
            max_diameter_mm=float(section.max_diameter_mm),
            equivalent_diameter_mm=equivalent_diameter(section.area_mm2),
        )
        passage = self.flow.through(section)
        if passage is None:
            return plane
        offset = passage.displacement_mm
        return replace(
            plane.with_flow(passage.flow_ml_s, self._cycle),
            peak_velocity_cm_s=passage.peak_mm_s / 10,
            flow_displacement_mm=offset,
            flow_displacement_percent=None if offset is None else 100 * offset / plane.equivalent_diameter_mm,
        )

    def placed(self, point: Floats, normal: Floats | None, label: str) -> Plane | None:
        """A user's plane, turned to face downstream; without a normal, square to the centreline."""
        point = np.asarray(point, float)
        _, tangent = self._reference.at(self._station_of(point))
        facing = tangent if normal is None else np.asarray(normal, float)
        length = np.linalg.norm(facing)
        plane = self.at(point, facing / np.copysign(length, facing @ tangent)) if length > 0 else None
        return None if plane is None else replace(plane, label=label)

    def _imaged(self, section: Section) -> bool:
        outward = unit(section.outline - section.centroid)
        return bool(self._image.contains(section.outline + outward * self._image.spacing_mm.min() / 4).all())

    def _station_of(self, point: Floats) -> float:
        return float(self._reference.station_of(point[None])[0])


def equivalent_diameter(area_mm2: float) -> float:
    return float(2 * np.sqrt(area_mm2 / np.pi))
