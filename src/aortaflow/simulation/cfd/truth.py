"""A solution's WSS at the points of a wall drawn on its exam."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.geometry import lengths
from aortaflow.haemodynamics.wss.patches import normalised, summed

# An exam cannot place WSS more finely, and the solver's own moves by a fifth from mesh to mesh.
PATCH_MM = 5.0
# The solution's inlet and outlet are not physical.
ENDS_MM = 10.0


@dataclass(frozen=True, eq=False)
class TrueShear:
    """Means over a patch around the solution's nearest face."""

    magnitude_pa: Floats  # [point, t]
    vectors_pa: Floats  # [point, t, RAS]
    scored: Booleans  # [point]: away from the ends
    gap_mm: Floats  # [point]: to that face


def true_shear(answers: Mapping[str, Floats], points: Floats) -> TrueShear:
    faces, along = KDTree(answers["wall_ras_mm"]), answers["wall_distance_mm"]
    gap, nearest = faces.query(points)
    pairs = KDTree(faces.data[nearest]).sparse_distance_matrix(faces, PATCH_MM / 2, output_type="ndarray")
    areas = answers["area_mm2"][pairs["j"]].astype(np.float32)
    weights = normalised(sparse.csr_array((areas, (pairs["i"], pairs["j"])), shape=(len(points), faces.n)))
    vectors = answers["wss_pa"].astype(np.float32).swapaxes(0, 1)
    scored = (along[nearest] > ENDS_MM) & (along[nearest] < along.max() - ENDS_MM)
    return TrueShear(summed(weights, lengths(vectors)), summed(weights, vectors), scored, gap)
