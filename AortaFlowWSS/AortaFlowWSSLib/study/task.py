"""The work of one patient, and the key that tells whether a stored result is still its result."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from AortaFlowSegLib import __version__
from AortaFlowSegLib.formats.cohort import Patient
from AortaFlowSegLib.segmentation.unet.model import model_path

LEVEL_SET = "level-set"


@dataclass(frozen=True, kw_only=True)
class Task:
    patient: Patient
    methods: Mapping[str, str]  # by the name shown: LEVEL_SET, or a model as `--model` takes it
    others: tuple[str, ...]
    options: Mapping[str, Any]  # the parameters of every step, with this patient's VENC and RR
    folder: Path  # where the result is kept

    def key(self) -> str:
        """Changes with the content of any input or model, with any parameter, and with the version."""
        models = [model_path(model) for model in self.methods.values() if model != LEVEL_SET]
        facts = (
            __version__,
            list(self.methods),
            self.others,
            self.options,
            [digest([path]) for path in models],
        )
        stated = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
        return stated + digest(files_in(self.patient.folder), self.patient.folder)


def files_in(folder: Path) -> list[Path]:
    """Through links too, since cohorts are often assembled from them. File browsers leave hidden files."""
    found: list[Path] = []
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            found.append(path)
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            found += files_in(path)
    return found


def digest(paths: Iterable[Path], within: Path | None = None) -> str:
    """Of the files' contents and, `within` a folder, of their names too."""
    total = hashlib.sha256()
    for path in paths:
        with suppress(OSError), path.open("rb") as file:  # whoever needs the file will say what is wrong
            total.update(hashlib.file_digest(file, "sha256").digest())
        total.update(bytes(path.relative_to(within)) if within else b"")
    return total.hexdigest()
