"""Files that AortaFlow 0.2.0 wrote open whole. The expected values are those that 0.2.0 read from them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest

from aortaflow.anatomy.landmarks import Landmarks, read_landmarks, write_landmarks
from aortaflow.cohort import run
from aortaflow.cohort.page import write_page
from aortaflow.cohort.record import RECORD_FILE, Outcome, read_record
from aortaflow.cohort.sheets import write_sheets
from aortaflow.cohort.statistics import Study
from aortaflow.core.errors import InputError
from aortaflow.core.notices import MODEL_SCOPE
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.segmentation.unet.model import Model
from aortaflow.training.network import load_model
from aortaflow.training.parameters import TrainingParameters
from support.command import aortaflow

FROZEN = Path(__file__).parents[1] / "frozen" / "0.2.0"
# 0.2.0 hashed the starting model's path into the folds' name.
START_THEN = "/tmp/fz/0.2.0/tiny.onnx"


def test_a_mask():
    mask = read_mask(FROZEN / "aorta.seg.nrrd")
    assert (mask.voxels.sum(), mask.frame, mask.method, mask.edited) == (1507, 0, "unet", False)
    assert mask.grid.matches(read_exam(FROZEN / "exam").grid)
    assert "narrows sharply" in mask.notices[0].text
    assert mask.notices[1].code == MODEL_SCOPE


def test_a_moving_mask():
    mask = read_mask(FROZEN / "moving.seq.nrrd")
    assert mask.every_frame.sum(axis=(1, 2, 3)).tolist() == [1636, 1671, 1513, 1487]
    assert (mask.voxels.sum(), mask.frame, mask.method, len(mask.notices)) == (1636, 0, "level-set", 1)


def test_corrected_sequences():
    exam = read_exam(FROZEN / "exam")
    assert (exam.grid.shape, exam.rr_ms, exam.corrected, exam.notices) == ((14, 29, 28), 814, True, ())
    assert exam.times_ms == pytest.approx([162.57, 366.07, 569.57, 773.07])
    assert exam.venc_mm_s == pytest.approx([2300] * 3)
    assert exam.magnitude.sum(dtype=float) == 875968
    assert exam.velocity.sum((0, 1, 2, 3), dtype=float) == pytest.approx([-28728.666, -366950.912, 13802.44])


def test_landmarks(tmp_path):
    landmarks = read_landmarks(FROZEN / "landmarks.json")
    assert landmarks == Landmarks(arch_end=(-38.81358333653, -55.514367587975855, 87.05685285312785))
    write_landmarks(landmarks, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (FROZEN / "landmarks.json").read_text()


def test_a_model_runs_and_can_be_trained_on():
    model = Model(str(FROZEN / "tiny.onnx"))
    ramp = np.linspace(0, 1, 16**3, dtype=np.float32).reshape(1, 16, 16, 16)
    assert model(ramp).mean() == pytest.approx(0.0474051, rel=1e-4)
    network, description = load_model(str(model.path))
    assert (description.channels, network.architecture.encoder) == (("magnitude",), ((2, 2),) * 4)
    (fold,) = FROZEN.glob("study/folds/*/without-p2.onnx")
    assert Model(str(fold)).has_seen(read_exam(FROZEN / "exam"))


def test_a_studys_records_give_its_tables_and_page(tmp_path):
    outcomes = [
        Outcome(name=folder.name, folder=folder, record=read_record(folder))
        for folder in sorted(FROZEN.glob("study/patients/*"))
    ]
    study = Study(outcomes=outcomes, methods=["level-set", "leave-one-out"], options={"estimator": "fit"})
    write_sheets(study, tmp_path)
    write_page(study, tmp_path)
    for name in ("table1.csv", "problems.csv"):
        ours, theirs = (pandas.read_csv(each / name, dtype=str) for each in (tmp_path, FROZEN / "study"))
        assert list(ours) == list(theirs)
        figures = [key for key in ours if key != "notes"]  # whose wording is today's
        assert ours[figures].equals(theirs[figures])
    assert "narrows sharply" in (tmp_path / "study.html").read_text(encoding="utf-8")
    outcomes[0].record.write(tmp_path)
    assert read_record(tmp_path) == outcomes[0].record


def test_a_studys_folds_are_not_trained_again(tmp_path, monkeypatch):
    cohort, out = tmp_path / "cohort", shutil.copytree(FROZEN / "study", tmp_path / "study")
    for name in ("p1", "p2"):
        shutil.copytree(FROZEN / "exam", cohort / name / "exam")
        shutil.copy(FROZEN / "truth.nrrd", cohort / name)
    shutil.copy(FROZEN / "other-magnitude.seq.nrrd", cohort / "p2" / "exam" / "magnitude.seq.nrrd")
    key = run.folds_key_of_0_2
    monkeypatch.setattr(
        run,
        "folds_key_of_0_2",
        lambda files, start, training, openings: key(
            files, start, replace(training, start=START_THEN), openings
        ),
    )

    def folds():
        return {path: path.stat().st_mtime_ns for path in out.glob("folds/*/*")}

    before = folds()
    training = ("--leave-one-out", "--start", FROZEN / "tiny.onnx", "--epochs", 1, "--crop", "32,32,32")
    ran = aortaflow(
        "study", cohort, "--out", out, "--methods", "level-set", *training, "--workers", 1, "--overwrite"
    )
    assert "0 of 0 folds" in ran.err
    assert folds() == before
    assert read_record(out / "patients" / "p1").entry("level-set").value("whole", "dice") > 0.8


def test_folds_of_other_options_are_not_taken_for_the_old_ones():
    keys = {
        run.folds_key_of_0_2("files", "start", TrainingParameters(**training), [opening])
        for training, opening in (({}, {}), ({"seed": 1}, {}), ({}, {"unwrap": False}))
    }
    assert len(keys) == 3


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("landmarks.json", read_landmarks),
        (f"study/patients/p1/{RECORD_FILE}", lambda path: read_record(path.parent)),
    ],
)
def test_a_later_version_is_refused_by_name(tmp_path, name, read):
    path = tmp_path / Path(name).name
    path.write_text(json.dumps(json.loads((FROZEN / name).read_bytes()) | {"format_version": 99}))
    with pytest.raises(InputError, match=f"{path.name} was saved by a newer AortaFlow, in format 99"):
        read(path)


@pytest.mark.parametrize("name", ["aorta.seg.nrrd", "moving.seq.nrrd"])
def test_a_later_mask_is_refused_by_name(tmp_path, name):
    content = (FROZEN / name).read_bytes()
    (tmp_path / name).write_bytes(
        content.replace(b"Version:1", b"Version:9").replace(b"Version:=1", b"Version:=9")
    )
    with pytest.raises(InputError, match=f"{name} was saved by a newer AortaFlow"):
        read_mask(tmp_path / name)
