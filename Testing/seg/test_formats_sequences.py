"""What is written keeps every fact, and pynrrd and Slicer's own storage nodes agree on it."""

import gzip
import threading
from dataclasses import replace

import nrrd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.io import readers
from aortaflow.io.files import Listing
from aortaflow.io.masks import read_mask, write_mask
from aortaflow.io.nrrd import read_nrrd, write_nrrd
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam, read_exam_and_files
from aortaflow.io.sequences import write_sequences
from aortaflow.io.stack import Acquisition
from support import dicom_writers as dicom
from support import volume_writers as volumes
from support.scan import assert_reads_as, make_scan

SCAN = make_scan(venc=(150, 120, 200))


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    dicom.save(dicom.siemens(SCAN), folder)
    return read_exam(folder)


def left_handed(exam):
    """The same exam with its slices in the other order."""
    matrix = exam.grid.cropped((slice(3, 7), slice(0, 7), slice(0, 6))).ijk_to_ras * [1, 1, -1, 1]
    grid = replace(exam.grid, ijk_to_ras=matrix)
    return replace(exam, grid=grid, magnitude=exam.magnitude[:, ::-1], velocity=exam.velocity[:, ::-1])


@given(
    unknown=st.sets(st.sampled_from(["times_ms", "rr_ms", "venc_mm_s"])),
    corrected=st.booleans(),
    warnings=st.lists(st.text(), unique=True, max_size=2),
    order=st.permutations(range(3)),
)
def test_every_fact_survives(exam, tmp_path_factory, unknown, corrected, warnings, order):
    exam = replace(exam, encoding=exam.encoding[order], venc_mm_s=exam.venc_mm_s[order])
    exam = replace(
        exam,
        corrected=corrected,
        notices=tuple(Notice("other", text) for text in warnings),
        **dict.fromkeys(unknown),
    )
    folder = tmp_path_factory.mktemp("written")
    write_sequences(exam, folder)
    back = read_exam(folder)
    for name in ("magnitude", "velocity", "times_ms", "rr_ms", "venc_mm_s", "corrected", "warnings"):
        np.testing.assert_equal(getattr(back, name), getattr(exam, name), name)
    np.testing.assert_allclose(back.encoding, exam.encoding, atol=1e-9)
    np.testing.assert_array_equal(back.grid.ijk_to_ras, exam.grid.ijk_to_ras)
    assert back.identity is None
    assert not any(b"Doe" in path.read_bytes() for path in folder.iterdir())


def test_what_was_unknown_can_be_given_later(tmp_path):
    source = volumes.sequences(SCAN, tmp_path / "source", **{"SlicerHeart.vencCmPerSec": None})
    write_sequences(read_exam(source), tmp_path / "written")
    assert len(read_exam(tmp_path / "written").warnings) == 2
    back = read_exam(tmp_path / "written", ReadParameters(venc="150,120,200", rr_ms=900))
    assert (back.venc_mm_s.tolist(), back.rr_ms, back.warnings) == ([1500, 1200, 2000], 900, ())


def test_pynrrd_reads_lps_mm_s(exam, tmp_path):
    write_sequences(exam, tmp_path)
    values, header = nrrd.read(str(tmp_path / "velocity.seq.nrrd"), index_order="C")
    np.testing.assert_allclose(values, 10 * SCAN.velocity, atol=1)
    np.testing.assert_allclose(header["space directions"][1:4], SCAN.steps, atol=1e-4)
    np.testing.assert_allclose(header["space origin"], SCAN.origin, atol=1e-4)
    assert header["SlicerHeart.vencCmPerSec"] == "150,120,200"


def test_gzip_in_several_members(exam, tmp_path):
    write_sequences(exam, tmp_path)
    path = tmp_path / "velocity.seq.nrrd"
    header, packed = path.read_bytes().split(b"\n\n", 1)
    raw = gzip.decompress(packed)
    path.write_bytes(header + b"\n\n" + b"".join(map(gzip.compress, (raw[:999], b"", raw[999:]))) + b"\n")
    assert_reads_as(read_exam(tmp_path), SCAN)


def test_inputs_are_never_replaced_and_a_cancelled_write_leaves_nothing(tmp_path):
    exam, files = read_exam_and_files(volumes.sequences(SCAN, tmp_path / "in"))
    before = [path.read_bytes() for path in files]
    with pytest.raises(InputError, match="is an input"):
        write_sequences(exam, tmp_path / "in", inputs=files)
    assert [path.read_bytes() for path in files] == before

    def cancel(stage, done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_sequences(exam, tmp_path / "out", progress=cancel)
    assert not list((tmp_path / "out").iterdir())


def test_a_newer_format_is_refused(exam, tmp_path):
    write_sequences(exam, tmp_path)
    path = tmp_path / "velocity.seq.nrrd"
    path.write_bytes(path.read_bytes().replace(b"formatVersion:=1", b"formatVersion:=2"))
    with pytest.raises(InputError, match="newer AortaFlow"):
        read_exam(tmp_path)


def through_slicer(source, target, node_class="Sequence", storage_class="VolumeSequence"):
    """Loads a file in a scene of its own and saves it again. The scene must outlive the node."""
    slicer = pytest.importorskip("slicer")
    scene = slicer.vtkMRMLScene()
    node, storage = (
        getattr(slicer, f"vtkMRML{name}Node")() for name in (node_class, f"{storage_class}Storage")
    )
    scene.AddNode(node)
    scene.AddNode(storage)
    storage.SetFileName(str(source))
    assert storage.ReadData(node)
    target.parent.mkdir(exist_ok=True)
    storage.SetFileName(str(target))
    assert storage.WriteData(node)
    return scene, node


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("turn", [lambda exam: exam, left_handed], ids=["right-handed", "left-handed"])
def test_slicer_reads_our_sequences_and_we_read_its(exam, tmp_path, turn, timed):
    slicer = pytest.importorskip("slicer")
    exam = replace(
        turn(exam),
        corrected=True,
        notices=(Notice("other", 'A "b" \\ é\nc'),),
        times_ms=exam.times_ms if timed else None,
    )
    write_sequences(exam, tmp_path)
    through_slicer(tmp_path / "magnitude.seq.nrrd", tmp_path / "saved/magnitude.seq.nrrd")
    _scene, sequence = through_slicer(tmp_path / "velocity.seq.nrrd", tmp_path / "saved/velocity.seq.nrrd")
    assert (sequence.GetIndexUnit(), sequence.GetNthIndexValue(1)) == (("ms", "230") if timed else ("", "1"))
    frame = sequence.GetNthDataNode(1)
    assert frame.GetVoxelVectorType() == frame.VoxelVectorTypeSpatial
    np.testing.assert_allclose(slicer.util.arrayFromVolume(frame), SCAN.velocity[1] * (-10, -10, 10), atol=1)
    back = read_exam(tmp_path / "saved")
    assert_reads_as(back, SCAN, timed=timed)
    assert (back.corrected, back.rr_ms, back.warnings) == (True, SCAN.rr, exam.warnings)
    assert (back.times_ms is not None, back.venc_mm_s.tolist()) == (timed, [1500, 1200, 2000])


@pytest.mark.parametrize("turn", [lambda exam: exam, left_handed], ids=["right-handed", "left-handed"])
def test_slicer_reads_our_masks_and_we_read_its(exam, tmp_path, turn):
    exam = turn(exam)
    frames = exam.magnitude > 400
    frames[:, 0] = False
    mask = Mask(
        grid=exam.grid,
        voxels=frames[1],
        frame=1,
        every_frame=frames,
        method="unet",
        notices=(Notice("bulge", "a|b: c", "ascending"),),
    )
    for name, classes in (("a.seg.nrrd", ("Segmentation", "Segmentation")), ("a.seq.nrrd", ())):
        write_mask(mask, tmp_path / name, times_ms=exam.times_ms)
        _scene, node = through_slicer(tmp_path / name, tmp_path / "saved" / name, *classes)
        if classes:
            assert "15825003" in node.GetSegmentation().GetNthSegment(0).GetTerminology()
        back = read_mask(tmp_path / "saved" / name).on(exam.grid)
        assert np.array_equal(back.voxels, mask.voxels)
        assert (back.frame, back.method, back.edited, back.notices) == (1, "unet", False, mask.notices)
    assert np.array_equal(back.every_frame, frames)


def test_a_read_that_is_given_up_halfway_leaves_no_thread(tmp_path):
    list(write_nrrd(tmp_path / "a.nrrd", Grid((2, 2, 2), np.eye(4)), [np.ones((2, 2, 2))], "f4", {}))
    with Listing() as listing:
        listing.add(tmp_path / "a.nrrd")
        volume, before = read_nrrd(listing.files[0]), set(threading.enumerate())
        steps = volume.fill(np.empty(volume.shape, np.float32))
        next(steps)
        assert set(threading.enumerate()) <= before


def test_a_new_format_needs_only_an_entry_among_the_readers(exam, tmp_path, monkeypatch):
    def find(files, listing, progress):
        return [Acquisition(description="new", files=tuple(files), read=lambda *_: exam, complete=True)]

    monkeypatch.setattr(readers, "READERS", [readers.Reader((".flow",), find), *readers.READERS])
    (tmp_path / "a.FLOW").touch()
    assert read_exam(tmp_path) is read_exam(tmp_path / "a.FLOW") is exam
