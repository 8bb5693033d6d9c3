"""Segmenting and correcting in the AortaFlowSeg panel, by its own controls."""

import numpy as np
import pydicom
import pytest
import slicer

from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.results.agreement import dice
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.recipes import markups_of
from AortaFlowSegLib.scene.vessels import vessels_node
from support.panels import (
    deepest_point,
    finish,
    panel_with_exam,
    segmented_panel,
    small,
    stored_mask,
    stored_node,
)
from support.shared import exam_path, facts, needs_shared, truth_path


def on_screen():
    """The visible segmentations, but for the vessels around an aorta."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    around = [vessels_node(each) for each in nodes]
    return [each for each in nodes if each.GetDisplayVisibility() and each not in around]


def shown_mask():
    (node,) = on_screen()
    return mask_of(node)


def holds(mask, point):
    return bool(mask.voxels[tuple(np.round(mask.grid.to_index(np.array(point))).astype(int))])


def test_sliders_redraw_live_and_apply_stores_what_is_shown(desktop, tmp_path):
    panel = segmented_panel(desktop)
    controls, node, first = panel.segmenting.controls, stored_node(panel), stored_mask(panel)
    expected = segment(prepare(small().exam), SegmentationParameters(method="level-set"))
    assert np.array_equal(first.voxels, expected.voxels)
    assert controls["delta_cm_s"].value == pytest.approx(panel.contour.draft.automatic["delta_cm_s"], abs=0.5)

    volumes = []

    def watch():
        desktop.wait(lambda: not panel.contour.sketching)
        volumes.append(shown_mask().volume_ml)

    desktop.drag(controls["delta_cm_s"], 20, 70, watch=watch)
    assert not panel.runner.busy
    assert volumes[1] < volumes[0]
    assert not controls.automatic["delta_cm_s"].checked
    assert np.array_equal(stored_mask(panel).voxels, first.voxels)
    desktop.click(panel.ui.discardButton)
    assert on_screen() == [node]
    assert controls.automatic["delta_cm_s"].checked

    desktop.drag(controls["grow_mm"], 3, watch=watch)
    finish(desktop, panel)
    shown = shown_mask()
    assert volumes[-1] == pytest.approx(shown.volume_ml, rel=0.15)
    desktop.click(panel.ui.applyButton)
    assert on_screen() == [node]
    assert np.array_equal(stored_mask(panel).voxels, shown.voxels)
    assert shown.volume_ml > 1.2 * first.volume_ml

    desktop.click(panel.ui.exportButton, (tmp_path / "aorta", ".nii.gz"))
    finish(desktop, panel)
    desktop.click(panel.ui.exportButton, (tmp_path / "aorta", ".nii.gz"), False)
    assert "Replace it?" in desktop.messages.pop()
    assert not panel.runner.busy
    assert np.array_equal(read_mask(tmp_path / "aorta.nii.gz").on(shown.grid).voxels, shown.voxels)

    desktop.save_close_and_reopen(tmp_path / "scene.mrb")
    finish(desktop, panel)
    assert on_screen() == [stored_node(panel)]
    assert stored_mask(panel).volume_ml == pytest.approx(shown.volume_ml)
    assert (controls["method"].currentData, controls["grow_mm"].value) == ("level-set", 3)
    assert panel.ui.contourStatus.text == f"Level set, frame {first.frame}, automatic."
    assert not panel.ui.staleLabel.visible


def test_a_typed_number_arrives_whole_and_is_applied_before_its_clean_up_ends(desktop):
    panel = segmented_panel(desktop)
    desktop.type(panel.segmenting.controls["grow_mm"], "1.5")
    assert not panel.idle
    desktop.click(panel.ui.editorButton)
    finish(desktop, panel)
    expected = segment(prepare(small().exam), SegmentationParameters(method="level-set", grow_mm=1.5))
    assert np.array_equal(stored_mask(panel).voxels, expected.voxels)
    assert desktop.module == "SegmentEditor"


def test_hand_edits_are_never_overwritten_and_changed_inputs_are_marked(desktop):
    panel = segmented_panel(desktop)
    edited, spot = stored_node(panel), deepest_point(stored_mask(panel))
    desktop.click(panel.ui.editorButton)
    desktop.reach(slicer.util.getModuleWidget(desktop.module).editor).erase(spot, 8.0)
    desktop.click(panel.leaving.back_button)
    assert desktop.module == "AortaFlowSeg"
    assert "edited by hand" in panel.ui.contourStatus.text

    desktop.drag(panel.ui.frameSlider, small().truth.frame + 1)
    assert "Out of date" in panel.ui.staleLabel.text
    desktop.click(panel.ui.segmentButton)
    finish(desktop, panel)
    assert not panel.ui.staleLabel.visible
    assert stored_mask(panel).frame == small().truth.frame + 1
    assert on_screen() == [stored_node(panel)] != [edited]
    assert not holds(mask_of(edited), spot)

    desktop.choose(panel.ui.segmentationSelector, edited)
    assert on_screen() == [edited]
    assert not panel.ui.staleLabel.visible
    desktop.click(panel.corrections.controls["corrections"])
    finish(desktop, panel)
    assert "corrections have changed" in panel.ui.staleLabel.text
    assert np.array_equal(Preparation.of(panel.flow).cached.exam.velocity, small().exam.velocity)


def test_clicks_and_planes_change_the_contour(desktop):
    panel = segmented_panel(desktop)
    whole, known = stored_mask(panel), small().facts
    desktop.click(panel.ui.endBox)
    finish(desktop, panel)
    plane = markups_of(panel.flow)["end"]
    plane.SetCenterWorld(known["descending_ras_mm"])
    plane.SetNormalWorld(known["descending_normal"])
    finish(desktop, panel)
    before, beyond = (
        np.add(known["descending_ras_mm"], np.multiply(known["descending_normal"], mm)) for mm in (-9, 9)
    )
    assert holds(whole, beyond)
    assert holds(shown_mask(), before)
    assert not holds(shown_mask(), beyond)
    desktop.click(panel.ui.endBox)
    finish(desktop, panel)
    assert on_screen() == [stored_node(panel)]

    desktop.click(panel.ui.removeButton)
    assert panel.ui.removeButton.checked
    desktop.click_in_view(beyond)
    finish(desktop, panel)
    assert not panel.ui.removeButton.checked
    assert not holds(shown_mask(), beyond)
    desktop.click(panel.ui.discardButton)
    finish(desktop, panel)
    assert markups_of(panel.flow)["remove"] is None


def test_two_patients_never_mix(desktop):
    panel = segmented_panel(desktop)
    first, contour = panel.flow, stored_node(panel)
    desktop.click(panel.ui.staticBox)
    assert len(on_screen()) == 2
    desktop.click(panel.ui.staticBox)
    desktop.drag(panel.segmenting.controls["grow_mm"], 2)

    panel_with_exam(desktop, small(1).exam, "Other")
    assert on_screen() == []
    assert stored_node(panel) is None
    assert panel.segmenting.controls["grow_mm"].value == 0
    desktop.choose(panel.ui.segmentationSelector, contour)
    assert "another exam" in desktop.messages.pop()
    assert panel.ui.segmentationSelector.currentNode() is None

    desktop.choose(panel.ui.flowSelector, first)
    assert on_screen() == [contour]
    assert panel.segmenting.controls["grow_mm"].value == 2


def test_the_unet_is_the_default_and_shows_beside_the_level_set(desktop):
    panel = panel_with_exam(desktop)
    desktop.click(panel.ui.segmentButton)
    finish(desktop, panel)
    mask = stored_mask(panel)
    assert mask.method == "unet"
    assert dice(mask.voxels, small().truth.voxels) > 0.8
    assert "only simulated exams" in panel.ui.noticeLabel.text
    desktop.drag(panel.segmenting.controls["threshold"], 0.95)
    assert not panel.runner.busy
    finish(desktop, panel)
    assert shown_mask().volume_ml < mask.volume_ml
    desktop.click(panel.ui.discardButton)

    desktop.click(panel.ui.compareBox)
    finish(desktop, panel)
    other = mask_of(on_screen()[1])
    assert f"{dice(mask.voxels, other.voxels):.2f}" in panel.ui.compareLabel.text
    desktop.click(panel.ui.compareBox)

    desktop.click(panel.segmenting.controls["all_frames"])
    finish(desktop, panel)
    desktop.click(panel.ui.applyButton)
    finish(desktop, panel)
    moving = stored_mask(panel).on(mask.grid)
    assert np.array_equal(moving.voxels, mask.voxels)
    assert len({frame.tobytes() for frame in moving.every_frame}) > small().exam.frames // 2
    assert on_screen() == [stored_node(panel)]


def test_onnxruntime_is_installed_only_with_consent(desktop):
    from host import services

    panel = panel_with_exam(desktop)
    services.missing_packages.add("onnxruntime")
    desktop.click(panel.ui.segmentButton, False)
    assert "level set needs no installation" in desktop.messages.pop()
    assert services.installations == []
    services.network.reachable = False
    desktop.click(panel.ui.segmentButton, True)
    assert "onnxruntime" in desktop.messages[-1] and ".whl" in desktop.messages[-1]
    assert not panel.runner.busy
    services.network.reachable = True
    desktop.click(panel.ui.segmentButton, True)
    assert panel.runner.busy
    desktop.messages.clear()


def test_the_modules_own_self_test_passes(desktop):
    slicer.selfTests["AortaFlowSeg"]()
    assert stored_mask(slicer.util.getModuleWidget("AortaFlowSeg").panel).volume_ml > 0


@needs_shared
def test_a_shared_exam_goes_from_its_zip_to_a_contour(desktop, tmp_path):
    name = "dilated-siemens"
    panel = desktop.open("AortaFlowSeg").panel
    desktop.click(panel.ui.openFileButton, exam_path(name))
    finish(desktop, panel)
    assert panel.ui.frameSlider.value == facts(name)["systolic_frame"]
    desktop.choose(panel.segmenting.controls["method"], "level-set")
    desktop.click(panel.ui.segmentButton)
    finish(desktop, panel)
    truth = read_mask(truth_path(name))
    assert dice(stored_mask(panel).on(truth.grid).voxels, truth.voxels) >= 0.86

    desktop.click(panel.ui.dicomButton, tmp_path / "aorta.dcm")
    finish(desktop, panel)
    written = pydicom.dcmread(tmp_path / "aorta.dcm")
    assert (written.Modality, written.PatientName) == ("SEG", "")
    assert np.count_nonzero(written.pixel_array) == np.count_nonzero(stored_mask(panel).voxels)
