"""Every check of a mask against the exam, whoever drew it, with each fault put down to one cause."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from aortaflow.anatomy.regions import Anatomy, find_anatomy
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.metrics import CONTOUR, OF_TRUTH
from aortaflow.core.notices import Notice, without
from aortaflow.corrections.prepared import Prepared
from aortaflow.results.findings import mask_notices
from aortaflow.results.regions import WallResult
from aortaflow.results.wall_position import STRETCH_MM, WallPosition
from aortaflow.segmentation.image_checks import IMAGE_CODES, image_notices
from aortaflow.segmentation.surroundings import REGION_NAMES, MaskSurroundings

# In acquired voxels. A layer of voxels more or less moves a wall by 0.8,
# and a true contour mostly reads within 0.4.
NARROW_VOXELS, LOOSE_VOXELS, MISPLACED_VOXELS = 0.62, 0.6, 0.8
# Over a whole aorta, a true contour reads from 0.15 too wide to 0.25 too narrow, by its boundary layer.
# Half a voxel all round can move WSS by a quarter.
NARROW_ALL_ALONG, LOOSE_ALL_ALONG, FEWEST_STRETCHES = 0.38, 0.28, 12
ALL_ALONG = "along most of its length"
# A mask that is narrow here and wide there is misplaced: one size fault must be this share of all.
ONE_CAUSE = 0.7
# Once a fault is found, the rest of the mask shares it where it comes this near to the limit.
SHARED_FAULT = 0.7
TEXTS = {
    "off_vessel": "The mask is off the vessel {where}: no blood flows along its wall. "
    "Check that it belongs to this exam, and is not mirrored.",
    "misplaced": "The mask lies off the vessel {where}, by {mm:.0f} mm or more. "
    "Check that it was drawn on this exam, and not on another visit's.",
    "too_narrow": "The mask is too narrow {where}: blood flows about {mm:.0f} mm beyond it. "
    "Check the contour, and that it was drawn on this exam.",
    "too_loose": "The mask is too wide {where}: the flow ends about {mm:.0f} mm inside it. "
    "Check the contour, and that it was drawn on this exam.",
}
POSITION_CODES = tuple(TEXTS)
DARK_CODES = ("signal_void", "dark_lumen")
# Regions that share less of the vessel than this only differ in where their border was put.
LEAST_OVERLAP_MM = 15.0
# Shares of the systolic flow, and of the mean WSS then.
NEAR_TIE, NOTABLE_CHANGE = 0.97, 0.1


def mask_findings(measured: WallResult, prepared: Prepared, *, recut: bool) -> tuple[Notice, ...]:
    """Those that the mask brings along and those found now, placed in the regions that it is measured in.

    `recut` tells that a truth or landmarks gave those regions, and not the mask alone.
    """
    mask = measured.mask
    brought = without(mask.notices, *IMAGE_CODES)
    if recut and any(each.place for each in brought):
        brought = tuple(_moved(brought, find_anatomy(mask), measured.anatomy))
    shape = mask_notices(mask, prepared.exam.grid, measured.anatomy)
    found = image_findings(measured, prepared)
    return (*found, *brought, *shape, *_systole_in_doubt(measured, prepared, found))


def _systole_in_doubt(measured: WallResult, prepared: Prepared, found: Iterable[Notice]) -> Iterator[Notice]:
    """Systole is found in the ascending aorta, so a fault of the images there can tip a near tie."""
    faults = {each.code for each in found if each.place in ("", "ascending")}
    if prepared.frame_chosen or not faults & {"clipped", *DARK_CODES}:
        return
    frame, flow = prepared.frame, np.abs(prepared.ascending_mm_s)
    rivals = flow >= NEAR_TIE * flow[frame]
    for name in REGION_NAMES:
        curves = measured.parts[name].curves if name in measured.parts else None
        if curves and np.ptp(curves.mean_pa[rivals]) > NOTABLE_CHANGE * curves.mean_pa[frame]:
            text = (
                f"The images are faulty in the ascending aorta, so frame {frame} may not be systole. "
                "Another has nearly the same flow, and a different WSS. Peak WSS does not depend on it."
            )
            yield Notice("unclear_systole", text, name)


def truth_findings(truth: WallResult, prepared: Prepared, *, recut: bool) -> Iterator[Notice]:
    """Under codes of their own, which undermine the comparison and leave the mask's figures alone."""
    for each in mask_findings(truth, prepared, recut=recut):
        if each.code in CONTOUR or each.code == "holes":
            yield Notice(OF_TRUTH + each.code, f"Ground truth: {each.text}", each.place)


def image_findings(measured: WallResult, prepared: Prepared) -> tuple[Notice, ...]:
    anatomy, grid = _on_own_centreline(measured), prepared.exam.grid
    jets_end_mm = anatomy.spans_mm.get("ascending", (0.0, 0.0))[1]
    position = tuple(position_notices(WallPosition.of(measured, prepared, jets_end_mm), anatomy))
    found = image_notices(MaskSurroundings(measured.mask.on(grid), prepared, anatomy))
    if len(position) > 1 or (any(not each.place for each in position) and len(anatomy.spans_mm) > 1):
        # The dark voxels of a mask that is wrong in several regions are lung, and no void.
        told = {each.place for each in position}
        return (*position, *(each for each in found if each.code == "clipped" or not told & {"", each.place}))
    # No flow is seen in a void, so the wall seems to be elsewhere.
    dark = {each.place for each in found if each.code in DARK_CODES}
    position = tuple(each for each in position if each.place not in dark)
    told = {each.place for each in position}
    return (*position, *(each for each in found if each.code != "flow_outside" or each.place not in told))


def position_notices(position: WallPosition, anatomy: Anatomy) -> Iterator[Notice]:
    """One for the whole mask if most of it is wrong, or else one for each region that is."""
    size, shift = position.size_and_shift()
    grades = np.nan_to_num([shift / MISPLACED_VOXELS, size / NARROW_VOXELS, -size / LOOSE_VOXELS])
    still = position.off_vessel() & np.isfinite(size)
    wrong = still | (grades.max(axis=0) > 1)
    if not wrong.any():
        yield from _slightly_off_all_along(size[np.isfinite(size)], position.voxel_mm)
        return
    causes = np.where(still, 0, 1 + grades.argmax(axis=0))

    def notice(chosen: Booleans, where: str, place: str) -> Notice:
        ((cause, count),) = Counter(causes[chosen].tolist()).most_common(1)
        code = POSITION_CODES[cause]
        if code != "off_vessel" and count < ONE_CAUSE * chosen.sum():
            code = "misplaced"
        voxels = np.maximum(shift, np.abs(size)) if code == "misplaced" else np.abs(size)
        mm = max(position.voxel_mm * np.median(voxels[chosen]), 1)
        return Notice(code, TEXTS[code].format(where=where, mm=mm), place)

    suspect = still | (grades.max(axis=0) > SHARED_FAULT)
    if min(suspect.sum(), 2 * wrong.sum()) > np.isfinite(size).sum() / 2:
        yield notice(wrong, ALL_ALONG, "")
        return
    middles = np.minimum((np.arange(len(size)) + 0.5) * STRETCH_MM, anatomy.centreline.length_mm)
    regions = {name: span for name, span in anatomy.spans_mm.items() if name != "whole"}
    for name, (start, end) in (regions or {"": anatomy.spans_mm["whole"]}).items():
        within = (middles >= start) & (middles <= end)
        if (wrong & within).any() or (suspect & within).sum() > max(within.sum() / 2, 1):
            where = f"in the {REGION_NAMES[name]}" if name else "in places"
            yield notice((wrong if (wrong & within).any() else suspect) & within, where, name)


def _slightly_off_all_along(sizes: Floats, voxel_mm: float) -> Iterator[Notice]:
    if (
        len(sizes) >= FEWEST_STRETCHES
        and not -LOOSE_ALL_ALONG < (size := np.median(sizes)) < NARROW_ALL_ALONG
    ):
        code = "too_narrow" if size > 0 else "too_loose"
        yield Notice(code, TEXTS[code].format(where=ALL_ALONG, mm=max(voxel_mm * abs(size), 1)))


def _on_own_centreline(measured: WallResult) -> Anatomy:
    """The regions, which may be a truth's, as spans of the mask's own centreline."""
    anatomy, line = measured.anatomy, measured.centreline
    if line is anatomy.centreline:
        return anatomy
    ends = {
        name: line.station_of(anatomy.centreline.at(np.array(span))[0])
        for name, span in anatomy.spans_mm.items()
    }
    spans = {name: (float(each.min()), float(each.max())) for name, each in ends.items()}
    return replace(anatomy, centreline=line, spans_mm=spans)


def _moved(notices: Iterable[Notice], own: Anatomy, cut: Anatomy) -> Iterator[Notice]:
    """From the mask's own regions to those that overlap them."""
    for notice in notices:
        places = []
        if notice.place in own.spans_mm:
            regions = cut.regions_of(own.centreline.at(np.arange(*own.spans_mm[notice.place], 1.0))[0])
            places = [name for name in REGION_NAMES if np.sum(regions.get(name, 0)) >= LEAST_OVERLAP_MM]
        yield from (replace(notice, place=place) for place in places or [""])
