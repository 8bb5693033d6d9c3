"""The work of one patient, and what a study keeps of it."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from aortaflow import __version__
from aortaflow.io.cohort import Patient
from aortaflow.results.analysis import Analysis
from aortaflow.results.document import results_document
from aortaflow.segmentation.unet.model import model_path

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


FORMAT_VERSION = 2
RECORD_FILE, SKETCH_FILE, KEY_FILE = "record.json", "sketch.npz", "key"
METHOD, RATER, TRUTH, RATER_PAIR = "method", "rater", "truth", "rater pair"

Figures = dict[str, dict[str, float | None]]  # by place, then by key as in results.json


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One mask of a patient, or the agreement of two raters."""

    name: str
    kind: str
    failure: str = ""  # why there is no mask, or only its overlap: it counts against the method
    withheld: str = ""  # why it was not run: it does not
    figures: Figures = field(default_factory=dict)
    flags: dict[str, list[str]] = field(default_factory=dict)  # the keys that each caveat undermines
    warnings: list[str] = field(default_factory=list)

    def value(self, place: str, key: str) -> float | None:
        return self.figures.get(place, {}).get(key)


@dataclass(frozen=True, kw_only=True)
class Record:
    frame: int
    venc_cm_s: float | None  # the largest of the three
    voxel_size: str
    regions: list[str]  # the truth's; empty without one
    entries: list[Entry]

    def entry(self, name: str, kind: str = METHOD) -> Entry | None:
        return next((each for each in self.entries if (each.name, each.kind) == (name, kind)), None)

    def write(self, folder: Path) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})
        (folder / RECORD_FILE).write_text(text, encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A patient's record, or why there is none."""

    name: str
    folder: Path
    group: str = ""
    record: Record | None = None
    problem: str = ""


def read_record(folder: Path) -> Record:
    stored = json.loads((folder / RECORD_FILE).read_bytes())
    del stored["format_version"]
    return Record(**stored | {"entries": [Entry(**each) for each in stored["entries"]]})


def entry_of(name: str, kind: str, analysis: Analysis) -> Entry:
    document = results_document(analysis)
    places = {
        **document["regions"],
        **document["subregions"],
        **{f"{plane}_plane": figures for plane, figures in document["planes"].items()},
    }
    places["whole"]["pulse_wave_velocity_m_s"] = document["pulse_wave"]["velocity_m_s"]
    places["whole"]["volume_ml"] = document["contour"]["volume_ml"]
    flags: dict[str, set[str]] = {}
    for figures in places.values():
        for key, caveats in figures["flags"].items():
            for caveat in caveats:
                flags.setdefault(caveat, set()).add(key)
    return Entry(
        name=name,
        kind=kind,
        figures={place: dict(_numbers(figures)) for place, figures in places.items()},
        flags={caveat: sorted(keys) for caveat, keys in flags.items()},
        warnings=document["warnings"],
    )


def _numbers(figures: dict[str, Any]) -> Iterator[tuple[str, float]]:
    return ((key, value) for key, value in figures.items() if isinstance(value, int | float))
