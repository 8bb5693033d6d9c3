import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from aortaflow.core.grid import Grid
from aortaflow.io.masks import read_mask, write_mask
from aortaflow.io.reading import read_exam
from support.command import aortaflow, refusal
from support.shared import EXAMS, exam_path, facts, needs_shared, truth_path

QUICK = ("--estimator", "parabola", "--no-report")


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort") / "Müller 大動脈"
    aortaflow("simulate", "--out", folder, "--count", 1, "--protocol", "small")
    return next(path for path in folder.iterdir() if path.is_dir())


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_the_demo_ends_in_a_report(tmp_path):
    ran = aortaflow("demo", "--out", tmp_path)
    assert str(tmp_path / "report.html") in ran.out
    assert {"aorta.seg.nrrd", "wall.vtp", "report.html"} <= {path.name for path in tmp_path.iterdir()}
    assert results(tmp_path)["regions"]["whole"]["dice"] > 0.9


@needs_shared
@pytest.mark.parametrize("name", EXAMS)
@pytest.mark.parametrize(("method", "least_dice"), [("level-set", 0.86), ("unet", 0.9)])
def test_a_shared_exam_from_its_files_to_its_wall(name, method, least_dice, tmp_path):
    known = facts(name)
    timing = ("--rr", known["rr_ms"]) if "nifti" in name else ()
    given = ("--truth", truth_path(name), "--method", method, *timing)
    aortaflow("analyse", exam_path(name), "--out", tmp_path, *given, *QUICK)
    found = results(tmp_path)
    assert found["systolic_frame"] == known["systolic_frame"]
    assert found["regions"]["whole"]["dice"] >= least_dice
    assert found["regions"]["whole"]["hausdorff_mm"] <= 25
    assert found["regions"]["ascending"]["net_flow_ml"] == pytest.approx(
        known["ascending_net_flow_ml"], rel=0.08
    )


def test_analyse_is_segment_then_wss_and_agrees_with_compare(patient, tmp_path):
    exam, truth, mask = patient / "exam", patient / "truth.nrrd", tmp_path / "mask.seg.nrrd"
    aortaflow("analyse", exam, "--out", tmp_path / "one", "--truth", truth, "--method", "level-set", *QUICK)
    ran = aortaflow("segment", exam, "--out", mask, "--method", "level-set", "--threshold", 0.3)
    assert [line.split()[1] for line in ran.err.splitlines() if "no effect" in line] == ["--threshold"]
    aortaflow("wss", exam, mask, "--out", tmp_path / "two", "--truth", truth, *QUICK)
    one, two = (results(tmp_path / name)["regions"] for name in ("one", "two"))
    compared = json.loads(aortaflow("compare", mask, truth, "--json").out)
    assert list(one) == list(two) == list(compared)
    for region, scores in compared.items():
        assert scores == pytest.approx({key: two[region][key] for key in scores})
        for key in ("wss_mean_pa", "wss_max_pa", "net_flow_ml", "max_diameter_mm", "dice"):
            assert one[region][key] == pytest.approx(two[region][key], rel=1e-4)


def test_a_mask_of_every_frame_gives_a_moving_wall(patient, tmp_path):
    aortaflow("segment", patient / "exam", "--out", tmp_path / "mask.seq.nrrd", "--all-frames")
    aortaflow("wss", patient / "exam", tmp_path / "mask.seq.nrrd", "--out", tmp_path / "out", *QUICK)
    assert results(tmp_path / "out")["contour"]["moving"]


def test_info_tells_the_simulators_facts(patient):
    known = json.loads((patient / "facts.json").read_text())
    told = json.loads(aortaflow("info", patient / "exam", "--json").out)
    assert (told["frames"], told["rr_ms"]) == pytest.approx((known["frames"], known["rr_ms"]), abs=0.1)
    assert told["shape"] == list(read_mask(patient / "truth.nrrd").grid.shape[::-1])


def test_nothing_is_corrected_twice(patient, tmp_path):
    aortaflow("convert", patient / "exam", "--out", tmp_path / "plain")
    aortaflow("convert", tmp_path / "plain", "--out", tmp_path / "once", "--corrected")
    aortaflow("convert", tmp_path / "once", "--out", tmp_path / "twice", "--corrected")
    plain, once, twice = (read_exam(tmp_path / name).velocity for name in ("plain", "once", "twice"))
    assert np.array_equal(plain, read_exam(patient / "exam").velocity)
    assert not np.array_equal(plain, once)
    assert np.array_equal(once, twice)


def test_bad_input_gets_one_message_and_writes_nothing(patient, tmp_path):
    exam, truth, out = patient / "exam", read_mask(patient / "truth.nrrd"), tmp_path / "out"
    away = truth.grid.ijk_to_ras.copy()
    away[:3, 3] += 2000
    write_mask(replace(truth, grid=Grid(truth.grid.shape, away)), tmp_path / "away.nrrd")
    write_mask(replace(truth, voxels=np.zeros_like(truth.voxels)), tmp_path / "empty.nrrd")
    (tmp_path / "nothing").mkdir()
    assert "empty" in refusal("wss", exam, tmp_path / "empty.nrrd", "--out", out)
    assert "image" in refusal("wss", exam, tmp_path / "away.nrrd", "--out", out)
    assert "no 4D flow exam" in refusal("analyse", tmp_path / "nothing", "--out", out)
    assert "does not exist" in refusal("info", tmp_path / "absent")
    assert "no frame 99" in refusal("analyse", exam, "--out", out, "--frame", 99)
    assert "viscosity_cp must be" in refusal("analyse", exam, "--out", out, "--viscosity-cp", 0.0035)
    assert ".seq.nrrd" in refusal("segment", exam, "--out", out / "mask.nrrd", "--all-frames")
    assert "is an input" in refusal("convert", exam, "--out", exam)
    assert not out.exists()


@pytest.mark.parametrize("command", ["analyse", "wss", "study", "demo"])
def test_help_lists_every_option_under_a_step(command):
    printed = aortaflow(command, "--help").out
    assert printed.index("Measuring:") < printed.index("--viscosity-cp") < printed.index("Output:")
    assert printed.partition("Other options:")[2].count("--") == 1


def test_help_imports_no_numerics():
    script = "import sys; from aortaflow.cli.main import main; main(['study', '--help']); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "--scheduler" in printed
    assert not {"numpy", "scipy", "vtkmodules"} & set(printed.split())
