"""Neighbourhoods on the wall, and sites that stand for its points."""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from aortaflow.anatomy.wall_surface import Motion, Wall
from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import Grid

REACH_SIGMAS = 2.4
TINY = 1e-9
# Lengths in this package are in voxels of the exam, taken to be no finer than this.
FINEST_VOXEL_MM = 1.0
# Fat may outshine blood; beyond this it is a coil or an artefact.
BRIGHTEST = 1.5

Patches: TypeAlias = sparse.csr_array


def voxel_size_mm(grid: Grid) -> float:
    return max(float(np.cbrt(1000 * grid.voxel_ml)), FINEST_VOXEL_MM)


def patches(centres: Floats, members: Floats, sigma_mm: float) -> Patches:
    """Gaussian weights [centre, member], lowered so that they reach zero without a step."""
    first, second = (KDTree(points, balanced_tree=False) for points in (centres, members))
    pairs = first.sparse_distance_matrix(second, REACH_SIGMAS * sigma_mm, output_type="ndarray")
    bell = np.exp(-((pairs["v"] / sigma_mm).astype(np.float32) ** 2) / 2)
    weights = np.maximum(bell - np.float32(np.exp(-(REACH_SIGMAS**2) / 2)), 0)
    at = pairs["i"].astype(np.int32), pairs["j"].astype(np.int32)
    return sparse.coo_array((weights, at), shape=(len(centres), len(members))).tocsr()


def normalised(weights: Patches) -> Patches:
    """Scaled so that each centre's weights add up to 1, unless it has none."""
    weights = weights.tocsr()
    totals = np.repeat(weights.sum(axis=1) + TINY, np.diff(weights.indptr))
    return sparse.csr_array((weights.data / totals, weights.indices, weights.indptr), shape=weights.shape)


def summed(weights: Patches, values: np.ndarray) -> np.ndarray:
    """[member, ...] to [centre, ...]. Complex values go through as pairs of reals, which is quicker."""
    columns = np.ascontiguousarray(values).reshape(len(values), int(np.prod(values.shape[1:])))
    sums = (weights @ columns.view(columns.real.dtype)).view(columns.dtype)
    return sums.reshape(weights.shape[0], *values.shape[1:])


def averaged(weights: Patches, values: Floats, trust: Floats | None = None) -> Floats:
    """[member] to [centre]; 0 for an empty patch."""
    trust = np.ones_like(values) if trust is None else trust
    return (weights @ (trust * values)) / (weights @ trust + TINY)


def spread_out(points: Floats, grid: Grid, spacing_mm: float) -> Integers:
    """One of the points from each cell of a lattice that turns with the grid."""
    # A mesh's points have whole indices, which the odd offset keeps off the cells' borders.
    cells = np.floor(grid.to_index(points) * grid.spacing_mm / spacing_mm + 0.37).astype(int)
    cells -= cells.min(axis=0, initial=0)
    return np.unique(
        np.ravel_multi_index(tuple(cells.T), cells.max(axis=0, initial=0) + 1), return_index=True
    )[1]


def thinned(wall: Wall, motion: Motion | None, grid: Grid, spacing_mm: float) -> tuple[Wall, Motion | None]:
    """Some of a wall's points, about so far apart, without triangles."""
    kinds = np.flatnonzero(wall.is_wall), np.flatnonzero(~wall.is_wall)
    kept = np.concatenate([each[spread_out(wall.points[each], grid, spacing_mm)] for each in kinds])
    few = Wall(
        wall.points[kept], wall.triangles[:0], wall.normals[kept], wall.areas_mm2[kept], wall.is_wall[kept]
    )
    return few, motion and Motion(motion.displacement[:, kept], motion.velocity[:, kept])
