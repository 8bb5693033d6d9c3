"""A results folder, which holds one run and nothing of an earlier one."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from aortaflow.core.errors import InputError, WhichLabel
from aortaflow.core.manifest import read_manifest, within
from aortaflow.core.mask import Mask
from aortaflow.core.output import Output
from aortaflow.io.masks import read_mask

DOCUMENT_FILE = "results.json"
MASK_FILE, MOVING_MASK_FILE = MASK_FILES = ("aorta.seg.nrrd", "aorta.seq.nrrd")
VESSELS_FILE = "vessels.seg.nrrd"
TABLES = (
    "segments regions wall subregions flow diameter pulse_wave quality notices wss_curves flow_curves "
    "profile shunt energy energy_curves pressure pressure_curves pressure_drops stenosis"
)


def results_output(
    folder: Path, *, inputs: Iterable[Path] = (), masks: Iterable[Mask | None] = (), overwrite: bool = False
) -> Output:
    """`masks` are those measured, where their files are not known: a file that holds one is an input."""
    measured = [each for each in masks if each is not None]
    contours = (*MASK_FILES, VESSELS_FILE)
    held = [folder / name for name in contours if measured and _holds_any(folder / name, measured)]
    return Output(
        folder,
        run="results",
        inputs=[*inputs, *held],
        overwrite=overwrite,
        claims=contours,
        unrecorded=_unrecorded(folder),
    )


def usual_files(*, report: bool, truth: bool, mask: bool, moving: bool = False) -> list[str]:
    """For a refusal before the long work. A file that is missing here is as safe, but refused later."""
    return [
        DOCUMENT_FILE,
        *(
            "wall.vtp",
            "wall.stl",
            "centreline.vtp",
            "pathlines.vtp",
            *(f"{name}.csv" for name in TABLES.split()),
        ),
        *["report.html"] * report,
        *["truth_wall.vtp", "comparison.csv"] * truth,
        *[MASK_FILE] * mask,
        *[MOVING_MASK_FILE] * moving,
    ]


def _unrecorded(folder: Path) -> list[str]:
    """The files of results from before manifests, or that were copied without theirs."""
    if DOCUMENT_FILE in read_manifest(folder):
        return []
    try:
        listed = json.loads((folder / DOCUMENT_FILE).read_bytes())["files"]
        return [name for name in (*listed, *MASK_FILES) if within(folder, name)]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return []


def _holds_any(path: Path, masks: list[Mask]) -> bool:
    return any(
        np.array_equal(stored.on(mask.grid).voxels, mask.voxels)
        for stored in _masks_in(path)
        for mask in masks
    )


def _masks_in(path: Path, label: str | None = None) -> Iterator[Mask]:
    try:
        yield read_mask(path, label=label)
    except WhichLabel as question:
        for choice in question.choices if label is None else ():
            yield from _masks_in(path, choice)
    except InputError:
        return
