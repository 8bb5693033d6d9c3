"""MetaImage (.mha) masks. ITK's reader and writer abort on a path that is not UTF-8."""

import zlib
from pathlib import Path
from typing import IO

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.io.attributes import as_text
from aortaflow.io.files import File, reading
from aortaflow.io.volume import Volume

MAX_HEADER_BYTES = 1 << 20
TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
LAST_FIELD = "ElementDataFile"


def read_metaimage(file: File) -> Volume:
    with reading(file.name), file.open() as stream:
        fields = _read_header(stream)
        if fields[LAST_FIELD].upper() != "LOCAL":
            raise ValueError("its voxels are kept apart from its header; save it as one .mha file")
        sizes = [int(size) for size in fields.get("DimSize", "").split()]
        code = TYPES.get(fields.get("ElementType", ""))
        if len(sizes) != 3 or not code or fields.get("ElementNumberOfChannels", "1") != "1":
            raise ValueError("it is not one 3D volume of numbers")
        axes = _numbers(fields, np.eye(3), "TransformMatrix", "Rotation", "Orientation")
        matrix = np.eye(4)
        matrix[:3, :3] = axes.T * _numbers(fields, np.ones(3), "ElementSpacing", "ElementSize")
        matrix[:3, 3] = _numbers(fields, np.zeros(3), "Offset", "Origin", "Position")
        matrix[:3] *= LPS_RAS[:, None]
        true = {key for key, value in fields.items() if value.lower() in ("true", "t", "1")}
        is_text = "BinaryData" in fields.keys() - true
        return Volume(
            file=file,
            grid=Grid((sizes[2], sizes[1], sizes[0]), matrix),
            dtype=np.dtype((">" if true & {"BinaryDataByteOrderMSB", "ElementByteOrderMSB"} else "<") + code),
            axes="kji",
            start=stream.tell(),
            encoding="text" if is_text else "gzip" if "CompressedData" in true else "raw",
        )


def _read_header(stream: IO[bytes]) -> dict[str, str]:
    fields: dict[str, str] = {}
    while LAST_FIELD not in fields:
        line = stream.readline(MAX_HEADER_BYTES)
        if not line.endswith(b"\n") or stream.tell() > MAX_HEADER_BYTES:
            raise ValueError("it is cut short or not a MetaImage file")
        key, _, value = line.decode(errors="replace").partition("=")
        fields[key.strip()] = value.strip()
    return fields


def _numbers(fields: dict[str, str], default: Floats, *synonyms: str) -> Floats:
    text = next(filter(None, map(fields.get, synonyms)), None)
    return default if text is None else np.array(text.split(), float).reshape(default.shape)


def write_metaimage(path: Path, grid: Grid, labels: np.ndarray) -> None:
    """One compressed volume of bytes."""
    packed = zlib.compress(labels.astype(np.uint8).tobytes())
    *steps, origin = grid.ijk_to_ras[:3].T * LPS_RAS
    spacing = grid.spacing_mm[::-1]
    fields = {
        "ObjectType": "Image",
        "NDims": "3",
        "BinaryData": "True",
        "BinaryDataByteOrderMSB": "False",
        "CompressedData": "True",
        "CompressedDataSize": str(len(packed)),
        "TransformMatrix": as_text(np.array(steps) / spacing[:, None]),
        "Offset": as_text(origin),
        "ElementSpacing": as_text(spacing),
        "DimSize": as_text(np.array(grid.shape[::-1])),
        "ElementType": "MET_UCHAR",
        LAST_FIELD: "LOCAL",
    }
    header = "".join(f"{key} = {value.replace(',', ' ')}\n" for key, value in fields.items())
    path.write_bytes(header.encode() + packed)
