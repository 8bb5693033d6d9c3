"""Sorting DICOM images into piles by what they are, however they were cut into series.

Images of one kind, plane and scan make one pile. Series count only where two images claim one place.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import LPS_RAS
from aortaflow.io.dicom.images import Image, SeriesHeader
from aortaflow.io.scans import MIN_FRAMES, MIN_SLICES, SAME_SLICE_MM, grouped, grouped_in_time, grouped_near
from aortaflow.io.units import MIN_FRAME_STEP_MS

Images = list[Image]

PARTS_PER_SERIES = 1000  # XA's Interoperability export cuts series 9 into 9001, 9002 and so on
OUT_OF_LINE_MM = 0.5
# What may part two scans that cover the same places.
CLUES: tuple[Callable[[Image], Hashable], ...] = (
    lambda image: image.look.origin.acquisition,
    lambda image: image.look.origin.reference,
    lambda image: image.look.origin.moment,
    lambda image: image.look.origin.description,
    lambda image: image.look.origin.time_s,
    lambda image: image.look.rr_ms,
    lambda image: image.look.origin.number // PARTS_PER_SERIES,
    lambda image: image.look.origin.number,
    lambda image: image.look.series,
    lambda image: image.uid if image.total > 1 else None,
)


class Pile(NamedTuple):
    """The images of one stack, before it is known whether they fill it."""

    images: Images
    positions: Floats  # RAS, per image
    slices: Integers  # per image
    frames: Integers  # per image
    times: Floats | None  # per frame; None where the frames are counted, for want of times

    @property
    def look(self) -> SeriesHeader:
        return self.images[0].look

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.frames.max()) + 1, int(self.slices.max()) + 1

    @property
    def is_4d(self) -> bool:
        return self.shape[0] >= MIN_FRAMES and self.shape[1] >= MIN_SLICES


def piles_of(images: Images) -> list[Pile]:
    by_look = grouped(images, lambda image: image.look)
    by_look.sort(key=lambda same: (same[0].look.origin.number, same[0].look.series))
    channels = _channels_of_mixed([same[0].look for same in by_look])

    def likeness(same: Images) -> Hashable:
        look = same[0].look
        channel = replace(channels.get(look, look).channel, direction=None)
        # Single slices of 2D flow or cines at several levels are no volume.
        own = look.origin.number if look.origin.is_2d else None
        return look.origin.study, channel, look.shape, look.bits, look.signed, look.origin.is_2d, own

    def axes(same: Images) -> list[float]:
        """The plane and the encoded direction, whose last digits may differ from image to image."""
        look = channels.get(same[0].look, same[0].look)
        return [*plane_of(look).ravel().tolist(), *(look.channel.direction or (0, 0, 0))]

    return [
        pile
        for alike in grouped(by_look, likeness)
        for group in grouped_near(alike, axes)
        for scan in _scans([image for same in group for image in same])
        for pile in _separated(scan)
    ]


def _channels_of_mixed(looks: list[SeriesHeader]) -> dict[SeriesHeader, SeriesHeader]:
    """A magnitude and its unlabelled angiogram make one pile, even if only one states the direction."""
    stand_ins: dict[SeriesHeader, SeriesHeader] = {}
    for series in grouped(filter(lambda look: look.may_be_angiogram, looks), _series):
        directed = [look for look in series if look.channel.direction]
        if len({look.channel for look in directed}) == 1:
            stand_ins |= {look: directed[0] for look in series if not look.channel.is_angiogram}
    return stand_ins


def _series(look: SeriesHeader) -> tuple[str, int]:
    return look.series, look.origin.number


def plane_of(look: SeriesHeader) -> Floats:
    """The RAS steps from row to row and from column to column."""
    assert look.origin.row_and_column
    return np.array(look.origin.row_and_column[::-1]) * np.array(look.spacing_mm)[:, None]


def _count_series(images: Images) -> int:
    return len(set(map(_series, {image.look for image in images})))


def _scans(images: Images) -> list[Images]:
    """Series of different scans never fill each other's gaps."""
    if _count_series(images) == 1:
        return [images]
    marked = all(image.look.origin.scan_id for image in images)
    scans = grouped(images, lambda image: image.look.origin.scan_id) if marked else [images]
    return [run for scan in scans for run in grouped_in_time(scan, lambda image: image.look.origin.time_s)]


def _separated(images: Images) -> list[Pile]:
    """Takes out the largest sound pile that any clue shows, until the rest is sound or no clue is left."""
    piles: list[Pile] = []
    while not _is_sound(rest := _pile(images)):
        sound = (pile for pile in map(_pile, _parts(images)) if pile.is_4d and _is_sound(pile))
        if not (found := next(sound, None)):
            return piles + [_pile(series) for series in grouped(images, lambda image: _series(image.look))]
        piles.append(found)
        taken = set(map(id, found.images))
        images = [image for image in images if id(image) not in taken]
    return [*piles, rest]


def _parts(images: Images) -> list[Images]:
    """Every part that a clue sets off, the largest first."""
    partings = [grouped(images, clue) for clue in CLUES]
    partings.append(grouped_in_time(images, lambda image: image.acquired_s))
    partings.append(grouped(images, lambda image: image.look.origin.scan_id))
    parts = [
        part for parts in partings for part in parts if MIN_FRAMES * MIN_SLICES <= len(part) < len(images)
    ]
    return sorted(parts, key=len, reverse=True)


def _is_sound(pile: Pile) -> bool:
    """No place is claimed twice, and several series make one even stack with hardly a gap."""
    frames, slices = pile.shape
    # A copy in the same series is no second claim. Without times, only slices can be seen to clash.
    timed = pile.times is not None
    places = (pile.frames * slices * timed + pile.slices).tolist()
    owners = [(image.look.origin.series, timed and image.uid) for image in pile.images]
    if len(set(zip(places, owners, strict=True))) > len(set(places)):
        return False
    if _count_series(pile.images) == 1:
        return timed or not 0 < pile.look.expected_frames < frames
    filled = np.zeros(pile.shape, bool)
    filled[pile.frames, pile.slices] = True
    if (
        min(filled.mean(axis=0).min(), filled.mean(axis=1).min()) <= 0.5
        or 0 < pile.look.expected_frames < frames
    ):
        return False
    offsets = pile.positions - pile.positions[pile.slices.argmin()]
    line = offsets[pile.slices.argmax()]
    aside = np.linalg.norm(np.cross(offsets, line), axis=1) / (np.linalg.norm(line) or 1)
    return bool(aside.max() < OUT_OF_LINE_MM) and not _is_several_scans(pile)


def _is_several_scans(pile: Pile) -> bool:
    """Whether acquisition numbers cut it into slabs that are exams by themselves, not into slices."""
    numbers = np.array([image.look.origin.acquisition for image in pile.images])
    sizes = [len(np.unique(pile.slices[numbers == number])) for number in np.unique(numbers)]
    return len(sizes) > 1 and min(sizes) >= MIN_SLICES and sum(sizes) == pile.shape[1]


def _pile(images: Images) -> Pile:
    positions = np.array([image.position for image in images]) * LPS_RAS
    normal = np.cross(*plane_of(images[0].look)[::-1])
    slices, _ = _cluster(positions @ normal / (np.linalg.norm(normal) or 1), SAME_SLICE_MM)
    times = np.array([image.time_ms or 0.0 for image in images])
    if not np.ptp(times) and _is_gated(images[0].look) and (counted := _counted(images, slices)).any():
        return Pile(images, positions, slices, counted, None)
    return Pile(images, positions, slices, *_frames(times, slices))


def _is_gated(look: SeriesHeader) -> bool:
    """Or harmless if not. The echoes of a field map are phase images too, but no frames of flow."""
    return look.expected_frames > 1 or bool(look.channel.axis) or look.channel.kind == "magnitude"


def _counted(images: Images, slices: Integers) -> Integers:
    """Each image's rank in its slice, by `Image.order`. Copies share a rank."""
    keys = [
        (k, image.order, image.uid, image.number) for k, image in zip(slices.tolist(), images, strict=True)
    ]
    ranks, seen = {}, Counter[int]()
    for key in sorted(set(keys)):
        ranks[key] = seen[key[0]]
        seen[key[0]] += 1
    return np.array([ranks[key] for key in keys])


def _cluster(values: Floats, tolerance: float) -> tuple[Integers, Floats]:
    """The rank of each value among the distinct ones, and the middle value of each."""
    order = np.argsort(values)
    starts = np.diff(values[order], prepend=-np.inf) > tolerance
    ranks = np.empty(len(values), int)
    ranks[order] = np.cumsum(starts) - 1
    first = np.flatnonzero(starts)
    middle = first + np.append(first[1:], len(values)) - 1
    return ranks, (values[order[middle // 2]] + values[order[(middle + 1) // 2]]) / 2


def _frames(times: Floats, slices: Integers) -> tuple[Integers, Floats]:
    """Slices may differ in their times by a part of the step between the frames of one slice."""
    _, distinct = _cluster(times[slices == np.bincount(slices).argmax()], MIN_FRAME_STEP_MS)
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 0.0
    return _cluster(times, max(MIN_FRAME_STEP_MS, step / 4))
