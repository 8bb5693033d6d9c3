"""The aorta as a tube, from the ventricle to where its flow is last seen."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Box, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import arc_length, unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.preparation.arch import LEAST_RISE_MM
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.segmentation.level_set.tracing.edge import on_edge
from AortaFlowSegLib.segmentation.level_set.tracing.motion import moved_wall
from AortaFlowSegLib.segmentation.level_set.tracing.path import Stream, flow_path
from AortaFlowSegLib.segmentation.level_set.tracing.tube import STEP_MM, Tube, nearest_voxels
from AortaFlowSegLib.segmentation.level_set.tracing.valve import find_valve, section_speed
from AortaFlowSegLib.segmentation.level_set.tracing.vessel import (
    SHORTEST_MM,
    box_around,
    first_tube,
    pulse_stream,
    through_border,
)
from AortaFlowSegLib.segmentation.level_set.tracing.wall import refitted

NO_VESSEL = (
    "No vessel with flow was found in this exam. Check that it is a 4D flow exam and that its VENC is right."
)
LEAST_FLOWING_ML = 1.0  # less is a few voxels of noise, from which a path would wander through air
LEAST_FALL_MM = 100.0  # no other vessel rises and then falls so far
OUTFLOW_STATIONS = 6  # kept before the valve, so that the valve can be dragged that way
ROOT_STATIONS = 6  # give the valve's plane its direction
SLACK_MM = 3.0  # how far past the traced wall a contour may go
BOX_MARGIN_MM = 8.0  # holds the slack and the root's motion


@dataclass(frozen=True, kw_only=True, eq=False)
class Course:
    tube: Tube = field(repr=False)
    frame: int  # whose wall the tube has
    valve: int | None  # a station; None in a vessel that is no arch
    box: Box  # of the exam's grid
    grid: Grid  # of that box
    depth_mm: Floats = field(repr=False)  # below the wall; −inf far outside
    station_mm: Floats = field(repr=False)
    blood: Floats = field(repr=False)  # per station, the magnitude of blood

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
        voxels[nearest_voxels(self.grid, self.tube.points[self.grid.contains(self.tube.points)])] = True
        return voxels

    def in_frame(self, exam: Exam, frame: int) -> Self:
        if frame == self.frame:
            return self
        before, after = (exam.magnitude[each][self.box] for each in (self.frame, frame))
        tube = moved_wall(self.tube, self.grid, before, after)
        depth, station = tube.locate(self.grid, within_mm=BOX_MARGIN_MM)
        return replace(self, tube=tube, frame=frame, depth_mm=depth, station_mm=station)

    @property
    def valve_mm(self) -> float:
        return (self.valve or 0) * STEP_MM


def trace_aorta(prepared: Prepared) -> Course:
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
    tube = on_edge(evidence, refitted(evidence, tube), exam.grid, exam.magnitude[prepared.systolic_frame])

    box = box_around(exam.grid, tube.at(tube.radii[..., None]), margin_mm=BOX_MARGIN_MM)
    grid = exam.grid.cropped(box)
    depth, station = tube.locate(grid, within_mm=BOX_MARGIN_MM)
    magnitude, _ = evidence.sample(tube.at(tube.radii[..., None] / 2))
    return Course(
        tube=tube,
        frame=prepared.systolic_frame,
        valve=None if valve is None else tube.nearest_row(valve),
        box=box,
        grid=grid,
        depth_mm=depth,
        station_mm=station,
        blood=np.median(magnitude, axis=(1, 2)),
    )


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
