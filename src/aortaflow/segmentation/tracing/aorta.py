"""Vessel tracing: the aorta as a tube, from the LVOT to where it leaves the image. Our own method."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Box, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import arc_length, interpolate_rows, unit
from aortaflow.core.grid import Grid
from aortaflow.corrections.prepared import Prepared
from aortaflow.corrections.systole import LEAST_RISE_MM
from aortaflow.segmentation.compartments import joined_blood
from aortaflow.segmentation.tracing.path import Stream, flow_path
from aortaflow.segmentation.tracing.tube import (
    EQUAL_AREAS,
    STEP_MM,
    Evidence,
    Tube,
    matched_filter,
    weighted_sum,
)
from aortaflow.segmentation.tracing.wall import (
    WIDEST_MM,
    fit_wall,
    moved_wall,
    on_edge,
    refitted,
    without_jets,
)

SHORTEST_MM = 12.0
PATH_SMOOTHING_MM = 10.0
FIRST_RADIUS_MM = 6.0
FIRST_FIRMNESS = 0.5  # the path may hug one wall, so that radii differ more than they will
PULSE_DELAY = 1 / 12  # of a heartbeat, from the valve to the abdomen
STEADY_REMOVED = 0.5  # veins then fade, and the noise of diastole stays small
# A path veers where it meets the image's border, so its end is replaced by a straight line.
BORDER_MM = 20.0
VEER_MM = 6.0
HEADING_MM = 25.0

# The aortic valve, from the flow along the tube.
# In the ventricle, flow gathers and speeds up. It is whole, and fastest, in the outflow tract, and slows
# where the sinuses open. The mean over the section is used, since a jet's own peak may lie well downstream.

REFERENCE_MM = 20.0  # either side of the mid-ascending aorta
# The outflow tract has at least these shares of the ascending aorta's flow and mean speed.
TRACT_FLOW = 0.85
TRACT_SPEED = 0.7
LONGEST_TRACT_MM = 30.0
NO_FLOW = 0.15  # upstream of so little, the path has left the ventricle
NO_FLOW_MM = 7.5
LEVEL_PER_MM = 0.004  # a relative rise in speed that counts as none
SINUS_SLOWING = 0.9
LONGEST_ANNULUS_MM = 7.5

# The aorta as a tube, from the ventricle to where its flow is last seen.
NO_VESSEL = (
    "No vessel with flow was found in this exam. Check that it is a 4D flow exam and that its VENC is right."
)
LEAST_FLOWING_ML = 1.0  # less is a few voxels of noise, from which a path would wander through air
LEAST_FALL_MM = 100.0  # no other vessel rises and then falls so far
OUTFLOW_STATIONS = 6  # kept before the valve, so that the valve can be dragged that way
ROOT_STATIONS = 6  # give the valve's plane its direction
SLACK_MM = 3.0  # how far past the traced wall a contour may go
BOX_MARGIN_MM = 8.0  # holds the slack and the root's motion


def pulse_stream(exam: Exam, waveform: Floats) -> Stream:
    """The flow that has this waveform, now or a little later."""
    weights = matched_filter(waveform)
    contrast = weights + np.roll(weights, max(round(PULSE_DELAY * len(weights)), 1)) / 2
    quiet = contrast == 0
    contrast[quiet] = -STEADY_REMOVED * weights.sum() / max(np.count_nonzero(quiet), 1)
    return Stream.of(
        exam.grid, weighted_sum(exam.magnitude, np.abs(weights)), weighted_sum(exam.velocity, contrast)
    )


def first_tube(path: Floats, exam: Exam, waveform: Floats, noise_mm_s: float) -> tuple[Tube, Evidence]:
    """A rough wall about a path, and the images that it was found in."""
    tube = Tube.along(path, FIRST_RADIUS_MM, smoothing_mm=PATH_SMOOTHING_MM)
    box = exam.grid.box_around_points(tube.points, margin_mm=WIDEST_MM)
    evidence = Evidence.around(tube, exam, box, matched_filter(waveform), noise_mm_s)
    return fit_wall(evidence, tube, widest_mm=WIDEST_MM, firmness=FIRST_FIRMNESS), evidence


def through_border(path: Floats, grid: Grid) -> Floats:
    """The path carried on out of the image, if its last point is about to leave it."""
    along = arc_length(path)
    back, end = interpolate_rows(along[-1] - np.array([HEADING_MM + VEER_MM, VEER_MM]), along, path)
    heading = unit(end - back)
    if grid.contains(end + (VEER_MM + BORDER_MM) * heading):
        return path
    return np.vstack([path[along < along[-1] - VEER_MM], end + (VEER_MM + BORDER_MM) * heading])


def section_speed(evidence: Evidence, tube: Tube) -> Floats:
    """The mean forward velocity of each section, in mm/s."""
    _, forward = evidence.sample(tube.at(tube.radii[..., None] * EQUAL_AREAS))
    return np.average(forward.mean(axis=-1), weights=np.square(tube.radii), axis=1)


def find_valve(speed: Floats, radius_mm: Floats, ascending: int) -> int:
    """The valve's station, upstream of the station `ascending`."""
    speed = ndimage.gaussian_filter1d(speed, 1, mode="nearest")
    flow = speed * np.square(radius_mm)
    reference = slice(max(ascending - _rows(REFERENCE_MM), 0), ascending + _rows(REFERENCE_MM))
    flow_share, speed_share = (
        each[: ascending + 1] / max(float(np.median(each[reference])), 1) for each in (flow, speed)
    )
    gaps = np.flatnonzero(ndimage.maximum_filter1d(flow_share, _rows(NO_FLOW_MM)) < NO_FLOW)
    tract = (flow_share >= TRACT_FLOW) & (speed_share >= TRACT_SPEED)
    tract[: gaps.max(initial=0)] = False
    entry = int(tract.argmax())
    level = np.diff(speed[entry:]) < LEVEL_PER_MM * STEP_MM * speed[entry:-1]
    narrowest = entry + _first(level, _rows(LONGEST_TRACT_MM))
    slower = speed[narrowest:] < SINUS_SLOWING * speed[narrowest]
    return min(narrowest + _first(slower, _rows(LONGEST_ANNULUS_MM)), entry + _rows(LONGEST_TRACT_MM))


def _rows(length_mm: float) -> int:
    return round(length_mm / STEP_MM)


def _first(found: np.ndarray, at_most: int) -> int:
    return int(np.append(found[: min(at_most, len(found) - 1)], True).argmax())


@dataclass(frozen=True, kw_only=True, eq=False)
class TracedAorta:
    tube: Tube = field(repr=False)
    frame: int  # whose wall the tube has
    valve: int | None  # a station; None in a vessel that is no arch
    box: Box  # of the exam's grid
    grid: Grid  # of that box
    depth_mm: Floats = field(repr=False)  # below the wall; −inf far outside
    station_mm: Floats = field(repr=False)
    blood: Floats = field(repr=False)  # per station, the magnitude of blood
    joined_mm: Floats | None = field(default=None, repr=False)  # likewise, of the blood beside the tube

    @property
    def valve_plane(self) -> tuple[Floats, Floats] | None:
        """A point in it, and its normal toward the arch."""
        if self.valve is None:
            return None
        root = self.tube[self.valve : self.valve + ROOT_STATIONS]
        return root.points[0], unit(root.tangents.sum(axis=0))

    @property
    def on_axis(self) -> Booleans:
        voxels = np.zeros(self.grid.shape, bool)
        voxels[self.grid.nearest_voxels(self.tube.points[self.grid.contains(self.tube.points)])] = True
        return voxels

    def in_frame(self, exam: Exam, frame: int) -> Self:
        if frame == self.frame:
            return self
        before, after = (exam.magnitude[each][self.box] for each in (self.frame, frame))
        tube = moved_wall(self.tube, self.grid, before, after)
        depth, station = tube.locate(self.grid, within_mm=BOX_MARGIN_MM)
        if self.joined_mm is not None:
            depth, station = (
                np.maximum(depth, self.joined_mm),
                np.where(depth < self.joined_mm, self.station_mm, station),
            )
        return replace(self, tube=tube, frame=frame, depth_mm=depth, station_mm=station)

    def with_joined_blood(self, exam: Exam) -> Self:
        """With the sacs and the still blood that no smooth tube holds. They do not move with the beat."""
        lumen = np.zeros(exam.grid.shape, bool)
        lumen[self.box] = self.depth_mm > 0
        joined = joined_blood(exam, lumen) if lumen.any() else lumen
        if not joined.any():
            return self
        box = exam.grid.box_around(lumen | joined, margin_mm=BOX_MARGIN_MM)
        grid, joined, whole = exam.grid.cropped(box), joined[box], (lumen | joined)[box]
        depth, station = self.tube.locate(grid, within_mm=BOX_MARGIN_MM)
        # From voxel centre to voxel centre, the wall lies halfway.
        inward, outward = (ndimage.distance_transform_edt(side, grid.spacing_mm) for side in (whole, ~whole))
        below = np.where(whole, 1, -1) * (inward + outward - grid.spacing_mm.min() / 2)
        near = ndimage.binary_dilation(joined, iterations=2)
        joined_mm = np.where(near, below, -np.inf).astype(np.float32)
        station = np.where(near & np.isinf(depth), self.tube.owners(grid)[0] * STEP_MM, station)
        return replace(
            self,
            box=box,
            grid=grid,
            depth_mm=np.maximum(depth, joined_mm),
            station_mm=station,
            joined_mm=joined_mm,
        )

    @property
    def valve_mm(self) -> float:
        return (self.valve or 0) * STEP_MM


def trace_aorta(prepared: Prepared) -> TracedAorta:
    """The vessel through the prepared exam's ascending point."""
    if np.count_nonzero(prepared.vessels) * prepared.exam.grid.voxel_ml < LEAST_FLOWING_ML:
        raise InputError(NO_VESSEL)
    exam, waveform = prepared.exam, prepared.ascending_mm_s
    if waveform[prepared.systolic_frame] < 0:
        # The user has kept directions under which blood enters the heart through the aorta.
        exam, waveform = replace(exam, velocity=-exam.velocity), -waveform
    path, ascending = _path(prepared, pulse_stream(exam, waveform), float(waveform.max()))
    tube, evidence = first_tube(path, exam, waveform, prepared.noise_mm_s)
    tube = refitted(evidence, tube)
    valve = None
    if ascending is not None:
        row = find_valve(section_speed(evidence, tube), tube.mean_radius_mm, tube.nearest_row(ascending))
        valve, tube = tube.points[row], tube[max(row - OUTFLOW_STATIONS, 0) :]
    if (slow := without_jets(evidence, tube)) is not evidence:
        tube = refitted(slow, tube, margin_mm=WIDEST_MM)
    tube = on_edge(evidence, refitted(slow, tube), exam.grid, exam.magnitude[prepared.systolic_frame])

    box = exam.grid.box_around_points(tube.at(tube.radii[..., None]), margin_mm=BOX_MARGIN_MM)
    depth, station = tube.locate(exam.grid.cropped(box), within_mm=BOX_MARGIN_MM)
    magnitude, _ = evidence.sample(tube.at(tube.radii[..., None] / 2))
    traced = TracedAorta(
        tube=tube,
        frame=prepared.systolic_frame,
        valve=None if valve is None else tube.nearest_row(valve),
        box=box,
        grid=exam.grid.cropped(box),
        depth_mm=depth,
        station_mm=station,
        blood=np.median(magnitude, axis=(1, 2)),
    )
    return traced.with_joined_blood(exam)


def _path(prepared: Prepared, stream: Stream, speed_mm_s: float) -> tuple[Floats, Floats | None]:
    """The vessel's path, and a point in its ascending limb if it is an arch."""
    point, grid = prepared.ascending_point, prepared.exam.grid
    path, _ = flow_path(stream, point, speed_mm_s, ascending=True)
    ascending: Floats | None = point
    if not prepared.ascending_found:
        # Streamlines lose a noisy arch that a minimal path still follows, from one limb or the other.
        plain, _ = flow_path(stream, point, speed_mm_s, ascending=False)
        ascending = next((found for each in (path, plain) if (found := _below_arch(each)) is not None), None)
        path = plain if ascending is None else flow_path(stream, ascending, speed_mm_s, ascending=True)[0]
    if arc_length(path)[-1] < SHORTEST_MM:
        raise InputError(NO_VESSEL)
    return through_border(through_border(path, grid)[::-1], grid)[::-1], ascending


def _below_arch(path: Floats) -> Floats | None:
    """A point in the rising limb, if the path rises and then falls as the aorta does."""
    height = path[:, 2]
    top = int(np.where(height - np.minimum.accumulate(height) > LEAST_RISE_MM, height, -np.inf).argmax())
    below = height[top] - height
    if not top or below[-1] < LEAST_FALL_MM:
        return None
    return path[np.flatnonzero(below[:top] > LEAST_RISE_MM)[-1]]
