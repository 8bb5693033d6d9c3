"""What the images show in and around a mask, whoever drew it: the slab's edge, blood left out, voids."""

import numpy as np
from scipy import ndimage

from aortaflow.core.notices import Notice
from aortaflow.segmentation.surroundings import ROOT_MM, STRETCH_MM, MaskSurroundings

# An arch branch opens about a fifth of the wall around it, and blur carries some flow across the rest.
LEAKING_SHARE = 0.5
VOID_SHARE, VOID_ML = 0.75, 0.25  # a flap a third of a voxel thick takes a quarter of the signal or more
DARK_SHARE, DARK_STRETCHES = 0.6, 9  # of the lumen on both sides; a coil's fall-off has one bright side only
VOID_DEVIATIONS = 4.0
MAD_TO_DEVIATION = 1.4826
CLIPPED_MM2 = 250.0


def _clipped(surroundings: MaskSurroundings) -> Notice | None:
    grid = surroundings.mask.grid
    index = np.rint(grid.to_index(surroundings.points))
    on_face = (index == 0) | (index == np.array(grid.shape) - 1)
    area_mm2 = on_face @ (1000 * grid.voxel_ml / grid.spacing_mm)
    ends_mm = 4 * surroundings.line.radius_mm[[0, -1]]
    midway = (surroundings.station_mm > ends_mm[0]) & (
        surroundings.station_mm < surroundings.line.length_mm - ends_mm[1]
    )
    areas = surroundings.count(area_mm2 * (surroundings.inside & midway))
    if areas.sum() < CLIPPED_MM2:
        return None
    text = "The image's edge cuts the aorta {}. Measurements there are too low."
    return surroundings.notice("clipped", text, areas.argmax())


def _flow_outside(surroundings: MaskSurroundings) -> Notice | None:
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
    if shares.max() < LEAKING_SHARE:
        return None
    text = "Blood flows fast just outside the contour {}. It may be too narrow."
    return surroundings.notice("flow_outside", text, shares.argmax())


def _void(surroundings: MaskSurroundings) -> Notice | None:
    core = surroundings.eroded(2) & (surroundings.station_mm > ROOT_MM)
    if not core.any():
        return None
    share = surroundings.magnitude / np.maximum(
        surroundings.lumen_median(surroundings.magnitude), np.finfo(np.float32).tiny
    )
    usual = np.median(share[core])
    deviation = MAD_TO_DEVIATION * np.median(np.abs(share[core] - usual))
    counts = surroundings.count(core & (share < min(VOID_SHARE, usual - VOID_DEVIATIONS * deviation)))
    if np.convolve(counts, np.ones(3)).max() * surroundings.mask.grid.voxel_ml < VOID_ML:
        return None
    text = (
        "The lumen has a dark line or spot {}. Look for a dissection flap, "
        "a stent, thrombus or a contour that joins two vessels: the measurements would not hold."
    )
    return surroundings.notice("signal_void", text, counts.argmax())


def _dark_stretch(surroundings: MaskSurroundings) -> Notice | None:
    inside = surroundings.inside & (surroundings.station_mm > ROOT_MM)
    if not inside.any():
        return None
    stretches = np.unique(surroundings.stretch[inside])
    levels = np.asarray(
        ndimage.median(surroundings.magnitude[inside], surroundings.stretch[inside], stretches)
    )
    # Carried on past the ends, so that a fading end is no dip.
    around = ndimage.grey_closing(np.pad(levels, DARK_STRETCHES, "edge"), DARK_STRETCHES)
    dips = DARK_SHARE * around[DARK_STRETCHES:-DARK_STRETCHES] - levels
    if dips.max() <= 0:
        return None
    text = "The whole lumen is dark {}. Look for a stent or other metal: the measurements would not hold."
    return surroundings.notice("dark_lumen", text, stretches[dips.argmax()])


CHECKS = (_clipped, _flow_outside, _void, _dark_stretch)
# An analysis finds these afresh, and so drops those that a mask brings along.
IMAGE_CODES = ("clipped", "flow_outside", "signal_void", "dark_lumen")


def image_notices(surroundings: MaskSurroundings) -> list[Notice]:
    return [notice for check in CHECKS if (notice := check(surroundings))]
