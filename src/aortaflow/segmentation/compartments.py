"""Compartments beside a contour: pieces of even magnitude that an edge encloses. Our own method.

A sac and the slow blood around a jet are such pieces, however still they are. Tissue is uneven or goes on,
and another vessel has a wall of its own and carries its own flow. The limits were set on simulated exams.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Box, Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import unit
from aortaflow.core.grid import Grid
from aortaflow.core.sampling import series_at

# Cores: where the mean magnitude of all frames is even.
REACH_MM = 50.0
SMOOTHING_MM = 1.5
FLOOR = 0.2  # of blood, added to the magnitude so that the noise of dark tissue is no edge
# Under this relative change per mm the magnitude is even. What leaks at one may be enclosed at the next.
EVEN_PER_MM = (0.04, 0.028, 0.02, 0.014, 0.01)
EDGE_MM = 6.0  # the width of a blurred edge
CORE_ML = (0.12, 300.0)
LEAST_NEAR_ML, LEAST_NEAR_SHARE = 0.08, 0.03  # of a core, within an edge's width of the contour
MARGIN_MM = 14.0

# What is blood. Magnitudes are shares of the lumen's beside it, and so are velocities.
LEVELS = (0.55, 1.2)
MOST_UNEVEN = 0.09
MOST_CROSSING = 0.36  # the mean velocity across the lumen's; another vessel's blood goes elsewhere
LEAST_HEIGHT_MM = 6.5
WIDE_NECK_MM = 9.5  # tissue that fills a corner beside the aorta has a narrower one
BALL_SHARE, BALL_MM = 0.6, (4.5, 9.0)  # pressure rounds a wall, so balls of this radius fill what it holds
FAINTEST_WALL = 0.05
SAMPLED_VOXELS = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Compartment:
    """Even, about as bright as blood, and open to the lumen with no wall between."""

    box: Box  # of the exam's grid
    voxels: Booleans = field(repr=False)
    volume_ml: float
    height_mm: float  # above the contour
    neck_mm: float  # the radius of the largest ball that passes between the two
    mouth: float  # the area that opens into the lumen, over that of its own wall
    roundness: float  # the share that balls fill
    unevenness: float  # the magnitude's deviation in its core, as a share of its own
    edge: float  # the median step in magnitude at its wall, as a share of its own
    outshone: float  # the share of its wall beyond which the image is brighter
    crossing: float

    @property
    def certain(self) -> bool:
        """Whether it is lumen beyond doubt: a large aneurysm, or a small one that is plain in every way."""
        large = (
            self.neck_mm >= max(WIDE_NECK_MM, self.height_mm / 3.1)
            and self.mouth >= 0.13
            and self.edge >= 0.22
        )
        plain = self.unevenness <= 0.035 and self.mouth >= 0.18 and self.edge >= 0.45
        # The farther a sac reaches past its neck, the less the passing flow stirs it.
        still = self.crossing * self.height_mm <= 0.3 * self.neck_mm
        return self.roundness >= 0.85 and self.outshone <= 0.25 and still and (large or plain)

    @property
    def likely(self) -> bool:
        shaped = self.roundness >= 0.6 and self.mouth >= 0.2 and self.edge >= 0.25 and self.volume_ml >= 4
        shaped &= self.outshone <= 0.4  # without contrast, tissue between brighter fat looks like a sac
        return self.certain or (shaped and (self.unevenness <= 0.04 or self.neck_mm >= WIDE_NECK_MM))


# The segmentation, its checks and the analysis ask about the same contour in turn.
_LATEST: WeakKeyDictionary[Exam, tuple[bytes, tuple[Compartment, ...]]] = WeakKeyDictionary()


def find_compartments(exam: Exam, lumen: Booleans) -> tuple[Compartment, ...]:
    """Those that are likely to be blood."""
    key, latest = np.packbits(lumen).tobytes(), _LATEST.get(exam)
    if latest is None or latest[0] != key:
        latest = _LATEST[exam] = key, _searched(exam, lumen)
    return latest[1]


def _searched(exam: Exam, lumen: Booleans) -> tuple[Compartment, ...]:
    box = exam.grid.box_around(lumen, margin_mm=REACH_MM)
    grid, inside = exam.grid.cropped(box), lumen[box]
    sharp, smooth = _mean_magnitude(exam, box)
    found, taken = [], np.zeros_like(inside)
    for part, core in _cores(smooth, inside, grid):
        if taken[part][core].any():
            continue
        k, j, i = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, part, strict=True))
        each = _examined(exam, (k, j, i), core, inside[part], sharp[part], smooth[part], searching=True)
        if each and each.likely:
            found.append(each)
            taken[part] |= each.voxels & each.certain
    return tuple(found)


def joined_blood(exam: Exam, lumen: Booleans) -> Booleans:
    """On the exam's grid, the blood that is certainly joined to a lumen."""
    voxels = np.zeros_like(lumen)
    for each in find_compartments(exam, lumen):
        voxels[each.box] |= each.voxels & each.certain
    return voxels


def as_compartment(exam: Exam, piece: Booleans, lumen: Booleans) -> Compartment | None:
    """A piece of a mask, examined as if the rest of the lumen had been drawn without it."""
    box = exam.grid.box_around(piece, margin_mm=MARGIN_MM)
    core = piece[box] & ndimage.binary_erosion(lumen[box])
    images = _mean_magnitude(exam, box)
    return _examined(exam, box, core, (lumen & ~piece)[box], *images, searching=False) if core.any() else None


def _mean_magnitude(exam: Exam, box: Box) -> tuple[Floats, Floats]:
    """Sharp and smoothed."""
    sharp = exam.magnitude[:, *box].mean(axis=0)
    return sharp, ndimage.gaussian_filter(sharp, SMOOTHING_MM / exam.grid.spacing_mm, truncate=2)


def _cores(image: Floats, lumen: Booleans, grid: Grid) -> Iterator[tuple[Box, Booleans]]:
    """Even pieces near the lumen, each on a box around it; the largest version of a piece comes first."""
    spacing, blood = grid.spacing_mm, float(np.median(image[lumen]))
    roughness = _steepest(np.log(np.maximum(image, 0) + FLOOR * abs(blood) + 1e-12), spacing)
    roughness[lumen] = np.inf
    near = ndimage.binary_dilation(lumen, iterations=max(round(EDGE_MM / spacing.mean()), 1))
    margins = np.ceil(MARGIN_MM / spacing).astype(int).tolist()
    for limit in EVEN_PER_MM:
        even = roughness < limit
        labels, count = ndimage.label(even)
        sizes, close = (
            np.bincount(labels[each], minlength=count + 1) * grid.voxel_ml for each in (even, even & near)
        )
        wanted = (sizes > CORE_ML[0]) & (sizes < CORE_ML[1])
        wanted &= close > np.maximum(LEAST_NEAR_ML, LEAST_NEAR_SHARE * sizes)
        numbers = (np.cumsum(wanted) * wanted).astype(np.int32).take(labels)
        for number, sides in enumerate(ndimage.find_objects(numbers), 1):
            k, j, i = (
                slice(max(side.start - margin, 0), min(side.stop + margin, size))
                for side, margin, size in zip(sides, margins, grid.shape, strict=True)
            )
            yield (k, j, i), numbers[k, j, i] == number


def _steepest(image: Floats, spacing_mm: Floats) -> Floats:
    """The gradient's size from the steeper side along each axis, so that a thin wall's floor is no flat."""
    total = np.zeros_like(image)
    for axis, step in enumerate(spacing_mm.tolist()):
        source, steepest = image.swapaxes(0, axis), np.zeros_like(image).swapaxes(0, axis)
        steepest[1:] = np.square((source[1:] - source[:-1]) / step)
        steepest[:-1] = np.maximum(steepest[:-1], steepest[1:])
        total += steepest.swapaxes(0, axis)
    return np.sqrt(total)


def _examined(
    exam: Exam, box: Box, core: Booleans, lumen: Booleans, sharp: Floats, smooth: Floats, *, searching: bool
) -> Compartment | None:
    """The quick reasons to refuse come first."""
    if not lumen.any():
        return None
    spacing, values = exam.grid.spacing_mm, smooth[core]
    level, blood = float(np.median(values)), float(np.percentile(smooth[lumen], 70))
    if not LEVELS[0] * blood < level < LEVELS[1] * blood:
        return None
    unevenness, least_mm = float(values.std()) / level, LEAST_HEIGHT_MM * searching
    if searching and unevenness > MOST_UNEVEN:
        return None
    own, passing = _mean_velocity(exam, box, core), _mean_velocity(exam, box, lumen)
    crossing = float(np.linalg.norm(np.cross(own, unit(passing))) / max(float(np.linalg.norm(passing)), 1))
    if crossing > MOST_CROSSING:
        return None
    height = ndimage.distance_transform_edt(~lumen, spacing)
    whole, steps = _out_to_its_edge(core, height, sharp, smooth, spacing)
    if height[whole].max() < least_mm:
        return None
    depth = ndimage.distance_transform_edt(whole | lumen, spacing)
    ball = np.clip(BALL_SHARE * depth[whole].max(), *BALL_MM)
    voxels = whole & (ndimage.distance_transform_edt(depth <= ball, spacing) <= ball + 0.3 * spacing.mean())
    around = ndimage.binary_dilation(voxels) & ~voxels
    mouth, wall = around & lumen, around & ~lumen
    if not (mouth.any() and wall.any()) or height[voxels].max() < least_mm:
        return None
    # A wall darkens one of the layers across the mouth. A step from bright to dim blood darkens none.
    deep, first = depth > 1.5 * spacing.mean(), ndimage.binary_dilation(mouth) & voxels
    layers = [each & deep for each in (mouth, first, ndimage.binary_dilation(first) & voxels & ~first)]
    darkest = min((float(np.median(sharp[each])) for each in layers if each.any()), default=0.0)
    if darkest < min(level, blood) - FAINTEST_WALL * blood:
        return None
    return Compartment(
        box=box,
        voxels=voxels,
        volume_ml=np.count_nonzero(voxels) * exam.grid.voxel_ml,
        height_mm=float(height[voxels].max()),
        neck_mm=float(depth[mouth].max()),
        mouth=np.count_nonzero(mouth) / np.count_nonzero(wall),
        roundness=np.count_nonzero(voxels) / np.count_nonzero(whole),
        unevenness=unevenness,
        edge=float(np.median(steps[wall])) / level,
        outshone=float(np.mean(sharp[wall] > level)),
        crossing=crossing,
    )


def _out_to_its_edge(
    core: Booleans, height_mm: Floats, sharp: Floats, smooth: Floats, spacing_mm: Floats
) -> tuple[Booleans, Floats]:
    """The core grown halfway up its edge and across to the lumen, and the height of that edge."""
    distance, nearest = ndimage.distance_transform_edt(~core, spacing_mm, return_indices=True)
    own = smooth[tuple(nearest)]
    steps = ndimage.maximum_filter(np.abs(smooth - own) * (height_mm > spacing_mm.max()), 3)
    alike = (np.abs(sharp - own) < np.maximum(steps / 2, 0.04 * own)) & (distance <= EDGE_MM)
    # Against lung, halfway lies outside the wall. The wall's tissue is what borders the rest of the contour.
    outer = (height_mm > 0) & (height_mm <= spacing_mm.max()) & (distance > EDGE_MM)
    if outer.any():
        inner = (height_mm == 0) & ndimage.binary_dilation(outer)
        tissue = np.median(sharp[inner]) + np.median(sharp[outer]) - np.percentile(smooth[height_mm == 0], 70)
        alike &= sharp > np.minimum((own + tissue) / 2, 0.8 * own)
    between = (distance + height_mm <= EDGE_MM + spacing_mm.mean()) & (sharp > 0.85 * own)
    return ndimage.binary_propagation(core, mask=(core | alike | between) & (height_mm > 0)), steps


def _mean_velocity(exam: Exam, box: Box, voxels: Booleans) -> Floats:
    index = np.argwhere(voxels)
    sample = exam.grid.flat_indices(index[:: len(index) // SAMPLED_VOXELS + 1], box)
    return series_at(exam.velocity, sample).mean(axis=(0, 1))
