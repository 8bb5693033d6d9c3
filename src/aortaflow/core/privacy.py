"""Keeping the names of files and series, which often name the patient, out of what is stored."""

import ast
import builtins
import errno
import os
import re
from collections.abc import Container, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from aortaflow.core.manifest import checksum

WITHHELD = "[…]"
# Sizes, times and counts. A longer number may be a patient's ID, and one with two points a date.
NUMBER = r"[-−+]?(?:0|[1-9]\d{0,3})(?:\.\d{1,6})?"
NUMBERS = re.compile(rf"(?:{NUMBER}(?:(?:, | × | \(){NUMBER})*)?")
# The names that a cohort's layout prescribes.
PRESCRIBED = re.compile(
    r"(?:exam|truth|landmarks|rater\d{1,2})(?:\.(?:zip|seg|seq|nrrd|nii|gz|mha|dcm|mat|json))*"
)
SERIES_NUMBER = r"\bseries \d{1,4}(?= \()"
EDGES = " \n.,:;()'\""


def without_paths(options: Mapping[str, Any], shipped_models: Container[str]) -> dict[str, Any]:
    """Options as they may be stored. A model's file is told by its checksum, a series' file by its place."""
    shown = dict(options)
    for name in ("model", "start"):
        if shown.get(name) and shown[name] not in shipped_models:
            shown[name] = _model(shown[name])
    if shown.get("series"):
        shown["series"] = ",".join(
            each
            if re.fullmatch(r"-?\d{1,5}[a-z]{0,2}", each)
            else f"{'-' * each.startswith('-')}file {place}"
            for place, each in enumerate(map(str.strip, shown["series"].split(",")), 1)
        )
    return shown


def _model(path: str) -> str:
    found = checksum(Path(path).expanduser().resolve())
    return f"file with SHA-256 {found[:12]}" if found else "file"


def without_names(message: str) -> str:
    """Of an error's message, only the wording that stands in AortaFlow's source, and small numbers.

    A list of names to strike out would miss what a library quotes, and whatever a new reader adds.
    """
    if not message:
        return message
    ours = [False] * len(message)
    # A phrase counts only as whole words, so that no part of a name passes for ours.
    patterns = [
        r"(?<!\w)" * phrase[0].isalnum() + re.escape(phrase) + r"(?!\w)" * phrase[-1].isalnum()
        for phrase in _wording()
        if " " in phrase and phrase in message
    ]
    for pattern in (*patterns, SERIES_NUMBER):
        for match in re.finditer(pattern, message):
            ours[match.start() : match.end()] = [True] * len(match[0])
    marks = "".join("o" if each else "?" for each in ours)
    pieces = [
        message[match.start() : match.end()]
        if "o" in match[0]
        else _inserted(message[match.start() : match.end()])
        for match in re.finditer(r"o+|\?+", marks)
    ]
    # Commas and short words of ours may stand within a name.
    gap = re.escape(WITHHELD)
    return re.sub(rf"{gap}(?:[^\w()]*{gap})+", WITHHELD, "".join(pieces))


def _inserted(text: str) -> str:
    core = text.strip(EDGES)
    if NUMBERS.fullmatch(core) or PRESCRIBED.fullmatch(core) or core in _wording():
        return text
    return text.replace(core, WITHHELD, 1)


@cache
def _wording() -> frozenset[str]:
    system = {os.strerror(code) for code in errno.errorcode}
    kinds = {name for name in vars(builtins) if name.endswith("Error")}
    phrases = {each for path in Path(__file__).parents[1].rglob("*.py") for each in _phrases(path)}
    return frozenset(phrases | system | kinds)


def _phrases(path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and re.search(r"[A-Za-z]{2}", node.value)
        ):
            yield node.value
