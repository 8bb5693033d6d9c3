"""Damaged or oversized input gets one message that names the place, and never a different result."""

import shutil
import struct
import zipfile

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from aortaflow.core.errors import InputError
from aortaflow.io import files
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam
from support import dicom_writers as dicom
from support import volume_writers as volumes
from support.scan import assert_reads_as, make_scan

SCAN = make_scan(shape=(4, 4, 5, 4))
IN_CM_S = ReadParameters(velocity_unit="cm/s", venc="150")


def place(image):
    """Series, slice and frame."""
    frame, index = divmod(image.InstanceNumber - 1, 4)
    return image.SeriesNumber, index, frame


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        (lambda s, k, t: (s, k, t) == (13, 2, 1), r"missing from series 13 \(4dflow_P\): slice 2, frame 1 "),
        (lambda s, k, t: k == 1, "Slice 1 is missing from series 12"),
        (lambda s, k, t: (s, k) == (13, 3), "Slice 3 is missing from series 13"),
        (lambda s, k, t: (s, k) == (12, 0), "Slice 0 is missing from series 12"),
        (lambda s, k, t: t == 2, "Frame 2 is missing from series 12"),
        (lambda s, k, t: t == 3, "Frame 3 is missing from series 12"),
        (lambda s, k, t: (s, t) == (11, 0), "Frame 0 is missing from series 11"),
        (lambda s, k, t: s == 13, r"direction is missing \(AP\)"),
        (lambda s, k, t: s == 12, r"direction is missing \(through-plane\)"),
        (lambda s, k, t: s == 11, "magnitude of series 12 .* is missing"),
        (
            lambda s, k, t: s != 11,
            r"no 4D flow exam(.|\n)*series 11 \(4dflow\): magnitude, 4 × 5 × 4, 4 frames",
        ),
        (lambda s, k, t: True, "no 4D flow exam"),
    ],
)
def test_missing_images(tmp_path, lost, message):
    dicom.save([image for image in dicom.siemens(SCAN) if not lost(*place(image))], tmp_path)
    with pytest.raises(InputError, match=message):
        read_exam(tmp_path)


@pytest.mark.parametrize("same_uid", [False, True])
def test_a_doubled_image(tmp_path, same_uid):
    images = dicom.siemens(SCAN)
    double = dicom.siemens(SCAN.reversed())[16 + 6]
    if same_uid:
        double.SOPInstanceUID = images[16 + 6].SOPInstanceUID
    dicom.save([*images, double], tmp_path)
    with pytest.raises(InputError, match=r"two .*images for series 12 \(4dflow_P\), slice 2, frame 1"):
        read_exam(tmp_path)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept", [0, 400, -7])
def test_a_truncated_image(tmp_path, kept, compressed):
    images = dicom.siemens(SCAN)
    if compressed:
        images[16 + 6].compress(uid.RLELossless)
    path = dicom.save(images, tmp_path)[16 + 6]
    whole = path.read_bytes()
    path.write_bytes(whole[: kept * 2 if compressed and kept < 0 else kept])
    with pytest.raises(InputError, match=r"series 12 \(4dflow_P\).? slice 2, frame 1"):
        read_exam(tmp_path)
    if not compressed:
        (tmp_path / "whole copy").write_bytes(whole)
        assert_reads_as(read_exam(tmp_path), SCAN)


@pytest.mark.parametrize(
    ("series", "other", "message"),
    [
        (13, make_scan(shape=(4, 4, 6, 4)), "grids differ: series 13 .* 4 × 6 × 4"),
        (14, make_scan(shape=(4, 4, 5, 4), origin=(0, 0, 0)), "grids differ: series 14"),
        (11, make_scan(shape=(4, 4, 5, 4), spacing=(2, 2, 2)), "series 11 .* on another grid"),
        (13, make_scan(shape=(5, 4, 5, 4)), "5 frames in series 13"),
        (13, make_scan(shape=(4, 4, 5, 4), rr=1300), "Frame 3 is at 995 ms in series 13"),
    ],
)
def test_series_that_do_not_fit_together(tmp_path, series, other, message):
    kept = [each for each in dicom.siemens(SCAN) if each.SeriesNumber != series]
    dicom.save(kept + [each for each in dicom.siemens(other) if each.SeriesNumber == series], tmp_path)
    with pytest.raises(InputError, match=message):
        read_exam(tmp_path)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_numbers(tmp_path, value):
    scan = make_scan()
    scan.velocity[2, 1, 3, 3, 1] = value
    with pytest.raises(InputError, match=r"NaN.* in velocity.seq.nrrd, slice 1, frame 2"):
        read_exam(volumes.sequences(scan, tmp_path / "sequences"))
    with pytest.raises(InputError, match=r"NaN.* in flow_AP.nii.gz, slice 1, frame 2"):
        read_exam(volumes.plain(scan, tmp_path / "plain"), IN_CM_S)


def test_a_singular_affine(tmp_path):
    path = volumes.plain(SCAN, tmp_path, ".nii") / "flow_FH.nii"
    content = bytearray(path.read_bytes())
    for row in range(3):
        struct.pack_into("<f", content, 280 + 16 * row + 8, 0)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"flow_FH.nii has no usable geometry"):
        read_exam(tmp_path, IN_CM_S)


@pytest.mark.parametrize("venc", ["fast", "150,150", "1.5", "1500", "nan", "-150"])
def test_a_venc_that_cannot_be_meant(venc):
    with pytest.raises(InputError, match="one or three numbers"):
        ReadParameters(venc=venc)


def test_the_limits_admit_the_largest_study():
    files.check_voxels((30, 150, 256, 256), "The exam")
    assert files.MAX_FILES > 30_000
    assert files.MAX_UNPACKED_BYTES > 30_000 * (256 * 256 * 2 + 200_000)


def test_an_oversized_exam_is_refused_from_its_headers(tmp_path, monkeypatch):
    dicom.save(dicom.siemens(SCAN, Rows=60_000, Columns=60_000), tmp_path / "dicom")
    for path in volumes.sequences(SCAN, tmp_path / "nrrd").iterdir():
        path.write_bytes(path.read_bytes().replace(b"4 5 4 4\n", b"4000 5000 400 4\n"))
    for name in ("dicom", "nrrd"):
        with pytest.raises(InputError, match="past the limit of 400 million voxels"):
            read_exam(tmp_path / name)
    monkeypatch.setattr(files, "MAX_FILES", 10)
    with pytest.raises(InputError, match="more than 10 files"):
        read_exam(tmp_path / "dicom")


def test_archives_stay_within_bounds(tmp_path, monkeypatch):
    paths = dicom.save(dicom.siemens(SCAN), tmp_path / "dicom")
    (tmp_path / "a/b").mkdir(parents=True)
    archive = tmp_path / "a/b/exam.zip"
    with zipfile.ZipFile(archive, "w") as opened:
        for number, path in enumerate(paths):
            opened.writestr(("../", "..\\", f"{tmp_path}/")[number % 3] + str(number), path.read_bytes())
    before = set(tmp_path.rglob("*"))
    assert_reads_as(read_exam(archive), SCAN)
    assert set(tmp_path.rglob("*")) == before
    for _ in range(files.MAX_ARCHIVE_DEPTH):
        content = archive.read_bytes()
        with zipfile.ZipFile(archive, "w") as opened:
            opened.writestr("inner.zip", content)
    with pytest.raises(InputError, match="nested more than 3 deep"):
        read_exam(archive)
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_exam(archive)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root, scan = tmp_path_factory.mktemp("originals"), make_scan(shape=(3, 3, 5, 4))
    for maker, write in dicom.WRITERS.items():
        dicom.save(write(scan), root / maker, name="{count}")
    volumes.sequences(scan, root / "sequences")
    volumes.plain(scan, root / "plain")
    shutil.make_archive(root / "zip/exam", "zip", root / "siemens")
    return {folder.name: (folder, read_exam(folder, IN_CM_S)) for folder in root.iterdir()}


def damaged_copy(originals, tmp_path_factory, name, choice):
    folder = shutil.copytree(originals[name][0], tmp_path_factory.mktemp("damaged"), dirs_exist_ok=True)
    paths = sorted(folder.iterdir())
    return folder, paths[choice % len(paths)]


def assert_same_or_refused(folder, original):
    try:
        exam = read_exam(folder, IN_CM_S)
    except InputError:
        return
    assert exam.grid.matches(original.grid)
    np.testing.assert_array_equal(exam.velocity, original.velocity)
    np.testing.assert_array_equal(exam.magnitude, original.magnitude)
    np.testing.assert_array_equal(exam.times_ms, original.times_ms)
    np.testing.assert_array_equal(exam.venc_mm_s, original.venc_mm_s)
    assert exam.rr_ms == original.rr_ms or exam.warnings != original.warnings


NAMES = st.sampled_from([*dicom.WRITERS, "sequences", "plain", "zip"])
ANYWHERE = st.integers(0, 10**6)


@settings(max_examples=120)
@given(NAMES, ANYWHERE, st.sampled_from(["delete", "cut", "blank", "copy", "swap"]), ANYWHERE)
def test_damaged_files(originals, tmp_path_factory, name, choice, harm, where):
    folder, path = damaged_copy(originals, tmp_path_factory, name, choice)
    content = path.read_bytes()
    if harm == "delete":
        path.unlink()
    elif harm == "copy":
        path.with_name(f"copy of {path.name}").write_bytes(content)
    elif harm == "swap" and name != "plain":  # plain files have nothing but their names
        path.write_bytes(sorted(folder.iterdir())[where % len(list(folder.iterdir()))].read_bytes())
    else:
        path.write_bytes(content[: where % len(content)] if harm == "cut" else bytes(len(content)))
    assert_same_or_refused(folder, originals[name][1])


@settings(max_examples=120)
@given(st.sampled_from(list(dicom.WRITERS)), ANYWHERE, ANYWHERE, st.booleans())
def test_a_lost_or_blank_tag(originals, tmp_path_factory, name, choice, where, blank):
    folder, path = damaged_copy(originals, tmp_path_factory, name, choice)
    dataset, elements = pydicom.dcmread(path), []
    dataset.walk(lambda parent, element: elements.append((parent, element)))
    parent, element = elements[where % len(elements)]
    if blank:
        element.clear()
    else:
        del parent[element.tag]
    dataset.save_as(path)
    assert_same_or_refused(folder, originals[name][1])


@settings(max_examples=150)
@given(NAMES, ANYWHERE, ANYWHERE, st.binary(min_size=1, max_size=4))
def test_changed_bytes(originals, tmp_path_factory, name, choice, where, noise):
    """Only zip and gzip have a checksum. Elsewhere a changed pixel cannot be seen, but must not crash."""
    folder, path = damaged_copy(originals, tmp_path_factory, name, choice)
    content = bytearray(path.read_bytes())
    where %= len(content)
    content[where : where + len(noise)] = noise
    path.write_bytes(content)
    if name in ("zip", "plain") or (name == "sequences" and where > content.find(b"\n\n")):
        assert_same_or_refused(folder, originals[name][1])
    else:
        try:
            assert np.isfinite(read_exam(folder, IN_CM_S).velocity).all()
        except InputError as error:
            assert str(error)
