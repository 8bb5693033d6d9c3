"""Which stacks belong to one acquisition. In doubt they stay apart, and the user is asked."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from aortaflow.io.assembly import assemble
from aortaflow.io.files import describe_shape
from aortaflow.io.stack import Acquisition, Stack

Item = TypeVar("Item")
Stacks = list[Stack]

# With fewer, a series is a localiser, a cine, a 2D flow measurement or a still angiogram.
MIN_SLICES, MIN_FRAMES = 3, 2
# Of voxel steps in mm and of unit vectors, which headers hold as rounded decimal text.
ROUNDING = 0.002


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def grouped_near(items: Iterable[Item], point: Callable[[Item], Sequence[float]]) -> list[list[Item]]:
    """Groups whose points differ only by rounding."""
    groups: dict[tuple[float, ...], list[Item]] = {}
    for item in items:
        own = tuple(point(item))
        first = next((other for other in groups if math.dist(own, other) < ROUNDING), own)
        groups.setdefault(first, []).append(item)
    return list(groups.values())


def acquisitions_of(stacks: Stacks) -> list[Acquisition]:
    usable = [each for each in stacks if each.shape[0] >= MIN_FRAMES and each.shape[1] >= MIN_SLICES]
    usable.sort(key=lambda each: (each.origin.study, each.origin.number, each.key))
    found = []
    for study in grouped(usable, lambda each: each.origin.study):
        found += [_acquisition(members, study) for members in _sets_in(study)]
    # A few slices of 2D flow in one direction are not a 4D acquisition with parts missing.
    return [each for each in found if each.complete or not each.stacks[-1].origin.is_2d]


def _sets_in(study: Stacks) -> list[Stacks]:
    velocities, magnitudes, unknown = (
        [each for each in study if each.channel.kind == kind] for kind in ("velocity", "magnitude", "unknown")
    )
    sittings = grouped(velocities, lambda each: (each.origin.scan[:1], each.origin.is_2d))
    sets = [members for sitting in sittings for members in _velocity_sets(sitting)]
    own: list[Stacks] = [[] for _ in sets]
    for magnitude in magnitudes:
        fitting = [
            index
            for index, members in enumerate(sets)
            if _same_scan(magnitude, members) and any(_same_plane(magnitude, member) for member in members)
        ]
        if fitting:
            own[min(fitting, key=lambda index: _distance(magnitude, sets[index]))].append(magnitude)
        else:
            unknown.append(magnitude)
    named = [[*_closest(theirs, members), *members] for theirs, members in zip(own, sets, strict=True)]
    return named + _unnamed_sets(unknown)


def _velocity_sets(velocities: Stacks) -> list[Stacks]:
    """Of one frame of reference. Some scanners number each direction as a scan of its own."""
    scans = grouped(velocities, lambda each: each.origin.scan)
    if len(scans) == len(velocities) and not any(map(_has_repeats, sets := _split_repeats(velocities))):
        return sets
    return [part for scan in scans for part in _split_repeats(scan)]


def _same_scan(magnitude: Stack, velocities: Stacks) -> bool:
    """Where each direction is a scan of its own, the frame of reference alone must agree."""
    own, scans = magnitude.origin.scan, {each.origin.scan for each in velocities}
    return own in scans or (len(scans) > 1 and own[:1] == velocities[0].origin.scan[:1])


def _closest(magnitudes: Stacks, velocities: Stacks) -> Stacks:
    """One for each direction, or else the nearest: the rest are left from another acquisition."""

    def nearest(clues: int) -> Stacks:
        misfits = [_distance(each, velocities)[:clues] for each in magnitudes]
        return [each for each, misfit in zip(magnitudes, misfits, strict=True) if misfit == min(misfits)]

    alike = nearest(clues=2)
    return alike if len(alike) >= len(velocities) else nearest(clues=4)


def _unnamed_sets(stacks: Stacks) -> list[Stacks]:
    """Stacks that say nothing of themselves may be an exam if there are four alike."""
    sets = []
    for alike in _by_plane(stacks):
        scans = [scan for scan in grouped(alike, lambda each: each.origin.scan) if len(scan) >= 4]
        sets += scans or [alike]
    return [
        each for each in sets if len(each) >= 4 and any(stack.channel.kind == "unknown" for stack in each)
    ]


def _split_repeats(velocities: Stacks) -> list[Stacks]:
    """Part a scan that holds a direction twice, by the first clue that parts it cleanly."""
    if not _has_repeats(velocities):
        return [velocities]
    if len(planes := _by_plane(velocities)) > 1:
        return [part for plane in planes for part in _split_repeats(plane)]
    by_moment = grouped(velocities, lambda each: each.origin.moment)
    if not any(map(_has_repeats, by_moment)) and any(map(_is_whole, by_moment)):
        return by_moment
    by_shape = grouped(velocities, lambda each: each.shape)
    by_venc = grouped(velocities, lambda each: each.channel.venc_mm_s)
    in_threes = [velocities[start : start + 3] for start in range(0, len(velocities), 3)]
    return next(
        (parts for parts in (by_shape, by_venc, in_threes) if all(map(_is_whole, parts))), [velocities]
    )


def _has_repeats(velocities: Stacks) -> bool:
    axes = [each.channel.axis for each in velocities if each.channel.axis]
    return len(velocities) > 3 or len(set(axes)) < len(axes)


def _is_whole(velocities: Stacks) -> bool:
    return len(velocities) == 3 and not _has_repeats(velocities)


def _same_plane(one: Stack, other: Stack) -> bool:
    return len(_by_plane([one, other])) == 1


def _by_plane(stacks: Stacks) -> list[Stacks]:
    return grouped_near(stacks, lambda each: [*each.shape[2:], *each.plane.ravel().tolist()])


def _distance(magnitude: Stack, velocities: Stacks) -> tuple[bool, bool, bool, int]:
    """Scanners put a magnitude with its velocities, or just before them."""
    return min(
        (
            magnitude.shape != each.shape,
            magnitude.origin.moment != each.origin.moment,
            magnitude.origin.number > each.origin.number,
            abs(magnitude.origin.number - each.origin.number),
        )
        for each in velocities
    )


def _acquisition(members: Stacks, study: Stacks) -> Acquisition:
    last = members[-1]
    kinds = [each.channel.kind for each in members]
    vencs = dict.fromkeys(each.channel.venc_mm_s for each in members if each.channel.kind == "velocity")
    facts = [
        last.origin.description,
        f"series {', '.join(each.key for each in members)}",
        f"{describe_shape(last.shape[1:])}, {last.shape[0]} frames",
        f"VENC {'/'.join(f'{venc / 10:g}' for venc in vencs if venc)} cm/s" if any(vencs) else "",
        last.origin.format,
    ]
    complete = "unknown" in kinds or ("magnitude" in kinds and kinds.count("velocity") >= 3)
    return Acquisition(
        description="; ".join(filter(None, facts)) + ("" if complete else "; incomplete"),
        files=tuple(dict.fromkeys(file for each in members for file in each.files)),
        read=partial(assemble, members, study),
        complete=complete,
        patient=last.origin.study[:1],
        stacks=tuple(members),
        study=tuple(study),
    )
