"""Placing DICOM images by their position and time, never by file name or instance number."""

from collections import Counter
from dataclasses import replace
from functools import partial
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.core.notices import Notice
from aortaflow.io.dicom.images import Image, SeriesHeader
from aortaflow.io.dicom.pixels import LOSSY_SYNTAXES, Placed, fill, is_cut_short
from aortaflow.io.grouping import grouped, grouped_near
from aortaflow.io.stack import Layout, Stack
from aortaflow.io.units import MIN_FRAME_STEP_MS
from aortaflow.io.volume import check_grid

# Positions are rounded decimal text. No slices lie closer than this.
SAME_SLICE_MM = 0.1

# How far an image may lie from its place in an even stack, as a share of the smallest voxel edge.
POSITION_TOLERANCE = 0.1
# A step this many times the usual one has lost a slice or a frame.
GAP = 1.6


class _Pile(NamedTuple):
    """The images of one stack, before it is known whether they fill it."""

    images: list[Image]
    look: SeriesHeader  # the usual one
    positions: Floats  # RAS, per image
    slices: Integers  # per image
    frames: Integers  # per image
    times: Floats  # per frame


def stacks_of(images: list[Image]) -> list[Stack]:
    """A series may hold several stacks, which are then called 12a, 12b and so on."""
    alike = grouped(grouped(images, lambda image: image.look), lambda same: _stack_key(same[0].look))
    piles = [
        _pile([image for same in group for image in same])
        for looks in alike
        for group in grouped_near(looks, lambda same: _axes(same[0].look))
    ]
    stacks = []
    for series in grouped(piles, lambda pile: (pile.look.origin.study, pile.look.origin.number)):
        series.sort(key=lambda pile: (-len(pile.images), pile.look.channel.kind, str(pile.look.channel.axis)))
        # A stray image does not change what the user calls the rest of its series.
        several = sum(len(pile.images) > 1 for pile in series) > 1
        for index, pile in enumerate(series):
            letters = ascii_lowercase[index % 26] * (index // 26 + 1) if several or index else ""
            stacks.append(_stack(pile, f"{pile.look.origin.number}{letters}"))
    return stacks


def _stack_key(look: SeriesHeader) -> tuple[object, ...]:
    channel = replace(look.channel, direction=None)
    return look.origin.study, look.series, look.origin.number, channel, look.shape, look.bits, look.signed


def _axes(look: SeriesHeader) -> list[float]:
    """The plane and the encoded direction, whose last digits may differ from image to image."""
    return [*_plane(look).ravel().tolist(), *(look.channel.direction or (0, 0, 0))]


def _plane(look: SeriesHeader) -> Floats:
    """The RAS steps from row to row and from column to column."""
    assert look.origin.row_and_column
    return np.array(look.origin.row_and_column[::-1]) * np.array(look.spacing_mm)[:, None]


def _pile(images: list[Image]) -> _Pile:
    # Some scanners count acquisitions up through a series; the first count then stands for all.
    scans = Counter(image.look.origin.scan for image in images)
    look = min(
        (image.look for image in images), key=lambda look: (-scans[look.origin.scan], look.origin.scan)
    )
    positions = np.array([image.position for image in images]) * LPS_RAS
    normal = np.cross(*_plane(look)[::-1])
    slices, _ = _cluster(positions @ normal / (np.linalg.norm(normal) or 1), SAME_SLICE_MM)
    return _Pile(
        images, look, positions, slices, *_frames(np.array([image.time_ms for image in images]), slices)
    )


def _stack(pile: _Pile, key: str) -> Stack:
    origin = pile.look.origin
    name = f"series {key}" + (f" ({origin.description})" if origin.description else "")
    return Stack(
        key=key,
        name=name,
        channel=pile.look.channel,
        origin=origin,
        shape=(len(pile.times), int(pile.slices.max()) + 1, *pile.look.shape),
        plane=_plane(pile.look),
        files=tuple(image.file for image in pile.images),
        layout=partial(_layout, pile, name),
        is_dicom=True,
    )


def _cluster(values: Floats, tolerance: float) -> tuple[Integers, Floats]:
    """The rank of each value among the distinct ones, and those."""
    order = np.argsort(values)
    starts = np.diff(values[order], prepend=-np.inf) > tolerance
    ranks = np.empty(len(values), int)
    ranks[order] = np.cumsum(starts) - 1
    return ranks, np.array([np.median(same) for same in np.split(values[order], np.flatnonzero(starts)[1:])])


def _frames(times: Floats, slices: Integers) -> tuple[Integers, Floats]:
    """Slices may differ in their times by a part of the step between the frames of one slice."""
    _, distinct = _cluster(times[slices == np.bincount(slices).argmax()], MIN_FRAME_STEP_MS)
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 0.0
    return _cluster(times, max(MIN_FRAME_STEP_MS, step / 4))


def _layout(pile: _Pile, name: str) -> Layout:
    images, look, positions, slices, frames, times = pile
    placed = [Placed(*each) for each in zip(images, frames.tolist(), slices.tolist(), strict=True)]
    grid = _grid(look, positions, slices, placed, name)
    check_frames(times, look.expected_frames, name)
    placed, copies = _one_per_place(placed, (len(times), grid.shape[0]), times, name)
    intervals = [image.look.rr_ms for image in images if image.look.rr_ms]
    lossy = any(image.header.syntax in LOSSY_SYNTAXES for image in images)
    return Layout(
        grid=grid,
        frames=len(times),
        times_ms=times,
        rr_ms=float(np.median(intervals)) if intervals else None,
        fill=partial(fill, placed, copies, name),
        placed=placed,
        notices=(
            Notice("lossy_compression", "The images may have lossy compression, which alters velocities."),
        )
        if lossy
        else (),
    )


def _grid(look: SeriesHeader, positions: Floats, slices: Integers, placed: list[Placed], name: str) -> Grid:
    corners = np.array([np.median(positions[slices == k], axis=0) for k in range(slices.max() + 1)])
    steps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    usual = np.quantile(steps, 0.5, method="lower")
    if steps.max() > GAP * usual:
        k = int(np.argmax(steps > GAP * usual))
        raise InputError(
            f"Slice {k + 1} is missing from {name}: there is a step of {steps[k]:.3g} mm, not {usual:.3g}."
        )
    matrix = np.eye(4)
    matrix[:3] = np.transpose([*_plane(look)[::-1], (corners[-1] - corners[0]) / len(steps), corners[0]])
    grid = Grid((len(corners), *look.shape), matrix)
    check_grid(grid, name)
    off = np.linalg.norm(positions - corners[0] - slices[:, None] * grid.steps[0], axis=1)
    if off.max() > POSITION_TOLERANCE * grid.spacing_mm.min():
        worst = placed[int(off.argmax())]
        raise InputError(f"The slices are uneven: {worst.place(name)} lies {off.max():.2g} mm out of line.")
    return grid


def check_frames(times: Floats, expected: int, name: str) -> None:
    steps = np.diff(times)
    gaps = steps > GAP * np.quantile(steps, 0.5, method="lower")
    if expected != len(times) and gaps.any():
        frame = int(gaps.argmax())
        raise InputError(
            f"Frame {frame + 1} is missing from {name}: "
            f"there is nothing between {times[frame]:g} and {times[frame + 1]:g} ms."
        )
    if expected > len(times):
        frame = 0 if times[0] >= 0.9 * steps.min() else len(times)
        raise InputError(
            f"Frame {frame} is missing from {name}: it has {len(times)} of its {expected} frames."
        )


def _one_per_place(
    placed: list[Placed], shape: tuple[int, int], times: Floats, name: str
) -> tuple[list[Placed], list[Placed]]:
    """The image of each slice and frame, and further copies of them."""
    chosen: dict[tuple[int, int], Placed] = {}
    copies = []
    for each in sorted(placed, key=lambda each: is_cut_short(each.image)):
        first = chosen.setdefault((each.frame, each.slice), each)
        if first.image.uid != each.image.uid:
            raise InputError(
                f"There are two images for {each.place(name)}: "
                f"{first.image.file_name} and {each.image.file_name}."
            )
        if first is not each and not is_cut_short(each.image):
            copies.append(each)
    if absent := shape[0] * shape[1] - len(chosen):
        # An image with a wrong time makes a frame of its own, so the fuller frames are searched first.
        filled = Counter(frame for frame, _ in chosen)
        frame, k = next(
            (t, k) for t, _ in filled.most_common() for k in range(shape[1]) if (t, k) not in chosen
        )
        raise InputError(
            f"An image is missing from {name}: slice {k}, frame {frame} ({times[frame]:g} ms)"
            + (f", and {absent - 1} more." if absent > 1 else ".")
        )
    return list(chosen.values()), copies
