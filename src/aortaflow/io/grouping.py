"""Which stacks belong to one acquisition. In doubt they stay apart, and the user is asked."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from aortaflow.io.assembly import assemble
from aortaflow.io.files import describe_shape
from aortaflow.io.magnitudes import Match, match_magnitudes
from aortaflow.io.multiple_venc import read_together
from aortaflow.io.roles import problem_with
from aortaflow.io.scans import (
    LATE_SERIES_S,
    MARKS,
    MIN_FRAMES,
    MIN_SLICES,
    ONE_SCAN_S,
    Stacks,
    by_beat,
    by_place,
    by_plane,
    close_in_time,
    grouped,
    grouped_in_time,
    listed_order,
    marks_of,
    repeating_blocks,
    seconds_apart,
    share,
    studies_of,
    with_telling_marks,
)
from aortaflow.io.stack import Acquisition, Stack

# A pause parts two scans only if it is this many times the shortest, since directions may be scanned in turn.
PAUSE_RATIO = 5
# A longer pause than `ONE_SCAN_S` is needed to part directions that would otherwise make one exam.
SURE_PAUSE_S = 120.0


def acquisitions_of(stacks: Stacks) -> list[Acquisition]:
    """Exams of several VENCs come last, after each of their VENCs alone."""
    usable = [each for each in stacks if each.shape[0] >= MIN_FRAMES and each.shape[1] >= MIN_SLICES]
    studies = list(map(with_telling_marks, studies_of(usable)))
    everything = [each for study in studies for each in study]
    found = [each for study in studies for each in _acquisitions_in(study, everything)]
    # A few slices of 2D flow in one direction are not a 4D acquisition with parts missing.
    found = [each for each in found if each.complete or not each.stacks[-1].origin.is_2d]
    return sorted(found, key=lambda each: bool(each.parts))


def _acquisitions_in(study: Stacks, everything: Stacks) -> list[Acquisition]:
    velocities, magnitudes, unknown = (
        [each for each in study if each.channel.kind == kind] for kind in ("velocity", "magnitude", "unknown")
    )
    sets = [
        sorted(members, key=listed_order)
        for alike in grouped(velocities, lambda each: each.origin.is_2d)
        for scan in _scans(alike)
        for members in _split_repeats(scan)
    ]
    sets.sort(key=lambda members: listed_order(members[0]))
    matches = match_magnitudes(magnitudes, sets)
    families = _venc_families(sets, matches)
    named = []
    for index, (members, match) in enumerate(zip(sets, matches, strict=True)):
        family = next((family for family in families if index in family), [])
        own = match.magnitudes if family or not match.contested else []
        shared = next((matches[other].magnitudes for other in family if matches[other].magnitudes), [])
        taken = own if match.candidates else shared
        named.append(_acquisition([*taken, *members], study, everything, match.candidates))
    unknown += [each for each in magnitudes if not any(each in match.candidates for match in matches)]
    unnamed = [_acquisition(members, study, everything, []) for members in _unnamed_sets(unknown)]
    return named + unnamed + [_together([named[index] for index in family]) for family in families]


def _scans(velocities: Stacks) -> list[Stacks]:
    scans = [velocities]
    for mark in MARKS:
        scans = [part for scan in scans for part in _by_mark(scan, mark)]
    return [part for scan in scans for part in _by_time(scan)]


def _by_mark(velocities: Stacks, mark: str) -> list[Stacks]:
    if not marks_of(velocities, mark):
        return [velocities]
    return _lone_ones_pooled(grouped(velocities, lambda each: getattr(each.origin, mark)))


def _lone_ones_pooled(parts: list[Stacks]) -> list[Stacks]:
    """A clue that no two directions share says nothing: some scanners count each as a scan of its own."""
    lone = [each for part in parts if _directions(part) < 2 for each in part]
    return [part for part in parts if _directions(part) >= 2] + [lone] * bool(lone)


def _by_time(velocities: Stacks) -> list[Stacks]:
    def runs(stacks: Stacks, pause_s: float) -> list[Stacks]:
        times = sorted(each.origin.time_s or 0.0 for each in stacks)
        shortest = min((later - time for time, later in pairwise(times)), default=0.0)
        return grouped_in_time(stacks, lambda each: each.origin.time_s, max(pause_s, PAUSE_RATIO * shortest))

    if len(marks_of(velocities, "scan_id")) == 1 and not _has_repeats(velocities):
        return [velocities]
    parts = runs(velocities, ONE_SCAN_S)
    rest = [each for part in parts if _directions(part) < 3 for each in part]
    return [part for part in parts if _directions(part) >= 3] + _lone_ones_pooled(runs(rest, SURE_PAUSE_S))


def _directions(velocities: Stacks) -> int:
    return len({each.channel.axis_name or each for each in velocities})


def _split_repeats(velocities: Stacks) -> list[Stacks]:
    """Part a scan that holds a direction twice, by the first clue that parts it cleanly."""
    if not _has_repeats(velocities):
        return [velocities]
    parts = by_plane(velocities)
    if len(parts) == 1:
        partings = [parts for parts in _partings(velocities) if len(parts) > 1]
        parts = next(chain(filter(_is_even, partings), filter(_leaves_a_whole, partings)), [])
    return [each for part in parts for each in _split_repeats(part)] or [velocities]


def _partings(velocities: Stacks) -> Iterator[list[Stacks]]:
    yield grouped(velocities, lambda each: each.origin.moment)
    yield by_place(velocities)
    yield by_beat(velocities)
    for field in ("time_s", "description", "series"):
        yield grouped(velocities, lambda each: getattr(each.origin, field))  # noqa: B023
    yield grouped(velocities, lambda each: each.channel.venc_mm_s)
    yield repeating_blocks(velocities, len(velocities) // 3 or 1)
    yield grouped(velocities, partial(_venc_rank, velocities))


def _venc_rank(velocities: Stacks, stack: Stack) -> int:
    """For the low and the high set, where the VENC also differs by direction."""
    along = [each.channel for each in velocities if each.channel.axis_name == stack.channel.axis_name]
    return sum((each.venc_mm_s or 0) < (stack.channel.venc_mm_s or 0) for each in along)


def _is_even(parts: list[Stacks]) -> bool:
    """Each part has every direction equally often."""
    counts = [list(Counter(each.channel.axis_name for each in part).values()) for part in parts]
    return all(_is_whole(part) or own == [len(part) / 3] * 3 for part, own in zip(parts, counts, strict=True))


def _leaves_a_whole(parts: list[Stacks]) -> bool:
    """One part is an exam, and the others have lost series."""
    return any(map(_is_whole, parts)) and not any(map(_has_repeats, parts))


def _has_repeats(velocities: Stacks) -> bool:
    axes = [each.channel.axis for each in velocities if each.channel.axis]
    return len(velocities) > 3 or len(set(axes)) < len(axes)


def _is_whole(velocities: Stacks) -> bool:
    return len(velocities) == 3 and not _has_repeats(velocities)


def _venc_families(sets: list[Stacks], matches: list[Match]) -> list[list[int]]:
    """The indices of sets that are one scan at several VENCs."""

    def kin(one: int, other: int) -> bool:
        lacking = not (matches[one].candidates and matches[other].candidates)
        one_magnitude = lacking or matches[one].magnitudes == matches[other].magnitudes != []
        return _is_one_scan(sets[one], sets[other], one_magnitude=one_magnitude)

    stated = [
        index
        for index, members in enumerate(sets)
        if _is_whole(members) and all(each.channel.axis and each.channel.venc_mm_s for each in members)
    ]
    families = {tuple(other for other in stated if other == index or kin(index, other)) for index in stated}
    return [
        list(family)
        for family in sorted(families)
        if len({_vencs(sets[index]) for index in family}) == len(family) > 1
        and not any(set(family) & set(other) for other in families - {family})
        and any(matches[index].magnitudes for index in family)
        and all(matches[index].magnitudes == matches[index].candidates for index in family)
    ]


def _vencs(velocities: Stacks) -> frozenset[tuple[str, float | None]]:
    return frozenset((each.channel.axis_name, each.channel.venc_mm_s) for each in velocities)


def _is_one_scan(some: Stacks, others: Stacks, *, one_magnitude: bool) -> bool:
    """With one magnitude between them, nothing must speak against it; with two, something must show it."""
    pair = [some[0], others[0]]
    if any(len(by(pair)) > 1 for by in (by_plane, by_place, by_beat)):
        return False
    same_id, same_number, same_reference = (share(some, others, mark) for mark in MARKS)
    if same_id is False or same_reference is False or pair[0].origin.moment != pair[1].origin.moment:
        return False
    if close_in_time(some, others):
        return one_magnitude or bool(same_id) or same_number is not False
    late = (seconds_apart(some, others) or 0) > LATE_SERIES_S
    return not late and (bool(same_id) or (one_magnitude and same_number is not False))


def _unnamed_sets(stacks: Stacks) -> list[Stacks]:
    """Stacks that say nothing of themselves may be an exam if there are four alike."""
    sets = []
    for alike in by_plane(stacks):
        marked = grouped(alike, lambda each: tuple(getattr(each.origin, mark) for mark in MARKS))
        scans = [scan for same in marked for scan in grouped_in_time(same, lambda each: each.origin.time_s)]
        sets += [scan for scan in scans if len(scan) >= 4] or [alike]
    return [
        each for each in sets if len(each) >= 4 and any(stack.channel.kind == "unknown" for stack in each)
    ]


def _acquisition(members: Stacks, study: Stacks, everything: Stacks, candidates: Stacks) -> Acquisition:
    """`candidates` could be its magnitude; the user is asked if none is among the members."""
    kinds = [each.channel.kind for each in (*members, *candidates)]
    complete = "unknown" in kinds or ("magnitude" in kinds and kinds.count("velocity") >= 3)
    return Acquisition(
        description=_description(members) + ("" if complete else "; incomplete"),
        files=tuple(dict.fromkeys(file for each in (*members, *candidates) for file in each.files)),
        read=partial(assemble, members, study),
        complete=complete,
        problem=problem_with(members, everything),
        patient=members[-1].origin.study[:1],
        stacks=tuple(members),
        study=tuple(study),
    )


def _together(parts: list[Acquisition]) -> Acquisition:
    members = list(dict.fromkeys(each for part in parts for each in part.stacks))
    return Acquisition(
        description=f"{_description(members)}; all VENCs together",
        files=tuple(dict.fromkeys(file for part in parts for file in part.files)),
        read=partial(read_together, parts),
        complete=True,
        patient=parts[0].patient,
        stacks=parts[0].stacks,
        study=parts[0].study,
        parts=tuple(parts),
    )


def _description(members: Stacks) -> str:
    last = members[-1]
    vencs = dict.fromkeys(each.channel.venc_mm_s for each in members if each.channel.kind == "velocity")
    facts = [
        last.origin.description,
        f"series {', '.join(each.key for each in members)}",
        f"{describe_shape(last.shape[1:])}, {last.shape[0]} frames",
        f"VENC {'/'.join(f'{venc / 10:g}' for venc in vencs if venc)} cm/s" if any(vencs) else "",
        last.origin.format,
    ]
    return "; ".join(filter(None, facts))
