"""Masks to and from files."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.attributes import check_version, read_texts, sequence_index, versioned
from AortaFlowSegLib.formats.files import disk_file, reading
from AortaFlowSegLib.formats.labels import label_voxels, listed_segments, segment_voxels
from AortaFlowSegLib.formats.limits import check_voxels
from AortaFlowSegLib.formats.volumes import itk
from AortaFlowSegLib.formats.volumes.headers import is_nrrd, is_volume, read_header
from AortaFlowSegLib.formats.volumes.nrrd import write_nrrd
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.output import staged_file

MASK_EXTENSIONS = (".seg.nrrd", ".seq.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")
SEGMENT_NAME = "Aorta"
SEGMENT_COLOUR = (224 / 255, 97 / 255, 76 / 255)
TERMINOLOGY = (
    "Segmentation category and type - 3D Slicer General Anatomy list~SCT^123037004^Anatomical Structure"
    "~SCT^15825003^Aorta~^^~Anatomic codes - DICOM master list~^^~^^"
)
# Slicer keeps a segment's tags, but no other line of a .seg.nrrd header, and they cannot hold a bar.
TAG_SEPARATOR = "|"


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
            "AortaFlow.warnings": json.dumps(mask.warnings).replace(TAG_SEPARATOR, "\\u007c"),
        }
    )


def mask_facts(attributes: Mapping[str, str], voxels: Booleans | None = None) -> dict[str, Any]:
    """The reverse of `mask_attributes`, as keyword arguments of Mask.

    An editor keeps these attributes, so `voxels` that have changed since they were written count as edited.
    """
    check_version(attributes)
    frame, checksum = attributes.get("AortaFlow.frame", ""), attributes.get("AortaFlow.checksum")
    changed = bool(checksum) and voxels is not None and checksum != str(shape_checksum(voxels))
    return {
        "frame": int(frame) if frame.isdecimal() else None,
        "method": attributes.get("AortaFlow.method", ""),
        "edited": changed or attributes.get("AortaFlow.edited") == "true",
        "warnings": read_texts(attributes, "AortaFlow.warnings"),
    }


def check_mask_path(path: Path, *, every_frame: bool = False) -> None:
    """Refuse a name that cannot hold the mask. Worth calling before the work of segmenting."""
    name = path.name.lower()
    if not name.endswith(MASK_EXTENSIONS):
        raise InputError(f"{path.name} is not a mask's name: it must end in {', '.join(MASK_EXTENSIONS)}.")
    if every_frame and not name.endswith(".seq.nrrd"):
        raise InputError(f"A mask of every frame needs a name that ends in .seq.nrrd, not {path.name}.")


def read_mask(path: str | Path, *, label: str | int | None = None) -> Mask:
    """`label` chooses among several by name or value; `a+b` asks for their union."""
    path, label = Path(path), None if label is None else str(label)
    if not path.is_file():
        raise InputError(f"There is no mask file at {path}.")
    check_mask_path(path)
    if not is_volume(path.name):
        grid, values = itk.read_image(path)
        return Mask(grid=grid, voxels=label_voxels(values, label, path.name))
    volume = read_header(disk_file(path))
    check_voxels(volume.shape, path.name)
    attributes = volume.attributes
    with reading(path.name):
        segments = listed_segments(attributes)
    if "c" in volume.axes:
        raise InputError(f"{path.name} is not a mask: it holds vectors.")
    values = volume.read()
    if segments:
        chosen, voxels = segment_voxels(values, segments, label, path.name)
        tags = dict(tag.partition(":")[::2] for tag in chosen.tags.split(TAG_SEPARATOR))
        return Mask(grid=volume.grid, voxels=voxels, **mask_facts(tags, voxels))
    frames = label_voxels(values, label, path.name)
    if len(frames) == 1:
        return Mask(grid=volume.grid, voxels=frames[0], **mask_facts(attributes, frames[0]))
    mask = Mask(grid=volume.grid, voxels=frames[0], every_frame=frames, **mask_facts(attributes))
    return moving_mask(mask, path.name)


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
    mask: Mask, path: str | Path, *, times_ms: Floats | None = None, inputs: Iterable[Path] = ()
) -> None:
    """The extension chooses the format. Only .seq.nrrd holds `every_frame`, at the exam's `times_ms`."""
    path = Path(path)
    check_mask_path(path)
    attributes = mask_attributes(mask)
    frames, index = mask.voxels[None], None
    if path.name.lower().endswith(".seq.nrrd"):
        frames = frames if mask.every_frame is None else mask.every_frame
        index = sequence_index(len(frames), None if mask.every_frame is None else times_ms)
        attributes["DataNodeClassName"] = "vtkMRMLLabelMapVolumeNode"
    elif path.name.lower().endswith(".seg.nrrd"):
        attributes = _segment_fields(mask)
    with staged_file(path, inputs=inputs) as scratch:
        if is_nrrd(path.name):
            list(write_nrrd(scratch, mask.grid, frames, "u1", attributes, index=index))
        else:
            itk.write_image(scratch, mask.grid, mask.voxels.astype(np.uint8))


def _segment_fields(mask: Mask) -> dict[str, str]:
    tags = {**mask_attributes(mask), "TerminologyEntry": TERMINOLOGY}
    return {
        "Segment0_ID": SEGMENT_NAME,
        "Segment0_Name": SEGMENT_NAME,
        "Segment0_Color": " ".join(f"{share:.6f}" for share in SEGMENT_COLOUR),
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Extent": " ".join(f"0 {size - 1}" for size in mask.grid.shape[::-1]),
        "Segment0_Tags": "".join(f"{key}:{value}{TAG_SEPARATOR}" for key, value in tags.items() if value),
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
