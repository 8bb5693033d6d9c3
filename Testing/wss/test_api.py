"""`import aortaflow`, as a script uses it."""

import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import fields, replace

import pandas
import pytest

import aortaflow as af
from aortaflow.core import metrics
from aortaflow.haemodynamics.flow import Plane
from aortaflow.io.sequences import write_sequences
from aortaflow.results.regions import RegionResult
from support.command import aortaflow
from support.shared import ROOT

FROZEN = ROOT / "Testing/frozen/0.2.0"
EXAM, TRUTH = FROZEN / "exam", FROZEN / "truth.nrrd"


@pytest.fixture(scope="module")
def prepared():
    return af.prepare(af.read_exam(EXAM))


@pytest.fixture(scope="module")
def result():
    return af.analyse(EXAM, TRUTH, venc=150)


def test_importing_loads_no_numerics():
    check = "import sys, aortaflow; assert 'analyse' in dir(aortaflow) and 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=ROOT / "src")


def test_the_manual_runs_and_names_everything_public(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_sequences(af.read_exam(EXAM), "exam")
    shutil.make_archive("patient01", "zip", "exam")
    af.write_mask(af.read_mask(TRUTH), "manual.nii.gz")
    page, names = (ROOT / "docs/python.md").read_text("utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["compared"].regions["whole"].dice > 0.7
    assert (tmp_path / "results/report.html").exists()
    assert "There is no parameter rr " in capsys.readouterr().out
    assert all(f"`{name}`" in page and getattr(af, name).__doc__ for name in af.__all__)


def test_saving_writes_what_the_command_writes(result, tmp_path):
    result.save(tmp_path / "script", report=False)
    aortaflow("wss", EXAM, TRUTH, "--venc", 150, "--no-report", "--out", tmp_path / "command")
    ours, theirs = (
        {f.name: f.read_bytes() for f in (tmp_path / each).iterdir()} for each in ("script", "command")
    )
    assert ours == theirs


def test_a_saved_result_reads_back_and_saves_again(result, tmp_path):
    result.save(tmp_path / "first", report=False)
    af.load_results(tmp_path / "first").save(tmp_path / "second")
    loaded = af.load_results(tmp_path / "second/results.json")
    for name in ("regions", "subregions", "planes", "pulse_wave", "notices", "warnings", "tables"):
        assert getattr(loaded, name) == getattr(result, name), name
    by_pandas = pandas.read_csv(tmp_path / "first/regions.csv")
    for key in ("wss_mean_pa", "wss_mean_pa_lowest", "max_diameter_mm"):
        pandas.testing.assert_series_equal(pandas.DataFrame(loaded.tables["regions"])[key], by_pandas[key])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda exam: af.analyse(EXAM, viscosity=4), "no parameter viscosity"),
        (lambda exam: af.analyse(exam, TRUTH, rr_ms=800), "no parameter rr_ms"),
        (lambda exam: af.analyse(exam, TRUTH, method="unet"), "no parameter method"),
        (lambda exam: af.analyse(exam, TRUTH, truth_label=1), "none is given"),
        (lambda exam: af.segment(exam, unwrap=False), "no parameter unwrap"),
        (lambda exam: af.segment(exam, delta_cm_s=20), "no effect with the method unet"),
        (lambda exam: af.analyse(exam, TRUTH, landmarks={"valve": (0, 0, 0)}), "not a dict"),
        (lambda exam: af.analyse(exam, replace(m := af.read_mask(TRUTH), voxels=m.voxels.T)), "grid's shape"),
        (lambda exam: af.prepare(str(EXAM)), "from read_exam"),
        (lambda exam: af.load_results(EXAM), "results.json"),
    ],
)
def test_what_would_be_ignored_is_refused(prepared, call, words):
    with pytest.raises(af.InputError, match=words):
        call(prepared)


def test_saving_never_replaces_a_mask_of_the_users(prepared, tmp_path):
    af.write_mask(af.read_mask(TRUTH), tmp_path / "aorta.seg.nrrd")
    before, truth = (tmp_path / "aorta.seg.nrrd").read_bytes(), af.read_mask(tmp_path / "aorta.seg.nrrd")
    with pytest.raises(af.InputError, match="would be overwritten"):
        af.analyse(prepared, af.read_mask(FROZEN / "aorta.seg.nrrd"), truth=truth).save(
            tmp_path, report=False
        )
    assert (tmp_path / "aorta.seg.nrrd").read_bytes() == before


def test_an_old_masks_warning_becomes_a_notice_that_flags_figures():
    assert af.read_mask(FROZEN / "aorta.seg.nrrd").notices[0].code == "sharp_narrowing"
    assert "net_flow_ml" in af.Notice.from_stored("The U-Net and the level set disagree in the arch.").figures


def test_a_notice_flags_its_figures_in_its_place_in_every_output(prepared, tmp_path):
    bulge = af.Notice("bulge", "A test's bulge.", "descending")
    result = af.analyse(prepared, replace(af.read_mask(TRUTH), notices=(bulge,)))
    result.save(tmp_path)

    def flagged(group):
        return {name for name, each in group.items() if bulge.text in each.flags.get("max_diameter_mm", ())}

    assert flagged(result.regions) == {"whole", "descending"}
    assert (
        {"mid_descending"}
        <= flagged(result.planes)
        <= {name for name in result.planes if "ascending" not in name}
    )
    assert not any(
        bulge.text in texts for each in result.subregions.values() for texts in each.flags.values()
    )
    assert "wss_max_frame" not in result.regions["descending"].flags

    document = json.loads((tmp_path / "results.json").read_text())
    assert document["warnings"] == list(dict.fromkeys(each["text"] for each in document["notices"]))
    rows = {
        row["region"]: row for row in csv.DictReader((tmp_path / "regions.csv").open(encoding="utf-8-sig"))
    }
    assert bulge.text in rows["Descending"]["flags"]
    assert bulge.text not in rows["Ascending and arch"]["flags"]
    assert all(bulge.text in path.read_text("utf-8") for path in tmp_path.glob("*.csv"))
    assert re.search(r"<b>\w</b>&nbsp;A test&#39;s bulge", (tmp_path / "report.html").read_text("utf-8"))


def test_every_figure_is_declared_and_every_declared_code_is_raised():
    declared = {key for each in af.METRICS.values() for key in (each.key, each.range_key)}
    assert set(RegionResult().figures()) <= declared
    assert {each.name for each in fields(Plane)} - declared == {
        "label",
        "in_aorta",
        "estimated",
        "centre",
        "normal",
        "outline",
    }
    files = (path for path in (ROOT / "src").rglob("*.py") if not path.samefile(metrics.__file__))
    source = "".join(path.read_text("utf-8") for path in files)
    assert not {
        code
        for each in af.METRICS.values()
        for code in each.undermined_by
        if f'"{code.removeprefix(metrics.OF_TRUTH)}"' not in source
    }
