"""The work of one patient, and what a study keeps of it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aortaflow import __version__
from aortaflow.core.notices import HasNotices, Notice
from aortaflow.core.output import check_format_version, digest, fingerprint, working_file
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.cohort import Patient, files_in
from aortaflow.results.export import results_document
from aortaflow.results.measurements import Analysis
from aortaflow.segmentation.unet.model import model_path

LEVEL_SET = "level-set"
FORMAT_VERSION = 4  # 2 held the warnings' texts in the place of notices; 3 had no estimator
RECORD_FILE, SKETCH_FILE, KEY_FILE = "record.json", "sketch.npz", "key"
METHOD, RATER, TRUTH, RATER_PAIR = "method", "rater", "truth", "rater pair"

Figures = dict[str, dict[str, float | None]]  # by place, then by key as in results.json


@dataclass(frozen=True, kw_only=True)
class Task:
    patient: Patient
    methods: Mapping[str, str]  # by the name shown: LEVEL_SET, or a model as `--model` takes it
    others: tuple[str, ...]
    options: Mapping[str, Any]  # the parameters of every step, with this patient's VENC and RR
    folder: Path  # where the result is kept
    rater_names: Mapping[str, str] = field(default_factory=dict)  # shown in the place of their files' names

    def key(self) -> str:
        """Changes with the content of any input or model, with any parameter, and with the version."""
        models = [model_path(model) for model in self.methods.values() if model != LEVEL_SET]
        return fingerprint(
            version=__version__,
            format_version=FORMAT_VERSION,
            methods=list(self.methods),
            others=self.others,
            options={**self.options, **AnalysisParameters.picked_from(self.options).by_name()},
            raters=dict(self.rater_names),
            models=[digest([path]) for path in models],
            files=digest(files_in(self.patient.folder), self.patient.folder),
        )


@dataclass(frozen=True, kw_only=True)
class Entry(HasNotices):
    """One mask of a patient, or the agreement of two raters."""

    name: str
    kind: str
    failure: str = ""  # why there is no mask, or only its overlap: it counts against the method
    withheld: str = ""  # why it was not run: it does not
    estimator: str = ""  # of WSS: the one that ran
    figures: Figures = field(default_factory=dict)
    flags: dict[str, list[str]] = field(default_factory=dict)  # the keys that each caveat undermines
    notices: tuple[Notice, ...] = ()

    def value(self, place: str, key: str) -> float | None:
        return self.figures.get(place, {}).get(key)

    def stored(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "failure": self.failure,
            "withheld": self.withheld,
            "estimator": self.estimator,
            "figures": self.figures,
            "flags": self.flags,
            "notices": [notice.stored() for notice in self.notices],
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Entry":
        return cls(
            name=stored["name"],
            kind=stored["kind"],
            failure=stored["failure"],
            withheld=stored["withheld"],
            estimator=stored.get("estimator", ""),
            figures=stored["figures"],
            flags=stored["flags"],
            notices=tuple(map(Notice.from_stored, stored["notices" if "notices" in stored else "warnings"])),
        )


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
        stored = {
            "format_version": FORMAT_VERSION,
            "frame": self.frame,
            "venc_cm_s": self.venc_cm_s,
            "voxel_size": self.voxel_size,
            "regions": self.regions,
            "entries": [each.stored() for each in self.entries],
        }
        with working_file(folder / RECORD_FILE) as path:
            path.write_text(json.dumps(stored), encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A patient's record, and why it is missing or incomplete."""

    name: str
    folder: Path
    group: str = ""
    record: Record | None = None
    problem: str = ""


def read_record(folder: Path) -> Record:
    stored = json.loads((folder / RECORD_FILE).read_bytes())
    check_format_version(stored["format_version"], FORMAT_VERSION, folder / RECORD_FILE)
    return Record(
        frame=stored["frame"],
        venc_cm_s=stored["venc_cm_s"],
        voxel_size=stored["voxel_size"],
        regions=stored["regions"],
        entries=[Entry.from_stored(each) for each in stored["entries"]],
    )


def seal(folder: Path, key: str) -> str:
    """What KEY_FILE holds while the files beside it are whole, and up to date for a task with this key."""
    return fingerprint(key=key, files=digest([folder / RECORD_FILE, folder / SKETCH_FILE]))


def forget(folder: Path) -> None:
    """Remove what a study keeps of one patient, and nothing else."""
    with suppress(OSError):
        for name in (KEY_FILE, SKETCH_FILE, RECORD_FILE):
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


def entry_of(name: str, kind: str, analysis: Analysis) -> Entry:
    document = results_document(analysis)
    places = {
        **document["regions"],
        **document["subregions"],
        **{f"{name}_segment": figures for name, figures in document["segments"].items()},
        **{f"{plane}_plane": figures for plane, figures in document["planes"].items()},
        **{f"{name}_jet": figures for name, figures in document["stenosis"].items()},
        # A region's own drop is among its figures.
        **{
            f"across_{name}": each for name, each in document["pressure_drops"].items() if name == "narrowest"
        },
    }
    for region, wave in ({"whole": document["pulse_wave"]} | document["pulse_waves"]).items():
        places[region]["pulse_wave_velocity_m_s"] = wave["velocity_m_s"]
        places[region]["flags"]["pulse_wave_velocity_m_s"] = wave["flags"].get("velocity_m_s", [])
    places["whole"]["volume_ml"] = document["contour"]["volume_ml"]
    flags: dict[str, set[str]] = {}
    for figures in places.values():
        for key, caveats in figures["flags"].items():
            for caveat in caveats:
                flags.setdefault(caveat, set()).add(key)
    return Entry(
        name=name,
        kind=kind,
        estimator=analysis.estimator,
        figures={place: dict(_numbers(figures)) for place, figures in places.items()},
        flags={caveat: sorted(keys) for caveat, keys in flags.items()},
        notices=analysis.notices,
    )


def _numbers(figures: dict[str, Any]) -> Iterator[tuple[str, float]]:
    return ((key, value) for key, value in figures.items() if isinstance(value, int | float))
