"""What each vendor's real exports state in their own way: scale, signs and the acquired resolution."""

from dataclasses import replace

import numpy as np
import pytest

from aortaflow.core.errors import InputError
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam
from support import dicom_writers as dicom
from support import volume_writers as volumes
from support.scan import assert_reads_as, make_scan

SHAPE = (2, 3, 8, 6)
SCAN = make_scan(shape=SHAPE)


def read(images, folder, **parameters):
    dicom.save(images, folder, name="{count}")
    return read_exam(folder, ReadParameters(**parameters))


@pytest.mark.parametrize("stated", ["mapping", "private"])
def test_philips_without_rescale_tags(tmp_path, stated):
    images = dicom.philips(SCAN)
    for image in images:
        slope, intercept = float(image.pop("RescaleSlope").value), float(image.pop("RescaleIntercept").value)
        if stated == "mapping":
            image.remove_private_tags()
            image.RealWorldValueMappingSequence = [
                dicom.item(RealWorldValueSlope=slope, RealWorldValueIntercept=intercept)
            ]
        else:
            block = image.private_block(0x2005, "Philips MR Imaging DD 005", create=True)
            block.add_new(0x09, "DS", intercept)
            block.add_new(0x0A, "DS", slope)
    exam = read(images, tmp_path)
    assert_reads_as(exam, SCAN)
    assert (exam.venc_mm_s.tolist(), exam.warnings) == ([1500] * 3, ())


@pytest.mark.parametrize("slab", ["coronal", "axial"])
def test_philips_follows_the_slab_unless_told_otherwise(tmp_path, slab):
    scan = make_scan(slab, shape=SHAPE)
    assert_reads_as(read(dicom.philips(scan), tmp_path), scan)
    stored = np.stack([dicom.along_slab(scan, axis) for axis in range(3)], axis=-1)
    assert_reads_as(
        read_exam(tmp_path, ReadParameters(velocity_axes="patient")), replace(scan, velocity=stored)
    )


def test_a_negative_pc_velocity(tmp_path):
    images = dicom.philips(SCAN.reversed())
    for image in images:
        image[0x2001101A].value = [-venc for venc in image[0x2001101A].value]
    exam = read(images, tmp_path)
    assert_reads_as(exam, SCAN)
    assert "negative" in exam.disputed_signs


@pytest.mark.parametrize("directed", [False, True])
def test_philips_enhanced_without_private_tags(tmp_path, directed):
    scan = replace(SCAN, magnitude=SCAN.magnitude + 200)
    files = dicom.philips_enhanced(scan)
    for dataset in files:
        frames = dataset.PerFrameFunctionalGroupsSequence
        encoding = next(
            each.MRVelocityEncodingSequence for each in frames if "MRVelocityEncodingSequence" in each
        )
        for groups in frames:
            if directed and groups[0x2005140F][0][0x2005106E].value == "PCA":
                groups.MRVelocityEncodingSequence = encoding
        dataset.remove_private_tags()
    exam = read(files, tmp_path)
    assert_reads_as(exam, scan)
    assert exam.has_notice("magnitude_by_brightness")


def test_an_unlabelled_angiogram_as_bright_as_the_magnitude(tmp_path):
    files = dicom.philips_enhanced(replace(SCAN, magnitude=np.full(SHAPE, 292)))
    for dataset in files:
        dataset.remove_private_tags()
    with pytest.raises(InputError, match=r"private tags .* were removed"):
        read(files, tmp_path)


@pytest.mark.parametrize(
    "labels",
    [("v150_through_lr", "v150_inplane_pa", "v150_inplane_hf"), ("SS", "PE", "RO")],
    ids=["private", "description"],
)
def test_uih_without_the_standards_tags(tmp_path, labels):
    # The writer encodes to the right, the front and the feet, which RO, PE and SS cannot say.
    images = dicom.uih(SCAN if "v150" in labels[0] else SCAN.reversed())
    for image in images:
        image.ImageType = ["ORIGINAL", "PRIMARY", "PCMAG" if image.SeriesNumber == 801 else "PCPHASE"]
        if image.SeriesNumber > 801:
            del image.VelocityEncodingDirection, image.VelocityEncodingMaximumValue
            label = labels[image.SeriesNumber - 802]
            if "v150" in label:
                creator = "UIH" if image.SeriesNumber == 802 else "Image Private Header"
                image.private_block(0x0065, creator, create=True).add_new(0x12, "LO", label)
            else:
                image.SeriesDescription, image.InPlanePhaseEncodingDirection = f"flow {label} VENC 150", "ROW"
    exam = read(images, tmp_path)
    assert_reads_as(exam, SCAN)
    assert exam.venc_mm_s.tolist() == [1500] * 3
    assert "UIH" in exam.disputed_signs


@pytest.mark.parametrize(
    ("maker", "slab", "disputed"),
    [("siemens", "sagittal", False), ("siemens", "coronal", True), ("ge", "axial", True)],
)
def test_signs_that_readers_dispute(tmp_path, maker, slab, disputed):
    exam = read(dicom.WRITERS[maker](make_scan(slab, shape=SHAPE)), tmp_path)
    assert (bool(exam.disputed_signs), exam.warnings) == (disputed, ())


def test_named_series_keep_their_stated_signs(tmp_path):
    assert_reads_as(read(dicom.uih(SCAN), tmp_path, series="801,802,803,804"), SCAN)
    assert_reads_as(read_exam(tmp_path, ReadParameters(series="801,-802,-803,-804")), SCAN.reversed())


def test_lossy_images_that_were_decompressed(tmp_path):
    assert not read(dicom.siemens(SCAN, LossyImageCompression="00"), tmp_path).warnings
    assert read(dicom.siemens(SCAN, LossyImageCompression="01"), tmp_path).has_notice("lossy_compression")


HALVED = {"AcquisitionMatrix": [0, 4, 3, 0], "InPlanePhaseEncodingDirection": "ROW"}


@pytest.mark.parametrize(
    ("maker", "tags", "resolution_mm"),
    [
        ("siemens", {}, (2.5, 2.25, 2)),
        ("siemens", HALVED, (2.5, 4.5, 4)),
        ("siemens", {"AcquisitionMatrix": [3, 0, 0, 4]}, (2.5, 4.5, 4)),
        ("siemens", {**HALVED, "AcquisitionMatrix": [0, 8, 6, 0], "PercentSampling": 50}, (2.5, 2.25, 4.5)),
        ("philips", {**HALVED, "PercentPhaseFieldOfView": 50, "PercentSampling": 78}, (2.5, 4.5, 3)),
        ("ge", {"SliceThickness": 5}, (5, 2.25, 2)),
    ],
    ids=str,
)
def test_the_acquired_voxel_size(tmp_path, maker, tags, resolution_mm):
    """The images cover 18 mm in 8 rows and 12 mm in 6 columns."""
    images = dicom.WRITERS[maker](SCAN)
    for image in images:
        image.update(tags)
    np.testing.assert_allclose(read(images, tmp_path).resolution_mm, resolution_mm, rtol=1e-4)


def test_siemens_slices_and_frames_that_were_interpolated(tmp_path):
    images = dicom.siemens(make_scan(shape=(6, 3, 4, 3)), RepetitionTime=210)
    for image in images:
        image.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x17, "DS", 0.625)
    exam = read(images, tmp_path)
    assert (exam.resolution_mm[0], exam.resolved_frames) == (pytest.approx(4), 4)


@volumes.needs_dcm2niix
def test_the_acquired_resolution_in_sidecars(tmp_path):
    dicom.save(dicom.siemens(make_scan(shape=(6, 3, 8, 6)), RepetitionTime=210, **HALVED), tmp_path / "dicom")
    exam = read_exam(volumes.dcm2niix(tmp_path / "dicom", tmp_path / "nifti"), ReadParameters(rr_ms=840))
    assert (exam.resolution_mm[2], exam.resolved_frames) == (pytest.approx(4), 4)
