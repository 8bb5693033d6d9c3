"""Plain 4D files as stacks, known by their names: mag, and RL, AP, FH or x, y, z or u, v, w."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from aortaflow.core.notices import Notice
from aortaflow.io.attributes import read_numbers
from aortaflow.io.directions import AXIS_WORDS, words_of
from aortaflow.io.sequences import UNIT, VENC_CM_S, stated_rr_ms
from aortaflow.io.stack import Channel, Layout, Origin, Stack
from aortaflow.io.units import MM_S_PER_UNIT
from aortaflow.io.volume import Volume
from aortaflow.io.volume_headers import is_nrrd, stem

MAGNITUDE_WORDS = frozenset({"mag", "magn", "magnitude", "anatomy", "m"})
VELOCITY_PREFIX = re.compile(r"^(velocity|vel|phase|flow|v)(?=(rl|lr|ap|pa|fh|hf|si|[xyzuvwijk])$)")
FILLER_WORDS = frozenset({"velocity", "vel", "phase", "flow", "v"})
WORLD_LETTERS, ARRAY_LETTERS = "xyz", ("uvw", "ijk")


def is_magnitude_name(name: str) -> bool:
    return bool(MAGNITUDE_WORDS & set(words_of(stem(name))))


def name_apart_from_role(name: str) -> str:
    """What the files of one exam have in common: p1 of p1_mag and p1_vel_x."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]", stem(name))
    roles = {*MAGNITUDE_WORDS, *FILLER_WORDS, *AXIS_WORDS, *WORLD_LETTERS, *"".join(ARRAY_LETTERS), "raw"}
    return " ".join(part for part in parts if VELOCITY_PREFIX.sub("", part.lower()) not in roles)


def layout_of(volume: Volume, notices: tuple[Notice, ...] = ()) -> Layout:
    return Layout(
        grid=volume.grid,
        frames=volume.frames,
        times_ms=volume.times_ms,
        rr_ms=stated_rr_ms(volume.attributes),
        fill=volume.fill,
        notices=notices,
    )


def plain_stack(volume: Volume) -> Stack:
    file = volume.file
    channel = _named_channel(volume)
    notice = Notice(
        "directions_from_names",
        "The velocity directions come from the file names, which may hide a sign or a slab's tilt.",
    )
    return Stack(
        key=stem(file.base_name),
        name=file.name,
        channel=channel,
        origin=Origin(
            format="NRRD" if is_nrrd(file.name) else "NIfTI",
            study=("", "", file.folder),
            moment=name_apart_from_role(file.base_name),
            description=file.folder,
        ),
        shape=(volume.frames, *volume.grid.shape),
        plane=volume.grid.steps[1:],
        files=(file,),
        layout=partial(layout_of, volume, (notice,) if channel.direction else ()),
    )


def _named_channel(volume: Volume) -> Channel:
    venc = read_numbers(volume.attributes, VENC_CM_S, 1, 3)
    unit = volume.attributes.get(UNIT)
    channel = Channel(
        kind="unknown",
        venc_mm_s=10 * float(venc[0]) if venc is not None and np.ptp(venc) == 0 and venc[0] > 0 else None,
        unit=unit if unit in MM_S_PER_UNIT else None,
    )
    if is_magnitude_name(volume.file.base_name):
        return replace(channel, kind="magnitude")
    directions: dict[str, Any] = {**AXIS_WORDS, **dict(zip(WORLD_LETTERS, volume.space, strict=True))}
    for letters in ARRAY_LETTERS:
        directions.update(
            zip(letters, (volume.grid.steps / volume.grid.spacing_mm[:, None])[::-1], strict=True)
        )
    # The last word that names an axis: in v_x that is x.
    for word in reversed(words_of(stem(volume.file.base_name))):
        if (letter := VELOCITY_PREFIX.sub("", word)) in directions:
            x, y, z = map(float, directions[letter])
            return replace(channel, kind="velocity", direction=(x, y, z))
    return channel
