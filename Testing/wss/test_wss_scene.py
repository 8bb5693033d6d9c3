"""Results in the scene: staleness, saving, two patients, and what must leave the scene as it was."""

import json
from dataclasses import replace

import numpy as np
import pytest
import slicer
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from aortaflow.core.errors import InputError
from aortaflow.core.exam import Identity
from aortaflow.core.grid import Grid
from aortaflow.io.masks import write_mask
from aortaflow.results.archive import archived, restored
from aortaflow.results.export import results_document
from AortaFlowSegLib.scene.segmentations import add_mask, current_segmentation
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from support.panels import deepest_point, erase, finish, still_truth
from support.wss_panels import (
    colouring,
    compute,
    exam_in_scene,
    expected,
    panel_with_contour,
    panel_with_result,
    table_on_screen,
    visible_models,
    wider,
)


def round_trip(analysis, change=lambda text: text):
    description, pieces = archived(analysis)
    return restored(change(description), np.concatenate(pieces))


def far_away(mask):
    moved = mask.grid.ijk_to_ras.copy()
    moved[:3, 3] += 2000
    return replace(mask, grid=Grid(mask.grid.shape, moved))


def test_an_archive_keeps_every_figure():
    analysis = expected(with_truth=True)
    again = round_trip(analysis)
    assert results_document(again) == results_document(analysis)
    assert np.array_equal(again.truth.surface.vectors_pa, analysis.truth.surface.vectors_pa)
    assert np.array_equal(again.streamlines(count=5).points, analysis.streamlines(count=5).points)


@given(arrays.arrays(st.sampled_from("?BhqfdD"), arrays.array_shapes(min_dims=0, min_side=0)))
def test_an_archive_keeps_any_array(array):
    """A bare analysis, with the array between two others."""
    bare = dict.fromkeys(vars(expected())) | {"findings": (np.ones(3, bool), array.T, np.arange(2.0))}
    _, again, last = round_trip(replace(expected(), **bare)).findings
    np.testing.assert_array_equal(again, array.T, strict=True)
    assert last.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"format_version": ', '"format_version": 9'),
        ('"Cycle"', '"Path"'),
        ('"rr_ms"', '"rr"'),
        ("<f4", "|O"),
    ],
)
def test_an_archive_that_is_newer_or_damaged_is_refused(old, new):
    with pytest.raises(InputError, match=r"Compute it again|newer AortaFlow"):
        round_trip(expected(), lambda text: text.replace(old, new))


def test_a_changed_input_marks_the_result_until_it_is_changed_back(desktop):
    panel = panel_with_result(desktop)
    ui, flow, model = panel.ui, panel.flow, panel.state.result.model
    contour, seg_settings = current_segmentation(flow), Settings(SEG_MODULE, flow)
    transform = desktop.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, np.eye(4) + np.eye(4, k=3))
    changes = {
        "the settings": (lambda value: desktop.drag(panel.inputs.controls["viscosity_cp"], value), 4.0, 3.2),
        "the velocity corrections": (lambda value: seg_settings.write({"unwrap": value}), False, True),
        "the exam's data": (lambda value: seg_settings.write({"rr_ms": value}), 900.0, None),
        "the ground truth": (lambda node: desktop.choose(ui.truthSelector, node), contour, None),
        "the segmentation": (contour.SetAndObserveTransformNodeID, transform.GetID(), None),
    }
    for name, (change, there, back) in changes.items():
        change(there)
        finish(desktop, panel)
        assert ui.staleLabel.text == f"Out of date. Changed since this result: {name}. Compute again."
        assert "OUT OF\nDATE" in colouring(model)[2]
        change(back)
        finish(desktop, panel)
        assert not ui.staleLabel.visible
        assert colouring(model)[2] == "WSS (Pa)"

    erase(contour, flow, deepest_point(wider()), 3.0)
    finish(desktop, panel)
    assert "the segmentation" in ui.staleLabel.text
    desktop.click(ui.exportButton, False)
    assert "out of date" in desktop.messages.pop()
    assert not panel.runner.busy


def test_a_saved_scene_reopens_with_its_result_and_exports(desktop, tmp_path):
    from host.dialogs import opened_files

    identity = Identity("Doe^Jane", "ID4711", "20260301")
    panel = panel_with_result(desktop, with_truth=True, identity=identity)
    ui = panel.ui
    desktop.choose(ui.mapBox, "WSSDifference")
    ui.highBox.value = 0.75
    desktop.click(ui.landmarksBox)
    desktop.click(ui.planeButton)
    desktop.click_in_view(deepest_point(wider()))
    desktop.choose(ui.tableBox, "flow")
    finish(desktop, panel)
    cells, colours = table_on_screen(panel), colouring(panel.state.result.model)

    desktop.save_close_and_reopen(tmp_path / "scene.mrb")
    finish(desktop, panel)
    result = panel.state.result
    assert not panel.state.stale
    assert visible_models() == {result.model}
    assert (table_on_screen(panel), colouring(result.model)) == (cells, colours)
    assert result.model.GetDisplayNode().GetColorNode().GetColorTransferFunction().GetSize() > 2
    assert result.table.GetTable().GetColumnByName("dice").GetValue(0) == pytest.approx(
        result.regions["whole"].dice, abs=1e-5
    )
    desktop.drag(ui.frameSlider, 4)
    vectors = slicer.util.arrayFromModelPointData(result.model, "WSSVector")
    assert np.array_equal(vectors, expected(with_truth=True).surface.vectors_pa[4])

    desktop.click(ui.exportButton, tmp_path / "out")
    finish(desktop, panel)
    written = json.loads((tmp_path / "out" / "results.json").read_text())
    assert written["regions"] == results_document(expected(with_truth=True))["regions"]
    assert "plane_1" in written["planes"]
    assert {"wall.vtp", "wall.stl", "regions.csv", "report.html"} < {
        p.name for p in (tmp_path / "out").iterdir()
    }
    assert not any(b"ID4711" in path.read_bytes() for path in (tmp_path / "out").iterdir())
    desktop.click(ui.exportButton, tmp_path / "out", False)
    assert "already there" in desktop.messages.pop()

    desktop.click(ui.identifyBox)
    desktop.click(ui.reportButton, tmp_path / "filed.html")
    finish(desktop, panel)
    assert "Doe Jane" in (tmp_path / "filed.html").read_text(encoding="utf-8")
    assert opened_files.pop() == str(tmp_path / "filed.html")


def test_a_result_from_a_newer_version_is_not_shown(desktop):
    from aortaflow.io.attributes import VERSION_KEY

    panel = panel_with_result(desktop)
    flow = panel.flow
    panel.state.result.record.SetAttribute(VERSION_KEY, "999")
    desktop.choose(panel.ui.flowSelector, None)
    desktop.choose(panel.ui.flowSelector, flow)
    assert "newer" in panel.ui.problemLabel.text
    assert panel.state.result is None
    assert panel.ui.computeButton.enabled


def test_two_patients_never_mix(desktop):
    panel = panel_with_result(desktop, with_truth=True, identity=Identity("A", "1", ""))
    ui, first, first_model = panel.ui, panel.flow, panel.state.result.model
    cells = table_on_screen(panel)
    desktop.click(ui.identifyBox)
    second, contour = exam_in_scene(1, "Other")
    desktop.choose(ui.flowSelector, second)
    assert (panel.state.result, visible_models()) == (None, set())
    assert (ui.contourSelector.currentNode(), ui.truthSelector.currentNode()) == (contour, None)
    assert not ui.figuresSection.visible
    assert not ui.identifyBox.checked

    desktop.choose(ui.contourSelector, current_segmentation(first))
    assert "another exam" in desktop.messages.pop()
    assert ui.contourSelector.currentNode() is contour
    desktop.choose(panel.inputs.controls["estimator"], "parabola")
    second_model = compute(desktop, panel).model
    assert visible_models() == {second_model} != {first_model}
    assert table_on_screen(panel) != cells

    desktop.choose(ui.flowSelector, first)
    assert (visible_models(), table_on_screen(panel)) == ({first_model}, cells)
    assert panel.inputs.controls["estimator"].currentData == "boundary-layer"
    desktop.scene.RemoveNode(first)
    finish(desktop, panel)
    assert (panel.flow, panel.state.result, visible_models()) == (None, None, set())


@pytest.mark.parametrize("interruption", ["cancel", "delete", "close"])
def test_an_interrupted_run_leaves_nothing(desktop, interruption):
    panel = panel_with_contour(desktop)
    contour, before = current_segmentation(panel.flow), desktop.node_ids()
    desktop.click(panel.ui.computeButton)
    assert "Wait for" in panel.ui.computeButton.toolTip
    if interruption == "cancel":
        desktop.click(panel.runner.cancel_button)
    elif interruption == "delete":
        desktop.scene.RemoveNode(contour)
    else:
        desktop.scene.Clear()
    desktop.wait(lambda: panel.idle, seconds=10)
    assert desktop.node_ids() <= before
    assert (desktop.node_ids() == before) == (interruption == "cancel")
    assert panel.state.result is None


def test_computing_again_replaces_the_result_and_deleting_its_wall_removes_it(desktop):
    panel = panel_with_result(desktop)
    count, mean_pa = len(desktop.node_ids()), panel.state.result.regions["whole"].wss_mean_pa
    desktop.drag(panel.inputs.controls["viscosity_cp"], 6.4)
    result = compute(desktop, panel)
    assert result.regions["whole"].wss_mean_pa == pytest.approx(2**0.5 * mean_pa, rel=0.1)  # a thin layer
    assert len(desktop.node_ids()) == count

    desktop.scene.RemoveNode(result.model)
    finish(desktop, panel)
    assert panel.state.result is None
    assert not [node.GetName() for node in desktop.scene.GetNodes() if "Small WSS" in (node.GetName() or "")]


def test_a_bad_mask_gets_one_message_and_changes_nothing(desktop, tmp_path):
    from AortaFlowWSS import AortaFlowWSSLogic

    panel = panel_with_result(desktop)
    ui, flow, truth = panel.ui, panel.flow, still_truth()
    empty = add_mask(replace(truth, voxels=np.zeros_like(truth.voxels)), flow)
    outside = add_mask(far_away(truth), flow)
    write_mask(far_away(truth), tmp_path / "outside.nrrd")
    before = desktop.node_ids()

    desktop.choose(ui.contourSelector, empty)
    desktop.click(ui.contourFileButton, tmp_path / "outside.nrrd")
    finish(desktop, panel)
    assert ["empty" in desktop.messages[0], "outside the image" in desktop.messages[1]] == [True, True]
    assert len(desktop.messages) == 2
    desktop.messages.clear()
    for mask, keywords, cause in (
        (empty, {}, "empty"),
        (outside, {}, "outside the image"),
        (flow, {}, "not a segmentation"),
        (outside, {"viscosity": 4}, "no parameter viscosity"),
        (outside, {"planes": [(1, 2)]}, "A plane is"),
    ):
        with pytest.raises(InputError, match=cause):
            AortaFlowWSSLogic().compute(flow, mask, **keywords)
    finish(desktop, panel)
    assert desktop.node_ids() == before
    assert not panel.state.stale
