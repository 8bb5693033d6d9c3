"""One exam, written in every format by independent writers, reads back the same."""

import gzip
import io
import json
import os
import pickle
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from aortaflow.core.errors import WhichAxes, WhichSeries, WhichUnit
from aortaflow.io.dicom.tags import Tags, read_header
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam
from support import dicom_writers as dicom
from support import volume_writers as volumes
from support.scan import AXES, SLABS, assert_reads_as, make_scan
from support.shared import EXAMS, exam_path, facts, needs_shared

SCAN = make_scan(venc=(150, 120, 200))
IN_CM_S = ReadParameters(velocity_unit="cm/s", venc="150,120,200")


@needs_shared
@pytest.mark.parametrize("name", EXAMS)
def test_the_probes_of_the_shared_exams(name):
    exam, known = read_exam(exam_path(name)), facts(name)
    for probe in known["probes"]:
        voxel = np.round(exam.grid.to_index(probe["ras_mm"])).astype(int)
        np.testing.assert_allclose(
            exam.velocity[probe["frame"], *voxel] / 10, probe["velocity_ras_cm_s"], atol=1
        )
    assert exam.venc_mm_s.tolist() == [10 * known["venc_cm_s"]] * 3
    assert exam.rr_ms == (None if "nifti" in name else known["rr_ms"])


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian], ids=["", "implicit"]
)
@pytest.mark.parametrize("maker", dicom.WRITERS)
def test_every_maker(tmp_path, maker, syntax):
    dicom.save(dicom.WRITERS[maker](SCAN), tmp_path, syntax)
    exam = read_exam(tmp_path)
    assert_reads_as(exam, SCAN)
    assert exam.venc_mm_s.tolist() == [1500, 1200, 2000]
    assert exam.rr_ms == pytest.approx(SCAN.rr, abs=6)  # a heart rate is a whole number
    assert exam.warnings == ()
    assert exam.identity.patient_name == "Doe^Jane"
    assert "Doe" not in repr(exam)
    assert_reads_as(pickle.loads(pickle.dumps(exam)), SCAN)


@settings(max_examples=9)
@given(st.sampled_from(list(SLABS)), st.tuples(*[st.integers(-50, 50)] * 3))
def test_siemens_components_follow_the_slab_at_any_angle(tmp_path_factory, slab, tilt):
    scan, folder = make_scan(slab, tilt, shape=(2, 3, 4, 5)), tmp_path_factory.mktemp("slab")
    dicom.save(dicom.siemens(scan), folder)
    exam = read_exam(folder)
    assert_reads_as(exam, scan)
    encoded = np.array([direction for _, direction in dicom.siemens_axes(scan)]) * (-1, -1, 1)
    np.testing.assert_allclose((exam.encoding @ encoded.T).max(axis=1), 1, atol=1e-4)


def test_ge_pixels_that_are_not_mm_s(tmp_path):
    dicom.save(dicom.ge(SCAN, scale=2.5), tmp_path)
    assert_reads_as(read_exam(tmp_path), SCAN)


def compress_with_itk(dataset, compressor, scratch):
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetFileName(str(scratch))
    writer.UseCompressionOn()
    writer.SetCompressor(compressor)
    writer.Execute(sitk.GetImageFromArray(dataset.pixel_array))
    packed = pydicom.dcmread(scratch)
    dataset.PixelData = encapsulate(
        list(generate_frames(packed.PixelData, number_of_frames=packed.get("NumberOfFrames", 1)))
    )
    dataset["PixelData"].VR = "OB"
    dataset.BitsStored, dataset.HighBit = packed.BitsStored, packed.HighBit
    dataset.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID


@pytest.mark.parametrize("maker", ["siemens", "ge", "siemens_xa"])
@pytest.mark.parametrize("method", ["RLE", "deflate", "JPEG", "JPEG2000", "JPEG-LS"])
def test_compressed_dicom(tmp_path, maker, method):
    scan = make_scan(shape=(2, 3, 34, 32))
    datasets = dicom.WRITERS[maker](scan)
    for dataset in datasets:
        if method == "deflate":
            dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
        elif method in ("RLE", "JPEG-LS"):
            dataset.compress(uid.RLELossless if method == "RLE" else uid.JPEGLSLossless)
        else:
            compress_with_itk(dataset, method, tmp_path / "scratch.dcm")
        assert method == "deflate" or dataset.file_meta.TransferSyntaxUID.is_compressed
    dicom.save(datasets, tmp_path / "exam")
    exam = read_exam(tmp_path / "exam")
    assert_reads_as(exam, scan)
    assert exam.warnings == ()


@pytest.mark.skipif(sys.platform != "linux", reason="Names are Unicode")
def test_jpeg_with_a_latin_1_temporary_folder(tmp_path, monkeypatch):
    scan = make_scan(shape=(2, 3, 34, 32))
    datasets = dicom.siemens(scan)
    for magnitude in datasets[:6]:
        compress_with_itk(magnitude, "JPEG", tmp_path / "scratch.dcm")
    dicom.save(datasets, tmp_path / "exam")
    (scratch := tmp_path / os.fsdecode("Müller".encode("latin-1"))).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert_reads_as(read_exam(tmp_path / "exam"), scan)


@volumes.needs_dcm2niix
@pytest.mark.parametrize("slab", SLABS)
def test_dcm2niix_siemens(tmp_path, slab):
    scan = make_scan(slab, venc=SCAN.venc)
    dicom.save(dicom.siemens(scan), tmp_path / "dicom")
    folder = volumes.dcm2niix(tmp_path / "dicom", tmp_path / "nifti")
    exam = read_exam(next(folder.glob("*_ph.nii.gz")))
    assert_reads_as(exam, scan, timed=False)
    assert (exam.times_ms, exam.rr_ms, exam.venc_mm_s.tolist()) == (None, None, [1500, 1200, 2000])
    timed = read_exam(folder, ReadParameters(rr_ms=800))
    assert (timed.rr_ms, timed.times_ms.tolist()) == (800, [0, 200, 400, 600])
    assert_reads_as(read_exam(sorted(folder.glob("*.nii.gz"))), scan, timed=False)


@volumes.needs_dcm2niix
@pytest.mark.parametrize("options", [(), ("-p", "n")], ids=["precise", "displayed"])
@pytest.mark.parametrize("angiograms", [False, True])
def test_dcm2niix_philips(tmp_path, options, angiograms):
    datasets = [each for each in dicom.philips(SCAN) if angiograms or "M_PCA" not in each.ImageType]
    for dataset in datasets:
        if "VELOCITY MAP" not in dataset.ImageType:
            dataset[0x2005100E].value = 1
        if "M_PCA" in dataset.ImageType:
            dataset.SeriesNumber += 50
            dataset.SeriesInstanceUID += ".5"
    dicom.save(datasets, tmp_path / "dicom")
    exam = read_exam(volumes.dcm2niix(tmp_path / "dicom", tmp_path / "nifti", *options))
    assert_reads_as(exam, SCAN)
    assert (exam.rr_ms, exam.venc_mm_s.tolist()) == (None, [1500, 1200, 2000])


@volumes.needs_dcm2niix
def test_dcm2niix_ge_asks_which_series_is_which(tmp_path):
    dicom.save(dicom.ge(SCAN), tmp_path / "dicom")
    folder = volumes.dcm2niix(tmp_path / "dicom", tmp_path / "nifti")
    with pytest.raises(WhichSeries) as asked:
        read_exam(folder)
    assert list(asked.value.choices) == ["700", "701", "702", "703"]
    exam = read_exam(folder, ReadParameters(series="700,701,702,703"))
    assert_reads_as(exam, SCAN, timed=False)
    assert exam.venc_mm_s is None
    assert "no VENC" in exam.warnings[0]


@pytest.mark.parametrize("extension", [".nii.gz", ".nii", ".nrrd"])
@pytest.mark.parametrize("letters", ["RL AP FH", "x y z", "u v w"])
def test_four_plain_files(tmp_path, extension, letters):
    axes = {
        "RL AP FH": np.eye(3),
        "x y z": np.eye(3) if extension == ".nrrd" else np.diag([-1, -1, 1]),
        "u v w": np.array([SCAN.row, SCAN.column, SCAN.normal]),
    }[letters]
    names = ["magnitude", *(f"vel_{letter}" for letter in letters.split())]
    volumes.plain(SCAN, tmp_path, extension, names, SCAN.velocity @ axes.T)
    assert_reads_as(read_exam(tmp_path, IN_CM_S), SCAN, timed=extension == ".nrrd")


def test_named_components_that_tilt_with_the_slab(tmp_path):
    volumes.plain(
        SCAN, tmp_path, components=SCAN.velocity @ np.array([-SCAN.normal, SCAN.row, -SCAN.column]).T
    )
    assert_reads_as(read_exam(tmp_path, replace(IN_CM_S, velocity_axes="slab")), SCAN, timed=False)


def test_plain_files_with_names_that_say_nothing(tmp_path):
    slab = np.array([-SCAN.normal, SCAN.row, SCAN.column])  # left, posterior, feet
    volumes.plain(SCAN, tmp_path, names="abcd", components=SCAN.velocity @ slab.T)
    with pytest.raises(WhichSeries):
        read_exam(tmp_path, IN_CM_S)
    answers = replace(IN_CM_S, series="a,b,c.nii.gz,-d", frame_step_ms=210)
    with pytest.raises(WhichAxes, match="tilted by 2"):
        read_exam(tmp_path, answers)
    exam = read_exam(tmp_path, replace(answers, velocity_axes="slab"))
    assert_reads_as(exam, SCAN, timed=False)
    assert (exam.times_ms.tolist(), exam.rr_ms) == ([0, 210, 420, 630], None)


@pytest.mark.parametrize("per_cm_s", [0.01, 1, 10, np.pi / 150])
def test_a_unit_is_taken_from_the_values_only_if_they_span_the_venc(tmp_path, per_cm_s):
    scan = make_scan()
    volumes.plain(scan, tmp_path, components=scan.velocity * per_cm_s)
    with pytest.raises(WhichUnit):
        read_exam(tmp_path, ReadParameters(venc="150"))
    scan.velocity[0, 0, 0, :2] = [[-149.9] * 3, [149.9] * 3]  # noise in air
    volumes.plain(scan, tmp_path, components=scan.velocity * per_cm_s)
    assert_reads_as(read_exam(tmp_path, ReadParameters(venc="150")), scan, timed=False)


@pytest.mark.parametrize(("unit", "per_cm_s"), [("mm/s", 10), ("cm/s", 1), ("m/s", 0.01), (None, 10)])
def test_sequences_in_any_unit(tmp_path, unit, per_cm_s):
    exam = read_exam(
        volumes.sequences(SCAN, tmp_path, per_cm_s=per_cm_s, **{"SlicerHeart.velocityUnit": unit})
    )
    assert_reads_as(exam, SCAN)
    assert exam.rr_ms == pytest.approx(SCAN.rr)
    assert "too short if gating was prospective" in exam.warnings[-1]
    assert len(read_exam(tmp_path, ReadParameters(rr_ms=1000)).warnings) == (unit is None)


@pytest.mark.parametrize(("unit", "per_cm_s"), [(None, 1), (None, 0.01), ("mm/s", 0.01), ("m/s", 10)])
def test_sequences_whose_unit_is_doubtful(tmp_path, unit, per_cm_s):
    volumes.sequences(SCAN, tmp_path, per_cm_s=per_cm_s, **{"SlicerHeart.velocityUnit": unit})
    with pytest.raises(WhichUnit, match=r"velocity\.seq\.nrrd"):
        read_exam(tmp_path)
    answer = {1: "cm/s", 0.01: "m/s", 10: "mm/s"}[per_cm_s]
    assert_reads_as(read_exam(tmp_path, ReadParameters(velocity_unit=answer)), SCAN)


def test_sequences_from_elsewhere(tmp_path):
    """RAS space, a measurement frame, big-endian doubles, and a magnitude with time running fastest."""
    frame = np.array([SCAN.row, SCAN.column, SCAN.normal])
    fields = {"measurement frame": frame * (-1, -1, 1), "SlicerHeart.velocityUnit": "cm/s", "encoding": "raw"}
    components = (SCAN.velocity @ frame.T).astype(">f8")
    volumes.save_nrrd(
        tmp_path / "b.nrrd", SCAN, components, "vector domain domain domain list", space="RAS", **fields
    )
    volumes.save_nrrd(
        tmp_path / "a.nrrd", SCAN, np.moveaxis(SCAN.magnitude, 0, -1), "list domain domain domain"
    )
    assert_reads_as(read_exam(tmp_path), SCAN)


def test_a_case_exported_by_slicerheart(tmp_path):
    inputs = volumes.sequences(
        SCAN, tmp_path / "inputs/case/acquisition", **{"SlicerHeart.vencCmPerSec": None}
    )
    (inputs / "velocity.seq.nrrd").rename(inputs / "velocity_raw.seq.nrrd")
    columns = np.column_stack([SCAN.row, SCAN.column, SCAN.normal])
    known = {"rr_ms": 910, "venc_encoded_mm_s": [1200, 2000, 1500], "encoding_to_world": columns.tolist()}
    (inputs / "acquisition.json").write_text(json.dumps(known))
    exam = read_exam(tmp_path)
    assert_reads_as(exam, SCAN)
    assert (exam.rr_ms, exam.venc_mm_s.tolist()) == (910, [1200, 2000, 1500])
    np.testing.assert_allclose(exam.encoding, columns.T * (-1, -1, 1), atol=1e-9)
    outputs = volumes.sequences(SCAN.reversed(), tmp_path / "outputs/case")
    (outputs / "magnitude.seq.nrrd").unlink()
    assert_reads_as(read_exam(tmp_path, ReadParameters(acquisition=2)), SCAN.reversed())


@pytest.mark.parametrize("extension", [".nrrd", ".nii.gz"])
@pytest.mark.parametrize("as_components", [False, True])
def test_four_files_as_itk_writes_them(tmp_path, extension, as_components):
    for name, values in zip(
        ("mag", *AXES), [SCAN.magnitude, *np.moveaxis(SCAN.velocity, -1, 0)], strict=True
    ):
        frames = [sitk.GetImageFromArray(frame.astype("f4")) for frame in values]
        for frame in frames:
            frame.SetOrigin(SCAN.origin)
            frame.SetSpacing(SCAN.spacing)
            frame.SetDirection(np.column_stack([SCAN.row, SCAN.column, SCAN.normal]).ravel().tolist())
        sitk.WriteImage(
            (sitk.Compose if as_components else sitk.JoinSeries)(frames), tmp_path / (name + extension)
        )
    assert_reads_as(read_exam(tmp_path, IN_CM_S), SCAN, timed=False)


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_an_index_that_only_counts_frames_is_no_time(tmp_path, unit):
    scan = make_scan(shape=(5, 4, 7, 6))
    for path in volumes.sequences(scan, tmp_path).iterdir():
        content = re.sub(rb"index values:=.*", b"index values:=0 1 2 3 4", path.read_bytes(), count=1)
        path.write_bytes(content.replace(b'"ms"', f'"{unit}"'.encode(), 1))
    exam = read_exam(tmp_path)
    assert (exam.times_ms, exam.rr_ms) == (None, None)
    assert read_exam(tmp_path, ReadParameters(rr_ms=1000)).times_ms.tolist() == [0, 200, 400, 600, 800]


def test_steady_flow_in_a_single_frame(tmp_path):
    scan = make_scan(shape=(1, 4, 7, 6))
    exam = read_exam(volumes.sequences(scan, tmp_path))
    assert_reads_as(exam, scan)
    assert exam.rr_ms is None


@pytest.mark.parametrize(
    "name", ["siemens_dwi_0.dcm.gz", "philips_mprage.dcm.gz", "csa_slice_norm.dcm", "decimal_rescale.dcm"]
)
def test_headers_of_real_scanners_parse_as_in_pydicom(name):
    """nibabel's samples are not flow, but they have the nesting and the private tags of real files."""
    path = Path(nibabel.__file__).parent / "nicom/tests/data" / name
    content = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    header, dataset = read_header(io.BytesIO(content)), pydicom.dcmread(io.BytesIO(content))
    assert content[header.pixel_offset :][: header.pixel_bytes] == dataset.get("PixelData", b"")
    frames = [each.PlanePositionSequence[0] for each in dataset.get("PerFrameFunctionalGroupsSequence", [])]
    for values, frame in zip(header.frames, frames or [dataset], strict=True):
        tags = Tags(values)
        assert tags.numbers("ImagePositionPatient") == list(frame.get("ImagePositionPatient") or [])
        assert (tags.number("Rows"), tags.text("Manufacturer")) == (
            dataset.Rows,
            dataset.get("Manufacturer", ""),
        )
