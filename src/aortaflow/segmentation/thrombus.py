"""Mural thrombus: an even, darker crescent around the lumen, with a round outer edge. Our own method.

Every crescent is tried in each section. The limits were set on simulated exams.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.centreline import Centreline
from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import plane_axes
from aortaflow.core.sampling import values_at

ANGLES = np.arange(24) * 2 * np.pi / 24
SECTION_STEP_MM, SLAB_MM = 10.0, (-4.0, 0.0, 4.0)
HEIGHTS_MM = np.arange(32)  # above the lumen's mean radius
CLEAR_MM, EDGE_MM = 4, 2  # the blur of the lumen's edge, and of the outer one
# A thinner or shorter crescent cannot be told from the oesophagus, or from fat between the aorta and lung.
THICKNESSES_MM, FEWEST_RAYS = np.arange(11, 27, 1.5), 11
THIN_SIDE_SHARES = (-0.3, 0.0, 0.3, 0.6)
LEVELS = (0.15, 0.8)  # shares of the blood's magnitude
LEAST_UNEVENNESS = 0.01
LEAST_CLARITY = 2.0  # the edge along three quarters of the crescent, over the unevenness within it


@dataclass(frozen=True)
class Crescent:
    station_mm: float
    thickness_mm: float
    outer_diameter_mm: float


def find_thrombus(exam: Exam, line: Centreline, start_mm: float, end_mm: float) -> Crescent | None:
    """The clearest crescent between two stations that shows in two successive sections."""
    stations = np.arange(start_mm, end_mm, SECTION_STEP_MM)
    if len(stations) < 2:
        return None
    radius = np.interp(stations, line.distance_mm, line.radius_mm)
    polar = _around(exam, *line.at(stations), radius)
    outer, within = _crescents()
    flat, thick = polar.reshape(len(polar), -1), outer >= CLEAR_MM + EDGE_MM
    level = flat @ within.T
    unevenness = np.sqrt(np.maximum(np.square(flat) @ within.T - level**2, 0)) + LEAST_UNEVENNESS
    steps = ndimage.morphological_gradient(polar, (1, 1, 2 * EDGE_MM + 1))
    edges = np.sort(np.where(thick, steps[:, np.arange(len(ANGLES)), np.maximum(outer + 1, 0)], np.inf))
    clarity = edges[:, np.arange(len(outer)), thick.sum(axis=1) // 4] / unevenness
    clarity *= (level > LEVELS[0]) & (level < LEVELS[1])
    best = clarity.max(axis=1)
    pairs = np.minimum(best[:-1], best[1:])
    if not pairs.max() >= LEAST_CLARITY:
        return None
    row = int(pairs.argmax())
    heights = outer[clarity[row].argmax()]
    across = heights.max() + max(heights.min(), 0)
    return Crescent(float(stations[row]), float(heights.max()), float(2 * radius[row] + across))


def _around(exam: Exam, centres: Floats, tangents: Floats, radius_mm: Floats) -> Floats:
    """[section, angle, height]: the mean magnitude of all frames, as a share of the lumen's."""
    rays = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) @ plane_axes(tangents)
    points = centres[:, None, None] + rays[:, :, None] * (radius_mm[:, None] + HEIGHTS_MM)[:, None, :, None]
    box = exam.grid.box_around_points(points, margin_mm=max(SLAB_MM))
    image, grid = exam.magnitude[:, *box].mean(axis=0), exam.grid.cropped(box)
    if not image.size:
        return np.zeros(points.shape[:-1], np.float32)
    blood = values_at(image, grid, centres[:, None] + rays * radius_mm[:, None, None] / 2).mean(axis=1)
    slab = [values_at(image, grid, points + each * tangents[:, None, None]) for each in SLAB_MM]
    return np.mean(slab, axis=0) / np.maximum(blood, 1e-12)[:, None, None]


@cache
def _crescents() -> tuple[Integers, Floats]:
    """Each one's outer height per angle, and the weights that average its inside."""
    heights = [
        thickness * (1 + thin + (1 - thin) * np.cos(ANGLES - side)) / 2
        for thickness, thin, side in product(THICKNESSES_MM, THIN_SIDE_SHARES, ANGLES)
    ]
    outer = np.rint(heights).astype(int)
    outer = outer[np.sum(outer >= CLEAR_MM + EDGE_MM, axis=1) >= FEWEST_RAYS]
    within = (HEIGHTS_MM >= CLEAR_MM) & (outer[..., None] - EDGE_MM >= HEIGHTS_MM)
    weights = within.reshape(len(outer), -1).astype(np.float32)
    return outer, weights / weights.sum(axis=1, keepdims=True)
