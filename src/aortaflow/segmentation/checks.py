"""What to look at in a segmentation. The checks can miss a fault; none replaces looking at the contour."""

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.arrays import Booleans, Floats, Integers, median_of_rows
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.core.sampling import series_at
from aortaflow.core.threads import together
from aortaflow.corrections.prepared import Prepared

SURROUND_VOXELS = 2
STRETCH_MM = 10.0  # the vessel is judged in stretches this long
SMOOTHING_VOXELS = 0.7
REGION_NAMES = {
    "ascending": "ascending aorta or arch",
    "descending": "descending aorta",
    "abdominal": "abdominal aorta",
}

SMALLEST_ML = 5.0  # an infant's aorta
LEAST_LENGTH_OVER_RADIUS = 6.0  # a heart chamber is stubbier
# The arteries of the neck and limbs are under 11 mm wide, and so is only an infant's aorta.
NARROWEST_MM, NARROWEST_WITH_ARCH_MM = 13.0, 10.0
SMALLEST_WITHOUT_ARCH_ML = 15.0
SLOWEST_MM_S = 60.0  # at systole, even a failing heart drives a quarter of the aorta faster
ROOT_MM = 30.0  # here leaflets are dark, and the outflow tract's fast blood is rightly outside
WIDEST_MM = 75.0
NECK_SHARE, NECK_SPAN_MM = 0.5, 60  # of the width on both sides of it
BULGE_RADII, BULGE_ML = 1.5, 1.5
# An arch branch opens about a fifth of the wall around it, and blur carries some flow across the rest.
LEAKING_SHARE = 0.5
VOID_SHARE, VOID_ML = 0.75, 0.25  # a flap a third of a voxel thick takes a quarter of the signal or more
DARK_SHARE, DARK_STRETCHES = 0.6, 9  # of the lumen on both sides; a coil's fall-off has one bright side only
VOID_DEVIATIONS = 4.0
MAD_TO_DEVIATION = 1.4826
CLIPPED_MM2 = 250.0
LEAST_AGREEMENT, AGREEMENT_STRETCHES = 0.7, 3


class MaskSurroundings:
    """A mask's voxels and those around it, placed along its centreline.

    Arrays have one value per voxel of `near`. The mask must be on the exam's grid.
    """

    def __init__(self, mask: Mask, prepared: Prepared) -> None:
        self.mask, self.prepared = mask, prepared
        self.voxel_mm = float(mask.grid.spacing_mm.max())
        self.box = mask.grid.box_around(mask.voxels, margin_mm=(SURROUND_VOXELS + 1) * self.voxel_mm)
        self.voxels = mask.voxels[self.box]
        self.near = ndimage.binary_dilation(self.voxels, iterations=SURROUND_VOXELS)
        self.inside = self.voxels[self.near]
        index = np.argwhere(self.near)
        self.points = mask.grid.cropped(self.box).to_ras(index)
        self.anatomy, images = together(lambda: find_anatomy(mask), lambda: self._images(index))
        self.velocity, self.magnitude = images
        self.line = self.anatomy.centreline
        self.station_mm = self.line.station_of(self.points)
        self.centres, self.tangents = self.line.at(self.station_mm)
        self.stretch = (self.station_mm // STRETCH_MM).astype(int)
        self.stretches = np.arange(self.stretch.max() + 1)

    def _images(self, index: Integers) -> tuple[Floats, Floats]:
        exam = self.prepared.exam
        systolic = exam.velocity[self.prepared.systolic_frame][self.box]
        velocity = ndimage.gaussian_filter(systolic, SMOOTHING_VOXELS, axes=(0, 1, 2))[self.near]
        # A jet darkens the lumen for a few frames only, so the median does not see it.
        return velocity, median_of_rows(series_at(exam.magnitude, exam.grid.flat_indices(index, self.box)).T)

    def eroded(self, voxels: int) -> Booleans:
        return ndimage.binary_erosion(self.voxels, iterations=voxels)[self.near]

    def count(self, chosen: Booleans) -> Floats:
        """Per stretch."""
        return np.bincount(self.stretch, chosen, len(self.stretches)).astype(float)

    def lumen_median(self, values: Floats) -> Floats:
        """For each voxel, the median of the values inside the mask in its stretch."""
        medians = ndimage.median(values[self.inside], self.stretch[self.inside], self.stretches)
        return np.asarray(medians)[self.stretch]

    def notice(self, code: str, text: str, stretch: int | np.integer) -> Notice:
        """A notice about a stretch. Where that is, in words, fills the braces in `text`."""
        station = min((stretch + 0.5) * STRETCH_MM, self.line.length_mm)
        for region, name in REGION_NAMES.items():
            start, end = self.anatomy.spans_mm.get(region, (np.inf, np.inf))
            if start <= station <= end:
                return Notice(
                    code, text.format(f"in the {name}, about {station:.0f} mm past the valve"), region
                )
        return Notice(code, text.format(f"about {station:.0f} mm from the vessel's start"))


def check_segmentation(mask: Mask, prepared: Prepared, *, second_opinion: Mask | None) -> tuple[Notice, ...]:
    """Where to look. Raises InputError if the mask is no vessel with flow at all."""
    mask = mask.on(prepared.exam.grid)
    if mask.volume_ml < SMALLEST_ML and not mask.edited:
        raise _no_aorta(f"the contour holds only {mask.volume_ml:.1f} ml")
    surroundings = MaskSurroundings(mask, prepared)
    if not mask.edited:
        _refuse_blob(surroundings)
    checks = (_pieces, _arch, _width, _bulge, _short_end, _clipped, _flow_outside, _void, _dark_stretch)
    found = [check(surroundings) for check in checks]
    if second_opinion is not None:
        found.append(_disagreement(surroundings, second_opinion.on(mask.grid)))
    return tuple(filter(None, found))


def _no_aorta(reason: str) -> InputError:
    return InputError(f"No aorta was found: {reason}. Check that the exam is 4D flow of the chest.")


def _refuse_blob(surroundings: MaskSurroundings) -> None:
    line = surroundings.line
    beyond_ends = line.points[[0, -1]] + line.tangents[[0, -1]] * [[-STRETCH_MM], [STRETCH_MM]]
    ends_inside = surroundings.mask.grid.contains(beyond_ends).any()  # a phantom's tube is short, but goes on
    if ends_inside and line.length_mm < LEAST_LENGTH_OVER_RADIUS * np.median(line.radius_mm):
        raise _no_aorta("the contour is a lump, not a tube")
    narrowest = NARROWEST_WITH_ARCH_MM if surroundings.prepared.ascending_found else NARROWEST_MM
    if np.percentile(2 * surroundings.line.radius_mm, 90) < narrowest:
        raise _no_aorta(f"the vessel found is under {narrowest:.0f} mm wide")
    if (
        ends_inside
        and not surroundings.anatomy.is_aorta
        and surroundings.mask.volume_ml < SMALLEST_WITHOUT_ARCH_ML
    ):
        raise _no_aorta("the contour is a short piece of vessel without an arch")
    # Noise cancels in a stretch's mean velocity, and flow does not.
    inside = surroundings.inside
    sums = np.stack(
        [np.bincount(surroundings.stretch[inside], each) for each in surroundings.velocity[inside].T], 1
    )
    means = np.linalg.norm(sums, axis=1) / np.maximum(np.bincount(surroundings.stretch[inside]), 1)
    if np.percentile(means, 75) < SLOWEST_MM_S:
        raise _no_aorta("no blood flows in the contour")


def _pieces(surroundings: MaskSurroundings) -> Notice | None:
    count = ndimage.label(surroundings.voxels, np.ones((3, 3, 3)))[1]
    if count < 2:
        return None
    return Notice("pieces", f"The contour is in {count} pieces. Look at the gaps between them.")


def _arch(surroundings: MaskSurroundings) -> Notice | None:
    if surroundings.anatomy.is_aorta:
        return None
    advice = " For a phantom or another vessel, use the level set." * (surroundings.mask.method == "unet")
    return Notice(
        "no_arch",
        f"The contour has no arch. Check that it is the aorta, and that no part is missing.{advice}",
    )


def _width(surroundings: MaskSurroundings) -> Notice | None:
    diameter, stations = 2 * surroundings.line.radius_mm, surroundings.line.distance_mm
    if diameter.max() > WIDEST_MM:
        text = f"The contour is {diameter.max():.0f} mm wide {{}}. Check that it holds no heart chamber."
        return surroundings.notice("too_wide", text, int(stations[diameter.argmax()] // STRETCH_MM))
    shares = diameter / ndimage.grey_closing(diameter, NECK_SPAN_MM)
    if shares.min() < NECK_SHARE:
        text = "The contour narrows sharply {}. Check whether that is a coarctation or a fault."
        return surroundings.notice("sharp_narrowing", text, int(stations[shares.argmin()] // STRETCH_MM))
    return None


def _bulge(surroundings: MaskSurroundings) -> Notice | None:
    radius = np.interp(surroundings.station_mm, surroundings.line.distance_mm, surroundings.line.radius_mm)
    beyond = (
        np.linalg.norm(surroundings.points - surroundings.centres, axis=1)
        > BULGE_RADII * radius + surroundings.voxel_mm
    )
    counts = surroundings.count(surroundings.inside & beyond)
    if counts.sum() * surroundings.mask.grid.voxel_ml < BULGE_ML:
        return None
    text = "The contour bulges {}. Check that it holds no other vessel."
    return surroundings.notice("bulge", text, counts.argmax())


def _short_end(surroundings: MaskSurroundings) -> Notice | None:
    """The aorta leaves the image; a contour that stops well inside it has lost its way."""
    line = surroundings.line
    ahead = line.points[-1] + line.tangents[-1] * max(3 * line.radius_mm[-1], 2 * STRETCH_MM)
    if (
        surroundings.mask.edited
        or not surroundings.anatomy.is_aorta
        or not surroundings.mask.grid.contains(ahead)
    ):
        return None
    text = "The contour ends inside the image, {}. Check whether the aorta goes on."
    return surroundings.notice("short_end", text, surroundings.stretches[-1])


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


def _disagreement(surroundings: MaskSurroundings, other: Mask) -> Notice | None:
    theirs = other.voxels[surroundings.box][surroundings.near]
    window = np.ones(min(AGREEMENT_STRETCHES, len(surroundings.stretches)))
    both, ours, its = (
        np.convolve(surroundings.count(each), window, "same")
        for each in (theirs & surroundings.inside, surroundings.inside, theirs)
    )
    dice = 2 * both / np.maximum(ours + its, 1)
    if dice.min() < LEAST_AGREEMENT:
        text = "The U-Net and the level set disagree {}. Look at the contour there."
        return surroundings.notice("methods_disagree", text, dice.argmin())
    if np.count_nonzero(theirs) < LEAST_AGREEMENT * np.count_nonzero(other.voxels):
        return Notice(
            "part_missing",
            "The level set finds much more vessel than the U-Net. Check that no part is missing.",
        )
    return None
