"""Where the flow comes to rest, measured from a contour, in patches along and around the vessel.

A method of our own. Magnitude times velocity falls to nothing at the wall with or without contrast agent,
whereas the magnitude's own edge may be missing, or lie beyond the wall.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, sparse

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import squared_lengths
from aortaflow.core.sampling import Sampler, series_at
from aortaflow.corrections.prepared import Prepared
from aortaflow.corrections.velocity_statistics import sample_of
from aortaflow.haemodynamics.wall_coordinates import along_and_around
from aortaflow.results.regions import WallResult

STRETCH_MM, SECTORS = 15.0, 8
MOST_RAYS, FEWEST_RAYS = 5000, 3  # of a wall, and of a patch
# Along the outward normal, in acquired voxels.
STEPS_PER_VOXEL = 2
DEPTHS = np.arange(-4.5, 4.1, 1 / STEPS_PER_VOXEL)
IN_BLOOD = (DEPTHS >= -3.5) & (DEPTHS <= -1.5)
REACH = 3.0
# A first guess of the wall: of the flow's fall over the two voxels about it, the outer voxel has this share.
OUTER_SHARE = 0.27
# The guess is refined by boundary layers 1 − exp(−d/δ), blurred by the images. All are in voxels.
WINDOW, NUDGES = np.arange(-2.5, 1.6, 0.5), np.arange(-1.2, 1.01, 0.1)
LAYERS, BLURS = (0.3, 0.6, 1.0, 2.0, 8.0), np.arange(0.45, 1.11, 0.05)
LEAST_FALL = 0.12  # of the profile's top
# Of the vessels' usual flow. Moving tissue and what is left of the background phase stay under it.
STILL = 0.12
SLOW_LAYER = 0.7  # around a jet, blood too slow to be seen may lie this many voxels deep
LEAST_CONTRAST = 0.08  # of an edge in the magnitude
EDGE_DOUBT = 0.3  # in voxels, of such an edge
FEWEST_PAIRS = 3  # of opposite sectors
MOSTLY = 0.6


@dataclass(frozen=True, eq=False)
class WallPosition:
    """Arrays are [stretch, sector]."""

    voxel_mm: float
    offsets: Floats  # in voxels, outward from the contour to the wall; NaN where the images do not tell
    reaches: Floats  # the same, or farther where the magnitude shows slow blood around a jet
    still: Booleans  # no blood flows within the contour

    @classmethod
    def of(cls, measured: WallResult, prepared: Prepared, jets_end_mm: float) -> Self:
        """The valve's jet may reach `jets_end_mm` along the mask's own centreline."""
        exam, surface = prepared.exam, measured.surface
        voxel_mm = float(exam.resolution_mm.mean())
        some = sample_of(np.ones(len(surface.points), bool), MOST_RAYS)
        points, normals = surface.points[some], surface.normals[some]
        distance, angle = along_and_around(measured.centreline, points)
        shape = (int(measured.centreline.length_mm // STRETCH_MM) + 1, SECTORS)
        sector = ((angle + 180) / 360 * SECTORS).astype(int) % SECTORS
        patches = np.ravel_multi_index(((distance // STRETCH_MM).astype(int), sector), shape, "clip")
        rays = points[:, None] + voxel_mm * DEPTHS[:, None] * normals[:, None]
        # Past the slab's edge the last voxel repeats, which would look like flow that goes on.
        seen = exam.grid.contains(points + 1.5 * voxel_mm * normals)
        counts = np.bincount(patches[seen], minlength=np.prod(shape))
        flow, magnitude = _patch_means(exam, rays[seen], patches[seen], counts)

        # Flow counts as far as it keeps the direction and rhythm of the blood within: a neighbour's does not.
        blood = flow[:, :, IN_BLOOD].mean(axis=2)
        profiles = np.einsum("tpdc,tpc->pd", flow, blood)
        brightness = magnitude[:, IN_BLOOD].mean(axis=1)
        unseen = counts < FEWEST_RAYS
        still = np.sqrt(squared_lengths(blood).mean(axis=0)) <= STILL * _usual_speed(prepared) * brightness
        flowing = ~still & ~unseen
        feet = np.full(len(counts), -REACH)
        feet[flowing] = _refined(profiles[flowing], _feet(profiles[flowing]))

        # Slow blood may reach past the last visible flow, up to the magnitude's edge.
        # A vessel's wall may be as bright as its blood, so that edge is judged by where it usually lies.
        edges = _magnitude_edges(magnitude)
        apart = (edges - feet)[flowing & (np.abs(edges - feet) < REACH / 2)]
        edges -= np.median(apart) if len(apart) else 0
        jets = np.repeat(np.arange(shape[0]) * STRETCH_MM < jets_end_mm, SECTORS)
        slow_blood = np.fmax(feet + SLOW_LAYER * (jets & np.isnan(edges)), edges)
        offsets = np.where(unseen, np.nan, np.maximum(feet, np.minimum(slow_blood, 0)))
        # Outside the contour a bright neighbour can pass for slow blood, so there it counts only all round.
        reaches = np.where(jets & flowing, np.fmax(offsets, edges - EDGE_DOUBT), offsets)
        return cls(voxel_mm, *(each.reshape(shape) for each in (offsets, reaches, still & ~unseen)))

    def size_and_shift(self) -> tuple[Floats, Floats]:
        """Per stretch, in voxels: how much wider the vessel's radius is, and how far its centre is aside."""
        widths, sideways = np.add(*_opposite(self.reaches)), np.subtract(*_opposite(self.offsets))
        size = np.ma.median(widths / 2, axis=1).filled(np.nan)
        directions = np.exp(2j * np.pi * np.arange(SECTORS // 2) / SECTORS)
        shift = np.abs(sideways.filled(0) @ directions) * 2 / SECTORS
        enough = widths.count(axis=1) >= FEWEST_PAIRS
        # Either end may be a slanted cut, or the outflow tract.
        enough[[0, -1]] &= len(enough) < 3
        return np.where(enough, size, np.nan), np.where(enough, shift, np.nan)

    def off_vessel(self) -> Booleans:
        """The stretches that have, with their neighbours, still tissue under most of the contour."""
        still, seen = (
            ndimage.convolve1d(each.sum(axis=1), [1, 1, 1])
            for each in (self.still, np.isfinite(self.offsets))
        )
        return still > MOSTLY * seen


def _opposite(values: Floats) -> list[Any]:
    """The sectors of each half of the wall, as medians of three stretches, masked where there is none."""
    padded = np.pad(values, ((1, 1), (0, 0)), constant_values=np.nan)
    medians = np.ma.median(np.ma.masked_invalid(sliding_window_view(padded, 3, axis=0)), axis=-1)
    return [medians[:, : SECTORS // 2], medians[:, SECTORS // 2 :]]


def _patch_means(exam: Exam, rays: Floats, patches: Integers, counts: Integers) -> tuple[Floats, Floats]:
    """Magnitude times velocity [t, patch, depth, 3], and the beat's mean magnitude [patch, depth]."""
    rows = (patches[:, None] * len(DEPTHS) + np.arange(len(DEPTHS))).ravel()
    shares = np.repeat(1 / counts[patches], len(DEPTHS)).astype(np.float32)
    means = sparse.csr_array((shares, (rows, np.arange(len(rows)))), (len(counts) * len(DEPTHS), len(rows)))
    weights = means @ Sampler(exam.grid, rays).weights_of(np.arange(np.prod(exam.grid.shape)))
    voxels = np.unique(weights.indices)
    weights = weights[:, voxels]
    magnitude, velocity = series_at(exam.magnitude, voxels), series_at(exam.velocity, voxels)
    flow = np.stack([weights @ each for each in magnitude[..., None] * velocity])
    return flow.reshape(exam.frames, len(counts), -1, 3), (weights @ magnitude.mean(axis=0)).reshape(
        len(counts), -1
    )


def _usual_speed(prepared: Prepared) -> float:
    """The root mean square over the beat, in the middling voxel of all vessels, less its noise."""
    voxels = sample_of(prepared.vessels, 2000)
    if not len(voxels):
        return 0.0
    squares = squared_lengths(series_at(prepared.exam.velocity, voxels)).mean(axis=0)
    return float(np.sqrt(max(np.median(squares) - 3 * prepared.noise_mm_s**2, 0)))


def _magnitude_edges(magnitude: Floats) -> Floats:
    """Per profile [patch, depth], the clear fall in brightness nearest the contour; NaN without one."""
    voxel = STEPS_PER_VOXEL
    falls = magnitude[:, : -2 * voxel] - magnitude[:, 2 * voxel :]
    before, here, after = falls[:, :-2], falls[:, 1:-1], falls[:, 2:]
    steepest = (here > before) & (here >= after) & (here > LEAST_CONTRAST * magnitude[:, 1 : -2 * voxel - 1])
    between = np.divide(
        after - before, 2 * (2 * here - before - after), out=np.zeros_like(here), where=steepest
    )
    depths = np.where(steepest, DEPTHS[voxel + 1 : -voxel - 1] + between / voxel, np.inf)
    nearest = np.take_along_axis(depths, np.abs(depths).argmin(axis=1)[:, None], 1)[:, 0]
    return np.where(np.isfinite(nearest), nearest, np.nan)


def _feet(profiles: Floats) -> Floats:
    """Per profile [patch, depth], the depth at which its last clear fall ends; `REACH` if it has none."""
    past_top = np.arange(len(DEPTHS)) >= profiles[:, DEPTHS <= -1].argmax(axis=1)[:, None]
    top = profiles[:, DEPTHS <= -1].max(axis=1, keepdims=True)
    falling = np.minimum.accumulate(np.where(past_top, np.maximum(profiles, 0), top), axis=1)
    voxel = STEPS_PER_VOXEL
    inner, middle, outer = falling[:, : -2 * voxel], falling[:, voxel:-voxel], falling[:, 2 * voxel :]
    excess = middle - outer - OUTER_SHARE * (inner - outer)
    clear = (excess > 0) & (inner - outer > LEAST_FALL * top)
    last = np.minimum(excess.shape[1] - 1 - clear[:, ::-1].argmax(axis=1), excess.shape[1] - 2)
    before, after = (np.take_along_axis(excess, last[:, None] + step, 1)[:, 0] for step in (0, 1))
    between = np.clip(
        np.divide(before, before - after, out=np.zeros_like(before), where=before > after), 0, 1
    )
    return np.where(clear.any(axis=1), DEPTHS[voxel + last] + between / voxel, REACH)


def _refined(profiles: Floats, feet: Floats) -> Floats:
    """The wall of the boundary layer that is most like each profile. All share one blur, the images' own."""
    if not len(feet):
        return feet
    near = [np.interp(foot + WINDOW, DEPTHS, each) for foot, each in zip(feet, profiles, strict=True)]
    likeness = _blurred_layers() @ _standardised(np.maximum(near, 0)).T  # [blur, layer, nudge, patch]
    blur = np.median(likeness.max(axis=(1, 2)), axis=1).argmax()
    return feet + NUDGES[likeness[blur].max(axis=0).argmax(axis=0)]


@cache
def _blurred_layers() -> Floats:
    """[blur, layer, nudge, window]."""
    step = 0.05
    depths = np.arange(-9, 9, step)
    layers = 1 - np.exp(np.minimum(depths, 0) / np.array(LAYERS)[:, None])
    blurred = np.stack([ndimage.gaussian_filter1d(layers, blur / step, mode="nearest") for blur in BLURS])
    return _standardised(blurred[..., np.rint((WINDOW - NUDGES[:, None] - depths[0]) / step).astype(int)])


def _standardised(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=-1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), np.finfo(float).tiny)
