"""The ways in which an exam reaches the AortaFlowSeg panel."""

import os
import tempfile
from dataclasses import replace

import numpy as np
import pytest
import slicer

from aortaflow.io.sequences import write_sequences
from aortaflow.jobs import child
from aortaflow.jobs.job import Job
from aortaflow.jobs.piecework import Piecework
from AortaFlowSegLib.scene.exams import add_exam, exam_of
from AortaFlowSegLib.scene.preparations import Preparation
from support import dicom_writers, research_writers, volume_writers
from support.panels import finish, panel_with_exam, small
from support.scan import make_scan

LPS_CM_TO_RAS_MM = np.array([-10, -10, 10])


@pytest.fixture
def panel(desktop):
    return desktop.open("AortaFlowSeg").panel


def test_before_an_exam_each_control_says_what_it_does_and_why_it_is_disabled(desktop, panel):
    kinds = ("QPushButton", "QCheckBox", "QComboBox", "QLineEdit", "ctkSliderWidget", "qMRMLNodeComboBox")
    controls = [each for each in vars(panel.ui).values() if each.className() in kinds]
    assert len(controls) > 20
    assert [each.name for each in controls if not each.toolTip and not each.name.startswith("qt_")] == []
    for button in (panel.ui.segmentButton, panel.ui.editorButton, panel.ui.exportButton):
        assert not button.enabled
        assert button.toolTip.endswith("Open an exam first.")
    assert not slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")


def test_the_panel_is_built_without_a_main_window(desktop):
    desktop.application.has_window = False
    panel = slicer.util.getModuleWidget("AortaFlowSeg").panel
    desktop.settle()
    assert not panel.ui.segmentButton.enabled


def test_a_folder_with_no_exam_gets_one_message_and_changes_nothing(desktop, panel, tmp_path):
    before = desktop.node_ids()
    desktop.click(panel.ui.openFolderButton, tmp_path)
    finish(desktop, panel)
    assert "no 4D flow exam" in desktop.messages.pop()
    assert desktop.node_ids() == before


def test_the_form_asks_for_what_the_files_lack(desktop, panel, tmp_path):
    scan = make_scan(tilt=(0, 0, 0))
    volume_writers.plain(scan, tmp_path, names=("a", "b", "c", "d"))
    form = panel.opening.questions
    desktop.click(panel.ui.openFolderButton, tmp_path)
    finish(desktop, panel)
    assert "--" not in panel.ui.questionLabel.text
    desktop.click(panel.ui.answerButton)
    assert desktop.messages.pop() == "Fill in every field."
    for answers in ("abcd", ["cm/s"]):
        for field, answer in zip(form.fields, answers, strict=True):
            desktop.choose(field, answer)
        desktop.click(panel.ui.answerButton)
        desktop.wait(lambda: panel.flow or panel.idle)
    panel.runner.cancel()
    assert not panel.ui.questionBox.visible
    assert np.allclose(exam_of(panel.flow).velocity, scan.velocity * LPS_CM_TO_RAS_MM, atol=0.01)


def test_a_step_runs_in_the_process_that_stood_by_and_leaves_another(desktop):
    panel = panel_with_exam(desktop)
    (waiting,) = child._waiting
    desktop.click(panel.ui.segmentButton)
    assert panel.runner._job._child is waiting
    finish(desktop, panel)
    (following,) = child._waiting
    assert following.running
    panel.cleanup()
    assert not following.running
    assert not following.folder.exists()


def test_the_angiogram_is_computed_once_for_all_frames_and_the_speed_follows_them(desktop):
    panel = panel_with_exam(desktop)
    exam = Preparation.of(panel.flow).cached.exam

    def shown():
        red = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceCompositeNodeRed")
        return slicer.util.arrayFromVolume(slicer.mrmlScene.GetNodeByID(red.GetBackgroundVolumeID()))

    desktop.choose(panel.ui.backgroundBox, "angiogram")
    finish(desktop, panel)
    speeds = np.linalg.norm(exam.velocity, axis=-1)
    np.testing.assert_allclose(shown(), np.mean(exam.magnitude * speeds**0.4, axis=0), rtol=1e-4)
    desktop.drag(panel.ui.frameSlider, 7)
    assert panel.idle
    desktop.choose(panel.ui.backgroundBox, "speed")
    desktop.drag(panel.ui.frameSlider, 1)
    np.testing.assert_allclose(shown(), speeds[1] / 10, rtol=1e-5)


def test_a_missing_rr_can_be_typed_later(desktop):
    panel = panel_with_exam(desktop, replace(small().exam, rr_ms=None))
    assert not panel.ui.vencArea.visible
    desktop.type(panel.opening.facts["rr_ms"], "quick")
    assert "not a number" in desktop.messages.pop()
    desktop.type(panel.opening.facts["rr_ms"], "850,5")
    finish(desktop, panel)
    assert Preparation.of(panel.flow).cached.exam.rr_ms == 850.5


def test_a_dropped_folder_opens_on_its_systolic_frame(desktop, tmp_path):
    folder = tmp_path / "Müller 心"
    write_sequences(small().exam, folder)
    (tmp_path / "notes.txt").touch()
    assert not desktop.drop("AortaFlowSeg", tmp_path / "notes.txt")
    assert desktop.drop("AortaFlowSeg", folder)
    panel = slicer.util.getModuleWidget(desktop.module).panel
    finish(desktop, panel)
    assert panel.flow.GetName() == "Müller 心 velocity"
    assert panel.ui.frameSlider.value == small().facts["systolic_frame"]
    background = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceCompositeNodeRed").GetNodeReference(
        "backgroundVolume"
    )
    assert np.array_equal(
        slicer.util.arrayFromVolume(background), small().exam.magnitude[small().truth.frame]
    )
    axial = slicer.util.arrayFromVTKMatrix(desktop.scene.GetNodeByID("vtkMRMLSliceNodeRed").GetSliceToRAS())
    ascending = Preparation.of(panel.flow).cached.ascending_point
    assert abs((ascending - axial[:3, 3]) @ axial[:3, 2]) < 0.01


def test_loose_images_are_taken_only_when_there_are_enough(desktop, tmp_path):
    scan = make_scan()
    paths = dicom_writers.save(dicom_writers.siemens(scan), tmp_path)
    paths = [path.rename(tmp_path / f"{number}.IMA") for number, path in enumerate(paths)]
    assert not desktop.drop("AortaFlowSeg", *paths[:3])
    assert desktop.drop("AortaFlowSeg", *paths)
    panel = slicer.util.getModuleWidget(desktop.module).panel
    desktop.wait(lambda: panel.flow or panel.idle)
    assert np.allclose(exam_of(panel.flow).velocity, scan.velocity * LPS_CM_TO_RAS_MM, atol=1)


def test_the_dicom_browser_ticks_one_loadable_for_four_series(desktop, tmp_path):
    from host import dicom_browser

    scan = make_scan()
    paths = dicom_writers.save(dicom_writers.siemens(scan), tmp_path)
    series = [[str(path) for path in paths if path.parent == folder] for folder in sorted(tmp_path.iterdir())]
    assert [plugin for plugin, _ in dicom_browser.ticked(series[:1])] == [None]
    ((_, loadable),) = dicom_browser.ticked(series)
    assert len(loadable.files) == len(paths)
    assert "Doe" not in loadable.name
    (flow,) = {plugin.load(loadable) for plugin, loadable in dicom_browser.examine(series)}
    assert np.allclose(exam_of(flow).velocity, scan.velocity * LPS_CM_TO_RAS_MM, atol=1)
    panel = desktop.open("AortaFlowSeg").panel
    finish(desktop, panel)
    assert "Doe" in panel.ui.examSummary.text


def test_the_panel_comes_to_rest_with_its_plot_folded_away(desktop):
    panel = panel_with_exam(desktop)
    panel.ui.frameSection.collapsed = True
    panel.refresh_soon()
    desktop.wait(lambda: panel.idle, seconds=20)
    assert not panel.ui.frameArea.visible
    panel.ui.frameSection.collapsed = False
    assert panel.ui.frameArea.visible
    assert not panel.ui.questionBox.visible


def test_a_scene_saved_with_an_overlay_reopens_without_its_item(desktop, tmp_path):
    panel = panel_with_exam(desktop)
    desktop.click(panel.ui.staticBox)
    assert slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByName("Static tissue")
    assert desktop.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    finish(desktop, panel)
    desktop.click(panel.ui.staticBox)
    assert desktop.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    finish(desktop, panel)
    assert not slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByName("Static tissue")


def test_sample_data_simulates_an_exam_with_its_truth(desktop):
    from host.services import sample_sources

    source = sample_sources["SimulatedAorta"]
    source.customDownloader(source)
    panel = slicer.util.getModuleWidget(desktop.module).panel
    desktop.wait(lambda: panel.flow or panel.idle)
    assert exam_of(panel.flow).format == "simulated"
    assert slicer.mrmlScene.GetFirstNodeByName("Simulated aorta truth")


@pytest.mark.parametrize("stop", ["cancel", "close", "delete", "unload"])
@pytest.mark.parametrize("kind", [Piecework, Job])
def test_stopping_mid_run_leaves_no_process_file_or_node(desktop, panel, tmp_path, monkeypatch, stop, kind):
    monkeypatch.setattr("aortaflow.jobs.piecework.TURN_S", 0)
    child.dismiss()  # its folder is elsewhere
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    flow = add_exam(small().exam, "Small")
    desktop.choose(panel.ui.flowSelector, flow)
    desktop.wait(lambda: isinstance(panel.runner._job, kind))
    job, before = panel.runner._job, desktop.node_ids()
    assert job.running
    {
        "cancel": panel.runner.cancel_button.click,
        "close": desktop.scene.Clear,
        "delete": lambda: desktop.scene.RemoveNode(flow),
        "unload": panel.cleanup,
    }[stop]()
    finish(desktop, panel)
    assert not job.running
    assert not list(tmp_path.iterdir())
    assert desktop.node_ids() == before if stop in ("cancel", "unload") else desktop.node_ids() < before
    if stop == "unload":
        flow.Modified()
        desktop.scene.Clear()
        assert panel.idle


def test_a_dropped_hdf5_file_offers_h5py_and_asks_how_it_lies(desktop, panel, tmp_path, monkeypatch):
    from host import services

    path = research_writers.flownet_of(small().exam, tmp_path / "a.h5", "SPL")
    # The first process to look for it finds no h5py.
    absent = "import os; os.remove(__file__); raise ModuleNotFoundError(name='h5py')"
    (tmp_path / "h5py.py").write_text(absent)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    child.dismiss()
    services.missing_packages.add("h5py")
    assert desktop.drop("AortaFlowSeg", path)
    desktop.answers.append(True)
    desktop.wait(lambda: panel.ui.questionBox.visible)
    assert desktop.messages.pop().startswith("Reading HDF5 needs h5py")
    assert services.installations == ["h5py>=3.11"]
    desktop.choose(panel.opening.questions.fields[0], "SPL")
    first = panel.flow
    desktop.click(panel.ui.answerButton)
    desktop.wait(lambda: panel.flow not in (first, None))
    panel.runner.cancel()
    assert desktop.scene.GetNumberOfNodesByClass("vtkMRMLSequenceNode") == 2
    assert exam_of(panel.flow).grid.steps[0].argmax() == 2


def test_a_pydicom_that_downloads_is_never_imported_unasked(desktop, panel, tmp_path):
    from host import services

    services.missing_packages.add("pydicom")
    desktop.click(panel.ui.openFolderButton, tmp_path, False)
    assert desktop.messages.pop() == "AortaFlow cannot run without pydicom>=3.0.1."
    assert "Download and install" in desktop.messages.pop()
    assert not panel.runner.busy


def test_the_scene_keeps_the_acquired_resolution_and_disputed_signs(desktop):
    facts = {
        "acquired_spacing_mm": np.array([9.0, 8, 7]),
        "acquired_frames": 5.5,
        "disputed_signs": "Unsure.",
    }
    back = exam_of(add_exam(replace(small().exam, **facts), "Small"))
    np.testing.assert_equal({name: getattr(back, name) for name in facts}, facts)
