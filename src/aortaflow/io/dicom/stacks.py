"""Piles of DICOM images as stacks: each image at the place that its position and time give it."""

from collections import Counter
from dataclasses import replace
from functools import partial
from string import ascii_lowercase

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.notices import Notice
from aortaflow.io.dicom.images import Image, SeriesHeader
from aortaflow.io.dicom.piles import Pile, piles_of, plane_of
from aortaflow.io.dicom.pixels import LOSSY_SYNTAXES, Placed, fill, fill_brighter, is_cut_short
from aortaflow.io.scans import MARKS, grouped
from aortaflow.io.stack import Layout, Origin, Stack
from aortaflow.io.volume import check_grid

# How far an image may lie from its place in an even stack, as a share of the smallest voxel edge.
POSITION_TOLERANCE = 0.1
# A step this many times the usual one has lost a slice or a frame.
GAP = 1.6
LOST_TIMES = "no trigger time (TriggerTime, 0018,1060)"
LOSSY = Notice("lossy_compression", "The images may have lossy compression, which alters velocities.")
BY_NUMBER = Notice(
    "frames_by_number", "The images have no trigger times, so their frames are in the order of their numbers."
)
BY_BRIGHTNESS = Notice(
    "magnitude_by_brightness",
    "Without their private tags, the files do not tell the magnitude from the angiogram. "
    "The brighter of the two was taken.",
)


def stacks_of(images: list[Image]) -> list[Stack]:
    """Each is called by its lowest series number; several of one number are 12a, 12b and so on."""
    piles = piles_of(images)
    remarks = _remarks(piles)
    described = [(pile, _origin(pile), remark) for pile, remark in zip(piles, remarks, strict=True)]
    stacks = []
    for series in grouped(described, lambda each: (each[1].study, each[1].number)):
        series.sort(key=lambda each: _rank(*each[:2]))
        # A stray image does not change what the user calls the rest of its series.
        several = sum(len(pile.images) > 1 for pile, _, _ in series) > 1
        for index, (pile, origin, remark) in enumerate(series):
            letters = ascii_lowercase[index % 26] * (index // 26 + 1) if several or index else ""
            stacks.append(_stack(pile, origin, f"{origin.number}{letters}", remark))
    return stacks


def _rank(pile: Pile, origin: Origin) -> tuple[int, str, str, float, float, str]:
    channel, time = pile.look.channel, origin.time_s or origin.acquired_s or 0
    return (
        -len(pile.images),
        channel.kind,
        str(channel.axis),
        time,
        channel.venc_mm_s or 0,
        origin.acquisition,
    )


def _origin(pile: Pile) -> Origin:
    """A mark that changes within the pile, as where acquisitions are counted slice by slice, says nothing."""
    origins = [look.origin for look in {image.look for image in pile.images}]
    changing = [mark for mark in MARKS if len({getattr(each, mark) for each in origins}) > 1]
    first_acquired = min(pile.images, key=lambda image: image.stored_time)
    return replace(
        pile.look.origin,
        time_s=min(filter(None, (each.time_s for each in origins)), default=None),
        acquired_s=first_acquired.acquired_s,
        series=frozenset().union(*(each.series for each in origins)),
        **dict.fromkeys(changing, ""),  # type: ignore[arg-type]
    )


def _remarks(piles: list[Pile]) -> list[str]:
    """Why the velocities that are too small for an exam were not joined into one."""
    kinds = [(pile.look.channel.axis_name, pile.look.shape) for pile in piles]
    small = [
        pile.look.channel.kind == "velocity" and not (pile.is_4d or pile.look.origin.is_2d) for pile in piles
    ]
    counts = Counter(kind for kind, is_small in zip(kinds, small, strict=True) if is_small)
    studies = Counter(
        kind for kind, _ in set(zip(kinds, (pile.look.origin.study for pile in piles), strict=True))
    )

    def remark(pile: Pile, kind: tuple[str, tuple[int, int]]) -> str:
        if pile.look.channel.axis and all(image.time_ms is None for image in pile.images):
            return LOST_TIMES
        if counts[kind] < 2:
            return ""
        if not pile.look.channel.axis:
            return "not joined to others like it, since none states its direction: export the private tags"
        if studies[kind] > 1:
            return "not joined to others like it, which name another patient or study (Study Instance UID)"
        return (
            "not joined to others like it: they are of several scans, and nothing tells which belong together"
        )

    return [
        remark(pile, kind) if is_small else ""
        for pile, kind, is_small in zip(piles, kinds, small, strict=True)
    ]


def _stack(pile: Pile, origin: Origin, key: str, remark: str) -> Stack:
    name = f"series {key}" + (f" ({origin.description})" if origin.description else "")
    x, y, z = pile.positions[pile.slices.argmin()].tolist()
    return Stack(
        key=key,
        name=name,
        channel=pile.look.channel,
        origin=origin,
        shape=(*pile.shape, *pile.look.shape),
        plane=plane_of(pile.look),
        files=tuple(image.file for image in pile.images),
        layout=partial(_layout, pile, name),
        is_dicom=True,
        corner=(x, y, z),
        span_ms=0.0 if pile.times is None else float(np.ptp(pile.times)),
        remark=remark,
    )


def _layout(pile: Pile, name: str) -> Layout:
    images, positions, slices, frames, times = pile
    look = pile.look
    placed = [Placed(*each) for each in zip(images, frames.tolist(), slices.tolist(), strict=True)]
    grid = _grid(look, positions, slices, placed, name)
    try:
        if times is not None:
            check_frames(times, look.expected_frames, name)
        placed, copies = _one_per_place(placed, pile.shape, times, name)
    except InputError as error:
        if lost := sum(image.time_ms is None for image in images):
            raise InputError(f"{error} {lost} of its images have {LOST_TIMES}.") from error
        raise
    if times is None:
        _check_counted(placed, pile.shape, look.expected_frames, name)
    twins = _twins(placed, copies) if look.may_be_angiogram else []
    intervals = [image.look.rr_ms for image in images if image.look.rr_ms]
    lossy = any(image.look.lossy or image.header.syntax in LOSSY_SYNTAXES for image in images)
    return Layout(
        grid=grid,
        frames=pile.shape[0],
        times_ms=times,
        rr_ms=float(np.median(intervals)) if intervals else None,
        acquired_spacing_mm=look.sampling.spacing_mm(grid, look.origin.row_and_column),
        acquired_step_ms=look.sampling.step_ms,
        fill=partial(fill_brighter, twins, name) if twins else partial(fill, placed, copies, name),
        placed=placed,
        notices=(LOSSY,) * lossy + (BY_NUMBER,) * (times is None) + (BY_BRIGHTNESS,) * bool(twins),
    )


def _twins(placed: list[Placed], copies: list[Placed]) -> list[tuple[Placed, Placed]]:
    """The two frames of each place, if one file has two for every place."""
    places = grouped([*placed, *copies], lambda each: (each.frame, each.slice))
    pairs = [list({each.image.number: each for each in place}.values()) for place in places]
    return [(first, second) for first, second in pairs] if all(len(pair) == 2 for pair in pairs) else []


def _check_counted(placed: list[Placed], shape: tuple[int, int], expected: int, name: str) -> None:
    """Numbers give the order of frames only if they rise by one step throughout, as a scanner's do."""
    if expected > 1 and expected != shape[0]:
        raise InputError(
            f"The images of {name} have {LOST_TIMES}, and make {shape[0]} frames, not {expected}."
        )
    numbers = np.empty(shape)
    for each in placed:
        numbers[each.frame, each.slice] = each.image.order
    steps = np.diff(numbers, axis=0)
    if np.ptp(steps) or not steps.all():
        raise InputError(
            f"The images of {name} have {LOST_TIMES}, and their numbers (InstanceNumber, or "
            "TemporalPositionIndex) are missing or out of order, so the order of the frames is unknown."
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
    matrix[:3] = np.transpose([*plane_of(look)[::-1], (corners[-1] - corners[0]) / len(steps), corners[0]])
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
    placed: list[Placed], shape: tuple[int, int], times: Floats | None, name: str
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
            f"An image is missing from {name}: slice {k}"
            + ("" if times is None else f", frame {frame} ({times[frame]:g} ms)")
            + (f", and {absent - 1} more." if absent > 1 else ".")
        )
    return list(chosen.values()), copies
