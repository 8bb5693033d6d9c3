"""Placing DICOM images by their position and time, never by file name or instance number."""

from collections import Counter
from dataclasses import replace
from functools import partial
from string import ascii_lowercase

import numpy as np

from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.dicom.images import Image, Look
from AortaFlowSegLib.formats.dicom.pixels import LOSSY_SYNTAXES, Placed, fill, is_cut_short
from AortaFlowSegLib.formats.grouping import grouped
from AortaFlowSegLib.formats.stack import Layout, Stack
from AortaFlowSegLib.formats.volumes.volume import check_grid
from AortaFlowSegLib.grid import LPS_RAS, Grid

# Positions and times are rounded decimal text. No slices or frames lie closer than this.
SAME_SLICE_MM = 0.1
SAME_FRAME_MS = 3.0
# How far an image may lie from its place in an even stack, as a share of the smallest voxel edge.
POSITION_TOLERANCE = 0.1
# A step this many times the usual one has lost a slice or a frame.
GAP = 1.6


def stacks_of(images: list[Image]) -> list[Stack]:
    """A series may hold several stacks, which are then called 12a, 12b and so on."""
    alike = grouped(grouped(images, lambda image: image.look), lambda same: _stack_key(same[0].look))
    stacks = [_stack([image for same in group for image in same]) for group in alike]
    named = []
    for shared in grouped(stacks, lambda stack: (stack.origin.study, stack.key)):
        shared.sort(key=lambda stack: (-np.prod(stack.shape), stack.channel.kind, str(stack.channel.axis)))
        # Stray images of a series do not change what the user calls the rest of it.
        several = sum(min(stack.shape[:2]) > 1 for stack in shared) > 1
        for index, stack in enumerate(shared):
            key = stack.key + (ascii_lowercase[index % 26] * (index // 26 + 1) if several or index else "")
            name = f"series {key}" + (f" ({stack.origin.description})" if stack.origin.description else "")
            named.append(replace(stack, key=key, name=name, layout=partial(stack.layout, name)))
    return named


def _stack_key(look: Look) -> tuple[object, ...]:
    plane = tuple(_plane(look).round(3).ravel().tolist())
    return look.origin.study, look.series, look.origin.number, look.channel, look.shape, plane


def _plane(look: Look) -> Floats:
    """The RAS steps from row to row and from column to column."""
    assert look.origin.row_and_column
    return np.array(look.origin.row_and_column[::-1]) * np.array(look.spacing_mm)[:, None]


def _stack(images: list[Image]) -> Stack:
    look = images[0].look
    plane = _plane(look)
    positions = np.array([image.position for image in images]) * LPS_RAS
    normal = np.cross(*plane[::-1])
    slices, _ = _cluster(positions @ normal / (np.linalg.norm(normal) or 1), SAME_SLICE_MM)
    frames, times = _frames(np.array([image.time_ms for image in images]), slices)
    return Stack(
        key=str(look.origin.number),
        name="",
        channel=look.channel,
        origin=replace(look.origin, scan=min({image.look.origin.scan for image in images})),
        shape=(len(times), int(slices.max()) + 1, *look.shape),
        plane=plane,
        files=tuple(image.file for image in images),
        layout=partial(_layout, images, positions, slices, frames, times),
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
    _, distinct = _cluster(times[slices == np.bincount(slices).argmax()], SAME_FRAME_MS)
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 0.0
    return _cluster(times, max(SAME_FRAME_MS, step / 4))


def _layout(
    images: list[Image], positions: Floats, slices: Integers, frames: Integers, times: Floats, name: str
) -> Layout:
    look = images[0].look
    placed = [Placed(*each) for each in zip(images, frames.tolist(), slices.tolist(), strict=True)]
    grid = _grid(look, positions, slices, placed, name)
    check_frames(times, look.expected_frames, name)
    intervals = [image.look.rr_ms for image in images if image.look.rr_ms]
    lossy = any(image.header.syntax in LOSSY_SYNTAXES for image in images)
    return Layout(
        grid=grid,
        frames=len(times),
        times_ms=times,
        rr_ms=float(np.median(intervals)) if intervals else None,
        fill=partial(fill, *_one_per_place(placed, (len(times), grid.shape[0]), times, name), name),
        warnings=("The images may have lossy compression, which alters velocities.",) if lossy else (),
    )


def _grid(look: Look, positions: Floats, slices: Integers, placed: list[Placed], name: str) -> Grid:
    corners = np.array([np.median(positions[slices == k], axis=0) for k in range(slices.max() + 1)])
    steps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    usual = np.quantile(steps, 0.5, method="lower")
    if steps.max() > GAP * usual:
        k = int(np.argmax(steps > GAP * usual))
        raise InputError(
            f"Slice {k + 1} is missing from {name}: its neighbours lie {steps[k]:.3g} mm apart, not {usual:.3g}."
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
                f"There are two images for {each.place(name)}: {first.image.file.name} and {each.image.file.name}."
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
