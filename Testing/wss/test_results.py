"""The files that an analysis writes, read back by other means."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkMassProperties
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from aortaflow import __version__
from aortaflow.core.exam import Identity
from aortaflow.core.notices import Notice
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.results.analysis import analyse
from aortaflow.results.export import results_document, write_results
from aortaflow.results.meshes import streamlines_polydata, wall_polydata
from aortaflow.results.notes import NARROW, contour_text, method_notes
from aortaflow.results.quality import check_quality
from aortaflow.results.report.page import write_report
from aortaflow.segmentation.parameters import SegmentationParameters
from support.beats import Crook, analysed, as_acquired
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law

GRID = centred_grid((36, 30, 28), 2.0)
TUBE = Tube(profile=power_law(1000, waveform=(0.2, 1, 0.5, 0.1)), length_mm=56)
LPS_AXIS = TUBE.direction * (-1, -1, 1)
IDENTITY = Identity("Müller^<script>alert(1)</script>", "PID-4711", "20240229")


@pytest.fixture(scope="module")
def analysis():
    prepared = as_acquired(replace(acquire(TUBE, GRID), identity=IDENTITY))
    prepared = replace(prepared, corrections=replace(prepared.corrections, offset_reliable=False))
    mask = replace(
        mask_of(TUBE, GRID), method="unet", edited=True, notices=(Notice("other", "<b>Look</b> here."),)
    )
    return analyse(
        prepared,
        mask,
        AnalysisParameters(estimator="fit", viscosity_cp=4.0),
        truth=mask_of(TUBE, GRID, grow_mm=0.5),
    )


@pytest.fixture(scope="module")
def folder(analysis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("résultats 1")
    write_results(analysis, folder, parameters=[SegmentationParameters()])
    return folder


def read(reader, path):
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_results_json(folder):
    results = json.loads((folder / "results.json").read_text(), parse_constant=pytest.fail)
    whole = results["regions"]["whole"]
    assert (results["format_version"], results["version"], results["systolic_frame"]) == (1, __version__, 1)
    assert "<b>Look</b> here." in results["warnings"]
    assert whole["wss_mean_pa"] == pytest.approx(4e-3 * 2000 / 10, rel=0.15)
    assert whole["wss_mean_pa"] < whole["wss_p95_pa"] < whole["wss_max_pa"]
    assert whole["net_flow_ml"] == pytest.approx(np.pi * 50 * 0.45 * 0.85, rel=0.02)
    assert {"max_diameter_mm", "dice", "hausdorff_mm", "wss_max_difference_pa"} <= whole.keys()
    assert results["parameters"].keys() == {
        *AnalysisParameters.declarations(),
        *PreparationParameters.declarations(),
        *SegmentationParameters.declarations(),
    }
    assert results["contour"]["edited"] is True
    assert "not comparable" in " ".join(results["notes"])


def test_only_a_level_sets_contour_carries_its_caveat(analysis):
    assert NARROW not in method_notes(analysis)
    mask = replace(mask_of(TUBE, GRID), method="level-set")
    assert NARROW in method_notes(analysed(acquire(TUBE, GRID), mask))


def test_the_wall_is_lps_in_points_and_every_vector(folder):
    wall = read(vtkXMLPolyDataReader(), folder / "wall.vtp")
    points, data = vtk_to_numpy(wall.GetPoints().GetData()), wall.GetPointData()
    arrays = {data.GetArrayName(n): vtk_to_numpy(data.GetArray(n)) for n in range(data.GetNumberOfArrays())}
    radial = points - np.outer(points @ LPS_AXIS, LPS_AXIS)
    assert np.linalg.norm(radial, axis=1) == pytest.approx(10, abs=0.8)
    assert np.vecdot(arrays.pop("Normals"), radial / 10).mean() > 0.97
    assert np.linalg.norm(arrays["WSSVector"], axis=1) == pytest.approx(arrays["WSS"], rel=1e-5)
    vectors = [values for values in arrays.values() if values.ndim == 2]
    assert len(vectors) == 5
    for values in vectors:
        assert (values @ LPS_AXIS).sum() / np.linalg.norm(values, axis=1).sum() > 0.99
    assert all(np.isfinite(values).all() for values in arrays.values())
    fields = wall.GetFieldData()
    assert [fields.GetAbstractArray(name).GetValue(0) for name in ("SPACE", "estimator")] == ["LPS", "fit"]


def test_the_stl_is_the_closed_surface_in_lps(folder):
    surface, mass = read(vtkSTLReader(), folder / "wall.stl"), vtkMassProperties()
    mass.SetInputData(surface)
    assert mass.GetVolume() == pytest.approx(np.pi * 100 * 56, rel=0.05)
    assert np.ptp(vtk_to_numpy(surface.GetPoints().GetData()) @ LPS_AXIS) == pytest.approx(56, abs=2.5)


def test_meshes_for_the_scene_are_ras(analysis):
    wall = wall_polydata(analysis.surface, 2)
    assert np.abs(TUBE.depth(vtk_to_numpy(wall.GetPoints().GetData()))).max() < 0.8
    mean = vtk_to_numpy(wall.GetPointData().GetScalars()).mean()
    assert mean == pytest.approx(0.5 * analysis.regions["whole"].wss_mean_pa, rel=0.05)
    lines = streamlines_polydata(analysis.streamlines(count=30))
    assert 20 < lines.GetNumberOfLines() <= 30
    assert 85 < lines.GetPointData().GetArray("Speed").GetRange()[1] <= 100


def test_csv_and_json_agree(folder):
    whole = json.loads((folder / "results.json").read_text())["regions"]["whole"]
    for name in ("regions", "wall", "comparison"):
        (row,) = rows(folder / f"{name}.csv")
        figures = {key: float(row[key]) for key in row.keys() & whole.keys() - {"flags"}}
        assert len(figures) >= 6
        assert figures == pytest.approx({key: whole[key] for key in figures}, rel=1e-6)
        assert (row["estimator"], row["viscosity_cp"], row["voxel_size"]) == ("fit", "4", "2 x 2 x 2 mm")
    curve = [float(row["wss_mean_pa"]) for row in rows(folder / "wss_curves.csv")]
    assert np.divide(curve, curve[1]) == pytest.approx((0.2, 1, 0.5, 0.1), abs=0.03)


def test_an_unreliable_offset_marks_every_volume(analysis, folder):
    results = json.loads((folder / "results.json").read_text())
    assert "offset" in " ".join(results["regions"]["whole"]["flags"]["net_flow_ml"])
    assert {"net_flow_ml", "forward_flow_ml", "backward_flow_ml"} <= results["planes"]["middle"][
        "flags"
    ].keys()
    for name in ("regions", "flow", "flow_curves", "profile"):
        assert "offset" in rows(folder / f"{name}.csv")[2 * (name != "regions")]["flags"]
    reliable = check_quality(replace(analysis.acquisition, offset_reliable=True, acquired_frames=24))
    assert not results_document(replace(analysis, quality=reliable))["regions"]["whole"]["flags"].get(
        "net_flow_ml"
    )


@pytest.mark.parametrize(
    ("change", "check", "figure"),
    [
        ({"acquired_spacing_mm": (2.0, 2.0, 3.5)}, "voxel_size", "wss_mean_pa"),
        ({"acquired_step_ms": 70.0}, "frame_step", "wss_max_pa"),
        ({"acquired_frames": 12, "acquired_step_ms": 70.0}, "frames", "wss_peak_pa"),
        ({"acquired_frames": 6}, "frames", "net_flow_ml"),
        ({"unwrapped_in": ("abdominal",)}, "venc", "peak_velocity_cm_s"),
        ({"rr_covered_percent": 80.0}, "coverage", "regurgitant_fraction_percent"),
        ({"venc_cm_s": (500.0,) * 3}, "venc", "osi_mean"),
        ({"noise_cm_s": 15.0}, "noise", "wss_max_pa"),
        ({"wraps_left": 300}, "wraps", "net_flow_ml"),
    ],
)
def test_each_shortcoming_flags_its_figures(analysis, change, check, figure):
    good = replace(
        analysis.acquisition,
        acquired_frames=24,
        acquired_step_ms=35.0,
        offset_reliable=True,
        wraps_left=0,
        noise_cm_s=4.0,
    )
    assert not any(each.caveat for each in check_quality(good))
    assert [
        each.name
        for each in check_quality(replace(good, **change))
        if any(figure in notice.figures for notice in each.notices)
    ] == [check]


def test_no_file_names_the_patient_unasked(folder):
    for path in folder.iterdir():
        assert not re.search(rb"ller\^|alert\(|PID-4711|20240229|2024-02-29", path.read_bytes()), path.name


def test_the_report_stands_alone_and_says_how_it_was_made(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert [source[:15] for source in re.findall(r'(?:src|href)="([^"]*)"', page)] == ["data:image/png;"] * 7
    assert "&lt;b&gt;Look" in page
    for words in (
        "fit estimator at 4 cP",
        "not comparable",
        "edited by hand",
        "surgical",
        "Maxwell",
        "unwrap",
    ):
        assert words in page
    assert page.index("Quality of the acquisition") < page.index("Mean WSS")


def test_an_aortas_report_names_the_patient_when_asked_and_as_text(tmp_path):
    crook = Crook(frames=4)
    exam = replace(
        acquire(crook, crook.grid(3)), identity=IDENTITY, times_ms=None, rr_ms=None, venc_mm_s=None
    )
    write_report(analysed(exam, mask_of(crook, exam.grid)), tmp_path / "report.html", identify=True)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in (
        "Müller &lt;script&gt;",
        "PID-4711",
        "2024-02-29",
        "Arch, outer curve",
        "withheld",
        "diaphragm",
    ):
        assert words in page
    assert "<script" not in page


def test_the_report_can_be_left_out(analysis, tmp_path):
    write_results(analysis, tmp_path, report=False)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".vtp", ".stl", ".csv"}


@pytest.mark.parametrize(
    ("method", "edited", "text"),
    [("level-set", False, "automatic (level set), not edited"), ("", False, "supplied by the user")],
)
def test_the_contours_origin_is_always_said(analysis, method, edited, text):
    mask = replace(analysis.mask, method=method, edited=edited)
    assert contour_text(replace(analysis, measured=replace(analysis.measured, mask=mask))) == text
