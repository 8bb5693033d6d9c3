"""Both modules together: from files to figures by the panels, the console and the command."""

import json
import re

import numpy as np
import pytest
import slicer

from aortaflow.io.masks import write_mask
from aortaflow.io.sequences import write_sequences
from support.command import aortaflow
from support.panels import finish, small, still_truth, stored_mask
from support.shared import EXAMS, ROOT, exam_path, facts, needs_shared, truth_path
from support.wss_panels import colouring, compute, figures, table_on_screen, visible_models


@pytest.fixture
def patient(tmp_path):
    write_sequences(small().exam, tmp_path / "patient01")
    write_mask(still_truth(), tmp_path / "manual.seg.nrrd")
    return tmp_path / "patient01"


def open_and_segment(desktop, path):
    panel = desktop.open("AortaFlowSeg").panel
    desktop.click(panel.ui.openFolderButton if path.is_dir() else panel.ui.openFileButton, path)
    finish(desktop, panel)
    desktop.choose(panel.segmenting.controls["method"], "level-set")
    desktop.click(panel.ui.segmentButton)
    finish(desktop, panel)
    return panel


def go_on(desktop, segmenting):
    desktop.click(segmenting.ui.continueButton)
    finish(desktop, segmenting)
    assert desktop.module == "AortaFlowWSS"
    panel = desktop.open("AortaFlowWSS").panel
    finish(desktop, panel)
    return panel


def test_open_segment_edit_compute_save_close_and_reopen(desktop, patient, tmp_path):
    segmenting = open_and_segment(desktop, patient)
    automatic = stored_mask(segmenting)
    desktop.click(segmenting.ui.editorButton)
    finish(desktop, segmenting)
    lowest = automatic.grid.to_ras(np.argwhere(automatic.voxels))
    vars(desktop.open("SegmentEditor").editor)["_object"].erase(lowest[lowest[:, 2].argmin()].tolist(), 25.0)
    desktop.click(segmenting.leaving.back_button)
    finish(desktop, segmenting)
    panel = go_on(desktop, segmenting)
    assert panel.state.result.analysis.mask.volume_ml < automatic.volume_ml
    assert "edited by hand" in panel.ui.notesLabel.text
    before, cells = figures(panel.state.result.regions), table_on_screen(panel)
    colours = colouring(panel.state.result.model)

    desktop.save_close_and_reopen(tmp_path / "scene.mrb")
    finish(desktop, panel)
    assert not panel.state.stale
    assert (figures(panel.state.result.regions), table_on_screen(panel)) == (before, cells)
    assert colouring(panel.state.result.model) == colours
    assert figures(compute(desktop, panel).regions) == pytest.approx(before, rel=1e-3, abs=1e-3)

    record = panel.state.result.record
    desktop.open("AortaFlowSeg")
    finish(desktop, segmenting)
    assert go_on(desktop, segmenting).state.result.record is record
    assert visible_models() == {panel.state.result.model}


def test_panel_console_and_command_give_equal_figures(desktop, patient, tmp_path):
    from AortaFlowSeg import AortaFlowSegLogic
    from AortaFlowWSS import AortaFlowWSSLogic

    truth = tmp_path / "manual.seg.nrrd"
    aortaflow(
        "analyse",
        patient,
        "--method",
        "level-set",
        "--truth",
        truth,
        "--no-report",
        "--out",
        tmp_path / "out",
    )
    command = figures(json.loads((tmp_path / "out" / "results.json").read_text())["regions"])
    assert len(command) > 80

    panel = go_on(desktop, open_and_segment(desktop, patient))
    desktop.click(panel.ui.truthFileButton, [truth])
    finish(desktop, panel)
    assert figures(compute(desktop, panel).regions) == pytest.approx(command, rel=1e-4, abs=1e-4)

    desktop.scene.Clear()
    seg = AortaFlowSegLogic()
    flow = seg.load(patient)
    manual = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(truth))
    result = AortaFlowWSSLogic().compute(flow, seg.segment(flow, method="level-set"), truth=manual)
    assert figures(result.regions) == pytest.approx(command, rel=1e-4, abs=1e-4)
    assert (
        result.table.GetTable().GetColumnByName("wss_mean_pa").GetValue(1)
        == result.regions["ascending"].wss_mean_pa
    )
    finish(desktop, panel)
    assert panel.state.result.record is result.record
    assert not panel.state.stale


def test_the_console_recipes_run(desktop, patient, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "console.md").read_text("utf-8"), re.DOTALL)
    assert len(blocks) > 5
    names = {"slicer": slicer}
    for block in blocks:
        exec(block, names)
    desktop.settle()
    assert names["result"].regions["ascending"].dice > 0.8
    assert names["result"].model.GetScene() is desktop.scene
    assert (tmp_path / "results" / "wall.vtp").exists()


def test_the_self_test_passes(desktop):
    from AortaFlowWSS import AortaFlowWSSTest

    AortaFlowWSSTest().runTest()
    desktop.settle()
    assert len(visible_models()) == 1


def test_the_panel_is_made_without_a_window(desktop):
    desktop.application.has_window, before = False, desktop.node_ids()
    panel = slicer.util.getModuleWidget("AortaFlowWSS").panel
    finish(desktop, panel)
    assert "Open an exam" in panel.ui.computeButton.toolTip
    assert desktop.node_ids() == before


@needs_shared
@pytest.mark.parametrize("name", EXAMS)
def test_a_shared_exam_goes_from_its_files_to_a_compared_wall(desktop, name):
    panel = go_on(desktop, open_and_segment(desktop, exam_path(name)))
    desktop.click(panel.ui.truthFileButton, [truth_path(name)])
    finish(desktop, panel)
    result = compute(desktop, panel)
    assert result.analysis.systolic_frame == facts(name)["systolic_frame"]
    assert result.regions["whole"].dice >= 0.86
    assert visible_models() == {result.model}
    assert colouring(result.model)[::2] == ("WSS", "WSS (Pa)")
    assert ("Descending", "Net flow (ml)") in table_on_screen(panel)
