"""NIfTI-1 headers. ITK's reader turns NaN into 0, and neither it nor VTK's reads from inside a zip."""

import gzip
import struct

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import Grid
from aortaflow.io.files import File, reading
from aortaflow.io.volume import GZIP_MARK, Volume

HEADER_BYTES = 348
MAX_VOXEL_OFFSET = 1 << 20
TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and microns; otherwise mm


def read_nifti(file: File) -> Volume:
    """`pixdim[4]` is left alone: converters put the repetition time there, not the frame step."""
    with reading(file.name), file.open() as stream:
        gzipped = stream.read(2) == GZIP_MARK
        stream.seek(0)
        header = (gzip.GzipFile(fileobj=stream) if gzipped else stream).read(HEADER_BYTES)
        if header[344:] != b"n+1\0":
            raise ValueError("it is not a NIfTI-1 file")
        order = "<" if header[:4] == struct.pack("<i", HEADER_BYTES) else ">"
        rank, *sizes = struct.unpack_from(order + "8h", header, 40)
        (code,) = struct.unpack_from(order + "h", header, 70)
        offset, slope, intercept = struct.unpack_from(order + "3f", header, 108)
        slope, intercept = (value if np.isfinite(value) else 0.0 for value in (slope, intercept))  # unset
        i, j, k, frames, components, *rest = (size if axis < rank else 1 for axis, size in enumerate(sizes))
        if frames == 1 and components > 3:  # as ITK writes a sequence that it has read
            frames, components = components, 1
        if code not in TYPES or min(frames, components) < 1 or rest != [1, 1]:
            raise ValueError("its voxels are not plain numbers in three to five dimensions")
        if not HEADER_BYTES <= offset <= MAX_VOXEL_OFFSET:
            raise ValueError("its header is damaged")
        return Volume(
            file=file,
            grid=Grid((k, j, i), _affine(header, order)),
            dtype=np.dtype(order + TYPES[code]),
            axes="ctkji" if components > 1 else "tkji",
            frames=frames,
            components=components,
            skip=int(offset),
            gzipped=gzipped,
            rescale=(slope, intercept) if slope else (1.0, 0.0),
        )


def _affine(header: bytes, order: str) -> Floats:
    """The sform if it is set, else the qform, as the NIfTI-1 standard defines them."""
    has_qform, has_sform, *numbers = struct.unpack_from(order + "2h18f", header, 252)
    matrix = np.eye(4)
    if has_sform > 0:
        matrix[:3] = np.reshape(numbers[6:], (3, 4))
    elif has_qform > 0:
        from scipy.spatial.transform import Rotation

        handedness, *spacing = struct.unpack_from(order + "4f", header, 76)
        real = max(1 - sum(part * part for part in numbers[:3]), 0) ** 0.5
        spacing[2] *= -1 if handedness < 0 else 1
        matrix[:3, :3] = Rotation.from_quat([*numbers[:3], real]).as_matrix() * spacing
        matrix[:3, 3] = numbers[3:6]
    else:
        raise ValueError("it does not say where it lies in the patient")
    matrix[:3] *= MM_PER_UNIT.get(header[123] & 7, 1.0)
    return matrix
