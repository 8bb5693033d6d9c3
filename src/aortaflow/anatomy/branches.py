"""The arch's branches: found in the images where no U-Net named them, and taken off a mask that has them.

The rules are our own.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.ejection import ejection_flow
from aortaflow.anatomy.regions import Anatomy, Arch, find_anatomy, find_arch
from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.geometry import lengths, unit
from aortaflow.core.mask import Mask
from aortaflow.core.vessels import LABELS, Vessels
from aortaflow.corrections.prepared import Prepared

BRANCHES = ("brachiocephalic", "left_carotid", "left_subclavian")
# The brachiocephalic artery leaves about 2 cm below the centreline's apex, and the subclavian just past it.
ARCH_DEPTH_RADII, PAST_APEX_RADII = 1.5, 0.25
# How far from those usual places a branch is sought, along the centreline.
SEARCH_MM = 35.0
# From the aorta's wall: branches have parted at the first distance, and are followed to the last.
PARTED_MM, LEAST_REACH_MM, FOLLOWED_MM = 5.0, 12.0, 22.0
# Of the arch's own speed. Higher levels are tried where branches touch.
FLOW_LEVELS = (0.3, 0.45, 0.6, 0.8)
LEAST_ML = 0.1
# With a branch unseen, the others are named by their places, which must be this near to the usual ones.
USUAL_WITHIN_MM = 15.0
OSTIUM_MM = 3.0

# A branch in a mask stands this far out of the aorta's wall, and is long for its radius, unlike a sac.
CLEAR_MM, LEAST_STUB_MM, LEAST_RADII_LONG, WIDEST_RADIUS_MM = 4.0, 10.0, 2.0, 9.0


def usual_arch_mm(line: Centreline, arch: Arch) -> tuple[float, float]:
    """From the shape alone: the stations before the first branch and past the last."""
    heights, radius = line.points @ arch.up, line.radius_mm[arch.apex]
    high = heights >= heights[arch.apex] - ARCH_DEPTH_RADII * radius
    return float(line.distance_mm[high.argmax()]), float(
        line.distance_mm[arch.apex] + PAST_APEX_RADII * radius
    )


def find_branches(prepared: Prepared, mask: Mask, anatomy: Anatomy) -> Vessels | None:
    """The streams that leave the top of the arch towards the head during ejection, named by their order."""
    line, grid = anatomy.centreline, prepared.exam.grid
    if (arch := find_arch(line)) is None:
        return None
    first, last = usual_arch_mm(line, arch)
    along = anatomy.within(line.distance_mm, (first - SEARCH_MM, last + SEARCH_MM))
    box = grid.box_around_points(line.points[along], margin_mm=line.radius_mm[along].max() + FOLLOWED_MM)
    aorta = without_branches(replace(mask, every_frame=None), anatomy).on(grid)
    inside = aorta.voxels[box]
    if not inside.any():
        return None
    flow = ejection_flow(prepared, aorta, box)
    apart = ndimage.distance_transform_edt(~inside, grid.spacing_mm)
    rising = flow @ arch.up / max(float(np.median(lengths(flow[inside]))), 1e-9)
    index = np.argwhere((rising > FLOW_LEVELS[0]) & (apart > 0) & (apart <= FOLLOWED_MM))
    if not len(index):
        return None
    points = grid.cropped(box).to_ras(index)
    stations = line.station_of(points)
    above = unit(points - line.at(stations)[0]) @ arch.up > 0
    kept = above & (stations > first - SEARCH_MM) & (stations < last + SEARCH_MM)
    index, points, stations = index[kept], points[kept], stations[kept]
    strength, apart = rising[*index.T], apart[*index.T]

    # The pulmonary trunk rises beside the aorta too, but stays under the arch.
    lowest = line.points[arch.apex] @ arch.up - line.radius_mm[arch.apex] / 2
    streams: list[Booleans] = []
    for level in FLOW_LEVELS:
        found = [
            each
            for each in _pieces(index, (strength > level) & (apart > PARTED_MM))
            if apart[each].min() <= PARTED_MM + grid.spacing_mm.max()
            and apart[each].max() >= LEAST_REACH_MM
            and np.max(points[each] @ arch.up) >= lowest
            and each.sum() * grid.voxel_ml >= LEAST_ML
        ]
        streams = max(streams, found, key=lambda each: min(len(each), len(BRANCHES)))
    if not streams:
        return None
    # A fourth is a vertebral artery.
    streams = sorted(streams, key=lambda each: -strength[each].sum())[: len(BRANCHES)]
    places = [float(np.median(stations[each][apart[each] <= LEAST_REACH_MM])) for each in streams]
    names = _names(sorted(places), (first, last))
    owners = np.zeros(len(index), np.uint8)
    for name, number in zip(names, np.argsort(places), strict=False):
        owners[streams[number]] = LABELS[name]
    if not owners.any():
        return None
    # Each takes the slower blood around it, down to the wall.
    gaps, nearest = KDTree(points[owners > 0]).query(points)
    labels = np.zeros(grid.shape, np.uint8)
    labels[box][*index.T] = owners[owners > 0][nearest] * (gaps <= PARTED_MM + 1)
    return Vessels(grid=grid, labels=labels)


def _pieces(index: Integers, chosen: Booleans) -> list[Booleans]:
    """Of the chosen among voxels [n, 3], those that share faces."""
    image = np.zeros(index.max(axis=0, initial=0) + 1, bool)
    image[*index[chosen].T] = True
    labels, count = ndimage.label(image)
    own = labels[*index.T]
    return [own == number for number in range(1, count + 1)]


def _names(places_mm: list[float], usual_mm: tuple[float, float]) -> tuple[str, ...]:
    if len(places_mm) == len(BRANCHES):
        return BRANCHES
    usual = dict(zip(BRANCHES, np.interp([0.15, 0.55, 0.9], [0, 1], usual_mm), strict=True))
    errors = {
        names: np.abs(np.subtract([usual[name] for name in names], places_mm))
        for names in combinations(BRANCHES, len(places_mm))
    }
    best = min(errors, key=lambda names: errors[names].sum())
    return best if len(best) > 1 and errors[best].max() <= USUAL_WITHIN_MM else ()


def branch_points(vessels: Vessels, name: str, aorta: Mask) -> tuple[Floats, Floats]:
    """The RAS centres of a vessel's voxels, and how far each lies from the aorta's."""
    points = vessels.grid.to_ras(np.argwhere(vessels.voxels(name)))
    box = aorta.grid.box_around_points(points, margin_mm=PARTED_MM + aorta.grid.spacing_mm.max())
    near = aorta.grid.cropped(box).to_ras(np.argwhere(aorta.voxels[box]))
    return points, KDTree(near, balanced_tree=False).query(points)[0]


def ostium_mm(vessels: Vessels, name: str, aorta: Mask, line: Centreline) -> tuple[float, float] | None:
    """The stretch of the centreline from which a branch leaves. None if it does not reach the aorta."""
    if name not in vessels.names:
        return None
    points, apart = branch_points(vessels, name, aorta)
    voxel_mm = float(vessels.grid.spacing_mm.mean())
    if apart.min() > PARTED_MM + voxel_mm:
        return None
    start, end = np.percentile(line.station_of(points[apart <= apart.min() + OSTIUM_MM]), [5, 95])
    return float(start - voxel_mm / 2), float(end + voxel_mm / 2)


def in_order(vessels: Vessels, aorta: Mask, line: Centreline) -> Vessels:
    """Without the branches if one leaves wholly upstream of one named before it, so that a name is wrong."""
    ostia = [ostium for name in BRANCHES if (ostium := ostium_mm(vessels, name, aorta, line))]
    if all(later[1] > earlier[0] for earlier, later in combinations(ostia, 2)):
        return vessels
    return replace(vessels, labels=vessels.labels * vessels.voxels("pulmonary"))


def branch_voxels(mask: Mask, anatomy: Anatomy | None = None) -> Booleans:
    """Those of a mask of the aorta that belong to its branches."""
    found = np.zeros(mask.grid.shape, bool)
    anatomy = anatomy or find_anatomy(mask)
    if not anatomy.is_aorta:
        return found
    line, box = anatomy.centreline, mask.grid.box_around(mask.voxels)
    index = np.argwhere(mask.voxels[box])
    points = mask.grid.cropped(box).to_ras(index)
    stations = line.station_of(points)
    out = lengths(points - line.at(stations)[0]) - np.interp(stations, line.distance_mm, line.radius_mm)
    if out.max() < LEAST_STUB_MM:
        return found
    depth = ndimage.distance_transform_edt(np.pad(mask.voxels[box], 1), mask.grid.spacing_mm)[*(index + 1).T]
    branches = np.zeros(len(index), bool)
    for piece in _pieces(index, out > CLEAR_MM):
        reach = out[piece].max()
        radius = depth[piece & (out >= reach / 2)].max()
        # Near its ends the line may stray from a mask that is cut at a slant, or holds the ventricle.
        inland = LEAST_STUB_MM < np.median(stations[piece]) < line.length_mm - LEAST_STUB_MM
        if inland and reach >= max(LEAST_STUB_MM, LEAST_RADII_LONG * radius) and radius <= WIDEST_RADIUS_MM:
            branches |= piece
    if branches.any():
        gaps = KDTree(points[branches]).query(points, distance_upper_bound=2 * CLEAR_MM)[0]
        found[box][*index[np.isfinite(gaps) & (out > 0)].T] = True
    return found


def without_branches(mask: Mask, anatomy: Anatomy | None = None) -> Mask:
    """The mask itself, if it has none."""
    branches = branch_voxels(mask, anatomy)
    if not branches.any():
        return mask
    frames = None if mask.every_frame is None else mask.every_frame & ~branches
    return replace(mask, voxels=mask.voxels & ~branches, every_frame=frames)
