"""From a point in a vessel to the tube around it."""

import numpy as np

from AortaFlowSegLib.arrays import Box, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import arc_length, interpolate_rows, unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.segmentation.level_set.tracing.evidence import Evidence, matched_filter, weighted_sum
from AortaFlowSegLib.segmentation.level_set.tracing.path import Stream
from AortaFlowSegLib.segmentation.level_set.tracing.tube import Tube
from AortaFlowSegLib.segmentation.level_set.tracing.wall import WIDEST_MM, fit_wall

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
    box = box_around(exam.grid, tube.points, margin_mm=WIDEST_MM)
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


def box_around(grid: Grid, points: Floats, *, margin_mm: float) -> Box:
    index, margin = grid.to_index(points.reshape(-1, 3)), margin_mm / grid.spacing_mm
    low = np.clip(np.floor(index.min(axis=0) - margin), 0, np.array(grid.shape) - 1).astype(int).tolist()
    high = np.clip(np.ceil(index.max(axis=0) + margin) + 1, 1, grid.shape).astype(int).tolist()
    return slice(low[0], high[0]), slice(low[1], high[1]), slice(low[2], high[2])
