"""A folder's one hidden list of the files that AortaFlow wrote there, which proves them unchanged.

It travels with the folder, and serves every format alike. A lone file carries its own entry as an extended
attribute, where the system has them. A file without an entry counts as the user's.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MANIFEST_FILE = ".aortaflow-files.json"
ATTRIBUTE = "user.aortaflow"
FORMAT_VERSION = 1


class Entry(NamedTuple):
    run: str  # the work that made the file; empty for what a caller handed over
    sha256: str | None  # None for a user's file that the run has only used


def checksum(path: Path) -> str | None:
    """None unless it is a file that can be read. We write no links."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def read_manifest(folder: Path) -> dict[str, Entry]:
    """By each file's path within the folder, with slashes. A damaged list proves nothing."""
    try:
        stored = json.loads((folder / MANIFEST_FILE).read_bytes())
        files = stored["files"] if stored["format_version"] == FORMAT_VERSION else {}
        return {
            name: Entry(each["run"], each["sha256"]) for name, each in files.items() if within(folder, name)
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def read_entries(folder: Path, names: Iterable[str]) -> dict[str, Entry]:
    """The manifest's, and those that these files carry themselves."""
    carried = {}
    if sys.platform == "linux":
        for name in names:
            with suppress(OSError, ValueError, TypeError):
                carried[name] = Entry(*json.loads(os.getxattr(folder / name, ATTRIBUTE)))
    return carried | read_manifest(folder)


def attach(entry: Entry, path: Path) -> bool:
    """Whether the file now carries its entry."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, ATTRIBUTE, json.dumps(entry).encode())
            return True
    return False


def write_manifest(folder: Path, entries: Mapping[str, Entry], scratch: Path) -> None:
    """By way of the file `scratch`. Files that have gone are forgotten."""
    files = {
        name: {"run": each.run, "sha256": each.sha256}
        for name, each in sorted(entries.items())
        if (folder / name).exists()
    }
    scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "files": files}, indent=1))
    scratch.replace(folder / MANIFEST_FILE)


def within(folder: Path, name: str) -> bool:
    """A stored name must not lead out of its folder, by dots or by a link."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())
