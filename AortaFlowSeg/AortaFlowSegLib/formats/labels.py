"""Choosing one structure in a label map or a Slicer segmentation. Several are never merged unasked."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from AortaFlowSegLib.arrays import Booleans
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.questions import WhichLabel

# More different values than any atlas has labels: the file is an image.
MAX_LABELS = 150
LABEL_TOLERANCE = 0.05  # NIfTI's scaling of 8 bits leaves labels a little off whole numbers


class Segment(NamedTuple):
    name: str
    value: int
    layer: int = 0
    tags: str = ""


def listed_segments(attributes: Mapping[str, str]) -> list[Segment]:
    """The segments in the header of a .seg.nrrd. Older files have a layer for each, with 1 inside."""
    numbers = sorted(int(match[1]) for key in attributes if (match := re.fullmatch(r"Segment(\d+)_ID", key)))
    return [
        Segment(
            attributes.get(f"Segment{number}_Name", attributes[f"Segment{number}_ID"]),
            int(attributes.get(f"Segment{number}_LabelValue", 1)),
            int(attributes.get(f"Segment{number}_Layer", number)),
            attributes.get(f"Segment{number}_Tags", ""),
        )
        for number in numbers
    ]


def segment_voxels(
    layers: np.ndarray, segments: list[Segment], label: str | None, name: str
) -> tuple[Segment, Booleans]:
    """The chosen segment (of a union, the first) and its voxels [k, j, i] among layers [n, k, j, i]."""
    filled = [
        each
        for each in segments
        if 0 <= each.layer < len(layers) and (layers[each.layer] == each.value).any()
    ]
    chosen = _choose(filled, label, name)
    return chosen[0], np.logical_or.reduce([layers[each.layer] == each.value for each in chosen])


def label_voxels(values: np.ndarray, label: str | None, name: str) -> Booleans:
    """The voxels of the chosen value. Fractions from 0 to 1 are cut at a half."""
    found = np.unique(values[values != 0])
    if not np.isfinite(found).all():
        raise InputError(f"{name} holds values that are not numbers (NaN or infinity).")
    whole = bool(np.all(np.abs(found - np.round(found)) < LABEL_TOLERANCE))
    if whole and values.dtype.kind == "f":
        values, found = np.round(values), np.setdiff1d(np.round(found), [0])
    # Resampling by splines overshoots a little.
    if not whole and found[0] > -0.5 and 0.5 <= found[-1] < 1.5:
        _choose([Segment("", 1)], label, name)
        return values >= 0.5
    if not whole or len(found) > MAX_LABELS or np.any(found < 0):
        raise InputError(f"{name} is not a mask: it holds neither labels nor fractions that reach 0.5.")
    chosen = _choose([Segment("", int(value)) for value in found], label, name)
    return np.logical_or.reduce([values == each.value for each in chosen])


def _choose(segments: list[Segment], label: str | None, name: str) -> list[Segment]:
    if not segments:
        raise InputError(f"The mask {name} is empty.")
    choices = _choices(segments)
    if not label:
        if len(segments) > 1:
            raise WhichLabel(f"{name} holds several labels. Choose one by name or value (--label):", choices)
        return segments
    # A name may hold a plus itself, so it is tried whole first.
    for parts in ([label], label.split("+")):
        matches = [_matching(segments, part.strip()) for part in parts]
        if all(len(match) == 1 for match in matches):
            return [match[0] for match in matches]
    raise WhichLabel(f"{label!r} does not name exactly one filled label of {name}. It holds:", choices)


def _matching(segments: list[Segment], label: str) -> list[Segment]:
    return (
        [each for each in segments if each.name == label]
        or [each for each in segments if each.name and each.name.casefold() == label.casefold()]
        or [each for each in segments if label in (str(each.value), f"{each.value}@{each.layer}")]
    )


def _choices(segments: list[Segment]) -> dict[str, str]:
    """Each under the plainest text that picks it alone."""
    choices = {}
    for each in segments:
        texts = (each.name, str(each.value), f"{each.value}@{each.layer}")
        text = next((text for text in texts if _matching(segments, text) == [each]), texts[-1])
        choices[text] = f"{each.name} (value {each.value})" if each.name else f"value {each.value}"
    return choices
