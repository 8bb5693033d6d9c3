"""What tells the images of one scan from those of another.

Archives and anonymisers blank, renew and renumber tags, so a tag counts only where it is seen to be shared.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from aortaflow.io.stack import Stack

Item = TypeVar("Item")
Stacks = list[Stack]

# With fewer, a series is a localiser, a cine, a 2D flow measurement or a still angiogram.
MIN_SLICES, MIN_FRAMES = 3, 2
# Of voxel steps in mm and of unit vectors, which headers hold as rounded decimal text.
ROUNDING = 0.002
# Positions are rounded too. No slices lie closer than this.
SAME_SLICE_MM = 0.1
SAME_SPAN_MS = 1.5
# The series of one scan are written seconds apart, and no 4D flow scan is over this soon.
ONE_SCAN_S = 45.0
# A slow reconstruction may write a series this much later.
LATE_SERIES_S = 300.0
DAY_S = 86_400.0
# The fields of Origin that the series of one scan share, and their names in messages.
MARKS = {
    "scan_id": "scan identifier",
    "acquisition": "acquisition number",
    "reference": "frame of reference",
}


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def grouped_near(
    items: Iterable[Item], point: Callable[[Item], Sequence[float]], within: float = ROUNDING
) -> list[list[Item]]:
    """Groups whose points differ only by rounding."""
    groups: dict[tuple[float, ...], list[Item]] = {}
    for item in items:
        own = tuple(point(item))
        first = next((other for other in groups if math.dist(own, other) < within), own)
        groups.setdefault(first, []).append(item)
    return list(groups.values())


def grouped_in_time(
    items: list[Item], time_s: Callable[[Item], float | None], pause_s: float = ONE_SCAN_S
) -> list[list[Item]]:
    """Cut at every longer pause; not at all unless every time is known."""
    times = [time_s(item) for item in items]
    known = sorted({time for time in times if time is not None})
    if None in times or not known:
        return [items]
    runs = {known[0]: 0}
    for before, time in pairwise(known):
        runs[time] = runs[before] + (time - before > pause_s)
    if known[0] + DAY_S - known[-1] <= pause_s:  # over midnight
        runs = {time: run % max(runs[known[-1]], 1) for time, run in runs.items()}
    return grouped(items, lambda item: runs[time_s(item) or 0.0])


def by_plane(stacks: Stacks) -> list[Stacks]:
    return grouped_near(stacks, lambda each: [*each.shape[2:], *each.plane.ravel().tolist()])


def by_place(stacks: Stacks) -> list[Stacks]:
    return grouped_near(stacks, lambda each: [*each.shape[:2], *each.corner], SAME_SLICE_MM)


def by_beat(stacks: Stacks) -> list[Stacks]:
    """Retrospective frames divide each scan's own mean beat."""
    return grouped_near(stacks, lambda each: [each.span_ms], SAME_SPAN_MS)


def same_plane(one: Stack, others: Stacks) -> bool:
    return any(len(by_plane([one, other])) == 1 for other in others)


def studies_of(stacks: Stacks) -> list[Stacks]:
    """An anonymiser that is run on each series alone gives each a study. One patient's day is then one."""
    joined = []
    for day in grouped(stacks, lambda each: each.origin.identity if each.is_dicom else None):
        stated = grouped(day, lambda each: each.origin.study)
        renewed = day[0].is_dicom and all(
            len({each.origin.series for each in study}) == 1
            and sum(each.channel.kind in ("velocity", "unknown") for each in study) <= 1
            for study in stated
        )
        as_one = [replace(each, origin=replace(each.origin, study=day[0].origin.study)) for each in day]
        joined += as_one if renewed else day
    return grouped(sorted(joined, key=listed_order), lambda each: each.origin.study)


def listed_order(stack: Stack) -> tuple[tuple[str, ...], int, str]:
    return stack.origin.study, stack.origin.number, stack.key


def with_telling_marks(study: Stacks) -> Stacks:
    """The stacks of one study, with one clock, and without frames of reference that each series has anew."""
    shared = any(
        len({each.origin.series for each in same}) > 1
        for same in grouped(study, lambda each: each.origin.reference)
    )
    return [
        replace(
            each,
            origin=replace(each.origin, time_s=time, reference=each.origin.reference if shared else ""),
        )
        for each, time in zip(study, _clock(study), strict=True)
    ]


def _clock(study: Stacks) -> list[float | None]:
    """The series' times, unless only the images' own tell scans apart, as after series were merged."""
    flow = [each for each in study if each.channel.kind == "velocity"]
    by_series = grouped_in_time(flow, lambda each: each.origin.time_s)
    by_images = grouped_in_time(flow, lambda each: each.origin.acquired_s)
    own = len(by_images) > len(by_series) == 1 or all(each.origin.time_s is None for each in flow)
    times = [each.origin.acquired_s if own else each.origin.time_s for each in study]
    latest = max(filter(None, times), default=0.0)
    return [time and time + DAY_S * (latest - time > DAY_S / 2) for time in times]  # over midnight


def marks_of(stacks: Stacks, mark: str) -> set[str]:
    """Empty unless all have the mark."""
    values = {getattr(each.origin, mark) for each in stacks}
    return values if all(values) else set()


def share(some: Stacks, others: Stacks, mark: str) -> bool | None:
    """Whether they have a mark in common. None if either lacks it."""
    own, theirs = marks_of(some, mark), marks_of(others, mark)
    return bool(own & theirs) if own and theirs else None


def seconds_apart(some: Stacks, others: Stacks) -> float | None:
    """From the last of the earlier to the first of the later. None if a time is unknown."""
    own, theirs = ([each.origin.time_s or 0.0 for each in stacks] for stacks in (some, others))
    if not all(own + theirs):
        return None
    return max(min(own) - max(theirs), min(theirs) - max(own), 0.0)


def close_in_time(some: Stacks, others: Stacks) -> bool:
    apart = seconds_apart(some, others)
    return apart is not None and apart <= ONE_SCAN_S


def numbered_next(stack: Stack, others: Stacks) -> bool:
    numbers = [each.origin.number for each in others]
    return min(numbers) - 1 <= stack.origin.number <= max(numbers) + 1


def why_apart(stack: Stack, velocities: Stacks) -> str:
    """What shows that a stack is not of the velocities' scan, to follow its name; "" if nothing does."""
    if stack.origin.study != velocities[0].origin.study:
        return "names another patient or study (Study Instance UID)"
    if not same_plane(stack, velocities):
        return "is on another grid"
    for mark, name in MARKS.items():
        if len(marks_of(velocities, mark)) == 1 and share([stack], velocities, mark) is False:
            return f"is from another scan, by its {name}"
    apart = seconds_apart([stack], velocities)
    if apart is None or share([stack], velocities, "scan_id"):
        return ""
    times = [each.origin.time_s or 0.0 for each in velocities]
    allowed = (LATE_SERIES_S if numbered_next(stack, velocities) else ONE_SCAN_S) + 2 * (
        max(times) - min(times)
    )
    return f"is from another scan, by its time ({apart / 60:.0f} min apart)" if apart > allowed else ""


def told_by_numbers(velocities: Stacks, study: Stacks) -> bool:
    """Whether only its series number keeps another stack from taking the place of one of these."""
    return len({each.origin.series for each in velocities}) > 1 and any(
        (rival.channel, rival.origin.moment, rival.origin.description)
        == (own.channel, own.origin.moment, own.origin.description)
        and len(by_place([own, rival])) == len(by_beat([own, rival])) == 1
        and not (why_apart(rival, velocities) or seconds_apart([rival], velocities))
        for own in velocities
        for rival in study
        if rival not in velocities
    )


def repeating_blocks(stacks: Stacks, count: int) -> list[Stacks]:
    """`count` runs of series numbers that repeat one order of kinds and directions, or else nothing."""
    size = len(stacks) // count
    ordered = sorted(stacks, key=lambda each: each.origin.number)
    blocks = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    orders = {tuple((each.channel.kind, each.channel.axis_name) for each in block) for block in blocks}
    in_turn = all(one[-1].origin.number < other[0].origin.number for one, other in pairwise(blocks))
    return blocks if len(blocks) == count and len(orders) == 1 and in_turn else []
