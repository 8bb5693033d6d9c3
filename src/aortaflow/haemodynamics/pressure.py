"""Relative pressure, from the Navier–Stokes equations by virtual work.

Marlevi et al. (Scientific Reports, 2019) find one drop by weighting the momentum equation with a virtual
flow that has no divergence and is at rest on the wall, where the measurement is worst. Here the virtual
flows are k∇φ, with k the lumen's Poiseuille profile. Least squares weighted by k (as weighted by noise in
Zhang et al., IEEE Transactions on Medical Imaging, 2020) then gives every such drop at once.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.voxel_graph import connected_pieces
from aortaflow.haemodynamics.blood import DENSITY_KG_M3, PA_PER_MMHG, SPREAD_IN_A_VOXEL, Blood, untimed

# These two were chosen on solved flows. The first is 1/12 for a steady change, but frames also hide eddies.
SPREAD_IN_A_FRAME = 1 / 3
# From ∇·(vv) at 0 to v·∇v at 1, whose errors are opposite where the voxels show a false divergence.
ADVECTIVE_SHARE = 0.75
# A section's mean weights the voxels by a Gaussian this wide, which leaves no gap between their planes.
SECTION_SIGMA_VOXELS = 0.5
# Pressure is 0 this far past the start: the first sections are cut at a slant, or hold leaflets.
REFERENCE_MM = 5.0
# The solver's coarse level has about this many blocks, whose equations are solved exactly.
BLOCKS = 2500
# Leaves an error of about a hundredth of a mmHg.
TOLERANCE = 1e-3


@dataclass(frozen=True, kw_only=True, eq=False)
class Pressure:
    """In mmHg, relative to the start of the vessel in each frame. NaN in a loose piece of the mask."""

    voxels_mmhg: Floats = field(repr=False)  # [t, n], on the lumen's list; the rim repeats the mask
    sections_mmhg: Floats = field(repr=False)  # [t, m], the mean over the section at each centreline point
    distance_mm: Floats = field(repr=False)  # [m]
    frames_in_beat: int | None = None  # those past the RR count for no peak

    def at(self, distance_mm: float) -> Floats | None:
        """[t], in the section so far along the centreline."""
        curve = np.array([np.interp(distance_mm, self.distance_mm, row) for row in self.sections_mmhg])
        return curve if np.isfinite(curve).all() else None

    def drop(self, start_mm: float, end_mm: float, ejection: Floats | None) -> "PressureDrop | None":
        """`ejection` has the frames' weights in the mean."""
        start, end = self.at(start_mm), self.at(end_mm)
        if start is None or end is None:
            return None
        return PressureDrop(
            start_mm=start_mm,
            end_mm=end_mm,
            peak_drop_mmhg=float((start - end)[: self.frames_in_beat].max()),
            mean_drop_mmhg=None if ejection is None else float(ejection @ (start - end)),
            drop_mmhg=start - end,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class PressureDrop:
    """The pressure at the start minus that at the end."""

    start_mm: float
    end_mm: float
    peak_drop_mmhg: float
    mean_drop_mmhg: float | None  # over ejection
    drop_mmhg: Floats = field(repr=False)  # [t]


def relative_pressure(blood: Blood, viscosity_cp: float, start_mm: float = 0.0) -> Pressure | None:
    """None if the frames have no times. `start_mm` is where on the centreline the vessel starts."""
    if untimed(blood.cycle):
        return None
    solved = largest_piece(blood)
    rows, own = np.cumsum(solved) - 1, np.arange(len(solved))
    after = blood.neighbours[..., 1].T
    axis, first = np.nonzero(solved & solved[after] & (after != own))
    if not len(first):
        return None
    pairs = rows[np.column_stack([first, after[axis, first]])]
    change = sparse.csr_array(
        (np.tile(np.array([-1, 1], np.float32), len(pairs)), pairs.ravel(), 2 * np.arange(len(pairs) + 1))
    )
    per_mm2 = (blood.lumen.grid.spacing_mm**-2).astype(np.float32)
    weights = poiseuille_profile(change, per_mm2, axis)[pairs].mean(axis=1) * per_mm2[axis]
    rises = pressure_rises_mmhg(blood, viscosity_cp)[axis, first]
    field = integrated(change, weights, rises, blood.lumen.index[solved])
    sections = section_means(blood, solved, field)
    known = np.flatnonzero(np.isfinite(sections[:, 0]))
    distance_mm = blood.centreline.distance_mm
    zero = sections[known[np.abs(distance_mm[known] - start_mm - REFERENCE_MM).argmin()]]
    return Pressure(
        voxels_mmhg=np.ascontiguousarray((with_rim(blood, solved, field) - zero).T),
        sections_mmhg=np.ascontiguousarray((sections - zero).T),
        distance_mm=distance_mm,
        frames_in_beat=int(np.count_nonzero(blood.cycle.shares)),
    )


def pressure_rises_mmhg(blood: Blood, viscosity_cp: float) -> Floats:
    """[axis, n, t]: from each voxel to the next along each array axis, by the momentum equation."""
    steps_m = (blood.lumen.grid.steps / 1000).astype(np.float32)
    spacing_m = np.linalg.norm(steps_m, axis=1)
    velocity = np.tensordot(steps_m / spacing_m[:, None], blood.velocity_m_s, 1)
    acceleration = velocity @ blood.rate_per_s
    flux = momentum_flux(blood, velocity, acceleration)
    slopes = [
        each / np.float32(step) for each, step in zip(blood.differences, spacing_m * blood.zoom, strict=True)
    ]
    divergence = sum(slope @ part for slope, part in zip(slopes, velocity, strict=True))
    rises = np.empty_like(velocity)
    for axis, rise in enumerate(rises):
        force = acceleration[axis] - ADVECTIVE_SHARE * velocity[axis] * divergence
        for other, (before, after) in enumerate(blood.neighbours.transpose(1, 2, 0)):
            bend = velocity[axis][before] + velocity[axis][after] - 2 * velocity[axis]
            force -= np.float32(viscosity_cp / 1000 / DENSITY_KG_M3 / spacing_m[other] ** 2) * bend
            if other != axis:
                force += slopes[other] @ flux[frozenset((axis, other))]
        after, along = blood.neighbours[:, axis, 1], flux[frozenset((axis,))]
        rise[...] = (force + force[after]) * (spacing_m[axis] / 2) + along[after] - along
    return rises * (-DENSITY_KG_M3 / PA_PER_MMHG)


def momentum_flux(blood: Blood, velocity: Floats, acceleration: Floats) -> dict[frozenset[int], Floats]:
    """The mean of each product of two components over a voxel and a frame, by the pair of their axes."""
    assert blood.cycle.acquired_step_ms is not None
    in_space = [[difference @ part for part in velocity] for difference in blood.differences]
    in_time = acceleration * (blood.cycle.acquired_step_ms / 1000)
    return {
        frozenset((a, b)): velocity[a] * velocity[b]
        + SPREAD_IN_A_VOXEL * sum(each[a] * each[b] for each in in_space)
        + SPREAD_IN_A_FRAME * in_time[a] * in_time[b]
        for a in range(3)
        for b in range(a, 3)
    }


def largest_piece(blood: Blood) -> Booleans:
    inside, after = blood.lumen.inside, blood.neighbours[..., 1]
    first, axis = np.nonzero(inside[:, None] & inside[after])
    piece = connected_pieces(len(inside), first, after[first, axis])
    return piece == np.bincount(piece[inside]).argmax()


def poiseuille_profile(change: sparse.csr_array, per_mm2: Floats, axis: Integers) -> Floats:
    """k with ∇²k = −1 and k = 0 on the wall, which lies half a voxel past the last."""
    laplacian = change.T @ sparse.diags_array(per_mm2[axis]) @ change
    laplacian += sparse.diags_array(2 * (2 * per_mm2.sum() - laplacian.diagonal()))
    return cg(laplacian, np.ones(laplacian.shape[0], np.float32), rtol=0.01)[0]


def integrated(change: sparse.csr_array, weights: Floats, rises: Floats, index: Integers) -> Floats:
    """[n, t]: the field whose changes best match the rises, by conjugate gradients on two levels."""
    weighted = sparse.csr_array(change.T @ sparse.diags_array(weights))
    matrix, wanted = weighted @ change, weighted @ rises
    count, size = len(wanted), wanted.size
    side = max(round(np.cbrt(count / BLOCKS)), 2)
    block = np.unique(np.ravel_multi_index(index.T // side, index.max(axis=0) + 1), return_inverse=True)[1]
    spread = sparse.csr_array((np.ones(count, np.float32), block, np.arange(count + 1)))
    coarse = sparse.csc_array(spread.T @ matrix @ spread, dtype=float)
    coarse[0, 0] += weights.max()  # only differences are known, so one block is held
    factors = splu(coarse, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = 1 / matrix.diagonal()[:, None]

    def guess(flat: Floats) -> Floats:
        residual = flat.reshape(count, -1)
        return (inverse * residual + factors.solve(spread.T @ residual).astype(np.float32)[block]).ravel()

    product = LinearOperator(
        (size, size), lambda flat: (matrix @ flat.reshape(count, -1)).ravel(), dtype="f4"
    )
    helper = LinearOperator((size, size), guess, dtype="f4")
    return cg(product, wanted.ravel(), rtol=TOLERANCE, M=helper, maxiter=300)[0].reshape(count, -1)


def section_means(blood: Blood, solved: Booleans, field: Floats) -> Floats:
    """[m, t], at the centreline's points."""
    distance_mm = blood.centreline.distance_mm
    nearest = np.rint(np.interp(blood.stations_mm[solved], distance_mm, np.arange(len(distance_mm)))).astype(
        int
    )
    bins = sparse.csc_array(
        (np.ones(len(field), np.float32), nearest, np.arange(len(field) + 1)), (len(distance_mm), len(field))
    )
    sigma_mm = SECTION_SIGMA_VOXELS * blood.lumen.grid.spacing_mm.max()
    weights = np.exp(-0.5 * (np.subtract.outer(distance_mm, distance_mm) / sigma_mm) ** 2)
    total = weights @ bins.sum(axis=1)
    return (weights @ (bins @ field) / np.where(total > 1e-6, total, np.nan)[:, None]).astype(np.float32)


def with_rim(blood: Blood, solved: Booleans, field: Floats) -> Floats:
    """[n, t]. A voxel of the rim, which is at most two steps away, takes the mean of its known neighbours."""
    values, known = np.zeros((len(solved), field.shape[1]), np.float32), solved.copy()
    values[solved] = field
    for _ in range(2):
        beside = blood.neighbour_sum @ known
        new = ~known & (beside > 0)
        values[new] = blood.neighbour_sum[new] @ values / beside[new, None]
        known |= new
    values[~known] = np.nan
    return values
