"""mrStruct, 4DFlowNet's HDF5, PAR/REC and SlicerHeart's cases."""

import json
import pickle
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.core.errors import InputError, WhichAcquisition, WhichOrientation, WhichUnit, WhichVoxelSize
from aortaflow.core.packages import MissingPackage, require
from aortaflow.io.masks import read_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import list_acquisitions, read_exam
from support import research_writers as research
from support import volume_writers as volumes
from support.scan import SLABS, assert_reads_as, make_scan

SCAN = make_scan(venc=(120, 150, 150))
# Its slices run to the right, its rows to the feet and its columns to the back: RIP.
UNPLACED = make_scan(tilt=(0, 0, 0), origin=(0, 0, 0), venc=(120, 150, 200))
RIP = ReadParameters(orientation="RIP")


def codes(exam):
    return {notice.code for notice in exam.notices}


def zipped(folder):
    return Path(shutil.make_archive(f"{folder}-packed", "zip", folder))


@pytest.mark.parametrize("version", [5, 7.3])
def test_an_mrstruct_from_its_folder_a_zip_or_either_file(tmp_path, version):
    folder = research.mrstruct(SCAN, tmp_path / "exam", version)
    voxels = SCAN.magnitude[0] > 400
    edges = np.vstack([np.column_stack([*SCAN.steps[[1, 0, 2]], SCAN.origin]), [0, 0, 0, 1]])
    mask = {"dataAy": voxels.transpose(1, 2, 0).astype("u1"), "edges": edges}
    research.save_struct(folder / "aorta_mask_struct.mat", mask, version)
    for source in (folder, zipped(folder), folder / "mag_struct.mat", folder / "vel_struct.mat"):
        exam = read_exam(source)
        assert_reads_as(exam, SCAN, timed=False)
    assert (exam.times_ms.tolist(), exam.rr_ms) == ([0, 210, 420, 630], 840)
    assert (exam.venc_mm_s.tolist(), exam.identity.patient_name) == ([1200, 1500, 1500], "Doe^Jane")
    assert exam.disputed_signs and not exam.notices
    back = read_mask(folder / "aorta_mask_struct.mat")
    assert back.grid.matches(exam.grid)
    assert np.array_equal(back.voxels, voxels)


@pytest.mark.parametrize("version", [5, 7.3])
@pytest.mark.parametrize(("slab", "orient"), [("coronal", "cor"), ("axial", "tra")])
@pytest.mark.parametrize("edges", [[], np.diag([2.25, 2, 2.5, 1])], ids=["no edges", "placeholder"])
def test_an_mrstruct_that_only_names_its_orientation(tmp_path, version, slab, orient, edges):
    scan = make_scan(slab, tilt=(0, 0, 0), origin=(0, 0, 0))
    user = {"venc_in_plane": 150, "TD": 200}
    exam = read_exam(research.mrstruct(scan, tmp_path, version, user, edges=edges, orient=orient))
    assert_reads_as(exam, scan, timed=False)
    assert (exam.times_ms.tolist(), exam.venc_mm_s.tolist()) == ([0, 200, 400, 600], [1500] * 3)
    assert {"orientation_assumed", "rr_inferred"} <= codes(exam)


def test_what_an_mrstruct_lacks_is_asked_for(tmp_path):
    in_cm_s = replace(UNPLACED, velocity=100 * UNPLACED.velocity)
    research.mrstruct(in_cm_s, tmp_path, user={"other": 1}, edges=[], vox=[])
    with pytest.raises(WhichVoxelSize):
        read_exam(tmp_path)
    given = ReadParameters(voxel_size="2.5,2.25,2", orientation="rip")
    with pytest.raises(WhichUnit):
        read_exam(tmp_path, given)
    exam = read_exam(tmp_path, replace(given, velocity_unit="cm/s"))
    assert_reads_as(exam, UNPLACED, timed=False)
    assert (exam.venc_mm_s, exam.times_ms, exam.rr_ms) == (None, None, None)
    (tmp_path / "mag_struct.mat").unlink()
    with pytest.raises(InputError, match=r"magnitude of vel_struct\.mat is missing"):
        read_exam(tmp_path)


def test_two_patients_mrstructs_in_one_folder_stay_apart(tmp_path):
    for name, scan in (("p1", SCAN), ("p2", replace(SCAN.reversed(), magnitude=SCAN.magnitude[::-1]))):
        for path in research.mrstruct(scan, tmp_path / "new").iterdir():
            path.rename(tmp_path / f"{name}_{path.name}")
    with pytest.raises(WhichAcquisition):
        read_exam(tmp_path)
    assert_reads_as(read_exam(tmp_path / "p2_vel_struct.mat"), scan, timed=False)


def test_a_voxel_size_in_metres_is_asked_for(tmp_path):
    with pytest.raises(WhichVoxelSize, match="in mm"):
        read_exam(research.flownet(SCAN, tmp_path / "a.h5", dx=[[0.002] * 3]))


def test_hdf5_as_the_converter_writes_it(tmp_path):
    (tmp_path / "exam").mkdir()
    path = research.flownet(UNPLACED, tmp_path / "exam/mri_data.h5")
    for source in (path, path.parent, zipped(path.parent)):
        exam = read_exam(source, RIP)
        assert_reads_as(exam, UNPLACED)
    assert exam.venc_mm_s.tolist() == [1200, 1500, 2000]
    assert codes(exam) == {"rr_inferred"}
    mirrored = read_exam(path)
    assert "orientation_assumed" in codes(mirrored)
    np.testing.assert_allclose(mirrored.velocity, exam.velocity * (-1, 1, 1), atol=1e-3)
    np.testing.assert_allclose(mirrored.grid.steps, exam.grid.steps * (-1, 1, 1))
    for wrong in ("RLP", "RI", "XYZ"):
        with pytest.raises(WhichOrientation):
            read_exam(path, ReadParameters(orientation=wrong))


def test_what_hdf5_lacks_is_asked_for_or_left_unknown(tmp_path):
    path = research.flownet(UNPLACED, tmp_path / "a.h5", triggerTimes=None, venc_u=[1, 1.5, 2, 1.5])
    with pytest.raises(WhichVoxelSize) as asked:
        read_exam(path, RIP)
    assert list(asked.value.choices) == ["2.25,2,2.5", "2.5,2.25,2"]
    exam = read_exam(path, replace(RIP, voxel_size="2.5,2.25,2"))
    assert_reads_as(exam, UNPLACED, timed=False)
    assert (exam.venc_mm_s, exam.times_ms) == (None, None)
    for changes, message in (
        ({"dx": None}, "voxel size"),
        ({"w": None}, "has no w"),
        ({"v": np.zeros((4, 4, 7, 5))}, r"\(v\) is not frames"),
        (dict.fromkeys(["mag_u", "mag_v", "mag_w"]), "magnitude is missing"),
    ):
        with pytest.raises(InputError, match=message):
            read_exam(research.flownet(UNPLACED, path, **changes))


def test_cfd_has_its_mask_for_a_magnitude(tmp_path):
    mask = UNPLACED.magnitude[:1] > 400
    lacking = dict.fromkeys(["triggerTimes", *(f"{kind}_{c}" for kind in ("mag", "venc") for c in "uvw")])
    path = research.flownet(
        UNPLACED, tmp_path / "a.h5", **lacking, mask=mask, dx=[[2] * 3], origin=[[1, 2, 3]]
    )
    exam = read_exam(path, ReadParameters(orientation="RAS"))
    assert np.array_equal(exam.magnitude, np.repeat(mask, 4, axis=0))
    assert exam.grid.to_ras([1, 2, 3]).tolist() == [3, 6, 9]
    assert {"no_magnitude", "no_venc"} <= codes(exam)


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("slab", SLABS)
def test_parrec(tmp_path, slab, offline):
    scan, angulation = research.philips_scan(slab, venc=(120, 150, 200))
    folder = research.parrec(scan, angulation, tmp_path / "exam", offline=offline)
    for source in (folder, zipped(folder), min(folder.iterdir()), max(folder.iterdir())):
        exam = read_exam(source)
        assert_reads_as(exam, scan)
    assert (exam.venc_mm_s.tolist(), exam.rr_ms) == ([1200, 1500, 2000], 840 if offline else 800)
    assert exam.disputed_signs
    assert exam.identity.readable == ("Doe Jane", "", "2020-01-01")


@pytest.mark.parametrize("name", ["tra_-30AP_10RL_20FH_SENSE_14", "cor_20APtrans_15RLrot_SENSE_15"])
def test_the_writers_angles_are_a_real_scanners(name):
    """A real header's slices step along the normal that the test writer gives its angulation."""
    path = Path(nibabel.__file__).parent / f"tests/data/Phantom_EPI_3mm_{name}_1.PAR"
    with path.open() as file:
        general, table = nibabel.parrec.parse_PAR_header(file)
    scan, _ = research.philips_scan(
        ["axial", "sagittal", "coronal"][table["slice orientation"][0] - 1], general["angulation"]
    )
    posterior, head, left = np.diff(table["image offcentre"][[0, table["slice number"].argmax()]], axis=0)[0]
    step = np.array([left, posterior, head])
    assert abs(step @ scan.normal) == pytest.approx(np.linalg.norm(step), rel=1e-5)


@pytest.mark.parametrize("offline", [False, True])
def test_two_parrec_scans_in_one_folder_stay_apart(tmp_path, offline):
    first, angulation = research.philips_scan()
    second = replace(first.reversed(), magnitude=first.magnitude[::-1])
    research.parrec(first, angulation, tmp_path, offline=offline, stem="a")
    research.parrec(second, angulation, tmp_path, offline=offline, stem="b", acquisition=7 if offline else 8)
    assert len(list_acquisitions(tmp_path)) == 2
    assert_reads_as(read_exam(next(tmp_path.glob("b2.*"))), second)


def test_damaged_parrec_is_refused_by_its_cause(tmp_path):
    research.parrec(*research.philips_scan(), tmp_path)
    par, rec = tmp_path / "flow3.PAR", tmp_path / "flow3.REC"
    text = par.read_text()
    par.write_text("".join(line for line in text.splitlines(True) if not line.startswith("2 1 1 3 3 ")))
    with pytest.raises(InputError, match=r"slice 1, frame 2 is missing from flow3\.PAR"):
        read_exam(tmp_path)
    par.write_text(text)
    rec.write_bytes(rec.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"flow3\.REC: it is cut short"):
        read_exam(tmp_path)
    rec.unlink()
    with pytest.raises(InputError, match=r"no \.rec file"):
        read_exam(tmp_path)


WRITERS = {
    "v5": lambda folder: research.mrstruct(SCAN, folder),
    "v7.3": lambda folder: research.mrstruct(SCAN, folder, 7.3),
    "hdf5": lambda folder: research.flownet(SCAN, folder / "a.h5"),
    "parrec": lambda folder: research.parrec(*research.philips_scan(), folder),
}


@given(st.sampled_from(sorted(WRITERS)), st.integers(0, 7), st.floats(0, 0.95))
def test_a_file_that_is_cut_short_is_refused(tmp_path_factory, kind, which, share):
    folder = tmp_path_factory.mktemp("cut")
    WRITERS[kind](folder)
    paths = sorted(folder.iterdir())
    path = paths[which % len(paths)]
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError):
        read_exam(folder)


@pytest.mark.parametrize(("kind", "package"), [("v7.3", "h5py"), ("hdf5", "h5py"), ("parrec", "nibabel")])
def test_a_missing_package_is_named_unless_an_exam_lies_beside(tmp_path, monkeypatch, kind, package):
    WRITERS[kind](tmp_path)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(MissingPackage, match=f"needs {package}") as missing:
        read_exam(tmp_path)
    assert pickle.loads(pickle.dumps(missing.value)).requirement.startswith(package)
    assert_reads_as(read_exam(volumes.sequences(SCAN, tmp_path)), SCAN)


@pytest.mark.parametrize("failure", ["ImportError('DLL load failed')", "AttributeError('DLL load failed')"])
def test_a_package_that_fails_on_import_gets_a_message(tmp_path, monkeypatch, failure):
    (tmp_path / "onnxruntime.py").write_text(f"raise {failure}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    with pytest.raises(InputError, match=r"installed but fails to load \(DLL load failed\)"):
        require("onnxruntime", "The U-Net")


def slicerheart_case(inputs, notes, outputs, rr_ms=910):
    """Its sequences state neither unit nor VENC."""
    silent = {"SlicerHeart.velocityUnit": None, "SlicerHeart.vencCmPerSec": None}
    volumes.sequences(SCAN, inputs, **silent)
    (inputs / "velocity.seq.nrrd").rename(inputs / "velocity_raw.seq.nrrd")
    facts = {"rr_ms": rr_ms, "venc_encoded_mm_s": [1200, 1500, 2000], "encoding_to_world": np.eye(3).tolist()}
    (inputs / "acquisition.json").write_text(json.dumps(facts))
    volumes.sequences(SCAN.reversed(), outputs, **silent)
    (outputs / "magnitude.seq.nrrd").unlink()
    wraps = np.zeros(SCAN.velocity.shape, "i2")
    volumes.save_nrrd(outputs / "wrap_count.seq.nrrd", SCAN, wraps, "list domain domain domain list")
    notes.mkdir()
    for path in (outputs / "pcmra.nrrd", notes / "Segmentation.seg.nrrd"):
        volumes.save_nrrd(path, SCAN, SCAN.magnitude[0].astype("f4"), "domain domain domain")
    for path in (outputs / "flows.json", notes / "Ao.mrk.json", notes / "flows.csv"):
        path.write_text("{}")


@pytest.mark.parametrize(
    "folders",
    [
        ("inputs/p1/acquisition", "inputs/p1/annotations", "outputs/p1"),
        ("inputs/p1", "inputs/p1/references", "outputs/p1"),
        ("inputs", "annotations", "outputs"),
    ],
    ids=["data set", "flat", "older"],
)
def test_a_slicerheart_case_opens_whole_from_any_of_its_files(tmp_path, folders):
    root = tmp_path / "set"
    inputs, notes, outputs = (root / each for each in folders)
    slicerheart_case(inputs, notes, outputs)
    for path in (inputs, notes, outputs, *inputs.iterdir(), *notes.iterdir(), *outputs.iterdir()):
        exam = read_exam(path)
        assert_reads_as(exam, SCAN.reversed() if path in (outputs, outputs / "velocity.seq.nrrd") else SCAN)
        assert (exam.rr_ms, exam.venc_mm_s.tolist(), exam.notices) == (910, [1200, 1500, 2000], ())
    (root / "manifest.json").write_text("{}")
    for source in (root, zipped(root), root / "manifest.json"):
        assert [each.complete for each in list_acquisitions(source)] == [True, True]
        exam = read_exam(source, ReadParameters(acquisition=2))
        assert_reads_as(exam, SCAN.reversed())
        assert (exam.rr_ms, exam.venc_mm_s.tolist()) == (910, [1200, 1500, 2000])


def test_a_case_never_borrows_from_another_or_stands_in_for_an_exam_inside_it(tmp_path):
    for case, rr_ms in (("p1", 900), ("p2", 1000)):
        inputs = tmp_path / "inputs" / case
        slicerheart_case(inputs / "acquisition", inputs / "annotations", tmp_path / "outputs" / case, rr_ms)
    exams = [read_exam(tmp_path, ReadParameters(acquisition=number)) for number in (1, 2, 3, 4)]
    assert [exam.rr_ms for exam in exams] == [900, 1000, 900, 1000]
    assert read_exam(tmp_path / "inputs/p2").rr_ms == 1000
    other = make_scan(seed=1)
    assert_reads_as(read_exam(volumes.sequences(other, tmp_path / "outputs/p1/mine")), other)
