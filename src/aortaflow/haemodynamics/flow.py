"""Flow, regurgitant fraction, flow displacement and diameter, at planes across the vessel.

Flow is summed over a Gaussian slab of voxels, by a method of our own. Flow displacement follows Sigovan et
al. (Journal of Magnetic Resonance Imaging, 2011).
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.regions import Levels, label_of
from aortaflow.anatomy.sections import Section, Sections
from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.arrays import Floats, Integers, median_of_rows
from aortaflow.core.geometry import lengths, unit
from aortaflow.core.mask import Mask
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.lumen import Lumen, peak_speeds
from aortaflow.haemodynamics.wall_coordinates import around_axes

# The thinnest Gaussian whose samples one voxel apart still sum to its integral, within 0.2%.
SLAB_SIGMA_VOXELS = 0.6
SLAB_REACH_SIGMAS = 3.0
# How far beside the section a voxel may lie and still belong to this vessel.
RIM_VOXELS = 1.5
PADDING_VOXELS = 4
# The rim of a cut end is no wall either, so a section may touch it and still be whole.
LEAST_ON_WALL = 0.85
# About a voxel: closer planes would repeat each other.
STEP_MM = 2.5
# A named plane's flow curve is the mean of the planes this near, which halves its noise.
AVERAGED_MM = 5.0
# Past the valve's own motion, and before the first branch of the arch.
ASCENDING_FLOW_MM = (10.0, 40.0)
CALIPER_DIRECTIONS = 36
# A narrowing has a vessel this much wider on both sides, in diameter; a contour's own waviness is less.
WIDENING, LEAST_WIDENING_MM = 1.15, 2.0


@dataclass(frozen=True, eq=False)
class PlaneFlow:
    flow_ml_s: Floats  # [t], along the section's normal
    peak_mm_s: float  # the highest speed of the beat
    displacement_mm: float | None  # at systole, from the lumen's centre to that of forward flow


class FlowMeter:
    """Sums voxels, without interpolating them: Q = Σ w (v · n) G(distance from the plane) × volume.

    G is a Gaussian of unit integral and w the share of a voxel's velocity that counts as flow.
    """

    def __init__(self, lumen: Lumen, frame: int) -> None:
        self._lumen = lumen
        self._frame = frame
        self._points = np.asfortranarray(lumen.points)
        # Voxel first, so that gathering a slab reads whole rows.
        self._velocity = np.ascontiguousarray(lumen.velocity.swapaxes(0, 1))
        self._magnitude = np.ascontiguousarray(lumen.magnitude.T)
        self._voxel_mm = float(lumen.grid.spacing_mm.max())
        self._sigma_mm = SLAB_SIGMA_VOXELS * self._voxel_mm
        self.peak_speeds = peak_speeds(lumen)

    def through(self, section: Section) -> PlaneFlow | None:
        """None where the image does not hold the whole section."""
        lumen, normal = self._lumen, section.normal
        faces = section.outline + np.array([-2, 2])[:, None, None] * self._sigma_mm * normal
        chosen, heights = self._slab(section)
        inside = lumen.inside[chosen]
        if not inside.any() or not lumen.grid.contains(faces).all():
            return None
        slab = np.exp(-0.5 * (heights / self._sigma_mm) ** 2) / (self._sigma_mm * np.sqrt(2 * np.pi))
        velocity = self._velocity[chosen]
        through = (velocity.reshape(-1, 3) @ normal.astype(np.float32)).reshape(len(chosen), -1).T
        return PlaneFlow(
            flow_ml_s=(through * self._blood_shares(chosen)) @ slab * lumen.grid.voxel_ml,
            peak_mm_s=float(self.peak_speeds[chosen[np.abs(heights) <= self._voxel_mm]].max(initial=0)),
            displacement_mm=flow_displacement(
                (self._points[chosen] - heights[:, None] * normal)[inside],
                slab[inside],
                through[self._frame, inside],
            ),
        )

    def _slab(self, section: Section) -> tuple[Integers, Floats]:
        """The voxels near a section, and their signed distances from its plane."""
        reach, rim = SLAB_REACH_SIGMAS * self._sigma_mm, RIM_VOXELS * self._voxel_mm
        heights = self._points @ section.normal - section.centre @ section.normal
        near = np.flatnonzero(np.abs(heights) <= reach)
        projected = self._points[near] - heights[near, None] * section.normal
        # Only the voxels about as far from the centroid as the outline need a closer look.
        centroid = section.centroid
        radii, pixel_radii, outline_radii = (
            lengths(points - centroid) for points in (projected, section.points, section.outline)
        )
        core = outline_radii.min() - rim
        belongs = radii <= core
        doubtful = ~belongs & (radii <= pixel_radii.max() + rim)
        pixels = KDTree(section.points[pixel_radii > core - rim], balanced_tree=False, compact_nodes=False)
        belongs[doubtful] = pixels.query(projected[doubtful], distance_upper_bound=rim)[0] <= rim
        chosen = near[belongs]
        return chosen, heights[chosen]

    def _blood_shares(self, chosen: Integers) -> Floats:
        """[t, voxels]: 1 deep in the lumen, and on the rim the voxel's magnitude over that of blood.

        A voxel that the wall crosses reports the mean velocity of its signal, not of its volume. Times
        that signal it is the blood's share alone, whatever the brightness of the static tissue.
        """
        magnitude, core = self._magnitude[chosen].T, self._lumen.core[chosen]
        blood = median_of_rows(magnitude[:, core if core.any() else self._lumen.inside[chosen]])[:, None]
        shares = np.divide(magnitude, blood, out=np.ones_like(magnitude), where=blood > 0)
        return np.where(core, 1, np.minimum(shares, 1))


def plane_flow(lumen: Lumen, section: Section, frame: int) -> PlaneFlow | None:
    """Through one section, with the displacement in `frame`. For many sections, keep a `FlowMeter`."""
    return FlowMeter(lumen, frame).through(section)


def forward_and_backward_ml(flow_ml_s: Floats, cycle: Cycle) -> tuple[float | None, float | None]:
    """The areas above and below a flow curve's zero; None without an RR."""
    return cycle.volume_ml(np.maximum(flow_ml_s, 0)), cycle.volume_ml(np.maximum(-flow_ml_s, 0))


def regurgitant_fraction_percent(flow_ml_s: Floats, cycle: Cycle) -> float | None:
    forward_ml, backward_ml = forward_and_backward_ml(flow_ml_s, cycle)
    return 100 * backward_ml / forward_ml if forward_ml and backward_ml is not None else None


def flow_displacement(points: Floats, areas: Floats, through_mm_s: Floats) -> float | None:
    """The distance in mm from the centroid of points to their centre weighted by forward velocity."""
    forward = areas * np.maximum(through_mm_s, 0)
    if not forward.any():
        return None
    return float(np.linalg.norm(forward @ points / forward.sum() - areas @ points / areas.sum()))


@dataclass(frozen=True, kw_only=True, eq=False)
class Plane:
    """Flow is positive downstream. Volumes are per beat, and None without an RR."""

    label: str = ""
    in_aorta: bool = True  # in the mask, that is, and not in a vessel beside it
    estimated: bool = False  # its level was not found, but taken from the usual proportions
    distance_mm: float  # along the centreline that the regions are cut on; NaN in another vessel
    centre: Floats  # RAS
    normal: Floats  # downstream
    outline: Floats = field(repr=False)
    max_diameter_mm: float
    equivalent_diameter_mm: float  # of a circle of the same area
    max_diameter_range_mm: tuple[float, float] | None = None
    equivalent_diameter_range_mm: tuple[float, float] | None = None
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
        """This plane with a flow curve and its volumes."""
        forward_ml, backward_ml = forward_and_backward_ml(flow_ml_s, cycle)
        return replace(
            self,
            flow_ml_s=flow_ml_s,
            mean_flow_ml_s=float(cycle.mean(flow_ml_s)),
            net_flow_ml=cycle.volume_ml(flow_ml_s),
            forward_flow_ml=forward_ml,
            backward_flow_ml=backward_ml,
            regurgitant_fraction_percent=regurgitant_fraction_percent(flow_ml_s, cycle),
        )

    def with_ranges(self, voxel_mm: float) -> "Plane":
        """With its diameters as they are with the contour half an acquired voxel in and out."""
        largest, equivalent = (
            (max(each - voxel_mm, 0.0), each + voxel_mm)
            for each in (self.max_diameter_mm, self.equivalent_diameter_mm)
        )
        return replace(self, max_diameter_range_mm=largest, equivalent_diameter_range_mm=equivalent)


class SectionMeter:
    """Measures any number of planes of one vessel's mask. `voxel_mm` is the acquired voxel's mean side."""

    def __init__(self, mask: Mask, lumen: Lumen, cycle: Cycle, frame: int, voxel_mm: float) -> None:
        # A mask's file may be cropped to its voxels, so only the exam's border can cut a section.
        k, j, i = (slice(-PADDING_VOXELS, size + PADDING_VOXELS) for size in mask.grid.shape)
        padded = Mask(grid=mask.grid.cropped((k, j, i)), voxels=np.pad(mask.voxels, PADDING_VOXELS))
        self._sections = Sections(padded)
        self._image = lumen.grid
        self._cycle = cycle
        self.voxel_mm = voxel_mm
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
            equivalent_diameter_mm=section.equivalent_diameter_mm,
        ).with_ranges(self.voxel_mm)
        flow = None if self._crosses_an_end(section) else self.flow.through(section)
        if flow is None:
            return plane
        offset = flow.displacement_mm
        return replace(
            plane.with_flow(flow.flow_ml_s, self._cycle),
            peak_velocity_cm_s=flow.peak_mm_s / 10,
            flow_displacement_mm=offset,
            flow_displacement_percent=None if offset is None else 100 * offset / plane.equivalent_diameter_mm,
        )

    def _crosses_an_end(self, section: Section) -> bool:
        return False

    def _imaged(self, section: Section) -> bool:
        outward = unit(section.outline - section.centroid)
        return bool(self._image.contains(section.outline + outward * self._image.spacing_mm.min() / 4).all())


class PlaneMeter(SectionMeter):
    """For the aorta, whose wall tells where it was cut, and whose centreline gives each plane a place."""

    def __init__(
        self,
        mask: Mask,
        wall: Wall,
        lumen: Lumen,
        cycle: Cycle,
        frame: int,
        reference: Centreline,
        voxel_mm: float,
    ) -> None:
        super().__init__(mask, lumen, cycle, frame, voxel_mm)
        self._is_wall, self._wall_points = wall.is_wall, KDTree(wall.points, balanced_tree=False)
        self.reference = reference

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


@dataclass(frozen=True, eq=False)
class Profile:
    planes: tuple[Plane, ...]  # upstream first

    def values(self, name: str) -> Floats:
        """One attribute of every plane, NaN where it is unknown."""
        return np.array([getattr(plane, name) for plane in self.planes], float)

    def between(self, start_mm: float, end_mm: float) -> "Profile":
        return Profile(tuple(each for each in self.planes if start_mm <= each.distance_mm <= end_mm))

    def with_flow(self) -> "Profile":
        return Profile(tuple(each for each in self.planes if each.flow_ml_s is not None))

    def net_flow_ml(self, region: str, span_mm: tuple[float, float]) -> float | None:
        start, end = span_mm
        third = (end - start) / 3
        near, far = ASCENDING_FLOW_MM if region in ("whole", "ascending") else (third, 2 * third)
        volumes = self.between(start + near, start + far).values("net_flow_ml")
        return float(np.nanmedian(volumes)) if np.isfinite(volumes).any() else None

    def widest(self, span_mm: tuple[float, float]) -> Plane | None:
        return max(self.between(*span_mm).planes, key=lambda plane: plane.max_diameter_mm, default=None)

    def narrowest_mm(self) -> float | None:
        """Where the smallest section lies that has a wider vessel both before it and past it."""
        diameters = self.values("equivalent_diameter_mm")
        wider = np.minimum(np.maximum.accumulate(diameters), np.maximum.accumulate(diameters[::-1])[::-1])
        narrowed = wider >= np.maximum(WIDENING * diameters, diameters + LEAST_WIDENING_MM)
        return (
            self.planes[np.where(narrowed, diameters, np.inf).argmin()].distance_mm
            if narrowed.any()
            else None
        )

    def named_planes(self, levels: Levels, cycle: Cycle, estimated: tuple[str, ...] = ()) -> dict[str, Plane]:
        """Those of the levels that the mask reaches, then the widest and the narrowest."""
        if not self.planes:
            return {}
        widest = max(self.planes, key=lambda plane: plane.max_diameter_mm)
        wanted = levels.planes_mm | {"widest": widest.distance_mm}
        if (narrowest := self.narrowest_mm()) is not None:
            wanted["narrowest"] = narrowest
        named = {name: self._named_plane(label_of(name), at, cycle) for name, at in wanted.items()}
        return {
            name: replace(plane, estimated=True, label=f"{plane.label} (estimated)")
            if name in estimated
            else plane
            for name, plane in named.items()
            if plane is not None
        }

    def _named_plane(self, label: str, distance_mm: float, cycle: Cycle) -> Plane | None:
        near = self.between(distance_mm - AVERAGED_MM, distance_mm + AVERAGED_MM)
        if not near.planes:
            return None
        plane = replace(min(near.planes, key=lambda each: abs(each.distance_mm - distance_mm)), label=label)
        curves = near.with_flow().values("flow_ml_s")
        return plane.with_flow(curves.mean(axis=0), cycle) if len(curves) else plane


def measure_profile(meter: PlaneMeter, centreline: Centreline) -> Profile:
    """Widths are averaged over three planes before the largest is taken, or voxel steps would inflate it."""
    centres, normals = centreline.at(np.arange(STEP_MM, centreline.length_mm - STEP_MM / 2, STEP_MM))
    planes = list(filter(None, map(meter.at, centres, normals, meter.reference.station_of(centres))))
    if not planes:
        return Profile(())
    found = Profile(tuple(planes))
    widths, equivalent = (
        ndimage.uniform_filter1d(values, 3, axis=0, mode="nearest")
        for values in (caliper_widths(found, centreline), found.values("equivalent_diameter_mm"))
    )
    largest = np.maximum(widths.max(axis=1), equivalent)
    return Profile(
        tuple(
            replace(plane, max_diameter_mm=float(across), equivalent_diameter_mm=float(by_area)).with_ranges(
                meter.voxel_mm
            )
            for plane, across, by_area in zip(planes, largest, equivalent, strict=True)
        )
    )


def caliper_widths(profile: Profile, centreline: Centreline) -> Floats:
    """[planes, directions] in mm, in directions that follow the vessel from plane to plane."""
    angles = np.linspace(0, np.pi, CALIPER_DIRECTIONS, endpoint=False)
    axes = np.stack(around_axes(centreline, profile.values("normal")), axis=-1)
    return np.ptp(profile.values("outline") @ axes @ [np.cos(angles), np.sin(angles)], axis=1)
