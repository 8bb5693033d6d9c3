"""Aneurysms in and beside a mask, whoever drew it: blood that it leaves out, sacs, and thrombus."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans
from aortaflow.core.notices import Notice
from aortaflow.segmentation.compartments import as_compartment, find_compartments
from aortaflow.segmentation.surroundings import ROOT_MM, STRETCH_MM, MaskSurroundings
from aortaflow.segmentation.thrombus import find_thrombus

ANEURYSM_CODES = ("blood_outside", "sac", "thrombus")
END_MM = 3.0  # blood past a mask's ends is the ventricle's, or the rest of the aorta
# A bulge stands this far out of the vessel that is left when swellings up to so long are levelled.
BULGE_MM, LONGEST_BULGE_MM, LEAST_BULGE_ML = 5.5, 60, 0.7
# Around a leak the same tissue goes on, so the mask's wall lies on no edge.
LEAST_EDGE, LEAST_ROUNDNESS = 0.2, 0.7
WIDE_ROOT_MM = 40.0


def aneurysm_notices(surroundings: MaskSurroundings) -> Iterator[Notice]:
    if surroundings.inside.any():
        yield from _blood_outside(surroundings)
        yield from _sacs(surroundings)
        yield from _thrombus(surroundings)


def _blood_outside(surroundings: MaskSurroundings) -> Iterator[Notice]:
    exam, line = surroundings.prepared.exam, surroundings.line
    # The largest comes last, and so speaks for its region.
    for each in sorted(find_compartments(exam, surroundings.mask.voxels), key=lambda each: each.volume_ml):
        station = np.median(line.station_of(exam.grid.cropped(each.box).to_ras(np.argwhere(each.voxels))))
        if END_MM < station < line.length_mm - END_MM:
            text = (
                f"About {each.volume_ml:.0f} ml of what looks like blood joins the contour {{}}, and reaches "
                f"{each.height_mm:.0f} mm beyond it. Look for an aneurysm: "
                "the diameter there may be far too small."
            )
            yield surroundings.notice("blood_outside", text, int(station // STRETCH_MM))


def _sacs(surroundings: MaskSurroundings) -> Iterator[Notice]:
    """The mask's bulges that the images show to be blood within a wall."""
    line, mask = surroundings.line, surroundings.mask
    levelled = ndimage.grey_opening(line.radius_mm, LONGEST_BULGE_MM, mode="nearest")
    height = np.linalg.norm(surroundings.points - surroundings.centres, axis=1) - np.interp(
        surroundings.station_mm, line.distance_mm, levelled
    )
    out = np.zeros(surroundings.near.shape, bool)
    out[surroundings.near] = surroundings.inside & (height > surroundings.voxel_mm / 2)
    labels = ndimage.label(out)[0][surroundings.near]
    for number in np.unique(labels[(labels > 0) & (height > BULGE_MM)]):
        chosen = labels == number
        stretch = surroundings.stretch[np.where(chosen, height, -np.inf).argmax()]
        radius = line.radius_mm[line.distance_mm // STRETCH_MM == stretch].max(initial=0)
        in_root = surroundings.anatomy.is_aorta and stretch * STRETCH_MM < ROOT_MM
        if np.count_nonzero(chosen) * mask.grid.voxel_ml < LEAST_BULGE_ML or (
            in_root and 2 * radius < WIDE_ROOT_MM
        ):
            continue
        if _is_walled_blood(surroundings, chosen):
            text = (
                "The root is dilated, or has a sac, {}."
                if in_root
                else "There is a sac or a short aneurysm {}."
            )
            yield surroundings.notice("sac", f"{text} The diameter includes it.", stretch)


def _is_walled_blood(surroundings: MaskSurroundings, chosen: Booleans) -> bool:
    piece = np.zeros_like(surroundings.mask.voxels)
    piece[surroundings.box][surroundings.near] = chosen
    found = as_compartment(surroundings.prepared.exam, piece, surroundings.mask.voxels)
    return found is not None and found.edge >= LEAST_EDGE and found.roundness >= LEAST_ROUNDNESS


def _thrombus(surroundings: MaskSurroundings) -> Iterator[Notice]:
    """Past the arch only: around the ascending aorta, the pericardium and its fat look the same."""
    spans, line = surroundings.anatomy.spans_mm, surroundings.line
    if "descending" not in spans:
        return
    if found := find_thrombus(
        surroundings.prepared.exam, line, spans["descending"][0], line.length_mm - STRETCH_MM
    ):
        text = (
            f"A darker crescent about {found.thickness_mm:.0f} mm thick lies around the lumen {{}}. "
            "It may be mural thrombus or stagnant blood. Diameters are of the lumen; with the crescent, "
            f"the aorta there is about {found.outer_diameter_mm:.0f} mm wide."
        )
        yield surroundings.notice("thrombus", text, int(found.station_mm // STRETCH_MM))
