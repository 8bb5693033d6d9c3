"""Which stack of an acquisition is the magnitude, and along which direction each velocity was encoded."""

import math
from typing import NamedTuple

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError, WhichAxes, WhichSeries
from aortaflow.core.grid import Grid
from aortaflow.io.directions import (
    AXIS_NAMES,
    PATIENT_AXES,
    check_independent,
    nearest_axis,
    patient_order,
    pointing_along,
    slab_axes,
)
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.scans import Stacks, same_plane, why_apart
from aortaflow.io.stack import THROUGH_PLANE, Origin, Stack
from aortaflow.io.volume import stem

# Mistaking the axes then moves under 4% of a velocity into another component.
MAX_HARMLESS_TILT_DEGREES = 2.0
MAX_NAMED = 3  # other stacks in one message


class Roles(NamedTuple):
    magnitudes: Stacks
    velocities: Stacks
    signs: list[int] | None = None  # set where the user named the velocities, in the order RL, AP, FH


def find_roles(members: Stacks, study: Stacks, parameters: ReadParameters) -> Roles:
    """The user's answer if there is one, else the headers'. Any stack of the study may be named."""
    choices = {
        each.key: "; ".join(filter(None, [each.origin.description, each.describe()])) for each in study
    }
    if names := parameters.series_names():
        named = [stack_called(name, members) or stack_called(name, study) for name in names]
        if None in named:
            raise WhichSeries(f"There is no series {names[named.index(None)]}. There are:", choices)
        magnitude, *velocities = filter(None, named)
        return Roles([magnitude], velocities, [-1 if name.startswith("-") else 1 for name in names[1:]])
    if problem := problem_with(members, study):
        if len(study) < 4:
            raise InputError(problem)
        raise WhichSeries(
            f"{problem} If all four are among these, say which is which (--series MAGNITUDE,RL,AP,FH):",
            choices,
        )
    return Roles(_of_kind(members, "magnitude"), _of_kind(members, "velocity"))


def stack_called(name: str, stacks: Stacks) -> Stack | None:
    return next((each for each in stacks if each.key == stem(name.removeprefix("-"))), None)


def _of_kind(stacks: Stacks, kind: str) -> Stacks:
    return [each for each in stacks if each.channel.kind == kind]


def encoded_directions(roles: Roles, grid: Grid, parameters: ReadParameters) -> tuple[Stacks, Floats]:
    """The velocities in the order RL, AP, FH, and the RAS direction of each as a row."""
    origin = roles.velocities[0].origin
    if roles.signs:
        return roles.velocities, _as_named(roles.velocities, grid, parameters) * np.array(roles.signs)[
            :, None
        ]
    directions = _stated_directions(roles.velocities, grid)
    check_independent(directions, ", ".join(each.name for each in roles.velocities))
    order = patient_order(directions)
    directions = directions[order]
    if parameters.velocity_axes or any(each.channel.nominal for each in roles.velocities):
        directions = pointing_along(_named_axes(origin, grid, parameters), directions)
    return [roles.velocities[row] for row in order], directions


def _stated_directions(velocities: Stacks, grid: Grid) -> Floats:
    channels, origin = [each.channel for each in velocities], velocities[0].origin
    if all(each.direction for each in channels):
        directions = np.array([each.direction for each in channels])
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)
    if origin.slab_directions:
        return origin.slab_directions([each.slab_code for each in channels], origin, grid)
    raise InputError("The velocity directions are not those of one slab.")


def _as_named(velocities: Stacks, grid: Grid, parameters: ReadParameters) -> Floats:
    """RL, AP and FH in turn. A series that is named for the axis that its header states keeps that header's
    sign and tilt. A file's name states nothing: naming the series is how users overrule it."""
    origin = velocities[0].origin
    if not origin.row_and_column:
        return _named_axes(origin, grid, parameters)
    try:
        stated = _stated_directions(velocities, grid)
        axes = np.argsort(patient_order(stated)).tolist()
    except InputError:
        stated = np.array([each.channel.direction or (0.0, 0.0, 0.0) for each in velocities])
        axes = [nearest_axis(row) if row.any() else -1 for row in stated]
    kept = np.equal(axes, range(3))[:, None]
    if kept.all() and not parameters.velocity_axes and not any(each.channel.nominal for each in velocities):
        return stated
    named = _named_axes(origin, grid, parameters)
    return np.where(kept, pointing_along(named, stated), named)


def _named_axes(origin: Origin, grid: Grid, parameters: ReadParameters) -> Floats:
    """What RL, AP and FH mean: the user's word, else the maker's habit."""
    patient, slab = np.array(PATIENT_AXES), slab_axes(grid)
    follows_slab = parameters.velocity_axes == "slab" if parameters.velocity_axes else origin.follows_slab
    tilt = math.degrees(math.acos(min(np.sum(patient * slab, axis=1).min(), 1)))
    if follows_slab is None and tilt > MAX_HARMLESS_TILT_DEGREES:
        raise WhichAxes(
            f"The slab is tilted by {tilt:.0f}°. Say which axes the velocities follow (--velocity-axes):",
            {"patient": "the patient's, as on GE", "slab": "the slab's own, as on Siemens and Philips"},
        )
    return slab if follows_slab else patient


def problem_with(members: Stacks, others: Stacks) -> str:
    """Why the members are no exam, and why none of the others was taken to complete them; "" if they are."""
    velocities = _of_kind(members, "velocity")
    names = ", ".join(each.name for each in velocities)
    axes = [each.channel.axis for each in velocities]
    if not velocities:
        return "The files do not say which series is the magnitude and which are the velocities."
    if len(velocities) < 3:
        present = {each.channel.axis_name for each in velocities}
        fitting = [
            each
            for each in _of_kind(others, "velocity")
            if each.channel.axis_name not in present and same_plane(each, velocities)
        ]
        missing = f"A velocity direction is missing{_missing_axes(velocities)}: there is only {names}"
        return "; ".join([missing, *_set_apart(fitting, velocities)]) + "."
    if None in axes:
        return f"The direction of the velocity in {velocities[axes.index(None)].name} is not stated."
    if len(velocities) > 3 or len(set(axes)) < 3:
        return (
            f"The velocities in {names} are not one set of three directions: a direction is there twice, "
            "and nothing in the headers tells which series belong together."
        )
    return "" if _of_kind(members, "magnitude") else _about_the_magnitude(velocities, names, others)


def _about_the_magnitude(velocities: Stacks, names: str, others: Stacks) -> str:
    magnitudes = _of_kind(others, "magnitude")
    possible = [each.name for each in magnitudes if not why_apart(each, velocities)]
    if len(possible) > 1:
        return f"The magnitude of {names} could be {' or '.join(possible)}: the headers do not tell which."
    if possible:
        return (
            f"The magnitude of {names} is missing, unless it is {possible[0]}, which fits another scan too."
        )
    angiograms = [
        f"{each.name} is an angiogram"
        for each in _of_kind(others, "angiogram")
        if same_plane(each, velocities)
    ]
    magnitudes.sort(key=lambda each: not same_plane(each, velocities))
    reasons = [*angiograms, *_set_apart(magnitudes, velocities)]
    return "; ".join([f"The magnitude of {names} is missing", *reasons]) + "."


def _set_apart(stacks: Stacks, velocities: Stacks) -> list[str]:
    return [f"{each.name} {why}" for each in stacks if (why := why_apart(each, velocities))][:MAX_NAMED]


def _missing_axes(velocities: Stacks) -> str:
    present = {each.channel.axis_name for each in velocities}
    if "" in present:
        return ""
    names = list(AXIS_NAMES)
    if velocities[0].channel.slab_code:
        names[nearest_axis(np.cross(*velocities[0].plane))] = THROUGH_PLANE
    return f" ({', '.join(name for name in names if name not in present)})"
