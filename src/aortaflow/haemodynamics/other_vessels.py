"""Planes across vessels other than the aorta: its branches, the pulmonary trunk, or any that the user picks.

A vessel that no U-Net labelled is outlined by its flow. The rules are our own.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.branches import BRANCHES, branch_points
from aortaflow.anatomy.ejection import ejection_flow
from aortaflow.anatomy.regions import Anatomy, label_of
from aortaflow.core.arrays import Booleans, Box, Floats
from aortaflow.core.geometry import lengths, unit
from aortaflow.core.mask import Mask
from aortaflow.core.vessels import Vessels
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Plane, Profile, SectionMeter
from aortaflow.haemodynamics.lumen import Lumen, find_lumen

# From the aorta's wall: past the ostium's flare, and before the trunk divides.
BRANCH_PLANES_MM = (9.0, 12.0, 15.0)
# A carotid is then two voxels wide, and with fewer its flow can read double.
COARSEST_FOR_BRANCHES_MM = 3.4
# Around a user's point, and around the ascending aorta for the pulmonary trunk.
REACH_MM, PULMONARY_REACH_MM = 32.0, 62.0
# A voxel with this share of a vessel's fastest flow belongs to it; the slower ones are its rim.
LUMEN_LEVEL = 0.2
# Flow under this many standard deviations of the noise is no vessel's.
LEAST_SIGNAL = 4.0
# The pulmonary artery is followed in steps, both ways from its strongest flow.
STEP_MM, MOST_STEPS = 4.0, 12
# In the trunk a section is round and has nearly the greatest flow: past it the flow divides.
TRUNK_FLOW, LEAST_ROUNDNESS, FEWEST_TRUNK_PLANES = 0.93, 0.78, 2
# The trunk heads up and back, and lies in front of its branches, of which the right one runs sideways.
MOST_SIDEWAYS, MOST_BEHIND_MM = 0.7, 20.0
# Of the aorta's flow: with less it is another vessel or, where the image cuts the artery, one of its limbs.
LEAST_PULMONARY, LEAST_IF_CUT = 0.4, 0.75
RIGHT, ANTERIOR, SUPERIOR = range(3)


class OtherVessels:
    def __init__(self, prepared: Prepared, aorta: Mask, cycle: Cycle) -> None:
        self._prepared, self._cycle, self._grid = prepared, cycle, prepared.exam.grid
        self._aorta = replace(aorta, every_frame=None).on(self._grid)

    def named(
        self, anatomy: Anatomy, vessels: Vessels | None, systemic_ml_s: float | None
    ) -> dict[str, Plane]:
        """`main_pulmonary` and the arch's branches, where a plane cuts them whole."""
        if not anatomy.is_aorta:
            return {}
        labelled = {
            name: Mask(grid=vessels.grid, voxels=vessels.voxels(name)).on(self._grid).voxels
            for name in (vessels.names if vessels else ())
            if vessels
        }
        planes = {"main_pulmonary": self._pulmonary(anatomy, labelled.get("pulmonary"), systemic_ml_s or 0)}
        for name in BRANCHES if self._prepared.exam.resolution_mm.max() <= COARSEST_FOR_BRANCHES_MM else ():
            if vessels and name in labelled:
                rest = [voxels for other, voxels in labelled.items() if other != name]
                planes[name] = self._branch(*branch_points(vessels, name, self._aorta), labelled[name], rest)
        return {name: replace(plane, label=label_of(name)) for name, plane in planes.items() if plane}

    def placed(self, point: Floats, normal: Floats | None) -> Plane | None:
        """In the vessel whose blood moves at a point, facing its net flow; without a normal, square to it."""
        exam, point = self._prepared.exam, np.asarray(point, float)
        if not self._grid.contains(point[None])[0]:
            return None
        box = self._grid.box_around_points(point[None], margin_mm=REACH_MM)
        grid, magnitude = self._grid.cropped(box), exam.magnitude[:, *box]
        apart = lengths(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) - point)
        seed = (apart <= grid.spacing_mm.max()) & ~self._aorta.voxels[box]
        if not seed.any():
            return None
        blood = np.median(exam.magnitude[self._prepared.frame][self._aorta.voxels])
        moving = exam.velocity[:, *box] * np.minimum(magnitude / max(blood, 1e-9), 1)[..., None]
        # Veins and arteries that touch differ in their course over the beat, or in direction.
        course = moving[:, seed].mean(axis=1)
        if lengths(course).max() < LEAST_SIGNAL * self._prepared.noise_mm_s:
            return None
        alike = np.einsum("tkjic,tc->kji", moving, course) / np.sum(course**2)
        voxels = self._piece(box, alike > LUMEN_LEVEL * max(alike[apart <= 3 * STEP_MM].max(), 1), seed)
        if voxels is None:
            return None
        meter, lumen = self._meter(voxels, [])
        facing = unit(lengths(course) @ course) if normal is None else unit(np.asarray(normal, float))
        plane = meter.at(point, facing, np.nan)
        if plane and normal is None:
            plane = meter.at(
                plane.centre, _heading(lumen, plane.centre, plane.equivalent_diameter_mm / 2), np.nan
            )
        if plane and plane.mean_flow_ml_s is not None and plane.mean_flow_ml_s < 0:
            plane = meter.at(plane.centre, -plane.normal, np.nan)
        whole = plane and plane.flow_ml_s is not None and lengths(plane.outline - point).max() < REACH_MM
        return replace(plane, in_aorta=False) if plane and whole else None

    def _branch(
        self, points: Floats, apart_mm: Floats, voxels: Booleans, rest: list[Booleans]
    ) -> Plane | None:
        if not (voxels & ~self._aorta.voxels).any():
            return None
        meter, lumen = self._meter(voxels, rest)
        planes = []
        for distance in BRANCH_PLANES_MM:
            if (near := np.abs(apart_mm - distance) <= self._grid.spacing_mm.max()).any():
                centre = points[near].mean(axis=0)
                planes.append(meter.at(centre, _heading(lumen, centre, 2 * STEP_MM), np.nan))
        return self._typical([each for each in planes if each and each.flow_ml_s is not None])

    def _pulmonary(self, anatomy: Anatomy, labelled: Booleans | None, systemic_ml_s: float) -> Plane | None:
        line, (valve, end) = anatomy.centreline, anatomy.spans_mm["ascending"]
        beside, _ = line.at(valve + min(35.0, (end - valve) / 2))
        box = self._grid.box_around_points(beside[None], margin_mm=PULMONARY_REACH_MM)
        grid, aorta = self._grid.cropped(box), self._aorta.voxels[box]
        if not aorta.any():
            return None
        flow = ejection_flow(self._prepared, self._aorta, box)
        speed = lengths(flow) * ~ndimage.binary_dilation(aorta)
        # The trunk's valve lies above the aorta's, which leaves out both ventricles.
        points, (origin, axis) = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)), line.at(valve)
        likely = ((points - origin) @ axis > -5) & (points[..., SUPERIOR] > origin[SUPERIOR] + 5)
        likely &= points[..., ANTERIOR] > min(origin[ANTERIOR], beside[ANTERIOR]) - MOST_BEHIND_MM / 2
        strength = lengths(
            ndimage.gaussian_filter(flow * (speed > 0)[..., None], 4 / grid.spacing_mm, axes=(0, 1, 2))
        )
        strength *= likely & (speed > 0) & (flow[..., SUPERIOR] > flow[..., ANTERIOR])
        if labelled is not None:
            strength *= labelled[box]
        if strength.max() < LEAST_SIGNAL * self._prepared.noise_mm_s:
            return None
        seed = strength == strength.max()
        voxels = labelled
        if voxels is None:
            voxels = self._piece(
                box, speed > LUMEN_LEVEL * speed[strength > strength.max() * 0.8].mean(), seed
            )
        if voxels is None:
            return None
        meter, lumen = self._meter(voxels, [])
        start = points[seed][0]
        course = [*reversed(_followed(meter, lumen, start, -1)), *_followed(meter, lumen, start, 1)[1:]]
        trunk = [
            plane
            for plane in _trunk([each for each in course if each])
            if abs(plane.normal[RIGHT]) < MOST_SIDEWAYS
            and plane.centre[ANTERIOR] > min(origin[ANTERIOR], beside[ANTERIOR]) - MOST_BEHIND_MM
        ]
        found = self._typical(trunk) if len(trunk) >= FEWEST_TRUNK_PLANES else None
        least = systemic_ml_s * (LEAST_PULMONARY if all(course) else LEAST_IF_CUT)
        return found if found and (found.mean_flow_ml_s or 0) > max(least, 0) else None

    def _piece(self, box: Box, flowing: Booleans, seed: Booleans) -> Booleans | None:
        """The flowing voxels of a box that join a seed, on the exam's grid."""
        pieces, _ = ndimage.label(flowing & ~self._aorta.voxels[box])
        if not pieces[seed].any():
            return None
        voxels = np.zeros(self._grid.shape, bool)
        voxels[box] = pieces == np.bincount(pieces[seed & (pieces > 0)]).argmax()
        return voxels

    def _meter(self, voxels: Booleans, rest: list[Booleans]) -> tuple[SectionMeter, Lumen]:
        """Its rim holds no voxel of the aorta's, nor of the other vessels'."""
        exam, frame = self._prepared.exam, self._prepared.frame
        mask = Mask(grid=self._grid, voxels=voxels & ~self._aorta.voxels)
        lumen = find_lumen(exam, mask, frame, "vessel")
        index = self._grid.nearest_voxels(lumen.points)
        own = lumen.inside | ~np.any([each[index] for each in (self._aorta.voxels, *rest)], axis=0)
        lumen = replace(
            lumen,
            index=lumen.index[own],
            inside=lumen.inside[own],
            core=lumen.core[own],
            velocity=lumen.velocity[:, own],
            magnitude=lumen.magnitude[:, own],
        )
        return SectionMeter(mask, lumen, self._cycle, frame, float(exam.resolution_mm.mean())), lumen

    def _typical(self, planes: list[Plane]) -> Plane | None:
        """The middle one of neighbouring planes, with their mean flow curve."""
        if not planes:
            return None
        curve = Profile(tuple(planes)).values("flow_ml_s").mean(axis=0)
        return replace(planes[len(planes) // 2].with_flow(curve, self._cycle), in_aorta=False)


def _heading(lumen: Lumen, centre: Floats, radius_mm: float) -> Floats:
    """The direction of the flow around a point, in the frames in which it is strong."""
    apart = lengths(lumen.points - centre) + np.where(lumen.inside, 0, np.inf)
    course = lumen.velocity[:, apart <= max(radius_mm, apart.min())].mean(axis=1)
    return unit((lengths(course) ** 2 @ course).astype(float))


def _followed(meter: SectionMeter, lumen: Lumen, start: Floats, way: int) -> list[Plane | None]:
    """Planes from a point along the flow (1) or against it (−1). None is one that the image cuts."""
    planes: list[Plane | None] = []
    points, centre, radius = lumen.points[lumen.inside], start, 2 * STEP_MM
    for _ in range(MOST_STEPS):
        apart = lengths(points - centre)
        if apart.min() > STEP_MM:
            break
        normal = _heading(lumen, centre, radius)
        plane = meter.at(centre, normal, np.nan)
        if plane:
            centre, radius = plane.centre, plane.equivalent_diameter_mm / 2
        else:
            aside = points[apart <= 3 * STEP_MM].mean(axis=0) - centre
            centre = centre + aside - (aside @ normal) * normal
        planes.append(plane if plane and plane.flow_ml_s is not None else None)
        centre = centre + way * STEP_MM * normal
    return planes


def _trunk(course: list[Plane]) -> list[Plane]:
    """Of planes along the pulmonary artery, those between its valve and its division."""
    round_ones = [
        each for each in course if each.equivalent_diameter_mm >= LEAST_ROUNDNESS * each.max_diameter_mm
    ]
    if not round_ones:
        return []
    peaks = Profile(tuple(round_ones)).values("flow_ml_s").max(axis=1)
    most = np.percentile(peaks, 75)
    return [plane for plane, peak in zip(round_ones, peaks, strict=True) if peak >= TRUNK_FLOW * most]
