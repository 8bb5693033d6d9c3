"""Which of the labels or segments in a mask is the aorta."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aortaflow.core.arrays import Booleans
from aortaflow.core.errors import InputError, WhichLabel

# More different values than any atlas has labels: the file is an image.
MAX_LABELS = 150
LABEL_TOLERANCE = 0.05  # NIfTI's scaling of 8 bits leaves labels a little off whole numbers
AORTA_ID = "aorta"  # of the segment that AortaFlow draws in a scene
USUAL_NAMES = {"aorta", "lumen"}  # the second is SlicerHeart's


class Segment(NamedTuple):
    name: str
    value: int
    layer: int = 0
    tags: str = ""
    id: str = ""  # in a scene, where a panel's list picks by it
    filled: bool = True


def segment_voxels(
    layers: np.ndarray, segments: list[Segment], label: str | None, name: str
) -> tuple[Segment, Booleans]:
    """The chosen segment (of a union, the first) and its voxels [k, j, i] among layers [n, k, j, i]."""
    found = [
        each._replace(filled=0 <= each.layer < len(layers) and each.value in layers[each.layer])
        for each in segments
    ]
    chosen = choose_segments(found, label, name)
    return chosen[0], np.logical_or.reduce([layers[each.layer] == each.value for each in chosen])


def label_voxels(
    values: np.ndarray, label: str | None, name: str, names: Mapping[int, str] | None = None
) -> Booleans:
    """The voxels of the chosen value, which `names` may name. Fractions from 0 to 1 are cut at a half."""
    found = np.unique(values[values != 0])
    if not np.isfinite(found).all():
        raise InputError(f"{name} holds values that are not numbers (NaN or infinity).")
    whole = bool(np.all(np.abs(found - np.round(found)) < LABEL_TOLERANCE))
    if whole and values.dtype.kind == "f":
        values, found = np.round(values), np.setdiff1d(np.round(found), [0])
    # Resampling by splines overshoots a little.
    if not whole and found[0] > -0.5 and 0.5 <= found[-1] < 1.5:
        choose_segments([Segment("", 1)], label, name)
        return values >= 0.5
    if not whole or len(found) > MAX_LABELS or np.any(found < 0):
        raise InputError(f"{name} is not a mask: it holds neither labels nor fractions that reach 0.5.")
    names, present = names or {}, set(map(int, found))
    listed = sorted((present | names.keys()) - {0})
    segments = [Segment(names.get(value, ""), value, filled=value in present) for value in listed]
    chosen = choose_segments(segments, label, name)
    return np.logical_or.reduce([values == each.value for each in chosen])


def choose_segments(segments: list[Segment], label: str | None, name: str) -> list[Segment]:
    """The one rule for files and the scene. Several are never merged unasked.

    `label` is a name or a value, or several joined by +. Without one, the aorta is the only segment that
    has a usual name, or else the only filled one.
    """
    filled = [each for each in segments if each.filled]
    if not filled:
        raise InputError(f"The mask {name} is empty.")
    choices = _choices(filled)
    if not label:
        ours = [each for each in segments if each.id == AORTA_ID]
        usual = ours or [
            each for each in segments if {each.name.casefold(), each.id.casefold()} & USUAL_NAMES
        ]
        # An emptied aorta is never replaced by whatever else has been drawn.
        likely = [each for each in usual or segments if each.filled]
        if len(likely) != 1:
            raise WhichLabel(f"{name} holds several labels. Choose one by name or value (--label):", choices)
        return likely
    if any(each.id == label and not each.filled for each in segments):
        raise InputError(f"The chosen segment of {name} is empty.")
    # A name may hold a plus itself, so it is tried whole first.
    for parts in ([label], label.split("+")):
        matches = [_matching(filled, part.strip()) for part in parts]
        if all(len(match) == 1 for match in matches):
            return [match[0] for match in matches]
    raise WhichLabel(f"{label!r} does not name exactly one filled label of {name}. It holds:", choices)


def _matching(segments: list[Segment], label: str) -> list[Segment]:
    return (
        [each for each in segments if each.id and each.id == label]
        or [each for each in segments if each.name == label]
        or [
            each
            for each in segments
            if label and label.casefold() in (each.name.casefold(), each.id.casefold())
        ]
        or [each for each in segments if label in (str(each.value), f"{each.value}@{each.layer}")]
    )


def _choices(segments: list[Segment]) -> dict[str, str]:
    """Each under the plainest text that picks it alone."""
    choices = {}
    for each in segments:
        texts = (each.name, each.id, str(each.value), f"{each.value}@{each.layer}")
        text = next((text for text in texts if _matching(segments, text) == [each]), texts[-1])
        choices[text] = f"{each.name} (value {each.value})" if each.name else f"value {each.value}"
    return choices
