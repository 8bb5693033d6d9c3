"""Which stack is the magnitude, and along which direction each of the others measures."""

import math
from typing import NamedTuple

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.directions import (
    AXIS_NAMES,
    PATIENT_AXES,
    check_independent,
    patient_order,
    pointing_along,
    slab_axes,
)
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.questions import WhichAxes, WhichSeries
from AortaFlowSegLib.formats.stack import THROUGH_PLANE, Origin, Stack
from AortaFlowSegLib.formats.volumes.headers import stem
from AortaFlowSegLib.grid import Grid

# Mistaking the axes then moves under 4% of a velocity into another component.
MAX_HARMLESS_TILT_DEGREES = 2.0


class Roles(NamedTuple):
    magnitudes: list[Stack]
    velocities: list[Stack]
    signs: list[int] | None = None  # set where the user named the velocities, in the order RL, AP, FH


def find_roles(members: list[Stack], study: list[Stack], parameters: ReadParameters) -> Roles:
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
    magnitudes = [each for each in members if each.channel.kind == "magnitude"]
    velocities = [each for each in members if each.channel.kind == "velocity"]
    if problem := _problem(magnitudes, velocities, study):
        if len(study) < 4:
            raise InputError(problem)
        raise WhichSeries(
            f"{problem} If all four are among these, say which is which (--series MAGNITUDE,RL,AP,FH):",
            choices,
        )
    return Roles(magnitudes, velocities)


def stack_called(name: str, stacks: list[Stack]) -> Stack | None:
    return next((each for each in stacks if each.key == stem(name.removeprefix("-"))), None)


def encoded_directions(roles: Roles, grid: Grid, parameters: ReadParameters) -> tuple[list[Stack], Floats]:
    """The velocities in the order RL, AP, FH, and the RAS direction of each as a row."""
    origin = roles.velocities[0].origin
    if roles.signs:
        return roles.velocities, _named_axes(origin, grid, parameters) * np.array(roles.signs)[:, None]
    channels = [each.channel for each in roles.velocities]
    if all(each.direction for each in channels):
        directions = np.array([each.direction for each in channels])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    else:
        from AortaFlowSegLib.formats.makers import siemens  # brings in pydicom, which NRRD does without

        directions = siemens.slab_directions([each.slab_code for each in channels], origin, grid)
    check_independent(directions, ", ".join(each.name for each in roles.velocities))
    order = patient_order(directions)
    directions = directions[order]
    if parameters.velocity_axes:
        directions = pointing_along(_named_axes(origin, grid, parameters), directions)
    return [roles.velocities[row] for row in order], directions


def _named_axes(origin: Origin, grid: Grid, parameters: ReadParameters) -> Floats:
    """What RL, AP and FH mean: the user's word, else the maker's habit."""
    patient, slab = np.array(PATIENT_AXES), slab_axes(grid)
    follows_slab = parameters.velocity_axes == "slab" if parameters.velocity_axes else origin.follows_slab
    tilt = math.degrees(math.acos(min(np.sum(patient * slab, axis=1).min(), 1)))
    if follows_slab is None and tilt > MAX_HARMLESS_TILT_DEGREES:
        raise WhichAxes(
            f"The slab is tilted by {tilt:.0f}°. Say which axes the velocities follow (--velocity-axes):",
            {"patient": "the patient's, as on GE and Philips", "slab": "the slab's own, as on Siemens"},
        )
    return slab if follows_slab else patient


def _problem(magnitudes: list[Stack], velocities: list[Stack], study: list[Stack]) -> str | None:
    names = ", ".join(each.name for each in velocities)
    axes = [each.channel.axis for each in velocities]
    if not velocities:
        return "The files do not say which series is the magnitude and which are the velocities."
    if len(velocities) < 3:
        return f"A velocity direction is missing{_missing_axes(velocities)}: there is only {names}."
    if None in axes:
        return f"The direction of the velocity in {velocities[axes.index(None)].name} is not stated."
    if len(velocities) > 3 or len(set(axes)) < 3:
        return f"The velocities in {names} are not one set of three directions."
    if magnitudes:
        return None
    others = [each.name for each in study if each.channel.kind == "magnitude"]
    apart = f": that in {', '.join(others)} is on another grid or from another scan" if others else ""
    return f"The magnitude of {names} is missing{apart}."


def _missing_axes(velocities: list[Stack]) -> str:
    present = {each.channel.axis_name for each in velocities}
    if "" in present:
        return ""
    names = list(AXIS_NAMES)
    if velocities[0].channel.slab_code:
        names[int(np.abs(np.cross(*velocities[0].plane)).argmax())] = THROUGH_PLANE
    return f" ({', '.join(name for name in names if name not in present)})"
