"""The aorta as a tube, from the ventricle to where its flow is last seen."""

from dataclasses import dataclass, field

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Box, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.geometry import arc_length, unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.segmentation.level_set.tracing.path import flow_path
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
OUTFLOW_STATIONS = 6  # kept before the valve, so that the valve can be dragged that way
ROOT_STATIONS = 6  # give the valve's plane its direction
SLACK_MM = 3.0  # how far past the traced wall a contour may go
BOX_MARGIN_MM = 8.0  # holds the slack and the root's motion


@dataclass(frozen=True, kw_only=True, eq=False)
class Course:
    tube: Tube = field(repr=False)  # at systole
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
        return self.tube.points[self.valve], unit(
            self.tube.tangents[self.valve :][:ROOT_STATIONS].sum(axis=0)
        )

    @property
    def on_axis(self) -> Booleans:
        voxels = np.zeros(self.grid.shape, bool)
        voxels[nearest_voxels(self.grid, self.tube.points[self.grid.contains(self.tube.points)])] = True
        return voxels

    @property
    def valve_mm(self) -> float:
        return (self.valve or 0) * STEP_MM


def trace_aorta(prepared: Prepared) -> Course:
    """The vessel through the prepared exam's ascending point."""
    exam, waveform = prepared.exam, prepared.ascending_mm_s
    if not prepared.vessels.any():
        raise InputError(NO_VESSEL)
    point, is_arch = prepared.ascending_point, prepared.ascending_found
    path, _ = flow_path(pulse_stream(exam, waveform), point, float(np.abs(waveform).max()), ascending=is_arch)
    if arc_length(path)[-1] < SHORTEST_MM:
        raise InputError(NO_VESSEL)
    path = through_border(through_border(path, exam.grid)[::-1], exam.grid)[::-1]
    tube, evidence = first_tube(path, exam, waveform, prepared.noise_mm_s)
    tube = refitted(evidence, tube)
    valve = None
    if is_arch:
        row = find_valve(section_speed(evidence, tube), tube.mean_radius_mm, tube.nearest_row(point))
        valve, tube = tube.points[row], tube[max(row - OUTFLOW_STATIONS, 0) :]
    tube = refitted(evidence, tube)

    box = box_around(exam.grid, tube.at(tube.radii[..., None]), margin_mm=BOX_MARGIN_MM)
    grid = exam.grid.cropped(box)
    depth, station = tube.locate(grid, within_mm=BOX_MARGIN_MM)
    magnitude, _ = evidence.sample(tube.at(tube.radii[..., None] / 2))
    return Course(
        tube=tube,
        valve=None if valve is None else tube.nearest_row(valve),
        box=box,
        grid=grid,
        depth_mm=depth,
        station_mm=station,
        blood=np.median(magnitude, axis=(1, 2)),
    )
