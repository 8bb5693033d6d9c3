"""SlicerHeart's test cases, whose files are spread over `inputs` and `outputs`."""

import json
import re
from pathlib import Path

import numpy as np

from aortaflow.core.grid import LPS_RAS
from aortaflow.io.attributes import RR, as_text
from aortaflow.io.files import File, reading
from aortaflow.io.sequences import ENCODING, MAGNITUDE_FILE, UNIT, VELOCITY_FILE, VENC_ENCODED

FACTS_FILE, RAW_FILE, WRAPS_FILE = "acquisition.json", "velocity_raw.seq.nrrd", "wrap_count.seq.nrrd"
OWN_SEQUENCES = (MAGNITUDE_FILE, RAW_FILE, VELOCITY_FILE, WRAPS_FILE)
# Of what describes an exam. Any other file in a case may be part of another one.
NOTE_FILES = (".nrrd", ".json", ".csv", ".md", ".txt", ".png", ".vtp", ".vtk", ".stl", ".mrml")
NOTES = "annotations|references(?:/[^/]+)?"
# A case's folders, and where each finds the acquisition: in a data set, then in the older folder per case.
CASE = rf"(.*/)(?:inputs|outputs)/([^/]+)(?:/(?:acquisition|{NOTES}))?"
LAYOUTS = (
    (CASE, r"\1inputs/\2/acquisition"),
    (CASE, r"\1inputs/\2"),
    (rf"(.*/)(?:inputs|outputs|{NOTES})", r"\1inputs"),
)


def acquisition_folders(folder: str) -> list[str]:
    """Where the acquisition may be if `folder`, written with slashes, is one of a case's."""
    matches = ((re.fullmatch(pattern, f"/{folder}"), place) for pattern, place in LAYOUTS)
    return [match.expand(place)[1:] for match, place in matches if match]


def case_files(path: Path) -> list[Path]:
    """The exam of the case that a file or folder is part of; empty if it is part of none.

    The velocity is the acquired one, unless the corrected one or its folder was chosen.
    """
    path = path.resolve() if ".." in path.parts else path.absolute()
    folder = path if path.is_dir() else path.parent
    if path.name == "manifest.json" and (folder / "inputs").is_dir():
        return [folder]
    is_note = path.name.endswith(NOTE_FILES) and not path.name.endswith(".seq.nrrd")
    if not (path == folder or path.name in OWN_SEQUENCES or is_note):
        return []
    corrected = folder / VELOCITY_FILE
    for inputs in map(Path, acquisition_folders(folder.as_posix())):
        velocity = corrected if path in (corrected, folder) and corrected.is_file() else inputs / RAW_FILE
        files = [velocity, inputs / MAGNITUDE_FILE, inputs / FACTS_FILE]
        # A folder with a magnitude of its own holds another exam.
        if all(each.is_file() for each in files) and (inputs == folder or not any(folder.glob("mag*.nrrd"))):
            return files
    return []


def acquisition_facts(file: File) -> dict[str, str]:
    """acquisition.json as attributes. The columns of its encoding are LPS."""
    with reading(file.name), file.open() as stream:
        facts = json.load(stream)
        keys = {"rr_ms": RR, "venc_encoded_mm_s": VENC_ENCODED}
        try:
            found = {
                attribute: np.array(facts[key], float) for key, attribute in keys.items() if facts.get(key)
            }
            if facts.get("encoding_to_world"):
                found[ENCODING] = np.reshape(facts["encoding_to_world"], (3, 3)) * LPS_RAS[:, None]
        except (TypeError, AttributeError, OverflowError) as error:
            raise ValueError("it is not SlicerHeart's description of an acquisition") from error
    attributes = {attribute: as_text(numbers) for attribute, numbers in found.items()}
    # Every case is in mm/s, which Slicer before 5.13 does not write into the sequence.
    return attributes | ({UNIT: "mm/s"} if VENC_ENCODED in found else {})
