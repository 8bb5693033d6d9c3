"""Weighted sums over neighbourhoods of the wall, as sparse matrices that all frames share."""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowSegLib.grid import Grid

REACH_SIGMAS = 2.4
TINY = 1e-9

Patches: TypeAlias = sparse.csr_array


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


def spread_out(points: Floats, grid: Grid, spacing_mm: float) -> Integers:
    """One of the points from each cell of a lattice that turns with the grid."""
    # A mesh's points have whole indices, which the odd offset keeps off the cells' borders.
    cells = np.floor(grid.to_index(points) * grid.spacing_mm / spacing_mm + 0.37)
    return np.unique(cells, axis=0, return_index=True)[1]


def summed(weights: Patches, values: np.ndarray) -> np.ndarray:
    """[member, ...] to [centre, ...]. Complex values go through as pairs of reals, which is quicker."""
    columns = np.ascontiguousarray(values).reshape(len(values), int(np.prod(values.shape[1:])))
    sums = (weights @ columns.view(columns.real.dtype)).view(columns.dtype)
    return sums.reshape(weights.shape[0], *values.shape[1:])


def averaged(weights: Patches, values: Floats, trust: Floats | None = None) -> Floats:
    """[member] to [centre]; 0 for an empty patch."""
    trust = np.ones_like(values) if trust is None else trust
    return (weights @ (trust * values)) / (weights @ trust + TINY)


def energy(vectors: np.ndarray) -> Floats:
    """The sum of squared magnitudes over all axes but the first."""
    parts = np.ascontiguousarray(vectors).reshape(len(vectors), -1).view(vectors.real.dtype)
    return np.einsum("vx,vx->v", parts, parts)
