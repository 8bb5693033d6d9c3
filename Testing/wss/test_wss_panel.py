"""Computing and looking at results in the AortaFlowWSS panel, by its own controls."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

from aortaflow.anatomy.landmarks import read_landmarks
from aortaflow.io.masks import write_mask
from aortaflow.io.sequences import write_sequences
from AortaFlowSegLib.scene.segmentations import add_mask
from AortaFlowSegLib.scene.sequences import browser_of
from support.panels import finish, small, still_truth
from support.wss_panels import (
    colouring,
    compute,
    expected,
    figures,
    panel_with_contour,
    panel_with_result,
    table_on_screen,
    visible_models,
    wider,
)


def point_data(model, name):
    return slicer.util.arrayFromModelPointData(model, name)


def test_compute_with_a_truth_from_a_file(desktop, tmp_path):
    panel = panel_with_contour(desktop)
    assert "Compute first" in panel.ui.reportButton.toolTip
    write_mask(still_truth(), tmp_path / "manual.nii.gz")
    desktop.click(panel.ui.truthFileButton, [tmp_path / "manual.nii.gz"])
    finish(desktop, panel)
    result, known = compute(desktop, panel), expected(with_truth=True)

    found = figures(result.regions)
    for (region, key), value in figures(known.regions).items():
        # Helicity and a mean drop are small differences of large sums.
        slack = 0.02 if key in ("helicity_peak_m_s2", "mean_drop_mmhg") else 1e-3
        assert found[region, key] == pytest.approx(value, rel=5e-3, abs=slack)
    assert visible_models() == {result.model}
    array, (low, high), title = colouring(result.model)
    assert (array, low, title) == ("WSS", 0, "WSS (Pa)")
    assert 1 <= high / np.percentile(point_data(result.model, "WSS"), 99) < 1.5
    assert browser_of(panel.flow).GetSelectedItemNumber() == known.systolic_frame
    assert not panel.ui.contourSelector.currentNode().GetDisplayNode().GetVisibility3D()
    cell = table_on_screen(panel)["Descending", "Mean WSS (Pa)"]
    assert cell.startswith(f"{result.segments['descending'].wss_mean_pa:.2f}")
    cell = table_on_screen(panel, "headlineWidget")["Descending", "Peak WSS (Pa)"]
    assert cell.startswith(f"{result.segments['descending'].wss_peak_pa:.2f}")
    assert all(
        words in panel.ui.methodLabel.text for words in ("boundary-layer", "3.2 cP", "mm", "not comparable")
    )
    desktop.choose(panel.ui.tableBox, "comparison")
    assert table_on_screen(panel)["Dice", "Descending"] == f"{result.regions['descending'].dice:.3f}"


def test_every_map_and_frame_shows_its_own_values(desktop):
    panel = panel_with_result(desktop, with_truth=True)
    ui, result, known = panel.ui, panel.state.result, expected(with_truth=True)
    assert ui.mapBox.count == len(known.maps)
    desktop.drag(ui.frameSlider, 5)
    for name in known.maps.keys() - {"TruthWSS"}:
        desktop.choose(ui.mapBox, name)
        array, (low, high), title = colouring(result.model)
        assert array == name
        assert max(map(len, title.splitlines())) <= 9 and known.maps[name].quantity.unit in title
        assert (low == -high) == known.maps[name].quantity.signed
        assert np.array_equal(point_data(result.model, name), known.maps[name].at(5))
    assert np.array_equal(point_data(result.model, "WSSVector"), known.surface.vectors_pa[5])

    desktop.choose(ui.mapBox, "WSS")
    automatic, ui.highBox.value = ui.highBox.value, 1.25
    desktop.choose(ui.mapBox, "TruthWSS")
    assert visible_models() == {result.truth_model}
    assert colouring(result.truth_model) == ("WSS", (0, 1.25), "Truth's\nWSS (Pa)")
    assert np.array_equal(point_data(result.truth_model, "WSS"), known.truth.surface.maps["WSS"].at(5))
    ui.lowBox.value = 2.0
    assert "must end above" in desktop.messages.pop()
    assert ui.lowBox.value == 0
    desktop.click(ui.autoButton)
    assert colouring(result.model)[1] == colouring(result.truth_model)[1] == (0, automatic)
    desktop.click(ui.systoleButton)
    assert ui.frameSlider.value == known.systolic_frame


def test_side_by_side_gives_each_wall_a_view(desktop):
    panel = panel_with_result(desktop, with_truth=True)
    result, layout = panel.state.result, slicer.app.layoutManager().layout
    desktop.click(panel.ui.sideBox)
    views = [f"vtkMRMLViewNode{number}" for number in (1, 2)]
    walls = (result.model, result.truth_model)
    seen = [[wall.GetDisplayNode().GetVisibility(view) for view in views] for wall in walls]
    assert seen == [[True, False], [False, True]]
    assert colouring(result.model)[1] == colouring(result.truth_model)[1]
    desktop.click(panel.ui.sideBox)
    assert visible_models() == {result.model}
    assert slicer.app.layoutManager().layout == layout


def test_a_click_on_the_wall_plots_that_point(desktop):
    panel = panel_with_result(desktop)
    surface = expected().surface
    assert "ground truth" in panel.ui.sideBox.toolTip
    desktop.click(panel.ui.probeButton)
    desktop.click_in_view(surface.points[700].tolist())
    finish(desktop, panel)
    wss = np.linalg.norm(surface.vectors_pa[:, 700], axis=1)
    assert panel.curves.curve.values == pytest.approx(wss, rel=1e-5)
    assert not panel.ui.probeButton.checked
    desktop.drag(panel.ui.frameSlider, 7)
    assert f"WSS {wss[7]:.2f} Pa" in panel.ui.probeLabel.text

    desktop.click(panel.ui.probeButton)
    desktop.click_in_view((surface.points.max(axis=0) + 30).tolist())
    finish(desktop, panel)
    assert "not on the wall" in panel.ui.probeLabel.text
    for index in range(panel.ui.curveBox.count):
        desktop.choose(panel.ui.curveBox, panel.ui.curveBox.itemData(index))
        assert "point" not in panel.ui.curveBox.currentText and panel.curves.curve


def test_arrows_and_streamlines_play_with_the_wall(desktop, tmp_path):
    panel = panel_with_result(desktop)
    desktop.click(panel.ui.arrowsBox)
    desktop.choose(panel.ui.linesBox, "streamlines")
    finish(desktop, panel)
    desktop.save_close_and_reopen(tmp_path / "scene.mrb")
    finish(desktop, panel)
    result = panel.state.result
    arrows, lines, surface = result.film("arrows"), result.film("streamlines"), expected().surface
    assert visible_models() == {result.model, arrows, lines}
    assert colouring(lines)[2] == "Speed\n(cm/s)"
    systolic_speed = point_data(lines, "Speed").mean()
    desktop.drag(panel.ui.frameSlider, 9)
    assert point_data(lines, "Speed").mean() < systolic_speed / 2
    tail, tip = slicer.util.arrayFromModelPoints(arrows)[500:502]
    vector = surface.vectors_pa[9, surface.nearest((tail + tip) / 2)]
    assert (tip - tail) @ vector == pytest.approx(
        np.linalg.norm(tip - tail) * np.linalg.norm(vector), rel=1e-2
    )

    desktop.click(panel.ui.arrowsBox)
    desktop.choose(panel.ui.linesBox, "none")
    assert result.model.GetDisplayNode().GetOpacity() == 1
    names = [node.GetName() or "" for node in desktop.scene.GetNodes()]
    assert not [name for name in names if "arrows" in name or "streamlines" in name]


def test_a_placed_plane_measures_the_known_flow(desktop):
    panel = panel_with_result(desktop)
    facts = small().facts
    desktop.click(panel.ui.planeButton)
    desktop.click_in_view(facts["descending_ras_mm"])
    finish(desktop, panel)
    (node,) = slicer.util.getNodesByClass("vtkMRMLMarkupsNode")
    flow_ml = panel.state.result.analysis.planes["plane_1"].net_flow_ml
    assert flow_ml == pytest.approx(facts["descending_net_flow_ml"], rel=0.1)
    desktop.choose(panel.ui.tableBox, "flow")
    assert table_on_screen(panel)["Plane 1", "Net flow (ml)"].startswith(f"{flow_ml:.1f}")

    node.SetCenterWorld(facts["ascending_ras_mm"])
    node.SetNormalWorld(facts["ascending_normal"])
    finish(desktop, panel)
    moved_ml = float(table_on_screen(panel)["Plane 1", "Net flow (ml)"].rstrip("*"))
    assert moved_ml == pytest.approx(facts["ascending_net_flow_ml"], rel=0.1)
    node.SetCenterWorld(500, 500, 500)
    finish(desktop, panel)
    assert "Plane 1 does not cut" in panel.ui.warningsLabel.text
    desktop.click(panel.ui.clearPlanesButton)
    assert "Plane 1" not in panel.ui.warningsLabel.text
    assert not panel.state.stale


def test_a_moved_landmark_cuts_the_regions_and_is_saved_for_the_study(desktop, tmp_path):
    from AortaFlowSeg import AortaFlowSegLogic
    from AortaFlowWSSLib.scene.markups import landmarks_of, landmarks_path

    write_sequences(small().exam, tmp_path / "patient" / "exam")
    flow = AortaFlowSegLogic().load(tmp_path / "patient" / "exam")
    assert landmarks_path(flow) == tmp_path / "patient" / "landmarks.json"

    panel = panel_with_result(desktop)
    ui, anatomy = panel.ui, expected().anatomy
    desktop.click(ui.landmarksBox)
    assert not panel.state.stale
    (node,) = slicer.util.getNodesByClass("vtkMRMLMarkupsNode")
    station = anatomy.spans_mm["descending"][0] + 30
    point = anatomy.centreline.at(station)[0].tolist()
    node.SetNthControlPointPositionWorld(node.GetControlPointIndexByLabel("Arch end"), *point)
    finish(desktop, panel)
    assert "the landmarks" in ui.staleLabel.text
    cut = compute(desktop, panel).analysis.anatomy
    assert cut.spans_mm["descending"][0] == pytest.approx(station, abs=1)
    assert "diaphragm" in cut.estimated and "arch_end" not in cut.estimated
    assert not panel.state.stale

    desktop.click(ui.saveLandmarksButton, landmarks_path(flow))
    saved = read_landmarks(landmarks_path(flow))
    assert (saved.valve, saved.arch_end, saved.diaphragm) == (None, pytest.approx(point), None)
    desktop.click(ui.resetLandmarksButton)
    assert panel.state.stale
    desktop.click(ui.loadLandmarksButton, landmarks_path(flow))
    assert not panel.state.stale
    assert landmarks_of(panel.flow) == saved
    desktop.choose(ui.flowSelector, flow)
    assert "saved landmarks" in ui.landmarksLabel.text
    assert landmarks_of(flow).arch_end is None


def test_several_raters_are_merged_with_their_agreement(desktop, tmp_path):
    panel = panel_with_contour(desktop)
    raters = [still_truth(), wider(), still_truth()]
    paths = [tmp_path / f"rater{number}.nrrd" for number in range(3)]
    for mask, path in zip(raters, paths, strict=True):
        write_mask(mask, path)
    desktop.click(panel.ui.truthFileButton, paths)
    finish(desktop, panel)
    dice = 2 * raters[0].volume_ml / (raters[0].volume_ml + raters[1].volume_ml)
    assert panel.ui.ratersLabel.text == f"Consensus of 3 raters. Dice between them: {dice:.2f}–1.00."
    desktop.choose(panel.inputs.controls["estimator"], "parabola")
    result = compute(desktop, panel)
    assert result.analysis.truth.mask.volume_ml == pytest.approx(raters[0].volume_ml)
    assert "not comparable" not in panel.ui.methodLabel.text
    desktop.choose(panel.ui.tableBox, "raters")
    assert table_on_screen(panel)["1: rater0 – 2: rater1", "Dice"] == f"{dice:.3f}"


def test_one_of_several_segments_must_be_chosen(desktop):
    from AortaFlowWSSLib.scene.request import Request

    panel = panel_with_contour(desktop)
    truth = still_truth()
    values = wider().voxels.astype(np.uint8) + truth.voxels
    node = slicer.util.addVolumeFromArray(
        values, truth.grid.ijk_to_ras, "labels", "vtkMRMLLabelMapVolumeNode"
    )
    desktop.choose(panel.ui.truthSelector, node)
    assert not panel.ui.computeButton.enabled
    desktop.choose(panel.ui.truthSegmentBox, "2")
    assert panel.ui.computeButton.enabled
    assert np.array_equal(Request.as_set(panel.flow).truth.voxels, truth.voxels)


def test_the_wall_of_a_moving_segmentation_moves(desktop):
    panel = panel_with_contour(desktop)
    truth = still_truth()
    every_frame = np.stack([truth.voxels] * 6 + [wider().voxels] * (small().exam.frames - 6))
    desktop.choose(panel.ui.contourSelector, add_mask(replace(truth, every_frame=every_frame), panel.flow))
    desktop.choose(panel.inputs.controls["estimator"], "parabola")
    result = compute(desktop, panel)
    at_systole = slicer.util.arrayFromModelPoints(result.model).copy()
    desktop.drag(panel.ui.frameSlider, 8)
    finish(desktop, panel)
    moved_mm = np.linalg.norm(slicer.util.arrayFromModelPoints(result.model) - at_systole, axis=1)
    assert 0.5 < moved_mm.max() / truth.grid.spacing_mm[2] < 2
    assert not panel.state.stale


def test_every_control_has_a_tooltip(desktop):
    panel = panel_with_result(desktop)
    kinds = (
        "QPushButton",
        "QToolButton",
        "QDoubleSpinBox",
        "QCheckBox",
        "qMRMLNodeComboBox",
        "ctkSliderWidget",
    )
    controls = [each for each in vars(panel.ui).values() if each.className() in (*kinds, "QComboBox")]
    assert len(controls) > 25
    assert [each.name for each in controls if not each.toolTip] == []
    assert [each.name for each in controls if not each.enabled and "\n\n" not in each.toolTip] == []


def test_plots_of_pressure_and_pathlines_from_a_plane(desktop):
    panel = panel_with_result(desktop)
    ui, result, known = panel.ui, panel.state.result, expected()
    for box, choice in ((ui.curveBox, "between"), (ui.placeBox, "sinuses"), (ui.secondPlaceBox, "arch")):
        desktop.choose(box, choice)
    drop = known.pressure_drop("sinuses", "arch")
    assert np.array_equal(panel.curves.curve.values, drop.drop_mmhg)
    assert f"peak {drop.peak_drop_mmhg:.1f} mmHg" in ui.probeLabel.text
    desktop.choose(ui.curveBox, "plane view")
    assert panel.curves.view and not ui.secondPlaceBox.visible and not ui.methodLabel.visible

    desktop.choose(ui.linesBox, "mid_ascending")
    finish(desktop, panel)
    assert visible_models() == {result.model, result.film("pathlines")}
    trails = known.trails("mid_ascending")[known.systolic_frame]
    assert slicer.util.arrayFromModelPoints(result.film("pathlines")) == pytest.approx(
        trails.points, abs=0.01
    )
    desktop.choose(ui.linesBox, "none")
    assert visible_models() == {result.model}
