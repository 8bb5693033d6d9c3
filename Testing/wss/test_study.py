import csv
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import ndimage

from aortaflow.anatomy.landmarks import Landmarks, write_landmarks
from aortaflow.anatomy.regions import find_anatomy
from aortaflow.cohort import patient as one_patient
from aortaflow.cohort.record import KEY_FILE, Task
from aortaflow.core.errors import InputError
from aortaflow.io.cohort import find_patients
from aortaflow.io.masks import read_mask, write_mask
from aortaflow.io.reading import read_exam
from aortaflow.segmentation.unet.model import Model
from aortaflow.training.patients import open_patient
from support.command import aortaflow, refusal

PLAIN, RATED, UNLABELLED, BROKEN = "plain", "=1+1", "<img src=x>", "broken"
QUICK = ("--methods", "level-set", "--others", "tool", "--estimator", "parabola")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """A patient with a truth, one with two raters, one with neither, and one whose exam is damaged."""
    folder = tmp_path_factory.mktemp("cohort")
    aortaflow("simulate", "--out", folder, "--count", 3, "--protocol", "small")
    made = sorted(path for path in folder.iterdir() if path.is_dir())
    for path, name in zip(made, (PLAIN, RATED, UNLABELLED), strict=True):
        path.rename(folder / name)
    truth = read_mask(folder / PLAIN / "truth.nrrd")
    write_mask(truth, folder / PLAIN / "tool.nii.gz")
    truth = read_mask(folder / RATED / "truth.nrrd")
    write_mask(truth, folder / RATED / "rater1.nrrd")
    write_mask(replace(truth, voxels=ndimage.binary_dilation(truth.voxels)), folder / RATED / "rater2.nrrd")
    for name in (RATED, UNLABELLED):
        (folder / name / "truth.nrrd").unlink()
    (folder / BROKEN).mkdir()
    (folder / BROKEN / "exam.zip").write_bytes(b"not a zip")
    (folder / "patients.csv").write_text(
        f"patient;RR;group\n{PLAIN};;@bav\n{UNLABELLED};;<b>tav</b>\nJane Doe;;\n"
    )
    return folder


@pytest.fixture(scope="module")
def results(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    aortaflow("study", cohort, "--out", out, *QUICK)
    return out


def sheet(folder, name, **wanted):
    with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def computed_at(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("patients/*/record.json")}


def test_a_patients_figures_are_those_of_the_analyse_command(cohort, results, tmp_path):
    truth = cohort / PLAIN / "truth.nrrd"
    options = ("--method", "level-set", "--estimator", "parabola", "--frame", read_mask(truth).frame)
    aortaflow(
        "analyse", cohort / PLAIN / "exam", "--truth", truth, "--out", tmp_path, "--no-report", *options
    )
    regions = json.loads((tmp_path / "results.json").read_text())["regions"]
    rows = sheet(results, "per_patient", patient=PLAIN, method="level-set")
    assert [row["region"] for row in rows] == list(regions)
    for row in rows:
        for key in ("dice", "hausdorff_mm", "wss_mean_pa", "wss_max_difference_pa", "net_flow_ml"):
            assert float(row[key]) == pytest.approx(regions[row["region"]][key], rel=1e-4)


def test_a_bad_patient_is_listed_and_a_missing_mask_counts_against_its_tool(results):
    assert "exam.zip" in sheet(results, "problems", patient=BROKEN)[0]["cause"]
    (row,) = sheet(results, "table1", measure="Dice", region="whole", method="tool")
    assert (row["n"], row["failures"], float(row["mean"])) == ("2", "1", 0.5)


def test_a_row_for_nobody_is_listed_without_its_name(results):
    (row,) = sheet(results, "problems", patient="")
    assert "line 4" in row["cause"]
    assert "Jane" not in (results / "study.html").read_text(encoding="utf-8")


def test_a_bad_row_costs_only_its_patient_and_raters_need_no_method(cohort, tmp_path):
    folder = shutil.copytree(cohort, tmp_path / "cohort", ignore=shutil.ignore_patterns(UNLABELLED))
    (folder / "patients.csv").write_text(f"patient,rr\n{PLAIN},slow\n")
    ran = aortaflow(
        "study", folder, "--out", tmp_path, "--methods", "", "--estimator", "parabola", "--epochs", 3
    )
    assert "line 2: rr is not a plain number" in sheet(tmp_path, "problems", patient=PLAIN)[0]["cause"]
    assert {row["method"] for row in sheet(tmp_path, "table1")} == {"rater against rater"}
    assert "--epochs has no effect" in ran.err
    assert "2 of 2 patients" in ran.err


def test_a_crash_on_one_mask_keeps_the_patient_and_the_overlap_and_is_not_stored(
    cohort, tmp_path, monkeypatch
):
    analyse = one_patient.analyse

    def failing(*arguments, truth, **keywords):
        if truth is not None:
            raise MemoryError
        return analyse(*arguments, **keywords)

    monkeypatch.setattr(one_patient, "analyse", failing)
    (patient,) = (each for each in find_patients(cohort) if each.name == PLAIN)
    task = Task(
        patient=patient, methods={}, others=("tool",), options={"estimator": "parabola"}, folder=tmp_path
    )
    entry = one_patient.study_patient(task).entry("tool")
    assert "MemoryError" in entry.failure
    assert (entry.value("whole", "dice"), entry.value("whole", "wss_max_pa")) == (1, None)
    assert not (tmp_path / KEY_FILE).exists()


def test_no_rater_is_lost_to_a_similar_file_name(cohort, tmp_path):
    folder = shutil.copytree(cohort / RATED, tmp_path / RATED)
    (folder / "rater1.nrrd").rename(folder / "Rater.A.nrrd")
    (folder / "rater2.nrrd").rename(folder / "rater.b.nrrd")
    assert list(open_patient(find_patients(tmp_path)[0], {})[2]) == ["rater.a", "rater.b"]
    shutil.copy(folder / "rater.b.nrrd", folder / "rater.b.seg.nrrd")
    with pytest.raises(InputError, match="one mask per rater"):
        open_patient(find_patients(tmp_path)[0], {})


def test_a_patient_without_a_truth_has_biomarkers_and_no_score(results):
    (row,) = sheet(results, "biomarkers", patient=UNLABELLED, method="level-set")
    assert float(row["ascending.max_diameter_mm"]) > 10
    assert row["whole.dice"] == ""


def test_raters_are_scored_against_each_other(cohort, results):
    first, second = (read_mask(cohort / RATED / f"rater{number}.nrrd").volume_ml for number in (1, 2))
    (row,) = sheet(results, "table1", measure="Dice", region="whole", method="rater against rater")
    assert float(row["mean"]) == pytest.approx(2 * first / (first + second))
    (row,) = sheet(results, "raters", place="whole", biomarker="volume_ml")
    assert float(row["bias"]) == pytest.approx(first - second)


def test_notices_reach_the_sheets_and_the_page_by_code(results):
    assert "voxel_size" in sheet(results, "biomarkers", patient=PLAIN)[0]["notices"].split()
    assert "<code>voxel_size</code>" in (results / "study.html").read_text(encoding="utf-8")


def test_names_stay_text(results):
    rows = sheet(results, "per_patient")
    assert {row["patient"] for row in rows} == {PLAIN, f"'{RATED}", UNLABELLED}
    assert {row["group"] for row in rows} == {"'@bav", "", "<b>tav</b>"}
    parser, sources, texts = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: sources.append(dict(attributes).get("src", "data:"))
    parser.handle_data = texts.append
    parser.feed((results / "study.html").read_text(encoding="utf-8"))
    assert all(source.startswith("data:") for source in sources)
    assert {UNLABELLED, "<b>tav</b>"} <= set(texts)


def test_a_second_run_does_only_what_has_changed(cohort, results, tmp_path):
    folder, out = shutil.copytree(cohort, tmp_path / "cohort"), shutil.copytree(results, tmp_path / "out")
    before = computed_at(out)
    anatomy = find_anatomy(read_mask(folder / PLAIN / "truth.nrrd"))
    moved = anatomy.centreline.at(anatomy.spans_mm["descending"][0] + 30)[0]
    write_landmarks(Landmarks(arch_end=tuple(moved)), folder / PLAIN / "landmarks.json")
    (out / "patients" / UNLABELLED / "record.json").write_text("{}")
    aortaflow("study", folder, "--out", out, *QUICK)
    assert {name for name, at in computed_at(out).items() if at != before[name]} == {PLAIN, UNLABELLED}
    areas = [
        float(
            sheet(each, "per_patient", patient=PLAIN, method="truth", region="ascending")[0]["wall_area_cm2"]
        )
        for each in (results, out)
    ]
    radius_mm = np.interp(
        anatomy.spans_mm["descending"][0] + 15, anatomy.centreline.distance_mm, anatomy.centreline.radius_mm
    )
    assert areas[1] - areas[0] == pytest.approx(2 * np.pi * radius_mm * 30 / 100, rel=0.2)

    shutil.rmtree(folder / RATED)
    aortaflow("study", folder, "--out", out, *QUICK, "--viscosity-cp", 6.4)
    thin, thick = (
        sheet(each, "biomarkers", patient=UNLABELLED)[0]["whole.wss_mean_pa"] for each in (results, out)
    )
    assert float(thick) == pytest.approx(2 * float(thin), rel=1e-4)
    assert not (out / "raters.csv").exists()
    assert not (out / "patients" / RATED).exists()


def test_each_patient_is_scored_only_by_a_model_that_never_saw_them(cohort, tmp_path):
    folder = shutil.copytree(cohort, tmp_path / "cohort", ignore=shutil.ignore_patterns(UNLABELLED, "*.csv"))
    training = ("--leave-one-out", "--epochs", 1, "--crop", "32,32,32", "--estimator", "parabola")
    aortaflow("study", folder, "--out", tmp_path / "out", "--methods", "", *training)
    assert (
        sheet(tmp_path / "out", "table1", measure="Dice", region="whole", method="leave-one-out")[0]["n"]
        == "2"
    )
    (path,) = (tmp_path / "out").glob(f"folds/*/without-{PLAIN}.onnx")
    seen = [Model(str(path)).has_seen(read_exam(folder / name / "exam")) for name in (PLAIN, RATED)]
    assert seen == [False, True]
    assert not list((tmp_path / "out").glob("folds/*/unfinished"))

    (folder / PLAIN / "notes.txt").write_text("Neither this nor the viscosity bears on training.")
    aortaflow("study", folder, "--out", tmp_path / "out", "--methods", "", *training, "--viscosity-cp", 4)
    assert list((tmp_path / "out" / "folds").iterdir()) == [path.parent]

    aortaflow("study", folder, "--out", tmp_path / "again", "--methods", path, "--estimator", "parabola")
    rows = sheet(tmp_path / "again", "biomarkers", method=path.stem)
    assert {row["patient"]: row["status"] for row in rows} == {PLAIN: "ok", f"'{RATED}": "withheld"}


def test_dask_gives_the_local_table_though_a_worker_is_killed(cohort, results, tmp_path):
    from distributed import Client

    address_file = tmp_path / "scheduler.json"
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as running:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", address_file]
            process = running.enter_context(
                subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            running.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [
            start("worker", "--nthreads", "1", "--no-nanny", "--name", f"w{each}") for each in range(2)
        ]
        client = running.enter_context(Client(scheduler_file=str(address_file), timeout=60))
        client.wait_for_workers(2, timeout=60)
        names = {address: facts["name"] for address, facts in client.scheduler_info()["workers"].items()}
        arguments = (
            "study",
            cohort,
            "--out",
            tmp_path / "out",
            "--scheduler",
            client.scheduler.address,
            *QUICK,
        )
        study = running.enter_context(ThreadPoolExecutor(1)).submit(aortaflow, *arguments)
        while not (busy := [address for address, tasks in client.processing().items() if tasks]):
            assert not study.done(), study.result()
            time.sleep(0.05)
        workers[int(names[busy[0]][1])].kill()
        study.result(timeout=600)
    for name in ("table1", "table1_tests", "per_patient", "problems"):
        assert sheet(tmp_path / "out", name) == sheet(results, name)


def test_bad_arguments_stop_the_study_before_it_starts(cohort, tmp_path):
    assert "no model" in refusal("study", cohort, "--out", tmp_path, "--methods", "levelset")
    assert "folder of their own" in refusal("study", cohort, "--out", cohort / PLAIN, *QUICK)
    assert "no patients" in refusal("study", tmp_path, "--out", tmp_path / "out", *QUICK)
    assert not list(tmp_path.iterdir())
    (tmp_path / "patients" / "one" / "exam").mkdir(parents=True)
    assert "folder of their own" in refusal("study", tmp_path / "patients", "--out", tmp_path, *QUICK)
