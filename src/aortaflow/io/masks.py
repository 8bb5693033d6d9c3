"""Masks to and from files."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.output import staged_file
from aortaflow.io.attributes import check_version, notices_as_text, read_notices, sequence_index, versioned
from aortaflow.io.files import check_voxels, disk_file, reading
from aortaflow.io.labels import Segment, label_voxels, segment_voxels
from aortaflow.io.metaimage import read_metaimage, write_metaimage
from aortaflow.io.mrstruct import read_struct_labels
from aortaflow.io.nifti import write_nifti
from aortaflow.io.nrrd import write_nrrd
from aortaflow.io.volume import is_nrrd, is_volume, stem
from aortaflow.io.volume_exams import read_volume

MASK_EXTENSIONS = (".seg.nrrd", ".seq.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")
READ_MASK_EXTENSIONS = (*MASK_EXTENSIONS, ".dcm", ".zip", ".mat")
SEGMENT_NAME = "Aorta"
SEGMENT_COLOUR = (224 / 255, 97 / 255, 76 / 255)
TERMINOLOGY = (
    "Segmentation category and type - 3D Slicer General Anatomy list~SCT^123037004^Anatomical Structure"
    "~SCT^15825003^Aorta~^^~Anatomic codes - DICOM master list~^^~^^"
)
# Slicer keeps a segment's tags, but no other line of a .seg.nrrd header, and they cannot hold a bar.
TAG_SEPARATOR = "|"
# Tables of label names: BIDS', Slicer's and ITK-SNAP's. The name is the last in quotes, else the second cell.
TABLE_EXTENSIONS, MAX_TABLE_BYTES = (".tsv", ".ctbl", ".txt"), 1 << 20
TABLE_ROW = re.compile(r'^ *(\d{1,9})(?:[ \t\d.]+"(.*)"|\t([^\t\n]+)| +(\S+))', re.MULTILINE)


def listed_segments(attributes: Mapping[str, str]) -> list[Segment]:
    """The segments in the header of a .seg.nrrd. Older files have a layer for each, with 1 inside."""
    numbers = sorted(int(match[1]) for key in attributes if (match := re.fullmatch(r"Segment(\d+)_ID", key)))
    return [
        Segment(
            attributes.get(f"Segment{number}_Name", attributes[f"Segment{number}_ID"]),
            int(attributes.get(f"Segment{number}_LabelValue", 1)),
            int(attributes.get(f"Segment{number}_Layer", number)),
            attributes.get(f"Segment{number}_Tags", ""),
        )
        for number in numbers
    ]


def shape_checksum(voxels: Booleans) -> int:
    """Of what is set, wherever it lies in its array. Slicer crops, and reverses left-handed slices."""
    boxes = ndimage.find_objects(voxels.view(np.uint8))
    return (
        min(zlib.crc32(np.packbits(voxels[boxes[0]][::step]).tobytes()) for step in (1, -1)) if boxes else 0
    )


def mask_attributes(mask: Mask) -> dict[str, str]:
    """What a mask knows besides its voxels, as text for a header, a node's attributes or a segment's tags."""
    return versioned(
        {
            "AortaFlow.frame": "" if mask.frame is None else str(mask.frame),
            "AortaFlow.method": mask.method,
            "AortaFlow.edited": json.dumps(mask.edited),
            "AortaFlow.checksum": str(shape_checksum(mask.voxels)),
            **{
                key: text.replace(TAG_SEPARATOR, "\\u007c")
                for key, text in notices_as_text(mask.notices).items()
            },
        }
    )


def mask_facts(
    attributes: Mapping[str, str], voxels: Booleans | None = None, name: str = "This mask"
) -> dict[str, Any]:
    """The reverse of `mask_attributes`, as keyword arguments of Mask.

    An editor keeps these attributes, so `voxels` that have changed since they were written count as edited.
    """
    check_version(attributes, name)
    frame, checksum = attributes.get("AortaFlow.frame", ""), attributes.get("AortaFlow.checksum")
    changed = bool(checksum) and voxels is not None and checksum != str(shape_checksum(voxels))
    return {
        "frame": int(frame) if frame.isdecimal() else None,
        "method": attributes.get("AortaFlow.method", ""),
        "edited": changed or attributes.get("AortaFlow.edited") == "true",
        "notices": read_notices(attributes),
    }


def check_mask_path(path: Path, *, every_frame: bool = False) -> None:
    """Refuse a name that cannot hold the mask. Worth calling before the work of segmenting."""
    name = path.name.lower()
    if not name.endswith(MASK_EXTENSIONS):
        raise InputError(f"{path.name} is not a mask's name: it must end in {', '.join(MASK_EXTENSIONS)}.")
    if every_frame and not name.endswith(".seq.nrrd"):
        raise InputError(f"A mask of every frame needs a name that ends in .seq.nrrd, not {path.name}.")


def read_mask(path: str | Path, *, label: str | int | None = None) -> Mask:
    """Read a mask from NRRD, NIfTI, MetaImage, DICOM or an mrStruct, on the file's own grid.

    Args:
        path: A label map, a .seg.nrrd, a .seq.nrrd of a moving wall, a DICOM segmentation, or a folder or
            zip of DICOM images.
        label: Chooses among several by name or value; `a+b` asks for their union.

    Example:
        >>> truth = af.read_mask("manual.seg.nrrd", label="aorta")
    """
    path, label = Path(path).expanduser(), None if label is None else str(label)
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"There is no mask file at {path}.")
    name = path.name.lower() if path.is_file() else ""
    if name.endswith(MASK_EXTENSIONS):
        return _read_volume_mask(path, label)
    if name.endswith(".mat"):
        grid, values = read_struct_labels(disk_file(path))
        return _of_frames(grid, label_voxels(values, label, path.name), {}, path.name)
    # DICOM files have any name, and pydicom is slow to import.
    from aortaflow.io.dicom_masks import read_dicom_labels

    return _of_frames(*read_dicom_labels(path, label), {}, path.name)


def _read_volume_mask(path: Path, label: str | None) -> Mask:
    volume = (read_volume if is_volume(path.name) else read_metaimage)(disk_file(path))
    check_voxels(volume.shape, path.name)
    with reading(path.name):
        segments = listed_segments(volume.attributes)
    if "c" in volume.axes:
        raise InputError(f"{path.name} is not a mask: it holds vectors.")
    values = volume.read()
    if segments:
        chosen, voxels = segment_voxels(values, segments, label, path.name)
        tags = dict(tag.partition(":")[::2] for tag in chosen.tags.split(TAG_SEPARATOR))
        return Mask(grid=volume.grid, voxels=voxels, **mask_facts(tags, voxels, path.name))
    frames = label_voxels(values, label, path.name, volume.label_names or _names_beside(path))
    return _of_frames(volume.grid, frames, volume.attributes, path.name)


def _names_beside(path: Path) -> dict[int, str]:
    """The names of its labels, from a table that is named like it."""
    tables = (path.with_name(stem(path.name) + extension) for extension in TABLE_EXTENSIONS)
    if (table := next(filter(Path.is_file, tables), None)) is None:
        return {}
    with reading(table.name), table.open(encoding="utf-8-sig", errors="replace") as stream:
        rows = TABLE_ROW.findall(stream.read(MAX_TABLE_BYTES))
    return {int(value): "".join(name).strip() for value, *name in rows}


def _of_frames(grid: Grid, frames: Booleans, attributes: Mapping[str, str], name: str) -> Mask:
    if len(frames) == 1:
        return Mask(grid=grid, voxels=frames[0], **mask_facts(attributes, frames[0], name))
    mask = Mask(grid=grid, voxels=frames[0], every_frame=frames, **mask_facts(attributes, name=name))
    return moving_mask(mask, name)


def moving_mask(mask: Mask, name: str) -> Mask:
    """With `voxels` from the frame that it names, or else what lies inside in half of the frames."""
    frames = mask.every_frame
    assert frames is not None
    if empty := [str(frame) for frame, voxels in enumerate(frames) if not voxels.any()]:
        raise InputError(f"The mask {name} is empty in frame {', '.join(empty)}.")
    if mask.frame is not None and mask.frame < len(frames):
        return replace(mask, voxels=frames[mask.frame])
    return replace(mask, frame=None, voxels=2 * frames.sum(axis=0, dtype=np.int32) >= len(frames))


def write_mask(
    mask: Mask,
    path: str | Path,
    *,
    times_ms: Floats | None = None,
    inputs: Iterable[Path] = (),
    overwrite: bool = False,
) -> None:
    """Write a mask, whole or not at all.

    Args:
        mask: Only NRRD files keep its frame, method and notices.
        path: Its extension chooses the format. Only .seq.nrrd holds `every_frame`.
        times_ms: The exam's frame times, for a moving wall.
        inputs: Files that must not be overwritten.
        overwrite: Also replace a file that AortaFlow did not write, or that has been changed since.

    Example:
        >>> af.write_mask(mask, "aorta.seg.nrrd")
    """
    path = Path(path).expanduser()
    check_mask_path(path)
    attributes = mask_attributes(mask)
    frames, index = mask.voxels[None], None
    if path.name.lower().endswith(".seq.nrrd"):
        frames = frames if mask.every_frame is None else mask.every_frame
        index = sequence_index(len(frames), None if mask.every_frame is None else times_ms)
        attributes["DataNodeClassName"] = "vtkMRMLLabelMapVolumeNode"
    elif path.name.lower().endswith(".seg.nrrd"):
        aorta = Segment(SEGMENT_NAME, 1, tags=aorta_tags(mask))
        attributes = segment_fields(mask.grid, {aorta: SEGMENT_COLOUR})
    with staged_file(path, inputs=inputs, overwrite=overwrite) as scratch:
        if is_nrrd(path.name):
            list(write_nrrd(scratch, mask.grid, frames, "u1", attributes, index=index))
        else:
            (write_nifti if is_volume(path.name) else write_metaimage)(scratch, mask.grid, mask.voxels)


def aorta_tags(mask: Mask) -> str:
    tags = {**mask_attributes(mask), "TerminologyEntry": TERMINOLOGY}
    return "".join(f"{key}:{value}{TAG_SEPARATOR}" for key, value in tags.items() if value)


def segment_fields(grid: Grid, colours: Mapping[Segment, tuple[float, float, float]]) -> dict[str, str]:
    """The header of a .seg.nrrd."""
    fields: dict[str, str] = {}
    for number, (segment, colour) in enumerate(colours.items()):
        fields |= {
            f"Segment{number}_ID": segment.name,
            f"Segment{number}_Name": segment.name,
            f"Segment{number}_Color": " ".join(f"{share:.6f}" for share in colour),
            f"Segment{number}_LabelValue": str(segment.value),
            f"Segment{number}_Layer": str(segment.layer),
            f"Segment{number}_Extent": " ".join(f"0 {size - 1}" for size in grid.shape[::-1]),
            f"Segment{number}_Tags": segment.tags,
        }
    return fields | {
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
