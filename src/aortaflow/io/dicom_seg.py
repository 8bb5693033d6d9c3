"""A mask as a DICOM segmentation that lies on the magnitude images of its exam."""

from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, uid

from aortaflow import __version__
from aortaflow.core.errors import InputError
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.core.mask import Mask
from aortaflow.core.output import staged_file
from aortaflow.core.progress import Progress, part, silent
from aortaflow.io.dicom.images import Image
from aortaflow.io.dicom.tags import UTF_8
from aortaflow.io.directions import grid_axes
from aortaflow.io.files import reading
from aortaflow.io.masks import SEGMENT_NAME
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import Source, chosen_acquisition
from aortaflow.io.roles import find_roles
from aortaflow.io.scans import grouped

PRODUCT = "AortaFlow"
SERIES_NUMBER = 9001

# Nothing else of the source's headers is carried over. Without the UIDs no viewer could overlay the mask.
PLACE_KEYWORDS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
IDENTITY_KEYWORDS = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)


def write_dicom_seg(
    mask: Mask,
    source: Source,
    path: str | Path,
    parameters: ReadParameters = ReadParameters(),
    *,
    identify: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """`source` and `parameters` are as for `read_exam`. The patient's fields are blank unless `identify`."""
    with chosen_acquisition(source, parameters, part(progress, 0, 0.8)) as (acquisition, _):
        if not any(stack.is_dicom for stack in acquisition.stacks):
            raise InputError("A DICOM segmentation needs an exam that was opened from DICOM.")
        layout = (
            find_roles(list(acquisition.stacks), list(acquisition.study), parameters).magnitudes[0].layout()
        )
        frame = mask.frame or 0
        if frame >= layout.frames:
            raise InputError(f"The mask is of frame {frame}, but the exam has only {layout.frames} frames.")
        images = [
            each.image for each in sorted(layout.placed, key=lambda each: each.slice) if each.frame == frame
        ]
        with reading(images[0].file_name), images[0].file.open() as stream:
            header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        inputs = {Path(file.on_disk) for file in acquisition.files}
    mask = mask.on(layout.grid)
    if not mask.voxels.any():
        raise InputError("The mask lies outside the exam's images.")
    stand_ins = [_stand_in(header, image, layout.grid, identify) for image in images]
    segmentation = _segmentation(mask, stand_ins)
    segmentation.SpecificCharacterSet = UTF_8
    _refer_to(
        segmentation,
        {each.SOPInstanceUID: image for each, image in zip(stand_ins, images, strict=True)},
        header,
    )
    with staged_file(Path(path), inputs=inputs, overwrite=overwrite) as scratch:
        segmentation.save_as(scratch, enforce_file_format=True)
    progress("Writing the segmentation", 1.0)


def _stand_in(header: Dataset, image: Image, grid: Grid, identify: bool) -> Dataset:
    """A bare classic image in the place of one slice, since highdicom takes only one enhanced file."""
    if lacking := [keyword for keyword in PLACE_KEYWORDS if not header.get(keyword)]:
        raise InputError(f"The exam's files have no {lacking[0]}, which a DICOM segmentation must refer to.")
    directions = grid_axes(grid) * LPS_RAS
    dataset = Dataset()
    for keyword in PLACE_KEYWORDS + IDENTITY_KEYWORDS:
        kept = identify or keyword in PLACE_KEYWORDS
        setattr(dataset, keyword, str(header.get(keyword) or "") if kept else "")
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    dataset.Modality = "MR"
    dataset.Rows, dataset.Columns = grid.shape[1:]
    dataset.ImagePositionPatient = [round(place, 6) for place in image.position]
    dataset.ImageOrientationPatient = directions[:0:-1].ravel().round(8).tolist()
    dataset.SliceThickness, *spacing = grid.spacing_mm.round(6).tolist()
    dataset.PixelSpacing = spacing
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _segmentation(mask: Mask, sources: list[Dataset]) -> Any:
    try:
        import highdicom
    except ImportError as error:
        raise InputError("A DICOM segmentation needs highdicom: pip install highdicom.") from error
    from pydicom.sr.codedict import codes

    origin = "MANUAL" if not mask.method else "SEMIAUTOMATIC" if mask.edited else "AUTOMATIC"
    family = codes.DCM.ArtificialIntelligence if "net" in mask.method.lower() else codes.DCM.EdgeDetection
    algorithm = highdicom.AlgorithmIdentificationSequence(PRODUCT, family, __version__)
    segment = highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label=SEGMENT_NAME,
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=codes.SCT.Aorta,
        algorithm_type=origin,
        algorithm_identification=algorithm if mask.method else None,
    )
    return highdicom.seg.Segmentation(
        source_images=sources,
        pixel_array=mask.voxels,
        segmentation_type="BINARY",
        segment_descriptions=[segment],
        series_instance_uid=uid.generate_uid(),
        series_number=SERIES_NUMBER,
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        manufacturer=PRODUCT,
        manufacturer_model_name=PRODUCT,
        software_versions=__version__,
        device_serial_number="0",
        series_description=f"{SEGMENT_NAME} ({PRODUCT})",
        omit_empty_frames=False,
    )


def _refer_to(segmentation: Dataset, images: dict[str, Image], header: Dataset) -> None:
    """Point each reference from its stand-in to the real image, or the real frame of an enhanced file."""
    listed = segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence
    by_series = grouped(listed, lambda each: images[each.ReferencedSOPInstanceUID].look.series)
    series = [images[own[0].ReferencedSOPInstanceUID].look.series for own in by_series]
    sequences = [each for each in segmentation.iterall() if each.VR == "SQ"]
    for sequence in sequences:
        for reference in sequence.value:
            if image := images.get(reference.get("ReferencedSOPInstanceUID")):
                reference.ReferencedSOPClassUID = header.SOPClassUID
                reference.ReferencedSOPInstanceUID = image.uid.rstrip(b"\0 ").decode()
                if image.total > 1 and sequence.keyword == "SourceImageSequence":
                    reference.ReferencedFrameNumber = image.number + 1
    segmentation.ReferencedSeriesSequence = [Dataset() for _ in series]
    for item, own, references in zip(segmentation.ReferencedSeriesSequence, series, by_series, strict=True):
        once = {each.ReferencedSOPInstanceUID: each for each in references}
        item.SeriesInstanceUID, item.ReferencedInstanceSequence = own, list(once.values())
