"""Velocity aliasing: phase unwrapping of velocities that passed the VENC, by graph cuts.

Values here are in VENCs, so a wrap is a step of 2. Whole regions are moved by that step where doing so
lowers Σ w (x − x')² over neighbours in space and time. The best such move is a minimum cut (Bioucas-Dias and
Valadão, IEEE Transactions on Image Processing, 2007). It is only sought around jumps, by rules of our own:
data without jumps is never touched.
"""

from dataclasses import dataclass, field

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.voxel_graph import IN_SPACE, Lattice, connected_pieces, min_cut
from aortaflow.corrections.directions import ORDERS, named_axes, nearest_order, signed_permutation

# Smooth flow that passes the VENC jumps by nearly 2; a jet at the VENC beside its backflow, by under 1.5.
CLEAR_JUMP = 1.5
SUSPECT_JUMP = 1.2
FLOW_STEP = 0.25  # the usual difference between neighbours; noise below it hardly lowers their weight
NOISIEST_WITNESS = 0.25  # a jump at a noisier voxel, as at the lung's edge, proves nothing
NOISIEST_LONE = 0.15  # likewise, for a voxel that would be moved alone
SPEED_PRIOR = 0.03  # of two equally smooth fields, the slower is the likelier
CANDIDATE_BELOW = -0.2  # wrapped values up to 1.8 lie below it; faster cores follow in the next round
MAX_NEW_ROUGHNESS = 0.5  # per edge in space around a moved region; cutting through smooth flow costs 1
MAX_ROUNDS = 4

# Wrapped velocities in and around the vessels: along which axes they wrap, and their repair.
ROUNDING = 1.01  # of the VENC: what quantisation and a header's rounded directions can add
IMPOSSIBLE = 1.3  # of the VENC: more than noise or an offset, added after the scan, explains
STRAY_SHARE = 0.01  # of the fastest samples


def unwrap_component(values: Floats, noise: Floats, lattice: Lattice) -> tuple[Integers, Booleans]:
    """The turns [t, n] to add to values [t, n] of noise [n], and where jumps remain after that.

    A voxel of no noise is known to be at rest, and is never moved.
    """
    flat = values.flatten()
    turns = np.zeros(len(flat), np.int8)
    for _ in range(MAX_ROUNDS):
        moves = 0
        for sign in (1, -1):
            moved = _nodes_to_raise(sign * flat, noise, lattice)
            flat[moved] += 2 * sign
            turns[moved] += sign
            moves += len(moved)
        if not moves:
            break
    return turns.reshape(values.shape), at_jumps(flat.reshape(values.shape), noise, lattice)


def at_jumps(values: Floats, noise: Floats, lattice: Lattice) -> Booleans:
    """Which of the values [t, n] lie on either side of a clear jump."""
    found = np.zeros(values.size, bool)
    for sign in (1, -1):
        found[_below_jumps(sign * values.ravel(), noise, lattice, CLEAR_JUMP)] = True
    return found.reshape(values.shape)


def _below_jumps(values: Floats, noise: Floats, lattice: Lattice, jump: float) -> Integers:
    """The nodes that lie `jump` below a neighbour, and their noise besides."""
    fast = np.flatnonzero(np.abs(values) > jump / 2)
    around = lattice.neighbours(fast)
    rises = values[around] - values[fast, None]
    rows, columns = np.nonzero(np.abs(rises) > jump)
    low = np.where(rises[rows, columns] > 0, fast[rows], around[rows, columns])
    doubt = np.maximum(noise[fast[rows] % lattice.count], noise[around[rows, columns] % lattice.count])
    return np.unique(low[(np.abs(rises[rows, columns]) > jump + doubt) & (doubt < NOISIEST_WITNESS)])


def _candidates(values: Floats, seeds: Integers, lattice: Lattice) -> Integers:
    """The seeds, the flow stored as negative that is connected to them, and one layer more."""
    taken = np.zeros(len(values), bool)
    taken[seeds] = True
    front = seeds
    while len(front):
        around = lattice.neighbours(front)
        near = np.unique(around[~taken[around] & (values[around] < values[front, None] + 1)])
        taken[near] = True
        front = near[(values[near] + 1) % 2 - 1 < CANDIDATE_BELOW]
    return np.flatnonzero(taken)


def _nodes_to_raise(values: Floats, noise: Floats, lattice: Lattice) -> Integers:
    seeds = _below_jumps(values, noise, lattice, SUSPECT_JUMP)
    if not len(seeds):
        return seeds
    nodes = _candidates(values, seeds, lattice)
    nodes = nodes[noise[nodes % lattice.count] > 0]
    if not len(nodes):
        return nodes
    around, places = _neighbours_among(nodes, lattice)
    own_noise = noise[nodes % lattice.count]
    spread = np.square(own_noise[:, None]) + np.square(noise[around % lattice.count])
    weights = (around != nodes[:, None]) / (1 + spread / FLOW_STEP**2)
    # Raising a node alone changes w d² by 4 w (1 + d). The part of d past ±1 goes to the node, so that no
    # edge costs less than nothing.
    steps = values[nodes, None] - values[around]
    within = np.clip(steps, -1, 1)
    free = places >= 0
    costs = np.sum(weights * np.where(free, steps - within, 1 + steps), axis=1)
    costs += SPEED_PRIOR * (1 + values[nodes])
    edges = free & (weights > 0)
    chosen = min_cut(costs, np.nonzero(edges)[0], places[edges], (weights * (1 + within))[edges])
    return _credible_regions(nodes[chosen], steps[chosen], own_noise[chosen], lattice)


def _credible_regions(nodes: Integers, steps: Floats, noise: Floats, lattice: Lattice) -> Integers:
    """Those connected regions that end a clear jump and cut no new one through smooth flow."""
    if not len(nodes):
        return nodes
    places = _neighbours_among(nodes, lattice)[1]
    inner = places >= 0
    pieces = connected_pieces(len(nodes), np.nonzero(inner)[0], places[inner])
    credible = noise < np.minimum(NOISIEST_LONE * np.sqrt(np.bincount(pieces))[pieces], NOISIEST_WITNESS)
    clear = (
        np.bincount(pieces, credible & np.any(~inner & (steps < -CLEAR_JUMP - noise[:, None]), axis=1)) > 0
    )
    roughness = np.bincount(pieces, np.sum((~inner * (1 + steps - MAX_NEW_ROUGHNESS))[:, IN_SPACE], axis=1))
    return nodes[(clear & (roughness <= 0))[pieces]]


def _neighbours_among(nodes: Integers, lattice: Lattice) -> tuple[Integers, Integers]:
    """The neighbours of sorted nodes, and their places among those nodes or -1."""
    around = lattice.neighbours(nodes)
    places = np.minimum(np.searchsorted(nodes, around.T).T, len(nodes) - 1)
    return around, np.where(nodes[places] == around, places, -1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Wraps:
    encoding: Floats  # rows are the axes along which the data wraps
    skipped: str = ""  # why they were not sought
    frames: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    voxels: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # among the region's
    changes: Floats = field(default_factory=lambda: np.zeros((0, 3), np.float32))  # RAS, to be added
    left: int = 0


def find_wraps(exam: Exam, region: Booleans, stored: Floats, noise: Floats, vessels: Booleans) -> Wraps:
    """The wraps among the region's velocities [t, n, 3] as stored; `noise` and `vessels` are [n]."""
    if exam.venc_mm_s is None:
        return Wraps(encoding=exam.encoding, skipped="the VENC is unknown")
    venc = np.asarray(exam.venc_mm_s, float)
    squared = squared_lengths(stored)
    if not np.any(squared > (SUSPECT_JUMP / 2 * venc.min()) ** 2):
        return Wraps(encoding=exam.encoding)
    fast = stored[(squared > (0.9 * venc.min()) ** 2) & vessels]
    encoding = _wrapping_axes(exam, fast, venc)
    if _share_beyond(fast, encoding, IMPOSSIBLE * venc) > STRAY_SHARE:
        reason = "velocities far exceed the VENC, so either it is wrong or they were unwrapped before"
        return Wraps(encoding=encoding, skipped=reason)
    lattice = Lattice(region, exam.frames)
    turns, left = zip(
        *(
            unwrap_component(stored @ (axis / limit).astype(np.float32), noise / np.float32(limit), lattice)
            for axis, limit in zip(encoding, venc, strict=True)
        ),
        strict=True,
    )
    frames, voxels = np.nonzero(turns[0] | turns[1] | turns[2])
    steps = np.stack([each[frames, voxels] for each in turns], axis=1) * 2 * venc
    return Wraps(
        encoding=encoding,
        frames=frames,
        voxels=voxels,
        changes=(steps @ np.linalg.inv(encoding).T).astype(np.float32),
        left=int(np.count_nonzero((left[0] | left[1] | left[2]) & vessels)),
    )


def _wrapping_axes(exam: Exam, fast: Floats, venc: Floats) -> Floats:
    """The files' axes, unless the data passes the VENC along those and keeps within it along others.

    A phase cannot pass the VENC along the true axes, and files that hold vectors often omit them.
    """
    if not _share_beyond(fast, exam.encoding, ROUNDING * venc):
        return exam.encoding
    fast = fast[:: 1 + len(fast) // 5000]
    slab = named_axes(exam)["slab"]
    # Components may also have been mixed up along the patient's axes after the scan, or along the slab's.
    turns = [signed_permutation(order) for order in ORDERS]
    for axes in (slab, np.eye(3), *(slab @ each for each in turns), *(slab.T @ e @ slab for e in turns)):
        if np.abs(fast @ axes.T).max() <= ROUNDING * venc.max():
            ordered = nearest_order(axes, exam.encoding)
            if not _share_beyond(fast, ordered, ROUNDING * venc):
                return ordered
    return exam.encoding


def _share_beyond(velocities: Floats, axes: Floats, limits: Floats) -> float:
    return np.count_nonzero(np.any(np.abs(velocities @ axes.T) > limits, axis=1)) / max(len(velocities), 1)
