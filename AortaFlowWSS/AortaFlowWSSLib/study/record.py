"""What a study keeps of one patient."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.export.document import results_document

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
