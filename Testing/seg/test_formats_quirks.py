"""Exports that are valid but unusual, where a reader could refuse or go quietly wrong."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from aortaflow.core.errors import InputError, WhichUnit
from aortaflow.io.masks import read_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import list_acquisitions, read_exam
from support import dicom_writers as dicom
from support import volume_writers as volumes
from support.scan import assert_reads_as, make_scan

SHAPE = (3, 3, 5, 4)
SCAN, OTHER = make_scan(shape=SHAPE), make_scan(shape=SHAPE, seed=9)
NO_UNIT = {"SlicerHeart.velocityUnit": None}


@pytest.mark.parametrize(
    ("low", "high"), [(-15, 150), (-314.2, 314.2), (-409.6, 409.6)], ids=["cm/s", "milliradians", "4096"]
)
def test_mm_s_that_happen_to_reach_the_venc_in_another_unit(tmp_path, low, high):
    velocity = SCAN.velocity / 10
    velocity[0, 0, 0, :2, 2] = low, high
    scan = replace(SCAN, velocity=velocity, venc=(150 if high == 150 else 250,) * 3)
    exam = read_exam(volumes.sequences(scan, tmp_path, **NO_UNIT))
    assert_reads_as(exam, scan)
    assert "read in mm/s" in exam.warnings[0]


def test_cm_s_of_a_high_venc_are_not_taken_for_mm_s(tmp_path):
    scan = replace(SCAN, velocity=8 * SCAN.velocity, venc=(500,) * 3)
    with pytest.raises(WhichUnit):
        read_exam(volumes.sequences(scan, tmp_path, per_cm_s=1, **NO_UNIT))


def test_vectors_that_slicer_did_not_write_have_no_usual_unit(tmp_path):
    volumes.save_nifti(tmp_path / "mag.nii", SCAN, SCAN.magnitude.astype("f4"))
    volumes.save_nifti(tmp_path / "flow.nii", SCAN, np.moveaxis(SCAN.velocity / 150 * 4096, -1, 0))
    with pytest.raises(WhichUnit):
        read_exam(tmp_path)


@pytest.mark.parametrize("maker", ["philips", "philips_enhanced"])
def test_a_background_blanked_to_minus_venc_is_at_rest(tmp_path, maker):
    stored, meant = SCAN.velocity.copy(), SCAN.velocity.copy()
    stored[:, :, 0], meant[:, :, 0] = -150, 0
    stored[:, :, 1, :, :2] = meant[:, :, 1, :, :2] = -150
    slab = np.array([direction for _, direction in dicom.siemens_axes(SCAN)])
    dicom.save(dicom.WRITERS[maker](replace(SCAN, velocity=stored @ slab)), tmp_path)
    exam = read_exam(tmp_path)
    assert_reads_as(exam, replace(SCAN, velocity=meant @ slab))
    assert "blanked" in exam.warnings[0]


def test_directions_that_differ_in_their_last_digits(tmp_path):
    images, random = dicom.uih(SCAN), np.random.default_rng(0)
    for image in images:
        image.ImageOrientationPatient = dicom.decimal(
            np.append(SCAN.row, SCAN.column) + random.uniform(-5e-5, 5e-5, 6)
        )
        if "VelocityEncodingDirection" in image:
            direction = np.array(image.VelocityEncodingDirection) + random.uniform(-1e-5, 1e-5, 3)
            image.VelocityEncodingDirection = direction.tolist()
        image.Manufacturer = ""
    dicom.save(images, tmp_path)
    assert_reads_as(read_exam(tmp_path), SCAN)


def numbered_apart(images):
    for image in images:
        image.AcquisitionNumber = image.SeriesNumber
    return images


def test_directions_numbered_apart_in_a_study_with_a_repeat_and_2d_flow(tmp_path):
    slices = dicom.philips(make_scan("axial", shape=(2, 3, 6, 6)), 201, MRAcquisitionType="2D")[:18]
    dicom.save(numbered_apart(slices + dicom.philips(SCAN) + dicom.philips(OTHER, 401)), tmp_path)
    assert [each.complete for each in list_acquisitions(tmp_path)] == [True, True]
    for number, scan in enumerate((SCAN, OTHER), 1):
        assert_reads_as(read_exam(tmp_path, ReadParameters(acquisition=number)), scan)


def test_a_missing_direction_is_named_where_directions_are_numbered_apart(tmp_path):
    dicom.save([each for each in numbered_apart(dicom.philips(SCAN)) if each.SeriesNumber != 302], tmp_path)
    with pytest.raises(InputError, match=r"direction is missing \(AP\)"):
        read_exam(tmp_path)


def test_a_leftover_magnitude_is_not_averaged_in_when_series_times_are_blank(tmp_path):
    earlier = dicom.siemens(OTHER, first=5, SeriesTime="")[:9]
    dicom.save(earlier + dicom.siemens(SCAN, SeriesTime=""), tmp_path)
    with pytest.raises(InputError, match=r"could be series 5 .* or series 11"):
        read_exam(tmp_path)


def test_files_without_a_preamble(tmp_path):
    for path in dicom.save(dicom.siemens(SCAN), tmp_path):
        path.write_bytes(path.read_bytes()[132:])
    assert_reads_as(read_exam(tmp_path), SCAN)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("undefined", [False, True])
def test_a_frames_private_tags_in_a_moved_block(tmp_path, syntax, undefined):
    files = dicom.philips_enhanced(SCAN)
    for dataset in files:
        for groups in dataset.PerFrameFunctionalGroupsSequence:
            groups.add_new(0x20050021, "LO", groups.pop(0x20050014).value)
            groups.add_new(0x2005210F, "SQ", groups.pop(0x2005140F).value)
        for element in dataset.iterall():
            if element.VR == "SQ":
                element.is_undefined_length = undefined
                for item in element.value:
                    item.is_undefined_length_sequence_item = undefined
    dicom.save(files, tmp_path, syntax)
    assert_reads_as(read_exam(tmp_path), SCAN)


@volumes.needs_dcm2niix
def test_series_converted_into_a_folder_each(tmp_path):
    for patient, scan in (("a", SCAN), ("b", OTHER)):
        dicom.save(dicom.siemens(scan), tmp_path / patient)
        volumes.dcm2niix(tmp_path / patient, tmp_path / "nifti", "-f", f"{patient}/%s/image")
    for number, scan in enumerate((SCAN, OTHER), 1):
        assert_reads_as(read_exam(tmp_path / "nifti", ReadParameters(acquisition=number)), scan, timed=False)


def test_a_mask_in_centimetres(tmp_path):
    small = replace(SCAN, spacing=(0.2, 0.225, 0.25), origin=(-3.15, 1.225, 8.8))
    units = {"space units": ["cm"] * 3}
    path = volumes.save_nrrd(tmp_path / "a.nrrd", small, np.ones(SHAPE[1:], "u1"), "domain " * 3, **units)
    assert read_mask(path).grid.matches(read_exam(volumes.sequences(SCAN, tmp_path / "exam")).grid)


def test_labels_that_nifti_has_scaled(tmp_path):
    labels = (SCAN.magnitude[0] % 3).astype(float)
    nibabel.save(nibabel.Nifti1Image(labels.T, np.eye(4), dtype=np.uint8), tmp_path / "a.nii")
    assert np.array_equal(read_mask(tmp_path / "a.nii", label=1).voxels, labels == 1)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_truncated_metaimage(tmp_path, compressed):
    voxels = np.random.default_rng(0).integers(2, size=(20, 20, 20), dtype=np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / "a.mha", compressed)
    path = (tmp_path / "a.mha").rename(tmp_path / "大動脈.MHA")
    assert np.array_equal(read_mask(path).voxels, voxels)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut short"):
        read_mask(path)


@pytest.mark.parametrize("kept", [700, -7, None], ids=["header cut", "pixels cut", "doubled"])
def test_messages_hide_the_patient_in_file_names(tmp_path, kept):
    images = dicom.siemens(SCAN) + ([] if kept else dicom.siemens(OTHER)[10:11])
    path = dicom.save(images, tmp_path, name="ID-4711/DOE_JANE.MR.{series}.{count}.IMA")[10]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"\*-\*/\*_\*\.MR\.12\.10\.IMA") as refused:
        read_exam(tmp_path)
    assert not any(word in str(refused.value) for word in ("DOE", "JANE", "4711"))


@volumes.needs_dcm2niix
def test_an_angiogram_that_dcm2niix_mixed_into_the_magnitude(tmp_path):
    dicom.save(dicom.philips(SCAN), tmp_path / "dicom")
    with pytest.raises(InputError, match=r"two images of one frame.*Open the original DICOM"):
        read_exam(volumes.dcm2niix(tmp_path / "dicom", tmp_path / "nifti"))


def test_the_mapping_to_a_speed_is_found_among_several(tmp_path):
    (dataset,) = dicom.standard_enhanced(SCAN)
    radians = [dicom.item(CodeValue="rad")]
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        groups.get("RealWorldValueMappingSequence", []).insert(
            0, dicom.item(RealWorldValueSlope=1.0, MeasurementUnitsCodeSequence=radians)
        )
    dicom.save([dataset], tmp_path)
    assert_reads_as(read_exam(tmp_path), SCAN)
