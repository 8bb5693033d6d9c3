"""NIfTI, NRRD and MetaImage as ITK takes them, odd paths, and writing on a full disk."""

import bz2
import gzip
import os
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from aortaflow.anatomy.landmarks import read_landmarks
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.output import WouldOverwrite
from aortaflow.io.dicom_seg import write_dicom_seg
from aortaflow.io.masks import MASK_EXTENSIONS, read_mask, write_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam
from aortaflow.io.sequences import write_sequences
from support import dicom_writers as dicom
from support import research_writers as research
from support import volume_writers as volumes
from support.files import contents, files_naming, full_disk
from support.scan import assert_reads_as, make_scan

SCAN = make_scan()
VOXELS = SCAN.magnitude[0] > 400
CORNERS = np.array([[0, 0, 0], [3, 0, 0], [0, 6, 0], [0, 0, 5]])


def affine(angles=(0, 0, 0), origin=(0, 0, 0), handedness=1):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * (
        2,
        2.25,
        2.5 * handedness,
    )
    matrix[:3, 3] = origin
    return matrix


def assert_as_itk_reads(path):
    mask, image = read_mask(path), sitk.ReadImage(str(path))
    lps = [image.TransformIndexToPhysicalPoint(corner[::-1].tolist()) for corner in CORNERS]
    np.testing.assert_allclose(mask.grid.to_ras(CORNERS), np.multiply(lps, (-1, -1, 1)), atol=0.01)
    assert np.array_equal(mask.voxels, VOXELS)
    assert np.array_equal(sitk.GetArrayFromImage(image) > 0, VOXELS)
    return mask


@pytest.mark.parametrize(
    ("qform", "sform", "skew"),
    [(1, 2, 0), (1, 1, 0), (2, 1, 0), (2, 2, 0), (1, 4, 0), (0, 2, 0), (1, 0, 0), (1, 1, 0.2), (1, 2, 0.2)],
)
def test_a_nifti_lies_where_itk_puts_it(tmp_path, qform, sform, skew):
    image, other = nibabel.Nifti1Image(VOXELS.T.astype("u1"), None), affine((0, 20, 0), (35, 0, 0))
    other[0, 1] += skew
    image.set_sform(other, sform)
    image.set_qform(affine((10, 0, 30), (1, 2, 3)), qform)
    nibabel.save(image, tmp_path / "a.nii")
    assert_as_itk_reads(tmp_path / "a.nii")


@given(
    st.sampled_from([".nii", ".nii.gz", ".mha"]),
    st.tuples(*[st.sampled_from([0, 17, 90, -135, 180])] * 3),
    st.sampled_from([1, -1]),
)
def test_others_read_our_masks_and_we_read_itks(tmp_path_factory, extension, angles, handedness):
    path, matrix = tmp_path_factory.mktemp("mask") / f"a{extension}", affine(angles, (5, -60, 7), handedness)
    grid = Grid(VOXELS.shape, matrix)
    write_mask(Mask(grid=grid, voxels=VOXELS), path)
    assert assert_as_itk_reads(path).grid.matches(grid)
    if extension != ".mha":
        np.testing.assert_allclose(nibabel.load(path).get_qform(), matrix, atol=0.005)
    sitk.WriteImage(sitk.Cast(sitk.ReadImage(str(path)), sitk.sitkInt16), str(path), handedness > 0)
    assert assert_as_itk_reads(path).grid.matches(grid)


def test_a_skewed_grid_survives_nifti(tmp_path):
    matrix = affine((5, 10, 15))
    matrix[0, 2] += 0.4
    write_mask(Mask(grid=Grid(VOXELS.shape, matrix), voxels=VOXELS), tmp_path / "a.nii")
    np.testing.assert_allclose(read_mask(tmp_path / "a.nii").grid.ijk_to_ras, matrix, atol=1e-5)


def test_itks_vector_nifti(tmp_path):
    scan = make_scan(shape=(1, 4, 7, 6))
    for name, values in (("magnitude", scan.magnitude[0]), ("velocity", scan.velocity[0])):
        image = sitk.GetImageFromArray(values.astype("f4"), isVector=name == "velocity")
        image.SetOrigin(scan.origin)
        image.SetSpacing(scan.spacing)
        image.SetDirection(np.column_stack([scan.row, scan.column, scan.normal]).ravel().tolist())
        sitk.WriteImage(image, tmp_path / f"{name}.nii.gz")
    assert_reads_as(read_exam(tmp_path, ReadParameters(velocity_unit="cm/s")), scan, timed=False)
    # A displacement, as Slicer saves spatial vectors, is in RAS.
    stored = nibabel.load(tmp_path / "velocity.nii.gz")
    turned = nibabel.Nifti1Image(stored.get_fdata() * (-1, -1, 1), stored.affine)
    turned.header.set_intent(1006)
    nibabel.save(turned, tmp_path / "velocity.nii.gz")
    assert_reads_as(read_exam(tmp_path, ReadParameters(velocity_unit="cm/s")), scan, timed=False)


RAW = VOXELS.astype("u1").tobytes()
LPS = "space: left-posterior-superior"


def nrrd_file(path, fields, content):
    header = (
        "NRRD0005\ntype: uchar\ndimension: 3\nsizes: 6 7 4\n{}\nspace directions: (0,2,0) (0,0,-3) (4,0,0)"
    )
    path.write_bytes(f"{header.format(fields)}\nspace origin: (10,20,30)\n\n".encode() + content)
    return path


@pytest.mark.parametrize(
    ("fields", "content"),
    [
        ("space dimension: 3\nencoding: raw", RAW),
        ("space: scanner-xyz\nencoding: raw", RAW),
        ("space: 3D-right-handed\nencoding: raw", RAW),
        ("space: RAS\nencoding: raw", RAW),
        (f"{LPS}\nencoding: ascii", " ".join(map(str, RAW)).encode() + b"\n"),
        (f"{LPS}\nencoding: hex", RAW.hex("\n", 35).encode()),
        (f"{LPS}\nencoding: raw\nline skip: 1\nbyte skip: 2", b"a line\nxx" + RAW),
        (f"{LPS}\nencoding: raw\nbyteskip: -1", b"xxx" + RAW),
        (f"{LPS}\nencoding: gzip\nbyte skip: 2", gzip.compress(b"xx" + RAW)),
    ],
    ids=range(9),
)
def test_any_valid_nrrd(tmp_path, fields, content):
    assert_as_itk_reads(nrrd_file(tmp_path / "a.nrrd", fields, content))


@pytest.mark.parametrize(("unit", "mm"), [("millimeter", 1), ("Millimetres", 1), ("centimeters", 10)])
def test_nrrd_in_bzip2_and_units_spelt_out(tmp_path, unit, mm):
    fields = f'{LPS}\nencoding: bzip2\nspace units: "{unit}" "{unit}" "{unit}"'
    mask = read_mask(nrrd_file(tmp_path / "a.nrrd", fields, bz2.compress(RAW)))
    assert np.array_equal(mask.voxels, VOXELS)
    assert mask.grid.to_ras([1, 1, 1]).tolist() == [-14 * mm, -22 * mm, 27 * mm]
    with pytest.raises(InputError, match="its encoding, 'zrl', is not supported"):
        read_mask(nrrd_file(tmp_path / "a.nrrd", f"{LPS}\nencoding: zrl", RAW))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems hold no such names")
def test_a_folder_whose_name_is_latin_1(tmp_path):
    folder, mask = (
        tmp_path / os.fsdecode(b"M\xfcller"),
        Mask(grid=Grid(VOXELS.shape, affine()), voxels=VOXELS),
    )
    for extension in MASK_EXTENSIONS:
        write_mask(mask, path := folder / "masks" / (folder.name + extension))
        assert np.array_equal(read_mask(path).voxels, VOXELS)
    research.parrec(*research.philips_scan(), folder / "exam")
    write_sequences(read_exam(folder / "exam"), folder / "converted")
    assert_reads_as(read_exam(folder / "converted"), research.philips_scan()[0])
    research.flownet(SCAN, tmp_path / "a.h5").rename(folder / "a.h5")
    assert read_exam(folder / "a.h5").frames == 4


def test_deeply_nested_json_is_refused(tmp_path):
    path = volumes.sequences(SCAN, tmp_path) / "acquisition.json"
    path.write_text("[" * 5000 + "]" * 5000)
    with pytest.raises(InputError, match="not a landmarks file"):
        read_landmarks(path)
    with pytest.raises(InputError, match=r"Cannot read acquisition\.json"):
        read_exam(tmp_path)


def test_the_acquired_resolution_and_disputed_signs_survive_conversion(tmp_path):
    exam = read_exam(volumes.sequences(SCAN, tmp_path / "source"))
    assert (exam.acquired_spacing_mm, exam.acquired_frames) == (None, None)
    write_sequences(
        replace(
            exam, acquired_spacing_mm=np.array([5, 2.25, 3]), acquired_frames=2.5, disputed_signs="Who knows."
        ),
        tmp_path / "out",
    )
    back = read_exam(tmp_path / "out")
    assert (back.acquired_spacing_mm.tolist(), back.acquired_frames) == ([5, 2.25, 3], 2.5)
    assert (exam.disputed_signs, back.disputed_signs) == ("", "Who knows.")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_no_writer_replaces_a_good_file_on_a_full_disk(tmp_path):
    """The disk fills at the first byte, halfway, and at the very end."""
    scan = make_scan(shape=(2, 4, 60, 50))
    dicom.save(dicom.siemens(scan), tmp_path / "exam")
    exam, out = read_exam(tmp_path / "exam"), tmp_path / "out"
    mask = Mask(grid=exam.grid, voxels=exam.magnitude[0] > 400, every_frame=exam.magnitude > 400)
    writes = [(write_mask, (mask, out / f"a{extension}"), f"a{extension}") for extension in MASK_EXTENSIONS]
    writes.append((write_sequences, (exam, out), "velocity.seq.nrrd"))
    writes.append((write_dicom_seg, (mask, tmp_path / "exam", out / "a.dcm"), "a.dcm"))
    for write, arguments, name in writes:
        write(*arguments)
        size, before = (out / name).stat().st_size, contents(out)
        last = size - (40 if write is write_dicom_seg else 1)  # its new UIDs may be shorter
        for limit in (0, size // 2, last):
            with full_disk(limit), pytest.raises(InputError, match=r"Cannot write .*too large"):
                write(*arguments)
            assert contents(out) == before
        (out / name).write_text("a user's own")
        with pytest.raises(WouldOverwrite):
            write(*arguments)
        write(*arguments, overwrite=True)
        assert (out / name).stat().st_size >= last


NAMED_EXAMS = {
    "dicom": lambda folder: dicom.save(dicom.siemens(SCAN, SeriesDescription="Quimby"), folder),
    "mrstruct": lambda folder: research.mrstruct(SCAN, folder, patient="Quimby", edges=[]),
    "hdf5": lambda folder: research.flownet(SCAN, folder / "Quimby.h5"),
    "parrec": lambda folder: research.parrec(*research.philips_scan(), folder, stem="Quimby"),
    "nifti": lambda folder: volumes.plain(
        SCAN, folder, names=[f"Quimby_{w}" for w in ("mag", "RL", "AP", "FH")]
    ),
}


@pytest.mark.parametrize("kind", NAMED_EXAMS)
def test_what_is_written_names_nothing_of_its_input(tmp_path, kind):
    folder, out = tmp_path / "Quimby", tmp_path / "out"
    folder.mkdir()
    NAMED_EXAMS[kind](folder)
    (folder / "Quimby.zip").write_text("damaged")
    exam = read_exam(folder, ReadParameters(velocity_unit="cm/s", venc="99"))
    write_sequences(exam, out)
    mask = Mask(grid=exam.grid, voxels=exam.magnitude[0] > 400, notices=exam.notices)
    for extension in MASK_EXTENSIONS:
        write_mask(mask, out / f"a{extension}")
    if kind == "dicom":
        write_dicom_seg(mask, folder, out / "a.dcm")
    assert files_naming(out, "Quimby") == []
