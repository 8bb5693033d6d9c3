"""From a mask to its wall, the shear on it and each region's figures."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from aortaflow.anatomy.branches import BRANCHES, find_branches, in_order
from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.levels import as_tube, find_levels, is_another_vessel
from aortaflow.anatomy.regions import Anatomy, Landmarks, Levels
from aortaflow.anatomy.wall_surface import Wall, build_wall
from aortaflow.core.arrays import Floats
from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress
from aortaflow.core.threads import in_threads
from aortaflow.core.vessels import Vessels
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Profile
from aortaflow.haemodynamics.lumen import Lumen
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.peaks import peak_over_beat
from aortaflow.haemodynamics.wall_coordinates import downstream_anatomy, facing_like
from aortaflow.haemodynamics.wall_maps import Surface, map_surface
from aortaflow.haemodynamics.wss.estimate import Shear, wall_shear
from aortaflow.haemodynamics.wss.uncertainty import likely_range
from aortaflow.results.quality import COARSEST_VOXEL_MM


@dataclass(frozen=True, eq=False)
class Statistics:
    """One value per frame, in Pa."""

    mean_pa: Floats
    sd_pa: Floats
    p95_pa: Floats
    max_pa: Floats

    @classmethod
    def envelope(cls, several: Sequence[Self]) -> tuple[Self, Self]:
        """The lowest and the highest of each value."""
        values = np.array([astuple(each) for each in several])
        return cls(*values.min(axis=0)), cls(*values.max(axis=0))

    def likely(self, area_cm2: float) -> list[Self]:
        """The two ends of the range of estimates by `boundary-layer`."""
        ranges = [likely_range(each.name, getattr(self, each.name), area_cm2) for each in fields(self)]
        return [type(self)(*end) for end in zip(*ranges, strict=True)]


def area_statistics(wss_pa: Floats, areas_mm2: Floats) -> Statistics:
    """Of magnitudes [t, n], so that they do not depend on how finely each place is meshed."""
    shares = areas_mm2.astype(float) / areas_mm2.sum(dtype=float)
    mean = wss_pa @ shares
    return Statistics(
        mean_pa=mean,
        sd_pa=np.sqrt((wss_pa - mean[:, None]) ** 2 @ shares),
        p95_pa=np.quantile(wss_pa, 0.95, axis=1, weights=shares, method="inverted_cdf").astype(float),
        max_pa=wss_pa.max(axis=1).astype(float),
    )


Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class RegionResult:
    """None is what cannot be known: no RR, no truth, or a part that the mask does not reach."""

    wss_peak_pa: float | None = None  # of the mean's curve, between frames too
    # Area-weighted, at systole.
    wss_mean_pa: float | None = None
    parabola_wss_mean_pa: float | None = None  # by the paper's estimator, whichever gave the other figures
    wss_sd_pa: float | None = None
    wss_p95_pa: float | None = None
    axial_wss_mean_pa: float | None = None  # signed
    circumferential_wss_mean_pa: float | None = None  # of the absolute value
    wss_angle_mean_deg: float | None = None
    # Over all frames.
    wss_max_pa: float | None = None
    wss_max_frame: int | None = None
    tawss_mean_pa: float | None = None
    osi_mean: float | None = None
    # By `boundary-layer`, where the truth is likely to be; by the others, what `Shear.range_pa` gives.
    wss_peak_range_pa: Range | None = None
    wss_mean_range_pa: Range | None = None
    wss_sd_range_pa: Range | None = None
    wss_p95_range_pa: Range | None = None
    wss_max_range_pa: Range | None = None
    wall_area_cm2: float | None = None
    # Along the centreline.
    net_flow_ml: float | None = None
    peak_velocity_cm_s: float | None = None
    max_diameter_mm: float | None = None
    max_diameter_range_mm: Range | None = None
    peak_drop_mmhg: float | None = None  # from the region's start to its end
    mean_drop_mmhg: float | None = None  # over ejection
    # In the lumen, over the beat.
    kinetic_energy_peak_mj: float | None = None
    viscous_loss_peak_mw: float | None = None
    viscous_loss_mj: float | None = None
    vorticity_peak_per_s: float | None = None
    helicity_peak_m_s2: float | None = None
    # With a truth. Differences are absolute.
    dice: float | None = None
    hausdorff_mm: float | None = None
    hausdorff95_mm: float | None = None
    mean_distance_mm: float | None = None
    truth_wss_mean_pa: float | None = None
    truth_wss_max_pa: float | None = None
    wss_mean_difference_pa: float | None = None
    wss_max_difference_pa: float | None = None
    # The paper's estimator on both walls, whichever estimator gave the figures above.
    parabola_wss_max_pa: float | None = None
    parabola_truth_wss_max_pa: float | None = None
    parabola_wss_max_difference_pa: float | None = None
    # Per frame, and the two ends of their ranges.
    curves: Statistics | None = field(default=None, repr=False, compare=False)
    lowest_curves: Statistics | None = field(default=None, repr=False, compare=False)
    highest_curves: Statistics | None = field(default=None, repr=False, compare=False)

    def figures(self) -> dict[str, Any]:
        """Everything but the curves."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}


def wall_figures(
    surface: Surface, name: str, frame: int, cycle: Cycle, parabola_pa: Floats | None
) -> RegionResult:
    """`parabola_pa` [t, n] is at the surface's points."""
    part = surface.parts[name]
    areas = surface.areas_mm2[part]
    if not areas.any():
        return RegionResult()

    def mean(values: Floats) -> float:
        return float(np.average(values[part], weights=areas))

    maps = surface.maps
    curves = area_statistics(maps["WSS"].values[:, part], areas)
    if surface.range_pa is None:
        estimates = [curves, *curves.likely(float(areas.sum()) / 100)]
    else:
        estimates = [curves, *(area_statistics(wss[:, part], areas) for wss in surface.range_pa)]
    low, high = Statistics.envelope(estimates)
    maxima = [float(each.max_pa.max()) for each in estimates]
    peaks = [peak_over_beat(each.mean_pa, cycle) for each in estimates]
    return RegionResult(
        wss_peak_pa=peaks[0],
        wss_peak_range_pa=(min(peaks), max(peaks)),
        parabola_wss_mean_pa=None if parabola_pa is None else mean(parabola_pa[frame]),
        wss_mean_pa=float(curves.mean_pa[frame]),
        wss_sd_pa=float(curves.sd_pa[frame]),
        wss_p95_pa=float(curves.p95_pa[frame]),
        axial_wss_mean_pa=mean(maps["AxialWSS"].at(frame)),
        circumferential_wss_mean_pa=mean(np.abs(maps["CircumferentialWSS"].at(frame))),
        wss_angle_mean_deg=mean(maps["WSSAngle"].at(frame)),
        wss_max_pa=maxima[0],
        wss_max_frame=int(curves.max_pa.argmax()),
        tawss_mean_pa=mean(maps["TAWSS"].values),
        osi_mean=mean(maps["OSI"].values),
        wss_mean_range_pa=(float(low.mean_pa[frame]), float(high.mean_pa[frame])),
        wss_sd_range_pa=(float(low.sd_pa[frame]), float(high.sd_pa[frame])),
        wss_p95_range_pa=(float(low.p95_pa[frame]), float(high.p95_pa[frame])),
        wss_max_range_pa=(min(maxima), max(maxima)),
        wall_area_cm2=float(areas.sum()) / 100,
        curves=curves,
        lowest_curves=low,
        highest_curves=high,
    )


def with_centreline_figures(
    parts: dict[str, RegionResult], profile: Profile, anatomy: Anatomy, lumen: Lumen, peak_speeds: Floats
) -> dict[str, RegionResult]:
    """The anatomy's regions and segments, with their flow, peak velocity and diameter."""
    voxels = anatomy.regions_of(lumen.points[lumen.inside], segments=True)
    speeds, found = peak_speeds[lumen.inside], {}
    for name, span in (anatomy.spans_mm | anatomy.segment_parts_mm).items():
        widest = profile.widest(span)
        found[name] = replace(
            parts[name],
            net_flow_ml=profile.net_flow_ml(name, span),
            peak_velocity_cm_s=float(np.max(speeds[voxels[name]])) / 10 if voxels[name].any() else None,
            max_diameter_mm=widest.max_diameter_mm if widest else None,
            max_diameter_range_mm=widest.max_diameter_range_mm if widest else None,
        )
    return found


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WallResult:
    """One mask's wall."""

    mask: Mask
    centreline: Centreline  # the mask's own
    anatomy: Anatomy  # with `levels`, what the parts are cut on: the truth's, if there is one
    levels: Levels
    wall: Wall  # closed
    shear: Shear  # at the closed wall's points
    surface: Surface  # the wall proper, with its maps
    parts: dict[str, RegionResult]  # regions, sub-regions, and segments as `segment_root` and on


@dataclass(frozen=True, eq=False)
class Shape:
    """What a mask's wall is before any shear is known: as in `WallResult`."""

    mask: Mask
    centreline: Centreline
    anatomy: Anatomy
    levels: Levels
    wall: Wall
    vessels: Vessels | None  # those around it whose flow can be measured


@dataclass(frozen=True, eq=False)
class WallMeter:
    prepared: Prepared
    parameters: ShearParameters
    frame: int
    cycle: Cycle

    def alone(self, mask: Mask, lumen: Lumen, landmarks: Landmarks | None) -> Shape:
        """In the mask's own regions."""
        anatomy = downstream_anatomy(mask, landmarks, lumen, self.cycle)
        if not (landmarks and landmarks.given()) and is_another_vessel(self.prepared, anatomy):
            anatomy = as_tube(anatomy)
        vessels = self.vessels(mask, anatomy)
        anatomy, levels = find_levels(self.prepared, mask, anatomy, landmarks, vessels)
        return self._shape(mask, anatomy, anatomy, levels, vessels)

    def vessels(self, mask: Mask, anatomy: Anatomy) -> Vessels | None:
        """The U-Net's, or else the arch's branches as the images show them."""
        if not anatomy.is_aorta:
            return None
        if mask.vessels:
            return in_order(mask.vessels, mask, anatomy.centreline)
        return find_branches(self.prepared, mask, anatomy)

    def beside(self, mask: Mask, lumen: Lumen, truth: WallResult) -> Shape:
        """In a truth's regions."""
        own = facing_like(downstream_anatomy(mask, None, lumen, self.cycle), truth.centreline)
        return self._shape(mask, own, truth.anatomy, truth.levels, self.vessels(mask, truth.anatomy))

    def measure(self, shape: Shape, progress: Progress) -> WallResult:
        shear = wall_shear(self.prepared.exam, shape.wall, shape.mask, self.parameters, progress=progress)
        surface = map_surface(shape.wall, shear, shape.centreline, self.cycle, shape.anatomy, shape.levels)
        anatomy = shape.anatomy
        segments = {
            name: anatomy.within(surface.distance_mm, span) for name, span in anatomy.segment_parts_mm.items()
        }
        surface = replace(surface, parts=segments | surface.parts)
        known = {name: each for name, each in vars(shape).items() if name != "vessels"}
        return WallResult(**known, shear=shear, surface=surface, parts=self._parts(surface, shear))

    def at_systole(self, measured: WallResult) -> WallResult:
        """A wall that may have been measured with another frame as systole."""
        return replace(measured, parts=self._parts(measured.surface, measured.shear))

    def _shape(
        self, mask: Mask, own: Anatomy, anatomy: Anatomy, levels: Levels, vessels: Vessels | None
    ) -> Shape:
        wall = build_wall(mask, own, smooth=self.parameters.smooth_wall)
        # Where the images alone show the branches, their names are sure only if all three stand apart.
        coarse = self.prepared.exam.resolution_mm.max() > COARSEST_VOXEL_MM
        if vessels and not mask.vessels and (coarse or vessels.names != BRANCHES):
            vessels = None
        return Shape(mask, own.centreline, anatomy, levels, wall, vessels)

    def _parts(self, surface: Surface, shear: Shear) -> dict[str, RegionResult]:
        parabola = None if shear.parabola_pa is None else shear.parabola_pa[:, shear.is_wall]
        figures = in_threads(
            lambda name: wall_figures(surface, name, self.frame, self.cycle, parabola), surface.parts
        )
        return dict(zip(surface.parts, figures, strict=True))
