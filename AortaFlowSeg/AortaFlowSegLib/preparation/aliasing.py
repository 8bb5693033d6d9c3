"""Wrapped velocities in and around the vessels: along which axes they wrap, and their repair."""

from dataclasses import dataclass, field

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.geometry import squared_lengths
from AortaFlowSegLib.preparation.lattice import Lattice
from AortaFlowSegLib.preparation.mappings import ORDERS, named_axes, nearest_order, signed_permutation
from AortaFlowSegLib.preparation.unwrapping import SUSPECT_JUMP, unwrap_component

ROUNDING = 1.01  # of the VENC: what quantisation and a header's rounded directions can add
IMPOSSIBLE = 1.3  # of the VENC: more than noise or an offset, added after the scan, explains
STRAY_SHARE = 0.01  # of the fastest samples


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
