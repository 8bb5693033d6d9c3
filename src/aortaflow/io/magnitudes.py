"""Which magnitude belongs to which set of velocities. Where two could, none is taken."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from aortaflow.io.scans import (
    Item,
    Stacks,
    by_beat,
    by_place,
    close_in_time,
    grouped,
    numbered_next,
    repeating_blocks,
    share,
    why_apart,
)
from aortaflow.io.stack import Stack


class Match(NamedTuple):
    magnitudes: Stacks  # one, or one for each direction; empty if there is none or no telling which
    contested: bool  # another set of velocities has as good a claim to them
    candidates: Stacks


def match_magnitudes(magnitudes: Stacks, sets: list[Stacks]) -> list[Match]:
    """One match for each set of velocities."""
    claims = {each: _claimants(each, sets) for each in magnitudes}
    alike = grouped(magnitudes, lambda each: tuple(claims[each]))
    for rivals in alike:
        if len(claimants := claims[rivals[0]]) > 1:
            claims |= _by_numbers(rivals, {index: sets[index] for index in claimants})
    matches = []
    for index, velocities in enumerate(sets):
        claimed = [each for each in magnitudes if index in claims[each]]
        candidates = _best(claimed, partial(_misfit, velocities=velocities))
        settled = len(candidates) == 1 or _one_per_direction(candidates, velocities)
        contested = any(len(claims[each]) > 1 for each in candidates)
        matches.append(Match(candidates if settled else [], contested, candidates))
    return matches


def _best(items: Iterable[Item], misfit: Callable[[Item], tuple[bool, ...]]) -> list[Item]:
    scored = [(misfit(item), item) for item in items]
    least = min((score for score, _ in scored), default=())
    return [item for score, item in scored if score == least]


def _misfit(magnitude: Stack, velocities: Stacks) -> tuple[bool, ...]:
    """What speaks against their being of one scan, the weightiest first."""
    venc = magnitude.channel.venc_mm_s
    return (
        not share([magnitude], velocities, "scan_id"),
        magnitude.channel.is_angiogram,
        not close_in_time([magnitude], velocities),
        all(len(by_place([magnitude, each])) > 1 for each in velocities),
        all(len(by_beat([magnitude, each])) > 1 for each in velocities),
        all(magnitude.origin.moment != each.origin.moment for each in velocities),
        bool(venc) and all(venc != each.channel.venc_mm_s for each in velocities),
        not share([magnitude], velocities, "acquisition"),
        not any(magnitude.origin.series & each.origin.series for each in velocities),
    )


def _claimants(magnitude: Stack, sets: list[Stacks]) -> list[int]:
    """The sets that fit it best. A description may choose between scans, but not between magnitudes."""
    words = magnitude.origin.description

    def misfit(index: int) -> tuple[bool, ...]:
        named = any(each.origin.description.removesuffix("_P") == words for each in sets[index])
        return *_misfit(magnitude, sets[index]), not named

    return _best((index for index, each in enumerate(sets) if not why_apart(magnitude, each)), misfit)


def _by_numbers(magnitudes: Stacks, sets: dict[int, Stacks]) -> dict[Stack, list[int]]:
    """The last clue. A magnitude may be numbered before its velocities or after, but alike in every scan."""
    blocks = repeating_blocks([*magnitudes, *(each for set_ in sets.values() for each in set_)], len(sets))
    owners = [[index for index, set_ in sets.items() if set(set_) <= set(block)] for block in blocks]
    if blocks and all(owners):
        pairs = zip(blocks, owners, strict=True)
        return {each: owner for block, owner in pairs for each in block if each in magnitudes}
    if len(magnitudes) >= len(sets):  # none is lost, so the numbers are not the scanner's
        return {}
    return {
        each: [index for index, set_ in sets.items() if numbered_next(each, set_)] or list(sets)
        for each in magnitudes
    }


def _one_per_direction(magnitudes: Stacks, velocities: Stacks) -> bool:
    axes = {each.channel.axis for each in magnitudes}
    series = {each.origin.series for each in magnitudes} & {each.origin.series for each in velocities}
    return len(magnitudes) in (len(velocities), len(axes - {None}), len(series - {frozenset()}))
