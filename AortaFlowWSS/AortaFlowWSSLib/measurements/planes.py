"""Diameter and flow at planes across the vessel."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.planes import Section, Sections
from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.mask import Mask
from AortaFlowWSSLib.measurements.cycle import Cycle
from AortaFlowWSSLib.measurements.flow import FlowMeter
from AortaFlowWSSLib.measurements.lumen import Lumen
from AortaFlowWSSLib.wall import Wall

PADDING_VOXELS = 4
# The rim of a cut end is no wall either, so a section may touch it and still be whole.
LEAST_ON_WALL = 0.85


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

    def __init__(
        self, mask: Mask, wall: Wall, lumen: Lumen, cycle: Cycle, frame: int, reference: Centreline
    ) -> None:
        # A mask's file may be cropped to its voxels, so only the exam's border can cut a section.
        k, j, i = (slice(-PADDING_VOXELS, size + PADDING_VOXELS) for size in mask.grid.shape)
        padded = Mask(grid=mask.grid.cropped((k, j, i)), voxels=np.pad(mask.voxels, PADDING_VOXELS))
        self._sections = Sections(padded)
        self._image = lumen.grid
        self._is_wall, self._wall_points = wall.is_wall, KDTree(wall.points, balanced_tree=False)
        self._cycle = cycle
        self.reference = reference
        self.flow = FlowMeter(lumen, frame)

    def at(self, centre: Floats, normal: Floats, distance_mm: float) -> Plane | None:
        """None where the plane does not cut the lumen whole. Flow counts along `normal`."""
        section = self._sections.at(centre, normal)
        if section is None or not section.complete or not self._imaged(section):
            return None
        plane = Plane(
            distance_mm=float(distance_mm),
            centre=section.centroid,
            normal=section.normal,
            outline=section.outline,
            max_diameter_mm=float(section.max_diameter_mm),
            equivalent_diameter_mm=equivalent_diameter(section.area_mm2),
        )
        passage = None if self._crosses_an_end(section) else self.flow.through(section)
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
        station = self.reference.station_of(point[None])[0]
        _, tangent = self.reference.at(station)
        facing = tangent if normal is None else np.asarray(normal, float)
        length = np.linalg.norm(facing)
        plane = (
            self.at(point, facing / np.copysign(length, facing @ tangent), station) if length > 0 else None
        )
        return None if plane is None else replace(plane, label=label)

    def _crosses_an_end(self, section: Section) -> bool:
        """Whether part of the flow passes beside the section, because the mask is cut at a slant to it."""
        return bool(self._is_wall[self._wall_points.query(section.outline[::3])[1]].mean() < LEAST_ON_WALL)

    def _imaged(self, section: Section) -> bool:
        outward = unit(section.outline - section.centroid)
        return bool(self._image.contains(section.outline + outward * self._image.spacing_mm.min() / 4).all())


def equivalent_diameter(area_mm2: float) -> float:
    return float(2 * np.sqrt(area_mm2 / np.pi))
