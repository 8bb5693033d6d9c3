"""Planes all along the centreline, and the figures that are drawn from them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.centreline import Centreline
from aortaflow.core.arrays import Floats
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Plane, PlaneMeter
from aortaflow.haemodynamics.levels import Levels, label_of
from aortaflow.haemodynamics.wall_coordinates import around_axes

# About a voxel: closer planes would repeat each other.
STEP_MM = 2.5
# A named plane's flow curve is the mean of the planes this near, which halves its noise.
AVERAGED_MM = 5.0
# Past the valve's own motion, and before the first branch of the arch.
ASCENDING_FLOW_MM = (10.0, 40.0)
CALIPER_DIRECTIONS = 36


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

    def max_diameter_mm(self, span_mm: tuple[float, float]) -> float | None:
        return max((plane.max_diameter_mm for plane in self.between(*span_mm).planes), default=None)

    def named_planes(self, levels: Levels, cycle: Cycle) -> dict[str, Plane]:
        """Those of the levels that the mask reaches, and the widest, which may lie between them."""
        if not self.planes:
            return {}
        widest = max(self.planes, key=lambda plane: plane.max_diameter_mm)
        wanted = levels.planes_mm | {"widest": widest.distance_mm}
        named = {name: self._named_plane(label_of(name), at, cycle) for name, at in wanted.items()}
        return {name: plane for name, plane in named.items() if plane is not None}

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
            replace(plane, max_diameter_mm=float(across), equivalent_diameter_mm=float(by_area))
            for plane, across, by_area in zip(planes, largest, equivalent, strict=True)
        )
    )


def caliper_widths(profile: Profile, centreline: Centreline) -> Floats:
    """[planes, directions] in mm, in directions that follow the vessel from plane to plane."""
    angles = np.linspace(0, np.pi, CALIPER_DIRECTIONS, endpoint=False)
    axes = np.stack(around_axes(centreline, profile.values("normal")), axis=-1)
    return np.ptp(profile.values("outline") @ axes @ [np.cos(angles), np.sin(angles)], axis=1)
