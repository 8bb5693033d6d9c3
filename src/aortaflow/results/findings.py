"""Notices about a mask's shape, its diameters, and flow that does not add up or is not human."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.regions import Anatomy, find_arch, label_of
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.morphology import without_cavities
from aortaflow.core.notices import Notice
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.flow import STEP_MM, Plane, Profile
from aortaflow.results.agreement import WITHOUT_BRANCHES

PLANES_DIFFER = 0.15
# Two planes of a good exam differ by a few per cent of the forward flow through noise alone.
FLOW_NOISE = 0.05
# ... and by this much, a hundredth of the heart's output, where nothing flows.
LEAST_FLOW_ML_S = 1.0
# No branch of any size leaves between the planes of one group.
UNBRANCHED = {
    "ascending": ("sinotubular_junction", "mid_ascending"),
    "descending": ("proximal_descending", "mid_descending", "distal_descending"),
    "": ("upstream", "middle", "downstream"),
}
# The peak of a section's mean speed is 30 to 130 cm/s along most of an aorta, at any age. These limits leave
# room for disease, and none for a unit that is ten times out.
HUMAN_MEAN_CM_S = (15.0, 250.0)
HUMAN_STROKE_ML = 300.0  # forward, past a valve that leaks freely
# Stroke volume over area is 12 to 25 cm whatever the body's size, and half that in heart failure.
LEAST_STROKE_CM = 3.0
BRISK_PERCENTILE = 75  # of the planes: it is not that of an aneurysm, nor of a stenosis
# A chosen frame with less of the peak flow than this is not systole.
LEAST_SYSTOLIC = 0.85
# Less than this on either side of a narrowing is a corner or a stub, not a length of vessel.
LEAST_SIDE = 0.05
MOST_OUTSIDE = 0.02
LEAST_CAVITY_ML = 0.1  # about ten voxels
# A branch is shorter than this along the aorta, and voxel steps stand out by less.
WIDEST_BRANCH_MM = 17.5
BULGE_MM = 3.5

TRUTH_BRANCHES = Notice("truth_branches", WITHOUT_BRANCHES)


def another_vessel_notices(anatomy: Anatomy) -> Iterator[Notice]:
    if not anatomy.is_aorta and find_arch(anatomy.centreline):
        yield Notice(
            "not_aorta",
            "The mask is not the aorta, whose flow passes beside it: it may be the pulmonary artery. "
            "It is measured as a plain tube. If it is the aorta, place the valve's landmark.",
        )


def mask_notices(mask: Mask, image: Grid, anatomy: Anatomy) -> Iterator[Notice]:
    box = mask.grid.box_around(mask.voxels)
    voxels, everywhere = mask.voxels[box], np.ones((3, 3, 3))
    _, pieces = ndimage.label(voxels, everywhere)
    if pieces > 1:
        yield Notice(
            "mask_in_pieces",
            f"The mask is in {pieces} pieces. All count as wall; planes in a gap are left out.",
        )
    if large_pieces(ndimage.binary_erosion(voxels)) > large_pieces(voxels):
        yield Notice(
            "neck", "The mask narrows to a neck of one or two voxels, where no figure can be trusted."
        )
    hollow_ml = np.count_nonzero(without_cavities(voxels) & ~voxels) * mask.grid.voxel_ml
    if hollow_ml > LEAST_CAVITY_ML:
        yield Notice(
            "holes", f"The mask encloses {hollow_ml:.1f} ml of holes. They count as blood for WSS and flow."
        )
    points = mask.grid.cropped(box).to_ras(np.argwhere(voxels))
    outside = ~image.contains(points)
    for name, within in (anatomy.regions_of(points) if outside.any() else {}).items():
        share = outside[within].mean() if within.any() else 0
        if share > MOST_OUTSIDE and (name != "whole" or len(anatomy.spans_mm) == 1):
            part = "mask" if name == "whole" else f"mask's {name} region"
            text = f"{share:.0%} of the {part} lies outside the image, and has no WSS or flow."
            yield Notice("outside_image", text, "" if name == "whole" else name)


def large_pieces(voxels: np.ndarray) -> int:
    sizes = np.bincount(ndimage.label(voxels, np.ones((3, 3, 3)))[0][voxels])
    return int(np.count_nonzero(sizes > LEAST_SIDE * sizes.sum()))


def diameter_notices(profile: Profile, anatomy: Anatomy, found: Iterable[Notice]) -> Iterator[Notice]:
    """Where a region's largest diameter rests on a short, one-sided bulge not `found` to be a sac."""
    if not profile.planes:
        return
    distance, largest, equivalent = map(
        profile.values, ("distance_mm", "max_diameter_mm", "equivalent_diameter_mm")
    )
    around = ndimage.grey_opening(largest, round(WIDEST_BRANCH_MM / STEP_MM), mode="nearest")
    bulging = (largest - around > BULGE_MM) & (largest - equivalent > BULGE_MM)
    for place in {each.place or "whole" for each in found if each.code == "sac"}:
        start, end = anatomy.spans_mm.get(place, (0, 0))
        bulging &= (distance < start) | (distance > end)
    for region, (start, end) in anatomy.spans_mm.items():
        widest = np.where((distance >= start) & (distance <= end), largest, 0).argmax()
        if bulging[widest] and start <= distance[widest] <= end:
            yield Notice(
                "diameter_on_bulge",
                f"The diameter of {largest[widest]:.0f} mm, {distance[widest]:.0f} mm along the centreline, "
                f"is across a short bulge of a {around[widest]:.0f} mm vessel. "
                "Check for a branch or a leak in the mask.",
                region,
            )


def flow_notices(planes: dict[str, Plane], anatomy: Anatomy) -> Iterator[Notice]:
    """Mean flow is compared, not volume, so that an exam without an RR is checked too."""
    flows = {name: each.mean_flow_ml_s for name, each in planes.items() if each.mean_flow_ml_s is not None}
    curves = [plane.flow_ml_s for plane in planes.values() if plane.flow_ml_s is not None]
    if not flows:
        yield Notice("no_flow", "No plane cuts the vessel whole inside the image, so there is no flow.")
        return
    noise = max(FLOW_NOISE * np.abs(curves).mean(), LEAST_FLOW_ML_S)
    if anatomy.is_aorta and np.median(list(flows.values())) < -noise:
        yield Notice(
            "backward_flow",
            "Net flow runs towards the valve. Check the velocity directions and the valve's position.",
        )
        return
    for place, group in UNBRANCHED.items():
        ranked = sorted((name for name in group if name in flows), key=flows.__getitem__)
        if len(ranked) < 2:
            continue
        low, high = flows[ranked[0]], flows[ranked[-1]]
        if high - low > max(PLANES_DIFFER * abs(high), noise):
            yield Notice(
                "flow_imbalance",
                f"Net flow differs by {(high - low) / max(abs(high), abs(low)):.0%} between the "
                f"{label_of(ranked[-1]).lower()} and {label_of(ranked[0]).lower()} planes, with no branch "
                "between them. Check the contour, the phase offset, aliasing, and the images for a void.",
                place,
            )
    ascending, descending = (
        [flows[name] for name in group if name in flows]
        for group in (UNBRANCHED["ascending"], UNBRANCHED["descending"])
    )
    if ascending and descending and np.median(descending) > np.median(ascending) + noise:
        yield Notice(
            "flow_imbalance",
            "Descending flow exceeds ascending flow. Check the contour, the phase offset and aliasing.",
        )


def scale_notices(
    profile: Profile, anatomy: Anatomy, venc_cm_s: tuple[float, ...] | None
) -> Iterator[Notice]:
    """Speeds or a stroke volume that no heart makes. In a tube, maybe a pump's, only speed counts."""
    flowing = profile.with_flow()
    if not flowing.planes:
        return
    areas_cm2 = np.pi * (flowing.values("equivalent_diameter_mm") / 20) ** 2
    speed = np.percentile(np.abs(flowing.values("flow_ml_s")).max(axis=1) / areas_cm2, BRISK_PERCENTILE)
    # The larger way, since wrong directions have their own notice. NaN without an RR.
    volumes = np.maximum(flowing.values("forward_flow_ml"), flowing.values("backward_flow_ml"))
    stroke_ml, stroke_cm = np.percentile([volumes, volumes / areas_cm2], BRISK_PERCENTILE, axis=1)
    low = speed < HUMAN_MEAN_CM_S[0] or (anatomy.is_aorta and stroke_cm < LEAST_STROKE_CM)
    if low or speed > HUMAN_MEAN_CM_S[1] or (anatomy.is_aorta and stroke_ml > HUMAN_STROKE_ML):
        volume = f" and moves {stroke_ml:.0f} ml a beat" if np.isfinite(stroke_ml) else ""
        venc = "not known" if venc_cm_s is None else f"taken to be {max(venc_cm_s):.0f} cm/s"
        yield Notice(
            "not_human",
            f"Blood reaches a mean speed of {speed:.0f} cm/s{volume}, too {'little' if low else 'much'} "
            f"for a human aorta. Check the velocity's unit (cm/s or mm/s), the VENC ({venc}) and the RR.",
        )


def systole_notices(prepared: Prepared) -> Iterator[Notice]:
    chosen, found = np.abs(prepared.ascending_mm_s[[prepared.frame, prepared.systolic_frame]])
    if chosen < LEAST_SYSTOLIC * found:
        yield Notice(
            "not_systole",
            f"Frame {prepared.frame} was chosen as systole, but has {chosen / found:.0%} of the flow of "
            f"frame {prepared.systolic_frame}. Figures at systole are those of the chosen frame.",
        )
