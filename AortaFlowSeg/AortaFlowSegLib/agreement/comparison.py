"""Overlap and distances between a mask and a truth, per region."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from AortaFlowSegLib.anatomy.regions import Anatomy, find_anatomy
from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.mask import Mask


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
    """Scores on the truth's voxels, in the truth's regions.

    Distances run from a region to the whole other mask, so that the cuts between regions add none.
    """
    grid = shared_grid(truth, mask)
    ours, theirs = (Mask(grid=each.grid, voxels=each.voxels).on(grid).voxels for each in (mask, truth))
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
    for name, region in (anatomy or find_anatomy(truth)).regions_of(points).items():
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
