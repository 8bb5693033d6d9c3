"""What to look at in a segmentation. The checks can miss a fault; none replaces looking at the contour."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.sections import Sections
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.corrections.prepared import Prepared
from aortaflow.segmentation.image_checks import image_notices
from aortaflow.segmentation.surroundings import STRETCH_MM, MaskSurroundings

SMALLEST_ML = 5.0  # an infant's aorta
LEAST_LENGTH_OVER_RADIUS = 6.0  # a heart chamber is stubbier
# The arteries of the neck and limbs are under 11 mm wide, and so is only an infant's aorta.
NARROWEST_MM, NARROWEST_WITH_ARCH_MM = 13.0, 10.0
SMALLEST_WITHOUT_ARCH_ML = 15.0
SLOWEST_MM_S = 60.0  # at systole, even a failing heart drives a quarter of the aorta faster
WIDEST_MM = 75.0
NECK_SHARE, NECK_SPAN_MM = 0.5, 60  # of the width on both sides of it
BULGE_RADII, BULGE_ML = 1.5, 1.5
LEAST_AGREEMENT, AGREEMENT_STRETCHES = 0.7, 3
DISPUTED_MM, SECTIONS_MM = 3.0, np.array([-2.5, 0.0, 2.5])


def check_segmentation(mask: Mask, prepared: Prepared, *, second_opinion: Mask | None) -> tuple[Notice, ...]:
    """Where to look. Raises InputError if the mask is no vessel with flow at all."""
    mask = mask.on(prepared.exam.grid)
    if mask.volume_ml < SMALLEST_ML and not mask.edited:
        raise _no_aorta(f"the contour holds only {mask.volume_ml:.1f} ml")
    surroundings = MaskSurroundings(mask, prepared)
    if not mask.edited:
        _refuse_blob(surroundings)
    found = [check(surroundings) for check in (_pieces, _arch, _width, _short_end)]
    seen, bulge = image_notices(surroundings), _bulge(surroundings)
    if bulge and not any(each.code == "sac" and each.place == bulge.place for each in seen):
        found.append(bulge)
    found += seen
    if second_opinion is not None:
        other = second_opinion.on(mask.grid)
        found += [_disagreement(surroundings, other), *_wider(surroundings, other)]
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


def _disagreement(surroundings: MaskSurroundings, other: Mask) -> Notice | None:
    theirs = other.voxels[surroundings.box][surroundings.near]
    window = np.ones(min(AGREEMENT_STRETCHES, len(surroundings.stretches)))
    both, ours, its = (
        np.convolve(surroundings.count(each), window, "same")
        for each in (theirs & surroundings.inside, surroundings.inside, theirs)
    )
    dice = 2 * both / np.maximum(ours + its, 1)
    # The two may place the valve a stretch apart.
    dice[: 2 * surroundings.anatomy.is_aorta] = 1
    if dice.min() < LEAST_AGREEMENT:
        text = "The U-Net and the level set disagree {}. Look at the contour there."
        return surroundings.notice("methods_disagree", text, dice.argmin())
    if np.count_nonzero(theirs) < LEAST_AGREEMENT * np.count_nonzero(other.voxels):
        return Notice(
            "part_missing",
            "The level set finds much more vessel than the U-Net. Check that no part is missing.",
        )
    return None


def _wider(surroundings: MaskSurroundings, other: Mask) -> Iterator[Notice]:
    """Regions whose largest diameter the other contour exceeds, however far outside this one it lies."""
    line, mask = surroundings.line, surroundings.mask
    beyond = np.argwhere(other.voxels & ~mask.voxels)
    if not len(beyond):
        return
    stations = line.station_of(mask.grid.to_ras(beyond))
    excess = np.histogram(stations, np.append(line.distance_mm, np.inf))[0].astype(float)
    # The two place their ends differently, which says nothing of a diameter.
    excess *= (line.distance_mm > STRETCH_MM) & (line.distance_mm < line.length_mm - STRETCH_MM)
    excess = ndimage.gaussian_filter1d(excess, 2)
    ours, theirs = Sections(mask), Sections(other)

    def width(sections: Sections, row: np.integer) -> float:
        found = map(sections.at, *line.at(line.distance_mm[row] + SECTIONS_MM))
        return float(np.mean([each.max_diameter_mm if each else 0 for each in found]))

    spans = surroundings.anatomy.spans_mm
    for start, end in [span for name, span in spans.items() if name != "whole"] or spans.values():
        rows = np.flatnonzero((line.distance_mm >= start) & (line.distance_mm <= end))
        rows = rows[
            (line.distance_mm[rows] > STRETCH_MM) & (line.distance_mm[rows] < line.length_mm - STRETCH_MM)
        ]
        if not len(rows):
            continue
        widest, most = rows[line.radius_mm[rows].argmax()], rows[excess[rows].argmax()]
        own = max(width(ours, row) for row in (widest, most))
        its, row = max((width(theirs, row), row) for row in (widest, most))
        if its > own + DISPUTED_MM:
            text = f"The level set finds {its:.0f} mm {{}}, and the U-Net {own:.0f}. Look for an aneurysm."
            yield surroundings.notice("diameter_disputed", text, int(line.distance_mm[row] // STRETCH_MM))
