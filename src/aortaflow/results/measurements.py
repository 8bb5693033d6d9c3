"""Everything measured of one mask, and what can still be asked of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aortaflow.anatomy.regions import SEGMENT, Anatomy, Levels
from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Identity
from aortaflow.core.mask import Mask
from aortaflow.core.notices import HasNotices, Notice, without
from aortaflow.core.ticks import round_up
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.blood import Blood, untimed
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Plane, PlaneMeter, Profile
from aortaflow.haemodynamics.lumen import Lumen
from aortaflow.haemodynamics.other_vessels import OtherVessels
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.haemodynamics.pathlines import (
    COUNT,
    TRAIL_FRAMES,
    Pathlines,
    moving_blood,
    seeds_in_lumen,
    trace_pathlines,
)
from aortaflow.haemodynamics.plane_view import PlaneView, plane_view
from aortaflow.haemodynamics.pressure import PressureDrop
from aortaflow.haemodynamics.pulse_wave import PulseWave
from aortaflow.haemodynamics.streamlines import Streamlines, trace_streamlines
from aortaflow.haemodynamics.wall_maps import Surface, WallMap
from aortaflow.haemodynamics.wss.estimate import Shear
from aortaflow.results.balance import qp_qs
from aortaflow.results.quality import (
    AcquisitionFacts,
    Check,
)
from aortaflow.results.regions import RegionResult, WallResult
from aortaflow.results.workup import (
    WorkUp,
)

# An RAS point, and a normal or None for one along the centreline.
PlacedPlane = tuple[Floats, Floats | None]
# The segment `descending` begins up to this far before the region of that name.
MUCH_OF_A_SEGMENT_MM = 45.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Analysis(HasNotices):
    """Everything measured. It holds the lumen's velocities, but not the exam."""

    parameters: AnalysisParameters
    preparation: PreparationParameters
    systolic_frame: int
    findings: tuple[Notice, ...]  # the notices to read first; `quality` adds the rest
    regions: dict[str, RegionResult]  # whole, ascending, descending, abdominal
    subregions: dict[str, RegionResult]  # root, root_inner, root_outer, ... arch_outer
    measured: WallResult  # the mask's wall
    truth: WallResult | None  # the same on the truth: .surface, .wall, .shear, .mask, .parts
    anatomy: Anatomy  # the truth's, if there is one
    levels: Levels
    profile: Profile
    planes: dict[str, Plane]  # the standard ones, other vessels', then the user's as plane_1, plane_2, ...
    pulse_wave: PulseWave
    cycle: Cycle
    acquisition: AcquisitionFacts
    quality: tuple[Check, ...]
    lumen: Lumen
    identity: Identity | None = None
    workup: WorkUp = field(default_factory=WorkUp)  # pressure, energy, jets and the parts' pulse waves
    # root, ascending, arch, descending, abdominal. A plain tube has none, nor has a result of 0.3.0.
    segments: dict[str, RegionResult] = field(default_factory=dict)

    @property
    def aortic_planes(self) -> dict[str, Plane]:
        return {name: plane for name, plane in self.planes.items() if plane.in_aorta}

    @property
    def qp_qs(self) -> float | None:
        """Net flow in the main pulmonary artery over that in the ascending aorta."""
        return qp_qs(self.planes)

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(
            dict.fromkeys((*self.findings, *(each for check in self.quality for each in check.notices)))
        )

    def notices_at(self, place: str, distance_mm: float | None = None) -> tuple[Notice, ...]:
        """Those that concern a region, a sub-region, `segment_root` and on, or a plane so far along."""
        spans = self.anatomy.spans_mm
        if place.startswith(SEGMENT):
            return self._segment_notices(self.anatomy.segment_parts_mm[place])
        if distance_mm is None:
            overlapping = (
                list(self.regions) if place == "whole" else ["ascending"] * (place in self.subregions)
            )
        else:
            overlapping = [name for name, (start, end) in spans.items() if start <= distance_mm <= end]
        span = spans.get(place) if distance_mm is None else None
        return tuple(
            each
            for each in self.notices
            if each.place in ("", place)
            or self._is_narrow_jet_in(each, span)
            # A bulge is told of each region whose largest diameter it is, and changes only that plane's.
            or (
                each.place in overlapping
                and (each.code != "diameter_on_bulge" or distance_mm == self._widest_mm(spans[each.place]))
            )
        )

    def _segment_notices(self, span_mm: tuple[float, float]) -> tuple[Notice, ...]:
        """Those of the regions that hold most or much of it, and on its diameter those where it is widest."""
        start, end = span_mm
        places = [
            name
            for name, (first, last) in self.anatomy.spans_mm.items()
            if min(end, last) - max(start, first) >= min(MUCH_OF_A_SEGMENT_MM, (end - start) / 2)
        ]
        widest = self.profile.widest(span_mm)
        there = self.notices_at("", widest.distance_mm) if widest else ()
        return tuple(
            each
            for each in self.notices
            if (each in there and "max_diameter_mm" in each.figures)
            or (each.place in ("", *places) and each.code != "diameter_on_bulge")
            or self._is_narrow_jet_in(each, span_mm)
        )

    def _is_narrow_jet_in(self, notice: Notice, span_mm: tuple[float, float] | None) -> bool:
        """It is placed at a plane, but lowers the drop and the peak velocity of the stretch around it."""
        plane = self.planes.get(notice.place) if notice.code == "narrow_jet" else None
        return bool(plane and span_mm and span_mm[0] <= plane.distance_mm <= span_mm[1])

    def notices_between(self, start_mm: float, end_mm: float) -> tuple[Notice, ...]:
        """Those that concern a stretch of the centreline."""
        places = [
            name for name, (start, end) in self.anatomy.spans_mm.items() if start < end_mm and start_mm < end
        ]
        places += [name for name, plane in self.planes.items() if start_mm <= plane.distance_mm <= end_mm]
        return tuple(each for each in self.notices if each.place in ("", *places))

    def _widest_mm(self, span_mm: tuple[float, float]) -> float | None:
        widest = self.profile.widest(span_mm)
        return widest.distance_mm if widest else None

    @property
    def estimator(self) -> str:
        """The one that gave the WSS, which is not always the one asked for."""
        return self.shear.estimator or self.parameters.estimator

    @property
    def mask(self) -> Mask:
        return self.measured.mask

    @property
    def wall(self) -> Wall:
        """The closed surface of the mask."""
        return self.measured.wall

    @property
    def shear(self) -> Shear:
        """At the closed surface's points."""
        return self.measured.shear

    @property
    def surface(self) -> Surface:
        """The wall proper, with its maps: what is shown and exported."""
        return self.measured.surface

    @property
    def maps(self) -> dict[str, WallMap]:
        return self.surface.maps

    def streamlines(self, frame: int | None = None, *, count: int = 400) -> Streamlines:
        frame = self.systolic_frame if frame is None else frame
        return trace_streamlines(self.lumen, frame, count, 10 * self.acquisition.noise_cm_s)

    @property
    def top_speed_cm_s(self) -> float:
        """The end of the colour scale of streamlines and pathlines."""
        return round_up(self.regions["whole"].peak_velocity_cm_s or 1)

    def pathlines(self, seeds: Floats | None = None) -> Pathlines:
        """For one beat from the first frame: from RAS seeds [m, 3], or 2,000 throughout the lumen."""
        blood = Blood(self.lumen, self.cycle, self.anatomy.centreline)
        return trace_pathlines(blood, seeds_in_lumen(blood, COUNT) if seeds is None else checked_seeds(seeds))

    def moving_blood(self, plane: str | None = None) -> Pathlines:
        """Pathlines released all through the beat, in the whole lumen or at a plane."""
        blood = Blood(self.lumen, self.cycle, self.anatomy.centreline)
        return moving_blood(blood, None if plane is None else self._aortic_plane(plane))

    def trails(self, plane: str | None = None) -> list[Streamlines]:
        """Per frame, the last stretch of each of those pathlines."""
        lines, cycle = self.moving_blood(plane), self.cycle
        assert cycle.times_ms is not None and cycle.step_ms is not None
        return [lines.trails(time, TRAIL_FRAMES * cycle.step_ms) for time in cycle.times_ms]

    def plane(self, name: str) -> Plane:
        if name not in self.planes:
            raise InputError(f"There is no plane {name}. There are: {', '.join(self.planes) or 'none'}.")
        return self.planes[name]

    def _aortic_plane(self, name: str) -> Plane:
        if not self.plane(name).in_aorta:
            raise InputError(
                f"The plane {name} lies in another vessel, where only flow and size are measured."
            )
        return self.planes[name]

    def plane_view(self, name: str) -> PlaneView:
        return plane_view(self.lumen, self._aortic_plane(name))

    def pressure_drop(self, first: str | float, second: str | float) -> PressureDrop:
        """From one place to another: each a plane's name, or a distance along the centreline in mm."""
        ends = [
            self._aortic_plane(each).distance_mm if isinstance(each, str) else each
            for each in (first, second)
        ]
        if self.workup.pressure is None:
            raise InputError(f"There is no pressure: {untimed(self.cycle) or 'compute the result again'}.")
        length_mm = self.anatomy.centreline.length_mm
        if all(0 <= each <= length_mm for each in ends) and (drop := self.workup.drop(*ends)):
            return drop
        raise InputError(f"Both places must lie in the mask's main piece, from 0 to {length_mm:.0f} mm.")

    def with_planes(
        self, planes: Sequence[PlacedPlane], prepared: Callable[[], Prepared | None] = lambda: None
    ) -> "Analysis":
        """This analysis with the user's planes replaced by these. Nothing else is computed again.

        `prepared` gives the exam, and is called only for a plane whose centre lies outside the mask.
        """
        voxel_mm = float(np.mean(self.acquisition.acquired_spacing_mm or self.acquisition.spacing_mm))
        meter = PlaneMeter(
            self.mask,
            self.wall,
            self.lumen,
            self.cycle,
            self.systolic_frame,
            self.anatomy.centreline,
            voxel_mm,
        )
        found = {name: plane for name, plane in self.planes.items() if not name.startswith("plane_")}
        findings = list(without(self.findings, "plane_misses"))
        for number, (point, normal) in enumerate(planes, 1):
            exam = None if self.holds(point) else prepared()
            other = OtherVessels(exam, self.mask, self.cycle).placed(point, normal) if exam else None
            if plane := other or meter.placed(point, normal, ""):
                found[f"plane_{number}"] = replace(plane, label=f"Plane {number}")
            else:
                text = f"Plane {number} does not cut across the lumen inside the image, and is left out."
                findings.append(Notice("plane_misses", text, f"plane_{number}"))
        return replace(self, planes=found, findings=tuple(findings))

    def holds(self, point: Floats) -> bool:
        """Whether an RAS point lies in the mask or on its wall."""
        apart = np.linalg.norm(self.lumen.points[self.lumen.inside] - point, axis=1).min()
        return bool(apart <= self.lumen.grid.spacing_mm.max())


def checked_seeds(seeds: Any) -> Floats:
    try:
        points = np.asarray_chkfinite(seeds, float)
        if points.size and points.shape[-1:] == (3,):
            return points.reshape(-1, 3)
    except (TypeError, ValueError):
        pass
    raise InputError("Seeds are RAS points in mm, one to a row.")


def checked_plane(plane: Any) -> PlacedPlane:
    try:
        point, normal = (
            each if each is None else np.asarray_chkfinite(each, float).reshape(3) for each in plane
        )
        if point is not None and (normal is None or normal.any()):
            return point, normal
    except (TypeError, ValueError):
        pass
    raise InputError(f"A plane is an RAS point and a normal, or a point and None, not {plane!r}.")
