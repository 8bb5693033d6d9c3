"""NRRD headers, and writing NRRD as Slicer does. Slicer's SimpleITK refuses vector sequences."""

import math
import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.io.files import File, Steps, reading
from aortaflow.io.volume import GZIP, MAX_SKIPPED_BYTES, Encoding, Volume

MAX_HEADER_BYTES = 1 << 22
TYPES = {
    "i1": ("signed char", "int8", "int8_t"),
    "u1": ("unsigned char", "uchar", "uint8", "uint8_t"),
    "i2": ("short", "short int", "signed short", "signed short int", "int16", "int16_t"),
    "u2": ("unsigned short", "ushort", "unsigned short int", "uint16", "uint16_t"),
    "i4": ("int", "signed int", "int32", "int32_t"),
    "u4": ("unsigned int", "uint", "uint32", "uint32_t"),
    "i8": (
        "long long int",
        "longlong",
        "long long",
        "signed long long",
        "signed long long int",
        "int64",
        "int64_t",
    ),
    "u8": ("unsigned long long int", "ulonglong", "unsigned long long", "uint64", "uint64_t"),
    "f4": ("float",),
    "f8": ("double",),
}
TYPE_CODES = {name: code for code, names in TYPES.items() for name in names}
# The signs that turn each space into RAS. Like ITK and Slicer, we take those without anatomy for LPS.
SPACES = {
    **dict.fromkeys(("right-anterior-superior", "ras", "rast"), (1, 1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las", "last"), (-1, 1, 1)),
    **dict.fromkeys(("left-posterior-superior", "lps", "lpst"), (-1, -1, 1)),
    **dict.fromkeys(("scanner-xyz", "3d-right-handed", "3d-left-handed", ""), (-1, -1, 1)),
}
BYTE_ORDERS = {"little": "<", "big": ">"}
ENCODINGS: dict[str, Encoding] = {
    "raw": "raw",
    "gzip": "gzip",
    "gz": "gzip",
    "bzip2": "bzip2",
    "bz2": "bzip2",
    "ascii": "text",
    "text": "text",
    "txt": "text",
    "hex": "hex",
}
MM_PER_UNIT = {
    **dict.fromkeys(("um", "µm", "micron", "micrometer", "micrometre"), 0.001),
    **dict.fromkeys(("", "mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
}
MS_PER_UNIT = {"ms": 1.0, "s": 1000.0}

Value = TypeVar("Value")


def read_nrrd(file: File) -> Volume:
    with reading(file.name), file.open() as stream:
        fields, attributes = _read_header(stream)
        for _ in range(min(int(fields.get("lineskip", 0)), MAX_HEADER_BYTES)):
            stream.readline(MAX_HEADER_BYTES)
        try:
            return _volume(file, fields, attributes, stream.tell())
        except KeyError as error:
            raise ValueError(f"its header lacks the field {error}") from error
        except IndexError as error:
            raise ValueError("the fields of its header do not fit each other") from error


def _read_header(stream: IO[bytes]) -> tuple[dict[str, str], dict[str, str]]:
    """The fields, whose names may be written with or without their spaces, and the attributes."""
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
                fields[key.lower().replace(" ", "")] = value.strip()
    return fields, attributes


def _volume(file: File, fields: dict[str, str], attributes: dict[str, str], start: int) -> Volume:
    if "datafile" in fields:
        raise ValueError("its voxels are kept apart from its header; save it as one .nrrd file")
    if "spacedirections" not in fields:
        raise ValueError("it does not say where it lies in the patient")
    sizes = [int(size) for size in fields["sizes"].split()]
    directions = _vectors(fields["spacedirections"])
    axes = _axis_names(directions, fields.get("kinds", "").lower().split(), sizes)
    size = dict(zip(axes, sizes, strict=True))
    signs = np.array(_known("space", fields.get("space", "").lower().removesuffix("-time"), SPACES))
    matrix = np.eye(4)
    matrix[:3, :3] = (np.array([directions[axes.index(axis)][:3] for axis in "ijk"]) * signs).T
    matrix[:3, 3] = np.array(_vectors(fields.get("spaceorigin", "(0,0,0)"))[0][:3]) * signs
    lengths = _quoted(fields.get("spaceunits", '""'))[:3]
    matrix[:3] *= [[_known("unit", unit.lower().removesuffix("s"), MM_PER_UNIT)] for unit in lengths]
    code = _known("type", fields["type"], TYPE_CODES)
    dtype = np.dtype(_known("byte order", fields.get("endian", "little"), BYTE_ORDERS) + code)
    encoding, skip = _known("encoding", fields["encoding"], ENCODINGS), int(fields.get("byteskip", 0))
    if skip == -1 and encoding == "raw":  # the voxels end with the file
        start, skip = max(start, file.size - math.prod(sizes) * dtype.itemsize), 0
    if not 0 <= skip <= MAX_SKIPPED_BYTES:
        raise ValueError("its byte skip is damaged")
    if encoding in ("text", "hex"):
        start, skip = start + skip, 0
    frame, units = (
        fields.get("measurementframe"),
        dict(zip(axes, _quoted(fields.get("units", "")), strict=False)),
    )
    return Volume(
        file=file,
        grid=Grid((size["k"], size["j"], size["i"]), matrix),
        dtype=dtype,
        axes=axes[::-1],
        frames=size.get("t", 1),
        components=size.get("c", 1),
        start=start,
        skip=skip,
        encoding=encoding,
        times_ms=_times(attributes, units.get("t", "")),
        attributes=attributes,
        space=np.diag(signs).astype(float),
        measurement_frame=np.array(_vectors(frame))[:3, :3] * signs if frame else None,
        unit=units.get("c", ""),
    )


def _known(field: str, value: str, meanings: Mapping[str, Value]) -> Value:
    if value.lower() not in meanings:
        raise ValueError(f"its {field}, {value!r}, is not supported")
    return meanings[value.lower()]


def _quoted(text: str) -> list[str]:
    return re.findall(r'"([^"]*)"', text)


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


def _times(attributes: dict[str, str], unit: str) -> Floats | None:
    index = {key.split()[-1]: value for key, value in attributes.items() if re.match(r"axis \d index ", key)}
    values, numeric = index.get("values"), index.get("type", "numeric") == "numeric"
    if not (values and numeric and unit in MS_PER_UNIT):
        return None
    return np.array(values.split(), float) * MS_PER_UNIT[unit]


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
