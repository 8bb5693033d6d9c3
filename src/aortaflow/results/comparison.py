"""The same measurements on a ground truth's wall, and how far ours are from them."""

from dataclasses import asdict, replace

import numpy as np
from scipy.spatial import KDTree

from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.haemodynamics.wall_maps import Surface, named_maps
from aortaflow.results.agreement import compare
from aortaflow.results.regions import WallResult


def compared(ours: WallResult, truth: WallResult, drawn: Mask | None = None) -> WallResult:
    """Our wall with the truth's figures, differences and distances. `drawn` may have branches."""
    if ours.shear.estimator != truth.shear.estimator:
        raise InputError("The ground truth's WSS is by another estimator. Analyse it again, on this exam.")
    agreement = compare(ours.mask, drawn or truth.mask, truth.anatomy)
    our_peaks, true_peaks = parabola_peaks(ours), parabola_peaks(truth)
    parts = {}
    for name, mine in ours.parts.items():
        theirs = truth.parts[name]
        parts[name] = replace(
            mine,
            **(asdict(agreement[name]) if name in agreement else {}),
            truth_wss_mean_pa=theirs.wss_mean_pa,
            truth_wss_max_pa=theirs.wss_max_pa,
            wss_mean_difference_pa=difference(mine.wss_mean_pa, theirs.wss_mean_pa),
            wss_max_difference_pa=difference(mine.wss_max_pa, theirs.wss_max_pa),
            parabola_wss_max_pa=our_peaks.get(name),
            parabola_truth_wss_max_pa=true_peaks.get(name),
            parabola_wss_max_difference_pa=difference(our_peaks.get(name), true_peaks.get(name)),
        )
    return replace(ours, surface=with_truth_maps(ours.surface, truth), parts=parts)


def difference(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else abs(first - second)


def parabola_peaks(measured: WallResult) -> dict[str, float]:
    """Each region's maximum WSS by the paper's estimator, which does not hide where the contour lies."""
    shear, parts = measured.shear, measured.surface.parts
    assert shear.parabola_pa is not None
    peaks = shear.parabola_pa[:, shear.is_wall].max(axis=0)
    names = measured.anatomy.spans_mm | measured.anatomy.segment_parts_mm
    return {name: float(peaks[parts[name]].max()) for name in names if parts[name].any()}


def with_truth_maps(surface: Surface, truth: WallResult) -> Surface:
    """Each point is paired with the nearest point of the truth's wall."""
    _, nearest = KDTree(truth.surface.points).query(surface.points)
    true_wss = truth.surface.maps["WSS"].values[:, nearest]
    maps = named_maps(
        TruthWSS=true_wss,
        WSSDifference=surface.maps["WSS"].values - true_wss,
        SurfaceDistance=distances_mm(surface, truth.wall),
    )
    return replace(surface, maps=surface.maps | maps)


def distances_mm(surface: Surface, wall: Wall) -> np.ndarray:
    """To the wall as small discs about its points, so that the spacing of those points adds nothing."""
    apart, nearest = KDTree(wall.points).query(surface.points)
    across = np.vecdot(surface.points - wall.points[nearest], wall.normals[nearest])
    along = np.sqrt(np.maximum(apart**2 - across**2, 0))
    return np.hypot(across, np.maximum(along - np.sqrt(wall.areas_mm2.mean()), 0))
