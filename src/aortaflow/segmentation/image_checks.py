"""What the images show in and around a mask, whoever drew it: the slab's edge, blood left out, voids."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from aortaflow.core.geometry import unit
from aortaflow.core.notices import Notice
from aortaflow.segmentation.aneurysm_checks import ANEURYSM_CODES, aneurysm_notices
from aortaflow.segmentation.surroundings import ROOT_MM, STRETCH_MM, MaskSurroundings

# An arch branch opens about a fifth of the wall around it, and blur carries some flow across the rest.
LEAKING_SHARE = 0.5
VOID_SHARE, VOID_ML = 0.75, 0.25  # a flap a third of a voxel thick takes a quarter of the signal or more
DARK_SHARE, DARK_STRETCHES = 0.6, 9  # of the lumen on both sides; a coil's fall-off has one bright side only
VOID_DEVIATIONS = 4.0
MAD_TO_DEVIATION = 1.4826
# Metal darkens far more than a leaflet does, so this much counts in the root and beside the wall too.
DEEP_VOID_SHARE, DEEP_VOID_ML = 0.55, 0.4
CLIPPED_MM2 = 150.0
CROSSING_COSINE = 0.4  # a vessel leaves through a face that it meets at over 24°


def _clipped(surroundings: MaskSurroundings) -> Iterator[Notice]:
    """The mask meets the image's faces, other than where the vessel leaves through one."""
    grid, line = surroundings.mask.grid, surroundings.line
    index = np.rint(grid.to_index(surroundings.points))
    on_face = (index == 0) | (index == np.array(grid.shape) - 1)
    ends_mm = 4 * line.radius_mm[[0, -1]]
    at_end = surroundings.station_mm > line.length_mm - ends_mm[1]
    # An aorta that starts on a face has lost its root.
    at_start = (surroundings.station_mm < ends_mm[0]) & (not surroundings.anatomy.is_aorta)
    crossing = np.abs(surroundings.tangents @ unit(grid.steps).T) > CROSSING_COSINE
    cut = on_face & ~(crossing & (at_start | at_end)[:, None])
    areas = surroundings.count(cut @ (1000 * grid.voxel_ml / grid.spacing_mm) * surroundings.inside)
    text = "The image's edge cuts the aorta {}. Measurements there are missing or too low."
    return surroundings.notices("clipped", text, areas, CLIPPED_MM2)


def _flow_outside(surroundings: MaskSurroundings) -> Iterator[Notice]:
    """Blood in the first voxels outside that runs downstream about as fast as the lumen's."""
    along = np.sum(surroundings.velocity * surroundings.tangents, axis=1)
    usual = surroundings.lumen_median(along)
    shell = ndimage.binary_dilation(surroundings.voxels)[surroundings.near] & ~surroundings.inside
    fast = along * np.sign(usual) > np.maximum(0.6 * np.abs(usual), 1.5 * surroundings.prepared.noise_mm_s)
    aligned = np.abs(along) > 0.7 * np.linalg.norm(surroundings.velocity, axis=1)
    bright = surroundings.magnitude > 0.5 * surroundings.lumen_median(
        surroundings.magnitude
    )  # the lung's phase is random
    midway = (surroundings.station_mm > ROOT_MM) & (
        surroundings.station_mm < surroundings.line.length_mm - STRETCH_MM
    )
    shares = surroundings.count(shell & fast & aligned & bright & midway) / np.maximum(
        surroundings.count(shell), 1
    )
    text = "Blood flows fast just outside the contour {}. It may be too narrow."
    return surroundings.notices("flow_outside", text, shares * (shares >= LEAKING_SHARE), LEAKING_SHARE)


def _dark_line(surroundings: MaskSurroundings) -> Iterator[Notice]:
    core = surroundings.eroded(2) & (surroundings.station_mm > ROOT_MM)
    if not core.any():
        return
    share = surroundings.magnitude / np.maximum(
        surroundings.lumen_median(surroundings.magnitude), np.finfo(np.float32).tiny
    )
    usual = np.median(share[core])
    deviation = MAD_TO_DEVIATION * np.median(np.abs(share[core] - usual))
    counts = surroundings.count(core & (share < min(VOID_SHARE, usual - VOID_DEVIATIONS * deviation)))
    counts *= (
        ndimage.convolve1d(counts, np.ones(3), mode="constant") * surroundings.mask.grid.voxel_ml >= VOID_ML
    )
    text = (
        "The lumen has a dark line or spot {}. Look for a dissection flap, "
        "a stent, thrombus or a contour that joins two vessels: the measurements would not hold."
    )
    yield from surroundings.notices("signal_void", text, counts, 1)


def _void(surroundings: MaskSurroundings) -> Iterator[Notice]:
    core = surroundings.eroded(1)
    if not core.any():
        return
    # A void may fill most of its own stretch.
    levels = np.zeros(len(surroundings.stretches))
    levels[surroundings.stretch] = np.nan_to_num(surroundings.lumen_median(surroundings.magnitude))
    blood = ndimage.maximum_filter1d(levels, 3)[surroundings.stretch]
    image = np.zeros(surroundings.near.shape, bool)
    image[surroundings.near] = surroundings.magnitude < DEEP_VOID_SHARE * blood
    # A flap is too thin to outlast this.
    dark = surroundings.count(core & ndimage.binary_opening(image)[surroundings.near])
    text = "The lumen has a signal void {}, as from a sternal wire or other metal. No flow is measured in it."
    yield from surroundings.notices("signal_void", text, dark * surroundings.mask.grid.voxel_ml, DEEP_VOID_ML)


def _dark_stretch(surroundings: MaskSurroundings) -> Iterator[Notice]:
    inside = surroundings.inside & (surroundings.station_mm > ROOT_MM)
    if not inside.any():
        return
    stretches = np.unique(surroundings.stretch[inside])
    levels = np.asarray(
        ndimage.median(surroundings.magnitude[inside], surroundings.stretch[inside], stretches)
    )
    # Carried on past the ends, so that a fading end is no dip.
    around = ndimage.grey_closing(np.pad(levels, DARK_STRETCHES, "edge"), DARK_STRETCHES)
    dips = DARK_SHARE * around[DARK_STRETCHES:-DARK_STRETCHES] - levels
    if dips.max() <= 0:
        return
    text = "The whole lumen is dark {}. Look for a stent or other metal: the measurements would not hold."
    yield surroundings.notice("dark_lumen", text, stretches[dips.argmax()])


CHECKS = (_clipped, _flow_outside, _dark_line, _void, _dark_stretch, aneurysm_notices)
# An analysis finds these afresh, and so drops those that a mask brings along.
IMAGE_CODES = ("clipped", "flow_outside", "signal_void", "dark_lumen", *ANEURYSM_CODES)


def image_notices(surroundings: MaskSurroundings) -> list[Notice]:
    """At most one of each code in a region."""
    found = {(each.code, each.place): each for check in CHECKS for each in check(surroundings)}
    return list(found.values())
