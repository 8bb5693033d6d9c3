"""A study names only its patients' folders, outlives a damaged cache, and keeps to one estimator."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aortaflow as af
from aortaflow.cohort import patient as one_patient
from aortaflow.cohort.estimators import with_one_estimator
from aortaflow.cohort.record import METHOD, SKETCH_FILE, Entry, Outcome, Record, Task, read_record
from aortaflow.cohort.run import run_study
from aortaflow.cohort.statistics import Study, values_of
from aortaflow.core.output import CannotWrite, WouldOverwrite
from aortaflow.core.privacy import without_names
from aortaflow.io.cohort import find_patients
from aortaflow.io.files import cannot_read
from aortaflow.io.masks import read_mask, write_mask
from support import dicom_writers as dicom
from support.files import contents, files_naming, full_disk
from support.scan import make_scan
from support.shared import ROOT

FROZEN = ROOT / "Testing/frozen/0.2.0"
NAME, NUMBER = "Quillfeather", "8675309"
OPTIONS = {"methods": "", "others": "tool", "estimator": "parabola"}


def study(cohort, out):
    with ThreadPoolExecutor(1) as executor:
        return run_study(cohort, out, OPTIONS, executor)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """One patient who can be measured, and six who fail in as many ways, with a name wherever one fits."""
    folder, planted = tmp_path_factory.mktemp(NAME), f"{NAME}_Ann_{NUMBER}"
    for name in ("good", "landmarks", "row"):
        shutil.copytree(FROZEN / "exam", folder / name / "exam" / planted)
    write_mask(replace(read_mask(FROZEN / "truth.nrrd"), frame=1), folder / f"good/rater {planted}.nrrd")
    (folder / "good/tool.nrrd").write_text(f"NRRD0004\ntype: {NAME}\n\n")
    (folder / "landmarks/landmarks.json").write_text(NAME)
    for name in ("zip", "empty", "rivals"):
        (folder / name / "exam").mkdir(parents=True)
    (folder / f"zip/exam/{planted}.zip").write_bytes(b"PK")
    for name in (f"truth.{planted}.nrrd", "truth.nrrd"):
        (folder / "rivals" / name).touch()
    images = dicom.siemens(
        make_scan(shape=(4, 4, 5, 4)), SeriesDescription=f"flow of {NAME}, Ann", PatientName=NAME
    )
    dicom.save(images[:-1], folder / "dicom/exam", name=planted + "/{count}.dcm")
    (folder / "patients.csv").write_text(f"patient,rr\nrow,{NAME}\n{NAME},800\n")
    return folder


@pytest.fixture(scope="module")
def studied(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    shutil.copytree(FROZEN / "study/patients/p1", out / "patients" / NAME)  # who has left the cohort
    return study(cohort, out), out


def test_a_planted_name_is_in_no_output_and_the_causes_still_are(cohort, studied):
    found, out = studied
    assert not files_naming(out, NAME, NUMBER, str(cohort.parent))
    causes = {patient: cause for patient, _, cause in found.problems()}
    assert set(causes) == {"", "good", "landmarks", "row", "zip", "empty", "rivals", "dicom"}
    assert "the zip is damaged" in causes["zip"]
    assert re.search(r"missing from series \d+ .*slice 3, frame 3", causes["dicom"])
    assert "Keep only one" in causes["rivals"]
    assert [each.name for each in read_record(out / "patients/good").entries] == ["tool", "truth"]


def test_a_truth_drawn_on_another_frame_is_measured_at_systole(studied):
    systole = af.load_results(FROZEN / "results").systolic_frame
    assert read_record(studied[1] / "patients/good").frame == systole != 1


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.text(max_size=8), st.sampled_from([NAME, NUMBER, "01.02.1960", "Müller", "山田"]), st.text(max_size=8)
)
def test_no_name_passes_for_our_wording(before, name, after):
    told = without_names(cannot_read(before + name + after, EOFError()))
    assert name not in told
    assert told.startswith("Cannot read ") and told.endswith(": it is cut short.")


@pytest.mark.parametrize("name", [SKETCH_FILE, "record.json", "key"])
def test_a_damaged_cache_is_made_again(name, cohort, studied, tmp_path, monkeypatch):
    (patient,) = (each for each in find_patients(cohort) if each.name == "good")
    kept = shutil.copytree(studied[1] / "patients/good", tmp_path / "good")
    names = {path.stem.lower(): "rater (1)" for path in patient.raters}
    task = Task(
        patient=patient,
        methods={},
        others=("tool",),
        options={"estimator": "parabola"},
        folder=kept,
        rater_names=names,
    )
    monkeypatch.setattr(one_patient, "open_patient", lambda *_: pytest.fail("made again"))
    one_patient.study_patient(task)
    (kept / name).write_bytes(b"")
    with pytest.raises(pytest.fail.Exception, match="made again"):
        one_patient.study_patient(task)


def test_a_full_disk_or_an_edited_table_stops_a_study_and_changes_nothing(cohort, studied, tmp_path):
    out = shutil.copytree(studied[1], tmp_path / "out")
    before = contents(out)
    with pytest.raises(CannotWrite), full_disk(1000):
        study(cohort, out)
    assert contents(out) == before
    (out / "problems.csv").write_text("my notes")
    with pytest.raises(WouldOverwrite, match=r"problems\.csv"):
        study(cohort, out)


def test_estimators_are_never_pooled():
    def outcome(estimator):
        figures = dict.fromkeys(
            ("wss_mean_pa", "tawss_mean_pa", "osi_mean", "parabola_wss_max_pa", "dice"), 1.0
        )
        entry = Entry(name="a", kind=METHOD, estimator=estimator, figures={"whole": figures})
        record = Record(frame=0, venc_cm_s=150, voxel_size="", regions=["whole"], entries=[entry])
        return Outcome(name=estimator, folder=Path(), record=record)

    mixed = with_one_estimator([outcome("fit"), outcome("boundary-layer")], "boundary-layer")
    assert set(mixed[0].record.entries[0].figures["whole"]) == {"parabola_wss_max_pa", "dice"}
    assert len(values_of(mixed, [("a", METHOD)], "whole", "wss_mean_pa")) == 1
    found = Study(outcomes=mixed, methods=["a"], options={})
    assert (found.estimator, [patient for patient, *_ in found.problems()]) == ("boundary-layer", ["fit"])
    alike = Study(outcomes=with_one_estimator([outcome("fit")], "boundary-layer"), methods=["a"], options={})
    assert (alike.estimator, list(alike.problems())) == ("fit", [])
