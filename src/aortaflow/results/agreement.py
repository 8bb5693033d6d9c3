"""Overlap and distances between masks, and the consensus of several raters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from aortaflow.anatomy.branches import branch_voxels
from aortaflow.anatomy.regions import Anatomy, find_anatomy
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.io.masks import moving_mask

WITHOUT_BRANCHES = "The ground truth includes branches of the aorta, and is scored without them."


@dataclass(frozen=True)
class Agreement:
    dice: float
    hausdorff_mm: float  # the farthest that a voxel of either mask lies from the other mask
    hausdorff95_mm: float  # this and the mean pool the distances from each surface to the other
    mean_distance_mm: float


def dice(first: Booleans, second: Booleans) -> float:
    """2 |A ∩ B| / (|A| + |B|)."""
    return float(2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second)))


def compare(mask: Mask, truth: Mask, anatomy: Anatomy | None = None) -> dict[str, Agreement]:
    """Scores on the truth's voxels, in the truth's regions. The truth's branches count in neither mask.

    Distances run from a region to the whole other mask, so that the cuts between regions add none.
    """
    grid = shared_grid(truth, mask)
    ours, theirs = (Mask(grid=each.grid, voxels=each.voxels).on(grid).voxels for each in (mask, truth))
    anatomy = anatomy or find_anatomy(truth)
    branches = branch_voxels(Mask(grid=grid, voxels=theirs), anatomy)
    ours, theirs = ours & ~branches, theirs & ~branches
    if not ours.any():
        raise InputError("The mask is smaller than one voxel of the ground truth.")
    either = ours | theirs
    points = grid.to_ras(np.argwhere(either))
    in_ours, in_theirs = ours[either], theirs[either]
    on_ours, on_theirs = _surface(ours)[either], _surface(theirs)[either]
    to_theirs = _distances(points, on_ours | ~in_theirs, on_theirs)
    to_ours = _distances(points, on_theirs | ~in_ours, on_ours)
    stray = np.where(in_ours & in_theirs, 0, np.where(in_ours, to_theirs, to_ours))

    scores = {}
    for name, region in anatomy.regions_of(points, segments=True).items():
        pooled = np.concatenate([to_theirs[region & on_ours], to_ours[region & on_theirs]])
        if len(pooled):
            scores[name] = Agreement(
                dice=dice(in_ours[region], in_theirs[region]),
                hausdorff_mm=float(stray[region].max()),
                hausdorff95_mm=float(np.percentile(pooled, 95)),
                mean_distance_mm=float(pooled.mean()),
            )
    return scores


def shared_grid(truth: Mask, *others: Mask) -> Grid:
    """The truth's voxels, in a box that holds every mask. Files are often cropped to their own segment."""
    if not truth.voxels.any():
        raise InputError("The ground truth is empty.")
    extents = [each.grid.cropped(each.grid.box_around(each.voxels)) for each in (truth, *others)]
    if not all(truth.voxels[truth.grid.box_over(extent)].size for extent in extents):
        raise InputError("The masks lie in different places. Check that they belong to the same exam.")
    return truth.grid.cropped(truth.grid.box_over(*extents, padded=True))


def _surface(voxels: Booleans) -> Booleans:
    return voxels & ~ndimage.binary_erosion(voxels)


def _distances(points: Floats, wanted: Booleans, targets: Booleans) -> Floats:
    distances = np.zeros(len(points))
    distances[wanted] = KDTree(points[targets]).query(points[wanted])[0]
    return distances


# STAPLE's estimates depend on how much background it sees, so it always sees this much.
MARGIN_MM = 6.0
TIE_MM = 1e-3
# STAPLE has taken a side if it keeps, or drops, more than this share of the voxels with a split vote.
ONE_SIDED = 0.75


def consensus(masks: Sequence[Mask]) -> Mask:
    """STAPLE (Warfield 2004), unless it takes a side where the raters are evenly split.

    Two raters, or two against two, cannot show who errs, and STAPLE then keeps all of the disputed voxels or
    none, which moves the wall. Those voxels are then divided at the surface midway between the two sides.
    The result lies on the first mask's grid, enlarged if another mask reaches past it. Masks that all
    hold every frame are merged frame by frame.
    """
    if len(masks) < 2:
        raise InputError("A consensus needs at least two masks.")
    if empty := [str(number) for number, mask in enumerate(masks, 1) if not mask.voxels.any()]:
        raise InputError(f"Mask {', '.join(empty)} of the consensus is empty.")
    frames = {mask.frame for mask in masks} - {None}
    frame = next(iter(frames)) if len(frames) == 1 else None
    if all(mask.every_frame is not None for mask in masks):
        return _moving_consensus(masks, frame)
    if len(frames) > 1:
        raise InputError("The raters' masks were drawn on different frames, so they cannot be merged.")
    return _still_consensus(masks, frame)


def _moving_consensus(masks: Sequence[Mask], frame: int | None) -> Mask:
    raters = [
        [Mask(grid=mask.grid, voxels=voxels) for voxels in mask.every_frame]
        for mask in masks
        if mask.every_frame is not None
    ]
    if len(counts := sorted({len(each) for each in raters})) > 1:
        raise InputError(
            f"The raters' masks have {' and '.join(map(str, counts))} frames, so they cannot be merged."
        )
    merged = [_still_consensus(each, None) for each in zip(*raters, strict=True)]
    first = masks[0].grid
    grid = first.cropped(first.box_over(first, *(each.grid for each in merged), padded=True))
    every_frame = np.stack([each.on(grid).voxels for each in merged])
    return moving_mask(
        Mask(grid=grid, voxels=every_frame[0], frame=frame, every_frame=every_frame, method="consensus"),
        "of the consensus",
    )


def _still_consensus(masks: Sequence[Mask], frame: int | None) -> Mask:
    grid = shared_grid(*masks)
    raters = [Mask(grid=mask.grid, voxels=mask.voxels).on(grid).voxels for mask in masks]
    margins = np.ceil(MARGIN_MM / grid.spacing_mm).astype(int)
    box = grid.box_around(np.any(raters, axis=0))
    k, j, i = (slice(side.start - by, side.stop + by) for side, by in zip(box, margins, strict=True))
    padded = [np.pad(voxels[box], np.column_stack([margins, margins])) for voxels in raters]
    voxels = _merged(padded, grid.spacing_mm)
    if not voxels.any():
        raise InputError("The raters' masks have nothing in common. Check that they outline the same vessel.")
    merged = Mask(grid=grid.cropped((k, j, i)), voxels=voxels, frame=frame, method="consensus")
    on_first = merged.on(masks[0].grid)
    return on_first if np.count_nonzero(on_first.voxels) == np.count_nonzero(voxels) else merged


def _merged(raters: Sequence[Booleans], spacing_mm: Floats) -> Booleans:
    if len(raters) == 2:
        return _midway(raters, spacing_mm)
    merged, split = _staple(raters), 2 * np.sum(raters, axis=0) == len(raters)
    if split.any() and not 1 - ONE_SIDED <= merged[split].mean() <= ONE_SIDED:
        merged[split] = _midway(raters, spacing_mm)[split]
    return merged


def _staple(raters: Sequence[Booleans]) -> Booleans:
    import SimpleITK as sitk

    images = [sitk.GetImageFromArray(voxels.view(np.uint8)) for voxels in raters]
    return sitk.GetArrayFromImage(sitk.STAPLE(images)) >= 0.5


def _midway(raters: Sequence[Booleans], spacing_mm: Floats) -> Booleans:
    """Where the median signed distance is inside, and the deeper half of the voxels where it is a tie."""
    depth = np.median([_signed_depth(voxels, spacing_mm) for voxels in raters], axis=0)
    merged = depth > TIE_MM
    ties = np.flatnonzero(np.abs(depth) <= TIE_MM)
    deepest_first = np.argsort(-ndimage.gaussian_filter(depth, 1).flat[ties], kind="stable")
    merged.flat[ties[deepest_first[: len(ties) // 2]]] = True
    return merged


def _signed_depth(voxels: Booleans, spacing_mm: Floats) -> Floats:
    inside, outside = (ndimage.distance_transform_edt(each, spacing_mm) for each in (voxels, ~voxels))
    return inside - outside
