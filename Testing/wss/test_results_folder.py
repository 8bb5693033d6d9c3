"""The commands and `save` lose nothing of the user's, and store no name of an input."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkSTLReader

import aortaflow as af
from aortaflow.core.manifest import MANIFEST_FILE
from aortaflow.io import reading
from aortaflow.io.parameters import ReadParameters
from aortaflow.results import analysis as measuring
from aortaflow.results.folder import usual_files
from aortaflow.segmentation import draft
from aortaflow.segmentation.parameters import SegmentationParameters
from support.command import aortaflow, refusal
from support.files import contents, files_naming, full_disk
from support.shared import ROOT

FROZEN = ROOT / "Testing/frozen/0.2.0"
EXAM, TRUTH, MASK = FROZEN / "exam", FROZEN / "truth.nrrd", "aorta.seg.nrrd"


@pytest.fixture(scope="module")
def result():
    return af.analyse(EXAM, af.read_mask(FROZEN / MASK), estimator="parabola")


@pytest.fixture(autouse=True)
def quick(result, monkeypatch):
    """The figures do not matter here, so they are measured once."""
    known = result.analysis
    monkeypatch.setattr(draft, "segment", lambda *_, **__: replace(known.mask))
    monkeypatch.setattr(
        measuring,
        "analyse",
        lambda _, mask, *__, **___: replace(known, measured=replace(known.measured, mask=mask)),
    )


def run(*arguments, out, command=aortaflow):
    return command(arguments[0], EXAM, *arguments[1:], "--out", out, "--no-report", "--no-corrections")


def edit(path):
    """The mask still says that it is automatic."""
    mask = af.read_mask(path)
    af.write_mask(replace(mask, voxels=ndimage.binary_dilation(mask.voxels)), path)
    return path.read_bytes()


def test_an_edited_mask_outlives_every_run_but_one_that_is_told_to_overwrite_it(tmp_path, monkeypatch):
    run("analyse", out=tmp_path)
    edited = edit(tmp_path / MASK)
    run("wss", tmp_path / MASK, "--overwrite", out=tmp_path)
    af.analyse(EXAM, replace(af.read_mask(tmp_path / MASK), edited=True)).save(
        tmp_path, report=False, overwrite=True
    )
    with monkeypatch.context() as patch:
        patch.delattr(reading, "read_exam_and_files")  # refused before any work
        assert MASK in run("analyse", out=tmp_path, command=refusal)
        assert MASK in run("wss", TRUTH, out=tmp_path, command=refusal)
        assert "--overwrite" in refusal("segment", EXAM, "--out", tmp_path / MASK)
    assert (tmp_path / MASK).read_bytes() == edited
    run("analyse", "--overwrite", out=tmp_path)
    assert (tmp_path / MASK).read_bytes() != edited


def test_a_second_run_leaves_nothing_of_the_first_and_all_of_the_users(tmp_path):
    (tmp_path / "my notes.csv").write_text("mine")
    for _ in range(2):
        aortaflow("segment", EXAM, "--out", tmp_path / MASK, "--no-corrections")
    run("wss", tmp_path / MASK, out=tmp_path)
    assert (tmp_path / MASK).exists()
    run("wss", TRUTH, out=tmp_path)
    listed = json.loads((tmp_path / "results.json").read_text())["files"]
    assert set(contents(tmp_path)) == {"my notes.csv", MANIFEST_FILE, "results.json", *listed}
    assert {"results.json", *listed} <= set(usual_files(report=False, truth=False, mask=False))


def test_a_mask_of_the_users_counts_as_part_of_a_run_only_once_it_was_measured(tmp_path):
    shutil.copy(FROZEN / MASK, tmp_path)
    for mask in (TRUTH, TRUTH, tmp_path / MASK):
        run("wss", mask, out=tmp_path)
    assert MASK in run("wss", TRUTH, out=tmp_path, command=refusal)


def test_a_users_own_table_is_refused(result, tmp_path):
    (tmp_path / "flow.csv").write_text("mine")
    assert "flow.csv" in run("analyse", out=tmp_path, command=refusal)
    with pytest.raises(af.InputError, match="overwrite=True"):
        result.save(tmp_path, report=False)
    assert contents(tmp_path) == {"flow.csv": b"mine"}


@pytest.mark.parametrize(
    ("name", "option"), [("pathlines.gif", "--movie"), ("paraview/my.vtp", "--paraview")]
)
def test_an_optional_file_is_refused_before_any_work(tmp_path, monkeypatch, name, option):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    for each in (name, "velocity.seq.nrrd"):
        (tmp_path / each).write_text("mine")
    monkeypatch.setattr(reading, "read_exam_and_files", None)
    assert "--overwrite" in run("analyse", option, out=tmp_path, command=refusal)
    assert "--overwrite" in refusal("convert", EXAM, "--out", tmp_path)


def test_a_damaged_results_file_is_refused_without_a_traceback(tmp_path):
    (tmp_path / "results.json").write_text("[" * 5000)
    assert "--overwrite" in run("analyse", out=tmp_path, command=refusal)
    with pytest.raises(af.InputError, match="not as AortaFlow wrote"):
        af.load_results(tmp_path)


def test_an_earlier_versions_folder_needs_overwrite_once(tmp_path):
    out = shutil.copytree(FROZEN / "results", tmp_path / "out")
    shutil.copy(FROZEN / MASK, out)
    assert "--overwrite" in run("wss", TRUTH, out=out, command=refusal)
    run("wss", TRUTH, "--overwrite", out=out)
    assert not {MASK, "comparison.csv", "truth_wall.vtp"} & set(contents(out))
    run("wss", TRUTH, out=out)


def test_simulating_never_mixes_with_a_real_exam(tmp_path):
    (tmp_path / "exam").mkdir()
    (tmp_path / "exam/1.dcm").write_text("a scan")
    assert "exam would be overwritten" in refusal("demo", "--out", tmp_path)
    assert list(contents(tmp_path)) == ["exam/1.dcm"]


@pytest.mark.parametrize("name", ["results.json", "wall.stl", "wall.vtp", "profile.csv"])
def test_a_disk_that_fills_at_the_last_byte_keeps_the_earlier_results(name, result, tmp_path):
    result.save(tmp_path, report=False)
    before = contents(tmp_path)
    with pytest.raises(af.InputError, match="File too large"), full_disk(len(before[name]) - 1):
        result.save(tmp_path, report=False)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ("convert", EXAM, "--out", "."),
        ("simulate", "--count", 1, "--protocol", "small", "--out", "."),
        ("segment", EXAM, "--no-corrections", "--out", "mask.seg.nrrd"),
        ("consensus", TRUTH, FROZEN / MASK, "--out", "mask.nrrd"),
    ],
)
def test_a_command_on_a_full_disk_fails_and_keeps_the_earlier_files(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    aortaflow(*arguments)
    before = contents(tmp_path)
    with full_disk(max(map(len, before.values())) - 1):
        assert "Cannot write" in refusal(*arguments)
    assert contents(tmp_path) == before


@pytest.mark.skipif(os.uname().sysname != "Linux" if os.name == "posix" else True, reason="Names are Unicode")
def test_a_folder_may_have_a_latin_1_name(tmp_path):
    out = tmp_path / os.fsdecode("Müller".encode("latin-1"))
    run("analyse", out=out)
    run("wss", out / MASK, out=out)
    assert af.load_results(out).regions["whole"].wss_mean_pa > 0


def test_vtk_reads_the_stl_as_the_wall_in_lps(result, tmp_path):
    result.save(tmp_path, report=False)
    reader = vtkSTLReader()
    reader.SetFileName(str(tmp_path / "wall.stl"))
    reader.MergingOff()
    reader.Update()
    wall = result.analysis.wall
    expected = wall.points[wall.triangles.ravel()] * [-1, -1, 1]
    assert np.allclose(vtk_to_numpy(reader.GetOutput().GetPoints().GetData()), expected, atol=1e-4)


def test_results_name_no_file_of_a_series_or_a_model(result, tmp_path):
    model = shutil.copy(FROZEN / "tiny.onnx", tmp_path / "Quillfeather.onnx")
    series = "Quillfeather_m.nii,-Quillfeather_x.nii,7a,-8"
    parameters = [ReadParameters(series=series), SegmentationParameters(model=str(model))]
    replace(result, parameters=parameters).save(tmp_path / "out")
    assert not files_naming(tmp_path / "out", "Quillfeather", tmp_path.name)
    assert af.load_results(tmp_path / "out").document["parameters"]["series"] == "file 1,-file 2,7a,-8"


def test_step_by_step_results_record_reading_and_segmenting():
    exam = af.prepare(af.read_exam(EXAM, venc=150), corrections=False)
    mask = af.segment(exam, method="level-set")
    recorded = af.analyse(exam, mask).document["parameters"]
    assert (recorded["venc"], recorded["method"]) == ("150", "level-set")
    assert "method" not in af.analyse(exam, replace(mask, edited=True)).document["parameters"]
