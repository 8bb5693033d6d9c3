"""Philips PAR/REC: a text header with a line for each image, and the raw images. nibabel reads the header."""

import re
import warnings
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Identity
from aortaflow.core.grid import Grid
from aortaflow.core.packages import require
from aortaflow.core.progress import Progress
from aortaflow.io.directions import axis_named_in, nearest_axis, slab_axes
from aortaflow.io.files import File, Listing, Steps, reading
from aortaflow.io.research import DISPUTED, possible_venc
from aortaflow.io.stack import Channel, Layout, Origin, Stack
from aortaflow.io.units import unit_reaching
from aortaflow.io.volume import check_grid

FORMAT = "Philips PAR/REC"
PURPOSE = "Reading PAR/REC"
MAX_HEADER_BYTES = 1 << 26
MAGNITUDE, PHASE = 0, 3  # image types
ANGIOGRAM = 4  # the scanning sequence, where the type is a magnitude
# nibabel refuses lines that it does not know, so it is shown only those that are needed.
NEEDED = re.compile(
    r"\.\s+(Patient name|Protocol name|Examination date|Acquisition nr|Reconstruction nr|Scan mode"
    r"|Max\. number of (cardiac phases|slices)|Angulation midslice|Off Centre midslice"
    r"|Phase encoding velocity|Dynamic scan)",
    re.IGNORECASE,
)
SLICE, FRAME, INDEX = "slice number", "cardiac phase number", "index in REC file"


def find_in_parrec(files: list[File], listing: Listing, progress: Progress) -> list[Stack]:
    by_name = {file.name.lower(): file for file in files}
    headers = [file for file in files if file.name.lower().endswith(".par")]
    stacks = []
    for number, par in enumerate(headers):
        progress("Reading the headers", number / len(headers))
        with listing.noting_problems():
            stacks += _stacks(par, by_name.get(par.name.lower()[:-3] + "rec"))
    return stacks


def _stacks(par: File, rec: File | None) -> list[Stack]:
    """Its magnitude and its velocity, as far as it has them."""
    with reading(par.name), par.open() as stream:
        text = stream.read(MAX_HEADER_BYTES).decode("latin-1")
    if "DATA DESCRIPTION FILE" not in text and "image export tool" not in text:
        return []
    general, table = _parsed(text, par.name)
    if rec is None:
        raise InputError(f"The images of {par.name} are missing: there is no .rec file of that name.")
    kinds = table["image_type_mr"]
    parts = {
        "magnitude": table[(kinds == MAGNITUDE) & (table["scanning sequence"] != ANGIOGRAM)],
        "velocity": table[kinds == PHASE],
    }
    stem, stacks = par.base_name[: -len(".par")], []
    for kind, rows in parts.items():
        if not len(rows):
            continue
        name, grid = f"{par.name} ({kind})", _grid(general, rows, par.name)
        stacks.append(
            Stack(
                key=f"{stem}:mag" if kind == "magnitude" and len(parts["velocity"]) else stem,
                name=name,
                channel=_velocity(general, rows, grid, stem)
                if kind == "velocity"
                else Channel(kind="magnitude"),
                origin=_origin(general, par),
                shape=(len(set(rows[FRAME])), *grid.shape),
                plane=grid.steps[1:],
                files=(par, rec),
                layout=partial(_layout, general, rows, grid, rec, name),
            )
        )
    return stacks


def _parsed(text: str, name: str) -> tuple[dict[str, Any], np.ndarray]:
    parrec = require("nibabel.parrec", PURPOSE)
    fields = np.dtype(parrec.image_def_dtds["V4.2"])
    whole = [fields[n].base.kind == "i" for n in range(len(fields)) for _ in np.ndindex(fields[n].shape)]
    try:
        lines = [
            _with_whole_numbers(line, whole) if line[:1].isdigit() else line
            for line in map(str.strip, text.split("\n"))
            if not line.startswith(".") or NEEDED.match(line)
        ]
        with warnings.catch_warnings(action="ignore"):
            return parrec.parse_PAR_header(lines)
    except (parrec.PARRECError, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {name}: it is damaged, cut short or older than version 4.") from error


def _with_whole_numbers(line: str, whole: list[bool]) -> str:
    """Offline reconstructions write fractions into columns of whole numbers."""
    columns = zip(line.split(), chain(whole, repeat(False)), strict=False)
    return " ".join(str(round(float(text))) if rounded else text for text, rounded in columns)


def _grid(general: dict[str, Any], rows: np.ndarray, name: str) -> Grid:
    parrec = require("nibabel.parrec", PURPOSE)
    numbers, first = np.unique(rows[SLICE], return_index=True)
    volume = rows[first]
    volume[SLICE] = 1 + np.arange(len(volume))  # gaps are refused later, by slice and frame
    try:
        header = parrec.PARRECHeader({"dyn_scan": 0, **general, "max_slices": len(volume)}, volume)
        matrix, (columns, lines, slices) = header.get_affine(), header.get_data_shape()
    except (parrec.PARRECError, KeyError, ValueError) as error:
        raise InputError(f"Cannot read {name}: its images do not make one volume.") from error
    # nibabel takes the slices' order from the orientation alone, but each image states its centre.
    centres = volume["image offcentre"] @ parrec.PSL_TO_RAS[:3, :3].T
    if np.ptp(centres, axis=0).any():
        matrix[:3, 2] = (centres[-1] - centres[0]) / np.ptp(numbers)
        matrix[:3, 3] = centres[0] - matrix[:3, :2] @ [(columns - 1) / 2, (lines - 1) / 2]
    grid = Grid((int(slices), int(lines), int(columns)), matrix)
    check_grid(grid, name)
    return grid


def _origin(general: dict[str, Any], par: File) -> Origin:
    patient, date = general.get("patient_name", ""), general.get("exam_date", "")
    return Origin(
        format=FORMAT,
        study=(patient, date, par.folder),
        acquisition=str(general.get("acq_nr", "")),
        moment=par.base_name[: -len("1.par")],  # offline reconstructions differ in a last digit only
        number=general.get("recon_nr", 0),
        description=general.get("protocol_name", ""),
        is_2d=general.get("scan_mode", "3D") != "3D",
        follows_slab=True,
        identity=Identity(patient, "", "".join(re.findall(r"\d", date)[:8])) if patient else None,
    )


def _velocity(general: dict[str, Any], rows: np.ndarray, grid: Grid, stem: str) -> Channel:
    """The VENCs are listed along RL, AP and FH. The lowest stored value is −VENC, which tells the unit."""
    vencs = np.abs(general.get("phase_enc_velocity", np.zeros(3)))
    named = axis_named_in(general.get("protocol_name", "")) or axis_named_in(stem)
    axis = int(vencs.argmax()) if np.count_nonzero(vencs) == 1 else named and nearest_axis(named)
    stated = vencs[axis] if axis is not None else vencs.max() * (len(set(vencs[vencs > 0])) == 1)
    venc = possible_venc(float(stated))
    unit = unit_reaching(-float(rows["rescale intercept"][0]), venc)
    channel = Channel(venc_mm_s=venc, unit=unit, disputed=DISPUTED)
    return channel if axis is None else replace(channel, direction=tuple(slab_axes(grid)[axis].tolist()))


def _layout(general: dict[str, Any], rows: np.ndarray, grid: Grid, rec: File, name: str) -> Layout:
    slices = max(general.get("max_slices", 0), rows[SLICE].max())
    frames = max(general.get("max_cardiac_phases", 0), rows[FRAME].max())
    places = set(zip((rows[FRAME] - 1).tolist(), (rows[SLICE] - 1).tolist(), strict=True))
    if len(places) < len(rows) or min(map(min, places)) < 0:
        raise InputError(
            f"{name} holds several images for one slice and frame, as of two echoes or dynamics."
        )
    if len(places) < frames * slices:
        frame, index = next((t, k) for t in range(frames) for k in range(slices) if (t, k) not in places)
        raise InputError(f"The image of slice {index}, frame {frame} is missing from {name}.")
    times = np.bincount(rows[FRAME] - 1, rows["trigger_time"]) / slices
    rate = float(np.median(rows["cardiac frequency"]))
    return Layout(
        grid=grid,
        frames=int(frames),
        times_ms=times if times.any() else None,
        rr_ms=60_000 / rate if rate > 0 else None,
        fill=partial(_fill, rows, rec),
    )


def _fill(rows: np.ndarray, rec: File, target: Floats) -> Steps:
    """The displayed values, in the order of the file, since a zip seeks only forward."""
    dtype = np.dtype(f"<u{rows['image pixel size'][0] // 8}")
    size = target[0, 0].size * dtype.itemsize
    with reading(rec.name), rec.open() as stream:
        if rec.size % size:
            raise ValueError("it is cut short, or its images are not of the size in its header")
        for count, row in enumerate(np.sort(rows, order=INDEX), 1):
            stream.seek(int(row[INDEX]) * size)
            if len(raw := stream.read(size)) < size:
                raise EOFError
            image = target[row[FRAME] - 1, row[SLICE] - 1]
            image[...] = np.frombuffer(raw, dtype).reshape(image.shape) * row["rescale slope"]
            image += row["rescale intercept"]
            yield count / len(rows)
