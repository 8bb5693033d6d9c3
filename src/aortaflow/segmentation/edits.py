"""A clinician's clicks and dragged planes, and the voxels that they add or cut."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.centreline import Centreline, trace_centreline
from aortaflow.anatomy.landmarks import Point
from aortaflow.anatomy.regions import FARTHEST_LANDMARK_MM
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.geometry import arc_length, unit
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.corrections.prepared import Prepared
from aortaflow.segmentation.tracing.aorta import (
    SHORTEST_MM,
    first_tube,
    pulse_stream,
    through_border,
)
from aortaflow.segmentation.tracing.path import flow_path
from aortaflow.segmentation.tracing.wall import refitted

Plane = tuple[Point, Point]  # a point in it and its normal, which may face either way

# Cutting a vessel at a plane, without touching the other limb of the arch that the plane also meets.
PLANE_REACH_MM = 25.0  # along the vessel: how far a tilted plane decides

# The vessel under a click.
CLICK_MM = 5.0  # how far a click may miss
OVERLAP_STEPS = 2  # of the path, into the contour, so that the two join
NECK_MM = 40.0  # a trunk that swells over less than this has something attached


@dataclass(frozen=True, kw_only=True)
class Edits:
    keep: tuple[Point, ...] = ()  # in vessels to add
    remove: tuple[Point, ...] = ()  # in vessels to drop
    valve: Plane | None = None  # where the aorta starts
    end: Plane | None = None  # where it ends

    def __bool__(self) -> bool:
        return bool(self.keep or self.remove) or self.valve is not None or self.end is not None


NO_EDITS = Edits()


def ahead_of(points: Floats, along_mm: Floats, centre: Floats, normal: Floats) -> Booleans:
    """Which points lie on the normal's side, given how far along the vessel each is from the plane."""
    return np.where(np.abs(along_mm) < PLANE_REACH_MM, (points - centre) @ normal >= 0, along_mm > 0)


def ended_at(
    voxels: Booleans, grid: Grid, line: Centreline, plane: Plane, flowing: Booleans, *, name: str
) -> Booleans:
    """The vessel from a plane on, in the line's direction.

    To a plane that lies before its start, the vessel is carried on through the `flowing` voxels.
    """
    centre, normal = np.array(plane[0], float), unit(np.array(plane[1], float))
    distance = np.linalg.norm(line.points - centre, axis=1).min()
    if not distance <= FARTHEST_LANDMARK_MM:
        raise InputError(f"The {name} plane is {distance:.0f} mm from the aorta. Move it closer.")
    station = float(line.station_of(centre[None])[0])
    start, tangent = line.at(station)
    if not abs(normal @ tangent) > 0.1:
        raise InputError(f"The {name} plane runs along the aorta. Turn it to lie across.")
    normal *= np.sign(normal @ tangent)
    points, result = grid.to_ras(np.argwhere(voxels)), voxels.copy()
    result[voxels] = ahead_of(points, line.station_of(points) - station, centre, normal)
    if station < line.radius_mm[0]:
        points = grid.to_ras(np.argwhere(flowing))
        near = _distance_to_segment(points, centre, start) <= line.radius_mm[0]
        result[flowing] |= near & ((points - centre) @ normal >= 0)
    return result


def _distance_to_segment(points: Floats, start: Floats, end: Floats) -> Floats:
    chord = end - start
    share = np.clip((points - start) @ chord / max(float(chord @ chord), 1e-9), 0, 1)
    return np.linalg.norm(points - start - share[:, None] * chord, axis=1)


def vessel_to_keep(voxels: Booleans, prepared: Prepared, point: Floats) -> Booleans | None:
    """The vessel through a point, traced as the aorta is, up to the contour. None if nothing flows there."""
    exam, found = prepared.exam, np.zeros_like(voxels)
    if exam.grid.contains(point) and voxels[exam.grid.nearest_voxels(point)]:
        return found
    near = _within_click(prepared.vessels & ~voxels, exam.grid, point)
    if not len(near):
        return None
    series = np.mean([exam.velocity[:, k, j, i] for k, j, i in near], axis=0)
    waveform = series @ np.linalg.svd(series)[2][0]
    waveform *= np.sign(waveform[np.abs(waveform).argmax()])
    path, row = flow_path(pulse_stream(exam, waveform), point, float(waveform.max()), ascending=False)
    met = np.flatnonzero(voxels[exam.grid.nearest_voxels(path)])
    first, last = met[met < row].max(initial=0), met[met > row].min(initial=len(path))
    path = path[max(first - OVERLAP_STEPS, 0) : last + OVERLAP_STEPS + 1]
    if arc_length(path)[-1] < SHORTEST_MM:
        return None
    path = path if (met > row).any() else through_border(path, exam.grid)
    path = path if (met < row).any() else through_border(path[::-1], exam.grid)[::-1]
    tube, evidence = first_tube(path, exam, waveform, prepared.noise_mm_s)
    tube = refitted(evidence, tube)
    box = exam.grid.box_around_points(tube.at(tube.radii[..., None]))
    found[box] = tube.locate(exam.grid.cropped(box), within_mm=0)[0] > 0
    return found


def vessel_to_remove(voxels: Booleans, grid: Grid, point: Floats) -> Booleans | None:
    """What branches off the contour's trunk at a point. None if the point misses the contour.

    A point in the trunk itself takes the trunk's shorter end with it: the contour ran on into another vessel.
    """
    if not len(_within_click(voxels, grid, point)):
        return None
    line = trace_centreline(Mask(grid=grid, voxels=voxels))
    radius = ndimage.grey_opening(line.radius_mm, round(NECK_MM)) + grid.spacing_mm.mean() / 2
    points = np.vstack([grid.to_ras(np.argwhere(voxels)), point])
    station = line.station_of(points)
    reach = np.interp(station, line.distance_mm, radius)
    beside = np.linalg.norm(points - line.at(station)[0], axis=1) > reach
    found = np.zeros_like(voxels)
    if not beside[-1]:
        found[voxels] = (
            np.sign(station[-1] - line.length_mm / 2 or 1) * (station - station[-1]) > -CLICK_MM
        )[:-1]
        return found
    found[voxels] = beside[:-1]
    # Where the trunk is not round it leaves a thin rind, which would join everything to the branch.
    solid = ndimage.binary_opening(found, np.ones((2, 2, 2)))
    near = _within_click(solid, grid, point)
    if not len(near):
        solid, near = found, _within_click(found, grid, point)
    pieces, _ = ndimage.label(solid)
    return found & ndimage.binary_dilation(np.isin(pieces, pieces[tuple(near[:1].T)]), np.ones((3, 3, 3)))


def _within_click(voxels: Booleans, grid: Grid, point: Floats) -> np.ndarray:
    """Indices [m, 3] of the set voxels near a point, the nearest first."""
    index = np.argwhere(voxels)
    distance = np.linalg.norm(grid.to_ras(index) - point, axis=1)
    near = distance <= CLICK_MM
    return index[near][np.argsort(distance[near])]
