"""NIfTI-1 headers, and masks written as NIfTI.

ITK's reader turns NaN into 0 and cannot read inside a zip. Its writer reports no full disk, and both abort
on a path that is not UTF-8.
"""

import gzip
import html
import re
import struct
from pathlib import Path

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.io.files import File, reading
from aortaflow.io.volume import GZIP_MARK, MAX_SKIPPED_BYTES, MIN_SQUARENESS, Volume

HEADER_BYTES = 348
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
SCANNER_FORM = 1
# ITK stores its own LPS components under this intent. Those of a displacement it turns to RAS.
VECTOR_INTENT = 1007
SKEW_TOLERANCE = 1e-4  # ITK's
# An entry of Caret's label table, which TotalSegmentator and Connectome Workbench put in an extension.
LABEL = re.compile(r'<Label\b[^<>]*?\bKey="(\d{1,9})"[^<>]*>\s*(?:<!\[CDATA\[([^<]*?)\]\]>|([^<]*))')


def read_nifti(file: File) -> Volume:
    """`pixdim[4]` is left alone: converters put the repetition time there, not the frame step."""
    with reading(file.name), file.open() as stream:
        gzipped = stream.read(2) == GZIP_MARK
        stream.seek(0)
        source = gzip.GzipFile(fileobj=stream) if gzipped else stream
        header = source.read(HEADER_BYTES)
        if header[344:] != b"n+1\0":
            raise ValueError("it is not a NIfTI-1 file")
        order = "<" if header[:4] == struct.pack("<i", HEADER_BYTES) else ">"
        rank, *sizes = struct.unpack_from(order + "8h", header, 40)
        intent, code = struct.unpack_from(order + "2h", header, 68)
        offset, slope, intercept = struct.unpack_from(order + "3f", header, 108)
        slope, intercept = (value if np.isfinite(value) else 0.0 for value in (slope, intercept))  # unset
        i, j, k, frames, components, *rest = (size if axis < rank else 1 for axis, size in enumerate(sizes))
        if frames == 1 and components > 3:  # as ITK writes a sequence that it has read
            frames, components = components, 1
        if code not in TYPES or min(frames, components) < 1 or rest != [1, 1]:
            raise ValueError("its voxels are not plain numbers in three to five dimensions")
        if not HEADER_BYTES <= offset <= MAX_SKIPPED_BYTES:
            raise ValueError("its header is damaged")
        extensions = source.read(int(offset) - HEADER_BYTES).decode(errors="replace")
        return Volume(
            file=file,
            grid=Grid((k, j, i), _affine(header, order)),
            dtype=np.dtype(order + TYPES[code]),
            axes="ctkji" if components > 1 else "tkji",
            frames=frames,
            components=components,
            skip=int(offset),
            encoding="gzip" if gzipped else "raw",
            rescale=(slope, intercept) if slope else (1.0, 0.0),
            space=np.diag(LPS_RAS if components > 1 and intent == VECTOR_INTENT else [1, 1, 1]).astype(float),
            label_names={
                int(value): (plain or html.unescape(escaped)).strip()
                for value, plain, escaped in LABEL.findall(extensions)
            },
        )


def _affine(header: bytes, order: str) -> Floats:
    """ITK's choice, and so Slicer's: the qform, unless the sform is the scanner's and has no skew."""
    qform_code, sform_code, *numbers = struct.unpack_from(order + "2h18f", header, 252)
    if qform_code <= 0 and sform_code <= 0:
        raise ValueError("it does not say where it lies in the patient")
    matrix = np.eye(4)
    matrix[:3] = np.reshape(numbers[6:], (3, 4))
    if qform_code > 0 and (sform_code != SCANNER_FORM or _is_skewed(matrix)):
        from scipy.spatial.transform import Rotation

        handedness, *spacing = struct.unpack_from(order + "4f", header, 76)
        real = max(1 - sum(part * part for part in numbers[:3]), 0) ** 0.5
        spacing[2] *= -1 if handedness < 0 else 1
        matrix[:3, :3] = Rotation.from_quat([*numbers[:3], real]).as_matrix() * spacing
        matrix[:3, 3] = numbers[3:6]
    matrix[:3] *= MM_PER_UNIT.get(header[123] & 7, 1.0)
    return matrix


def _is_skewed(matrix: Floats) -> bool:
    """Flat axes do not count: they tell of mixed-up slices, and must be refused whatever the qform says."""
    with np.errstate(all="ignore"):
        axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
        skew = np.abs(axes @ axes.T - np.eye(3)).max()
        return bool(skew > SKEW_TOLERANCE and abs(np.linalg.det(axes)) > MIN_SQUARENESS)


def write_nifti(path: Path, grid: Grid, labels: np.ndarray) -> None:
    """One volume of bytes, gzipped if its name says so."""
    from scipy.spatial.transform import Rotation

    matrix, spacing = grid.ijk_to_ras, grid.spacing_mm[::-1]
    handedness = np.sign(np.linalg.det(matrix[:3, :3]))
    turn = Rotation.from_matrix(matrix[:3, :3] / spacing * [1, 1, handedness]).as_quat(canonical=True)
    qform_code = 0 if _is_skewed(matrix) else SCANNER_FORM  # a quaternion cannot hold a skew
    header = bytearray(HEADER_BYTES + 4)
    struct.pack_into("<i", header, 0, HEADER_BYTES)
    struct.pack_into("<8h", header, 40, 3, *grid.shape[::-1], 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, 2, 8)  # the type, and its bits
    struct.pack_into("<11f", header, 76, handedness, *spacing, 1, 1, 1, 1, len(header), 1, 0)
    header[123] = 2  # mm
    forms = (*turn[:3], *matrix[:3, 3], *matrix[:3].ravel())
    struct.pack_into("<2h18f", header, 252, qform_code, SCANNER_FORM, *forms)
    header[344:HEADER_BYTES] = b"n+1\0"
    content = bytes(header) + labels.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(content, 6, mtime=0) if path.name.lower().endswith(".gz") else content)
