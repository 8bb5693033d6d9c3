"""One mask from several raters' masks."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.agreement.comparison import shared_grid
from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask

# STAPLE's estimates depend on how much background it sees, so it always sees this much.
MARGIN_MM = 6.0
TIE_MM = 1e-3
# STAPLE has taken a side if it keeps, or drops, more than this share of the voxels with a split vote.
ONE_SIDED = 0.75


def consensus(masks: Sequence[Mask]) -> Mask:
    """STAPLE (Warfield 2004), unless it takes a side where the raters are evenly split.

    Two raters, or two against two, cannot show who errs, and STAPLE then keeps all of the disputed voxels or
    none, which moves the wall. Those voxels are then divided at the surface midway between the two sides.
    The result lies on the first mask's grid, enlarged if another mask reaches past it.
    """
    if len(masks) < 2:
        raise InputError("A consensus needs at least two masks.")
    if empty := [str(number) for number, mask in enumerate(masks, 1) if not mask.voxels.any()]:
        raise InputError(f"Mask {', '.join(empty)} of the consensus is empty.")
    frames = {mask.frame for mask in masks} - {None}
    if len(frames) > 1:
        raise InputError("The raters' masks were drawn on different frames, so they cannot be merged.")
    grid = shared_grid(*masks)
    raters = [Mask(grid=mask.grid, voxels=mask.voxels).on(grid).voxels for mask in masks]
    margins = np.ceil(MARGIN_MM / grid.spacing_mm).astype(int)
    box = grid.box_around(np.any(raters, axis=0))
    k, j, i = (slice(side.start - by, side.stop + by) for side, by in zip(box, margins, strict=True))
    padded = [np.pad(voxels[box], np.column_stack([margins, margins])) for voxels in raters]
    voxels = _merged(padded, grid.spacing_mm)
    if not voxels.any():
        raise InputError("The raters' masks have nothing in common. Check that they outline the same vessel.")
    merged = Mask(
        grid=grid.cropped((k, j, i)), voxels=voxels, frame=next(iter(frames), None), method="consensus"
    )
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
