"""Masks to and from files."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError, WhichLabel
from aortaflow.core.mask import Mask
from aortaflow.core.output import staged_file
from aortaflow.io.attributes import check_version, notices_as_text, read_notices, sequence_index, versioned
from aortaflow.io.files import check_voxels, disk_file, reading
from aortaflow.io.nrrd import write_nrrd
from aortaflow.io.volume import is_nrrd, is_volume, read_meta_image, write_with_itk
from aortaflow.io.volume_exams import read_volume

# More different values than any atlas has labels: the file is an image.
MAX_LABELS = 150
LABEL_TOLERANCE = 0.05  # NIfTI's scaling of 8 bits leaves labels a little off whole numbers
AORTA_ID = "aorta"  # of the segment that AortaFlow draws in a scene
USUAL_NAMES = {"aorta", "lumen"}  # the second is SlicerHeart's
MASK_EXTENSIONS = (".seg.nrrd", ".seq.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")
SEGMENT_NAME = "Aorta"
SEGMENT_COLOUR = (224 / 255, 97 / 255, 76 / 255)
TERMINOLOGY = (
    "Segmentation category and type - 3D Slicer General Anatomy list~SCT^123037004^Anatomical Structure"
    "~SCT^15825003^Aorta~^^~Anatomic codes - DICOM master list~^^~^^"
)
# Slicer keeps a segment's tags, but no other line of a .seg.nrrd header, and they cannot hold a bar.
TAG_SEPARATOR = "|"


class Segment(NamedTuple):
    name: str
    value: int
    layer: int = 0
    tags: str = ""
    id: str = ""  # in a scene, where a panel's list picks by it
    filled: bool = True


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


def segment_voxels(
    layers: np.ndarray, segments: list[Segment], label: str | None, name: str
) -> tuple[Segment, Booleans]:
    """The chosen segment (of a union, the first) and its voxels [k, j, i] among layers [n, k, j, i]."""
    found = [
        each._replace(filled=0 <= each.layer < len(layers) and each.value in layers[each.layer])
        for each in segments
    ]
    chosen = choose_segments(found, label, name)
    return chosen[0], np.logical_or.reduce([layers[each.layer] == each.value for each in chosen])


def label_voxels(values: np.ndarray, label: str | None, name: str) -> Booleans:
    """The voxels of the chosen value. Fractions from 0 to 1 are cut at a half."""
    found = np.unique(values[values != 0])
    if not np.isfinite(found).all():
        raise InputError(f"{name} holds values that are not numbers (NaN or infinity).")
    whole = bool(np.all(np.abs(found - np.round(found)) < LABEL_TOLERANCE))
    if whole and values.dtype.kind == "f":
        values, found = np.round(values), np.setdiff1d(np.round(found), [0])
    # Resampling by splines overshoots a little.
    if not whole and found[0] > -0.5 and 0.5 <= found[-1] < 1.5:
        choose_segments([Segment("", 1)], label, name)
        return values >= 0.5
    if not whole or len(found) > MAX_LABELS or np.any(found < 0):
        raise InputError(f"{name} is not a mask: it holds neither labels nor fractions that reach 0.5.")
    chosen = choose_segments([Segment("", int(value)) for value in found], label, name)
    return np.logical_or.reduce([values == each.value for each in chosen])


def choose_segments(segments: list[Segment], label: str | None, name: str) -> list[Segment]:
    """The one rule for files and the scene. Several are never merged unasked.

    `label` is a name or a value, or several joined by +. Without one, the aorta is the only segment that
    has a usual name, or else the only filled one.
    """
    filled = [each for each in segments if each.filled]
    if not filled:
        raise InputError(f"The mask {name} is empty.")
    choices = _choices(filled)
    if not label:
        ours = [each for each in segments if each.id == AORTA_ID]
        usual = ours or [
            each for each in segments if {each.name.casefold(), each.id.casefold()} & USUAL_NAMES
        ]
        # An emptied aorta is never replaced by whatever else has been drawn.
        likely = [each for each in usual or segments if each.filled]
        if len(likely) != 1:
            raise WhichLabel(f"{name} holds several labels. Choose one by name or value (--label):", choices)
        return likely
    if any(each.id == label and not each.filled for each in segments):
        raise InputError(f"The chosen segment of {name} is empty.")
    # A name may hold a plus itself, so it is tried whole first.
    for parts in ([label], label.split("+")):
        matches = [_matching(filled, part.strip()) for part in parts]
        if all(len(match) == 1 for match in matches):
            return [match[0] for match in matches]
    raise WhichLabel(f"{label!r} does not name exactly one filled label of {name}. It holds:", choices)


def _matching(segments: list[Segment], label: str) -> list[Segment]:
    return (
        [each for each in segments if each.id and each.id == label]
        or [each for each in segments if each.name == label]
        or [
            each
            for each in segments
            if label and label.casefold() in (each.name.casefold(), each.id.casefold())
        ]
        or [each for each in segments if label in (str(each.value), f"{each.value}@{each.layer}")]
    )


def _choices(segments: list[Segment]) -> dict[str, str]:
    """Each under the plainest text that picks it alone."""
    choices = {}
    for each in segments:
        texts = (each.name, each.id, str(each.value), f"{each.value}@{each.layer}")
        text = next((text for text in texts if _matching(segments, text) == [each]), texts[-1])
        choices[text] = f"{each.name} (value {each.value})" if each.name else f"value {each.value}"
    return choices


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
    """Read a mask from a NRRD, NIfTI or MetaImage file, on the file's own grid.

    Args:
        path: A label map, a .seg.nrrd, or a .seq.nrrd of a moving wall.
        label: Chooses among several by name or value; `a+b` asks for their union.

    Example:
        >>> truth = af.read_mask("manual.seg.nrrd", label="aorta")
    """
    path, label = Path(path).expanduser(), None if label is None else str(label)
    if not path.is_file():
        raise InputError(f"There is no mask file at {path}.")
    check_mask_path(path)
    if not is_volume(path.name):
        grid, values = read_meta_image(path)
        return Mask(grid=grid, voxels=label_voxels(values, label, path.name))
    volume = read_volume(disk_file(path))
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
        return Mask(grid=volume.grid, voxels=voxels, **mask_facts(tags, voxels, path.name))
    frames = label_voxels(values, label, path.name)
    if len(frames) == 1:
        return Mask(grid=volume.grid, voxels=frames[0], **mask_facts(attributes, frames[0], path.name))
    mask = Mask(
        grid=volume.grid, voxels=frames[0], every_frame=frames, **mask_facts(attributes, name=path.name)
    )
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
    """Write a mask, whole or not at all.

    Args:
        mask: Only NRRD files keep its frame, method and notices.
        path: Its extension chooses the format. Only .seq.nrrd holds `every_frame`.
        times_ms: The exam's frame times, for a moving wall.
        inputs: Files that must not be overwritten.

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
        attributes = _segment_fields(mask)
    with staged_file(path, inputs=inputs) as scratch:
        if is_nrrd(path.name):
            list(write_nrrd(scratch, mask.grid, frames, "u1", attributes, index=index))
        else:
            write_with_itk(scratch, mask.grid, mask.voxels.astype(np.uint8))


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
