"""NRRD headers, and writing NRRD as Slicer does. Slicer's SimpleITK refuses vector sequences."""

import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.io.files import File, Steps, reading
from aortaflow.io.volume import GZIP, Volume

MAX_HEADER_BYTES = 1 << 22
TYPES = {
    "i1": ("signed char", "int8", "int8_t"),
    "u1": ("unsigned char", "uchar", "uint8", "uint8_t"),
    "i2": ("short", "short int", "signed short", "signed short int", "int16", "int16_t"),
    "u2": ("unsigned short", "ushort", "unsigned short int", "uint16", "uint16_t"),
    "i4": ("int", "signed int", "int32", "int32_t"),
    "u4": ("unsigned int", "uint", "uint32", "uint32_t"),
    "i8": ("long long int", "longlong", "long long", "signed long long", "int64", "int64_t"),
    "u8": ("unsigned long long int", "ulonglong", "unsigned long long", "uint64", "uint64_t"),
    "f4": ("float",),
    "f8": ("double",),
}
TYPE_CODES = {name: code for code, names in TYPES.items() for name in names}
SPACES = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}
BYTE_ORDERS = {"little": "<", "big": ">"}
GZIPPED = {"raw": False, "gzip": True, "gz": True}
MM_PER_UNIT = {"mm": 1.0, "millimeters": 1.0, "cm": 10.0, "m": 1000.0}
MS_PER_UNIT = {"ms": 1.0, "s": 1000.0}


def read_nrrd(file: File) -> Volume:
    with reading(file.name), file.open() as stream:
        fields, attributes = _read_header(stream)
        try:
            return _volume(file, fields, attributes, stream.tell())
        except (KeyError, IndexError) as error:
            raise ValueError(f"its header lacks a field or has an unsupported one ({error})") from error


def _read_header(stream: IO[bytes]) -> tuple[dict[str, str], dict[str, str]]:
    if not stream.readline(16).startswith(b"NRRD000"):
        raise ValueError("it is not an NRRD file")
    fields, attributes = {}, {}
    while line := stream.readline(MAX_HEADER_BYTES).decode(errors="replace").rstrip("\r\n"):
        if stream.tell() > MAX_HEADER_BYTES:
            raise ValueError("its header has no end")
        if match := re.fullmatch(r"([^#].*?):([= ])(.*)", line):
            key, mark, value = match.groups()
            if mark == "=":
                attributes[key] = re.sub(r"\\([\\n])", lambda escape: escape[1].replace("n", "\n"), value)
            else:
                fields[key.lower()] = value.strip()
    return fields, attributes


def _volume(file: File, fields: dict[str, str], attributes: dict[str, str], start: int) -> Volume:
    if any(fields.get(key, "0") != "0" for key in ("data file", "datafile", "byte skip", "line skip")):
        raise ValueError("its voxels are kept apart from its header; save it as one .nrrd file")
    if "space directions" not in fields:
        raise ValueError("it does not say where it lies in the patient")
    sizes = [int(size) for size in fields["sizes"].split()]
    directions = _vectors(fields["space directions"])
    axes = _axis_names(directions, fields.get("kinds", "").lower().split(), sizes)
    size = dict(zip(axes, sizes, strict=True))
    # ITK, whose world is LPS, names no space in files of more than three dimensions.
    space = ("lps" if fields.get("space dimension") == "4" else fields["space"]).lower().removesuffix("-time")
    signs = np.array(SPACES["".join(word[0] for word in space.split("-")) if "-" in space else space[:3]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.array([directions[axes.index(axis)][:3] for axis in "ijk"]) * signs).T
    matrix[:3, 3] = np.array(_vectors(fields.get("space origin", "(0,0,0)"))[0][:3]) * signs
    matrix[:3] *= MM_PER_UNIT[fields.get("space units", '""').split('"')[1] or "mm"]
    frame = fields.get("measurement frame")
    return Volume(
        file=file,
        grid=Grid((size["k"], size["j"], size["i"]), matrix),
        dtype=np.dtype(BYTE_ORDERS[fields.get("endian", "little")] + TYPE_CODES[fields["type"].lower()]),
        axes=axes[::-1],
        frames=size.get("t", 1),
        components=size.get("c", 1),
        start=start,
        gzipped=GZIPPED[fields["encoding"].lower()],
        times_ms=_times(fields, attributes, axes.index("t")) if "t" in axes else None,
        attributes=attributes,
        space=np.diag(signs).astype(float),
        measurement_frame=np.array(_vectors(frame))[:3, :3] * signs if frame else None,
    )


def _vectors(text: str) -> list[list[float]]:
    """`(1,0,0) none` as [[1, 0, 0], []]."""
    return [
        [float(number) for number in inside.split(",")] if inside else []
        for inside in re.findall(r"\(([^)]*)\)|none", text)
    ]


def _axis_names(directions: list[list[float]], kinds: list[str], sizes: list[int]) -> str:
    """Fastest first. An axis outside space is t, unless it is a vector of 3 or the first of two."""
    spatial = [any(abs(step) > 0 for step in direction[:3]) for direction in directions]
    others = [index for index, is_spatial in enumerate(spatial) if not is_spatial]
    if sum(spatial) != 3 or len(others) > 2 or len(sizes) != len(spatial) or min(sizes) < 1:
        raise ValueError("it does not have three axes in space")
    vectors = [index for index in others if kinds and "vector" in kinds[index] and sizes[index] == 3]
    component = next(iter(vectors or others[:-1]), None)
    letters = iter("ijk")
    names = [next(letters) if spatial[n] else "c" if n == component else "t" for n in range(len(sizes))]
    return "".join(names)


def _times(fields: dict[str, str], attributes: dict[str, str], axis: int) -> Floats | None:
    units = re.findall(r'"([^"]*)"', fields.get("units", ""))
    index = {key.split()[-1]: value for key, value in attributes.items() if re.match(r"axis \d index ", key)}
    values, numeric = index.get("values"), index.get("type", "numeric") == "numeric"
    if not (values and numeric and units and units[axis] in MS_PER_UNIT):
        return None
    return np.array(values.split(), float) * MS_PER_UNIT[units[axis]]


def write_nrrd(
    path: Path,
    grid: Grid,
    frames: Iterable[np.ndarray],
    dtype: str,
    attributes: Mapping[str, str],
    *,
    index: tuple[str, str, list[str]] | None = None,
    vectors: bool = False,
) -> Steps:
    """Write in LPS: one frame, or a sequence whose `index` is (name, unit, values). Vectors come as RAS."""
    header = _header_lines(grid, dtype, attributes, index, vectors)
    packer = zlib.compressobj(1, wbits=GZIP, strategy=zlib.Z_RLE)  # noise has no longer matches to find
    with path.open("wb") as stream:
        stream.write("\n".join([*header, "", ""]).encode())
        for number, frame in enumerate(frames, 1):
            voxels = np.ascontiguousarray(frame * LPS_RAS if vectors else frame, "<" + dtype)
            stream.write(packer.compress(voxels.data))
            yield number / (len(index[2]) if index else 1)
        stream.write(packer.flush())


def _header_lines(
    grid: Grid,
    dtype: str,
    attributes: Mapping[str, str],
    index: tuple[str, str, list[str]] | None,
    vectors: bool,
) -> list[str]:
    *steps, origin = ("({!r},{!r},{!r})".format(*row) for row in (grid.ijk_to_ras[:3].T * LPS_RAS).tolist())
    axes = [(size, step, "domain", "", "") for size, step in zip(grid.shape[::-1], steps, strict=True)]
    if vectors:
        axes.insert(0, (3, "none", "vector", "", ""))
    if index:
        name, unit, values = index
        axes.append((len(values), "none", "list", name, unit))
        # Slicer calls the list axis 3 even where a vector axis makes it the fifth.
        attributes = {**attributes, "axis 3 index type": "numeric", "axis 3 index values": " ".join(values)}
    sizes, directions, kinds, labels, units = zip(*axes, strict=True)
    fields = {
        "type": TYPES[dtype][0],
        "dimension": len(axes),
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, sizes)),
        "space directions": " ".join(directions),
        "kinds": " ".join(kinds),
        "labels": index and " ".join(f'"{label}"' for label in labels),
        "units": index and " ".join(f'"{unit}"' for unit in units),
        "endian": "little",
        "encoding": "gzip",
        "space origin": origin,
        "measurement frame": vectors and "(1,0,0) (0,1,0) (0,0,1)",
    }
    escaped = {key: value.replace("\\", "\\\\").replace("\n", "\\n") for key, value in attributes.items()}
    return [
        "NRRD0005" if vectors else "NRRD0004",
        *(f"{key}: {value}" for key, value in fields.items() if value),
        *(f"{key}:={value}" for key, value in escaped.items()),
    ]
