"""Masks in DICOM: a segmentation object, or images whose values are labels."""

import warnings
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.io.dicom.pixels import decoded_by_itk
from aortaflow.io.files import File, Listing, check_voxels, reading
from aortaflow.io.labels import Segment, choose_segments, label_voxels
from aortaflow.io.volume import check_grid

# Positions and directions are rounded decimal text.
SAME_PLACE_MM, OFF_LATTICE, SAME_PLANE = 0.02, 0.05, 0.002


class Frame(NamedTuple):
    position: Floats  # LPS
    plane: Floats  # rows: the LPS step to the next column and to the next row
    slice_steps_mm: tuple[float, ...]  # as stated: between the slices, and their thickness
    time_ms: float
    segment: int  # 0 where the values are the labels
    rescale: tuple[float, float]


def read_dicom_labels(path: Path, label: str | None) -> tuple[Grid, Booleans]:
    """The chosen voxels as [t, k, j, i], from a file, a folder or a zip."""
    name = path.name
    # pydicom remarks on sloppy headers, and raises these on damaged ones.
    with Listing() as listing, warnings.catch_warnings(action="ignore"), reading(name):
        try:
            headers = _mask_headers(path, listing)
            frames = [frame for header in headers.values() for frame in _frames(header)]
            first = next(iter(headers.values()))
            check_voxels((len(frames), first.Rows, first.Columns), name)
            pixels = np.concatenate([_pixels(file, header) for file, header in headers.items()])
            if first.get("Modality") == "SEG":
                return _segmentation(first, frames, pixels, label, name)
        except (
            AttributeError,
            TypeError,
            IndexError,
            KeyError,
            pydicom.errors.BytesLengthException,
        ) as error:
            raise ValueError("it is damaged, or does not say where it lies in the patient") from error
    return _label_images(frames, pixels, label, name)


def _headers(listing: Listing) -> dict[File, Dataset]:
    """Of the images. Copies of one count once."""
    if listing.problems:
        raise InputError(listing.problems[0])
    found = {}
    for file in listing.files:
        with file.open() as stream:
            if stream.read(132)[128:] == b"DICM":
                stream.seek(0)
                header = pydicom.dcmread(stream, stop_before_pixels=True)
                if "Rows" in header:
                    place = str(header.get("ImagePositionPatient")), str(header.get("TriggerTime"))
                    found[header.get("SOPInstanceUID", file.name), *place] = file, header
    return dict(found.values())


def _mask_headers(path: Path, listing: Listing) -> dict[File, Dataset]:
    """A segmentation is preferred to the images beside it. One image stands for its series."""
    is_zip = path.is_file() and zipfile.is_zipfile(path)
    (listing.add_zip if is_zip else listing.add)(path.parent if path.name.upper() == "DICOMDIR" else path)
    headers = _headers(listing)
    segmentations = {file: each for file, each in headers.items() if each.get("Modality") == "SEG"}
    if len(segmentations) > 1:
        raise InputError(
            f"{path.name} holds {len(segmentations)} DICOM segmentations. Choose the file of one."
        )
    if not headers:
        raise InputError(
            f"Cannot read {path.name} as a mask: it is not named as NRRD, NIfTI, MetaImage or MATLAB, "
            "and holds no DICOM segmentation or images."
        )
    first = next(iter(headers.values()))
    if (
        segmentations
        or len(headers) > 1
        or is_zip
        or path.is_dir()
        or int(first.get("NumberOfFrames") or 1) > 1
    ):
        return segmentations or headers
    listing.files.clear()
    listing.add(path.parent, levels=0)
    series = first.get("SeriesInstanceUID")
    return {file: each for file, each in _headers(listing).items() if each.get("SeriesInstanceUID") == series}


def _frames(header: Dataset) -> list[Frame]:
    if header.get("SamplesPerPixel", 1) != 1:
        raise ValueError("its images are in colour")
    shared = header.get("SharedFunctionalGroupsSequence") or []
    own = header.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
    return [_frame([groups, *shared], header) for groups in own]


def _frame(groups: list[Dataset], header: Dataset) -> Frame:
    def stated(sequence: str, keyword: str) -> Any:
        items = [*(each[sequence][0] for each in groups if each.get(sequence)), header]
        return next((item.get(keyword) for item in items if item.get(keyword) not in (None, "")), None)

    directions = np.array(list(stated("PlaneOrientationSequence", "ImageOrientationPatient")), float)
    spacing = np.array(list(stated("PixelMeasuresSequence", "PixelSpacing")), float)
    steps = (stated("PixelMeasuresSequence", each) for each in ("SpacingBetweenSlices", "SliceThickness"))
    delay = stated("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime")
    slope, intercept = (
        stated("PixelValueTransformationSequence", f"Rescale{each}") for each in ("Slope", "Intercept")
    )
    return Frame(
        position=np.array(list(stated("PlanePositionSequence", "ImagePositionPatient")), float).reshape(3),
        plane=directions.reshape(2, 3) * spacing[::-1, None],
        slice_steps_mm=tuple(abs(float(step or 0)) for step in steps),
        time_ms=float(delay or header.get("TriggerTime") or 0),
        segment=int(stated("SegmentIdentificationSequence", "ReferencedSegmentNumber") or 0),
        rescale=(float(slope or 1), float(intercept or 0)),
    )


def _pixels(file: File, header: Dataset) -> np.ndarray:
    syntax = header.file_meta.TransferSyntaxUID
    with file.open() as stream:
        try:
            dataset = pydicom.dcmread(stream)
            by_itk = syntax.is_compressed and syntax != pydicom.uid.RLELossless
            pixels = decoded_by_itk(dataset) if by_itk else dataset.pixel_array
        except Exception as error:  # decoders fail on damaged bytes in many ways
            raise ValueError("its pixels are cut short, damaged or in an unsupported compression") from error
    return pixels.reshape(
        len(header.get("PerFrameFunctionalGroupsSequence") or [0]), header.Rows, header.Columns
    )


def _segmentation(
    header: Dataset, frames: list[Frame], pixels: np.ndarray, label: str | None, name: str
) -> tuple[Grid, Booleans]:
    """Binary, fractional or a label map. Empty frames may have been left out."""
    numbers = np.array([frame.segment for frame in frames])
    is_label_map = header.SegmentationType == "LABELMAP"
    half = (header.get("MaximumFractionalValue") or 1) / 2

    def inside(number: int) -> tuple[np.ndarray, Booleans]:
        own = np.flatnonzero(is_label_map | (numbers == number))
        return own, pixels[own] == number if is_label_map else pixels[own] >= half

    segments = [
        Segment(str(each.get("SegmentLabel", "")), number, filled=bool(inside(number)[1].any()))
        for each in header.SegmentSequence
        if (number := int(each.SegmentNumber))
    ]
    chosen = choose_segments(segments, label, name)
    grid, times, slices = _placed(frames, pixels.shape[1:], name, sparse=True)
    voxels = np.zeros((times.max() + 1, *grid.shape), bool)
    for segment in chosen:
        own, drawn = inside(segment.value)
        _refuse_repeats(times[own], slices[own], name)
        voxels[times[own], slices[own]] |= drawn
    return grid, voxels


def _label_images(
    frames: list[Frame], pixels: np.ndarray, label: str | None, name: str
) -> tuple[Grid, Booleans]:
    grid, times, slices = _placed(frames, pixels.shape[1:], name, sparse=False)
    _refuse_repeats(times, slices, name)
    if grid.shape[0] == 1:
        raise InputError(f"{name} is a single slice. Choose the folder that holds all of the mask's images.")
    values = np.full((times.max() + 1, *grid.shape), np.nan, np.float32)
    for frame, image, time, index in zip(frames, pixels, times, slices, strict=True):
        values[time, index] = image * frame.rescale[0] + frame.rescale[1]
    if len(missing := np.argwhere(np.isnan(values[:, :, 0, 0]))):
        raise InputError(f"The image of slice {missing[0, 1]}, frame {missing[0, 0]} is missing from {name}.")
    # A mask that was saved with the header of a CT has air for its background.
    return grid, label_voxels(values - min(values.min(), 0), label, name)


def _refuse_repeats(times: np.ndarray, slices: np.ndarray, name: str) -> None:
    if len(set(zip(times, slices, strict=True))) < len(times):
        raise InputError(f"{name} is not one mask: it holds several images for one slice and frame.")


def _placed(
    frames: list[Frame], shape: tuple[int, ...], name: str, *, sparse: bool
) -> tuple[Grid, np.ndarray, np.ndarray]:
    """The grid, and each frame's index in time and along the slices."""
    plane, positions = frames[0].plane, np.array([frame.position for frame in frames])
    if not all(np.allclose(frame.plane, plane, atol=SAME_PLANE) for frame in frames):
        raise InputError(f"{name} is not one mask: its images lie in different planes.")
    if not np.linalg.norm(np.cross(*plane)) > 0 or not np.abs(positions).max() < 1e6:
        raise InputError(f"{name} does not say where it lies in the patient.")
    normal = np.cross(*plane) / np.linalg.norm(np.cross(*plane))
    start, end = positions[[np.argmin(positions @ normal), np.argmax(positions @ normal)]]
    depths = (positions - start) @ normal
    gaps = np.diff(np.sort(depths))
    least_gap = min(gaps[gaps > SAME_PLACE_MM], default=0.0)
    between, thickness = frames[0].slice_steps_mm
    # Only where slices may be left out can the stated step be smaller than every gap.
    for step in (each for each in (between * sparse, least_gap, between, thickness) if each > SAME_PLACE_MM):
        last = round(depths.max() / step)
        across = (end - start) / last if last else normal * step
        slices = np.rint(depths / (across @ normal)).astype(int)
        if np.abs(start + slices[:, None] * across - positions).max() < OFF_LATTICE * step and (
            abs(across @ normal - step) < OFF_LATTICE * step
        ):
            break
    else:
        raise InputError(f"The slices of {name} are not evenly spaced.")
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*plane, across, start]) * LPS_RAS[:, None]
    grid = Grid((last + 1, shape[0], shape[1]), matrix)
    # Slices that each occur once are one volume, whatever times their headers were copied with.
    moving = len({(index, frame.segment) for index, frame in zip(slices, frames, strict=True)}) < len(frames)
    times = np.unique([frame.time_ms * moving for frame in frames], return_inverse=True)[1]
    check_grid(grid, name)
    check_voxels((times.max() + 1, *grid.shape), name)
    return grid, times, slices
