"""Clean-up of either method's outline.

The largest object and the opening are from Barrera-Naranjo et al. (Journal of Imaging, 2023); the rest is
our own.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.arrays import Booleans
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.morphology import filled, grown, large_pieces, opened
from aortaflow.core.notices import Notice
from aortaflow.corrections.prepared import Prepared
from aortaflow.segmentation.edits import NO_EDITS, Edits, ahead_of, ended_at, vessel_to_keep, vessel_to_remove
from aortaflow.segmentation.parameters import CleanupParameters
from aortaflow.segmentation.tracing.aorta import SLACK_MM, TracedAorta, trace_aorta

UNCLEAR_ARCH = Notice(
    "unclear_arch", "The flow shows no clear arch, so the contour may follow another vessel. Check all of it."
)


def clean_up(
    mask: Mask,
    prepared: Prepared,
    parameters: CleanupParameters,
    *,
    isolate: bool,
    edits: Edits = NO_EDITS,
    course: TracedAorta | None = None,
    second_opinion: Mask | None = None,
) -> Mask:
    """The largest object, or with `isolate` the aorta, opened with a ball; then the clinician's edits.

    The result keeps the mask's grid, unless growth or edits need the exam's. `course` spares tracing again.
    Large pieces that a `second_opinion` confirms are kept beside the largest object.
    """
    if edits or parameters.grow_mm > 0:
        mask = mask.on(prepared.exam.grid)
    grid = mask.grid
    if isolate and parameters.aorta_only:
        course = course or trace_aorta(prepared)
        voxels = _within(course, mask.voxels, grid)
    else:
        course, voxels = None, large_pieces(mask.voxels, share=1)
        if second_opinion is not None and parameters.aorta_only:
            voxels |= _confirmed(mask.voxels & ~voxels, second_opinion.on(grid).voxels)
    if parameters.aorta_only:
        voxels = filled(_not_empty(voxels), grid)
    # Opening may part a coarctation, so only crumbs are dropped after it.
    voxels = large_pieces(opened(_not_empty(voxels), grid, parameters.opening_radius_mm))
    voxels = _not_empty(
        grown(_not_empty(voxels, "the opening radius"), grid, parameters.grow_mm), "shrinking"
    )
    if course and edits.valve is None:
        voxels = _not_empty(_past_valve(course, voxels, grid))
    doubtful = course is not None and not prepared.ascending_found
    mask = replace(mask, voxels=voxels, notices=mask.notices + (UNCLEAR_ARCH,) * doubtful)
    return _edited(mask, prepared, edits) if edits else mask


def _confirmed(voxels: Booleans, other: Booleans) -> Booleans:
    """The pieces that lie mostly in another mask, as the aorta does past a coarctation or a signal void."""
    labels, count = ndimage.label(voxels)
    shared, sizes = (np.bincount(labels[each], minlength=count + 1) for each in (voxels & other, voxels))
    return (2 * shared > sizes)[labels]


def _within(course: TracedAorta, voxels: Booleans, grid: Grid) -> Booleans:
    points, result = grid.to_ras(np.argwhere(voxels)), voxels.copy()
    result[voxels] = course.grid.contains(points) & (
        course.depth_mm[course.grid.nearest_voxels(points)] > -SLACK_MM
    )
    return result


def _past_valve(course: TracedAorta, voxels: Booleans, grid: Grid) -> Booleans:
    if course.valve_plane is None:
        return voxels
    points, result = grid.to_ras(np.argwhere(voxels)), voxels.copy()
    along = course.station_mm[course.grid.nearest_voxels(points)] - course.valve_mm
    result[voxels] = ahead_of(points, along, *course.valve_plane)
    return large_pieces(result)


def _edited(mask: Mask, prepared: Prepared, edits: Edits) -> Mask:
    """Removals come first, so that the planes meet a clean vessel, and nothing cuts what is kept."""
    grid, voxels, notices = mask.grid, mask.voxels, list(mask.notices)
    for point in edits.remove:
        vessel = vessel_to_remove(voxels, grid, np.array(point))
        if vessel is not None:
            voxels = _not_empty(large_pieces(voxels & ~vessel), "the removals")
    if edits.valve or edits.end:
        line = find_anatomy(Mask(grid=grid, voxels=voxels)).centreline
        if edits.valve and edits.end:
            first, last = line.station_of(np.array([edits.valve[0], edits.end[0]]))
            line = line if first <= last else line.reversed()
        for name, plane, way in (("valve", edits.valve, line), ("end", edits.end, line.reversed())):
            if plane:
                voxels = ended_at(voxels, grid, way, plane, prepared.vessels, name=name)
                voxels = _not_empty(large_pieces(voxels), "the valve and end planes")
    for number, point in enumerate(edits.keep, 1):
        vessel = vessel_to_keep(voxels, prepared, np.array(point))
        if vessel is None:
            notices.append(
                Notice(
                    "nothing_to_keep",
                    f"No vessel with flow lies at point {number} to keep, so nothing was added there.",
                )
            )
        else:
            voxels = voxels | vessel
    return replace(mask, voxels=voxels, edited=True, notices=tuple(notices))


def _not_empty(voxels: Booleans, cause: str = "") -> Booleans:
    if voxels.any():
        return voxels
    if cause:
        raise InputError(f"Nothing is left of the contour after {cause}. Undo or lessen that.")
    raise InputError(
        "The contour holds no vessel. Return its parameters to their defaults, or check the exam."
    )
