"""What only the real desktop can show, one check to each kind of fault."""

import gc
import gzip
import json
import re
import struct
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import qt
import SimpleITK
import slicer

import steps
import user
from aortaflow.core.threads import thread_controls
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.scene.exams import exam_of
from AortaFlowSegLib.scene.sequences import browser_of

LAYOUTS = slicer.vtkMRMLLayoutNode


async def check_slicers_own_readers_keep_their_files():
    readers = slicer.app.coreIOManager()
    for name, kind in (("a.mrb", "SceneFile"), ("a.stl", "ModelFile"), ("a.obj", "ModelFile")):
        (user.SCRATCH / name).touch()
        assert readers.fileType(str(user.SCRATCH / name)) == kind, name


async def check_typed_numbers_arrive_whole():
    panel = await steps.open_exam(steps.patient())
    await steps.segment(panel)
    controls = panel.segmenting.controls
    for name, text in (("grow_mm", "1.5"), ("curvature_weight", "0.35"), ("delta_cm_s", "25")):
        await user.type_into(controls[name].findChild("QDoubleSpinBox"), text)
        await user.finish()
        assert getattr(panel.settings.read(SegmentationParameters), name) == float(text)
    await user.type_into(panel.ui.frameSlider.findChild("QDoubleSpinBox"), "11")
    await user.finish()
    assert browser_of(panel.flow).GetSelectedItemNumber() == 11


async def check_rows_keep_their_height_and_the_panel_its_width():
    await steps.computed(steps.patient())
    dock = slicer.util.mainWindow().findChild("QDockWidget", "PanelDockWidget")
    for name in ("AortaFlowSeg", "AortaFlowWSS") * 2:
        await user.open_module("Data")
        panel = await user.open_module(name)
        for section in slicer.util.findChildren(panel.form, className="ctkCollapsibleButton"):
            was_folded, section.collapsed = section.collapsed, False
            await user.pause()
            assert dock.minimumSizeHint.width() <= 440, f"{name} needs {dock.minimumSizeHint.width()} pixels"
            assert not (squashed := _squashed(panel.form)), f"{squashed} with {section.name} open"
            section.collapsed = was_folded


def _squashed(form):
    def needed(widget):
        wraps = widget.inherits("QLabel") and widget.wordWrap
        return widget.heightForWidth(widget.width) if wraps else widget.minimumSizeHint.height()

    kinds = ("QLabel", "QPushButton", "QComboBox")
    shown = [each for kind in kinds for each in form.findChildren(kind) if each.visible]
    return [
        each.name
        for each in shown
        if each.height < min(needed(each), each.maximumHeight) and each.name != "plotLabel"
    ]


async def check_a_legend_reaches_a_view_that_is_made_later():
    panel = await steps.computed(steps.patient())
    await user.open_module("Data")
    slicer.app.layoutManager().setLayout(LAYOUTS.SlicerLayoutTriple3DEndoscopyView)
    await user.pause(1000)
    assert len((await steps.drawn(panel.state.result.model, user.three_d_view(2)))[1]) > 500


async def check_closing_the_scene_leaves_no_temporary_file():
    def arrays():
        return list(Path(tempfile.gettempdir()).glob("aortaflow-*.array"))

    gc.collect()
    gc.disable()  # a collection might come only hours later
    try:
        await steps.computed(steps.patient("demo"))
        assert arrays()
        await steps.close_scene()
        await user.finish()
        assert not arrays()
    finally:
        gc.enable()


async def check_the_console_keeps_to_one_blas_thread():
    from AortaFlowSeg import AortaFlowSegLogic

    def threads():
        return [get() for get, _ in thread_controls()]

    scene, before, seen = slicer.mrmlScene, threads(), set()
    tag = scene.AddObserver(scene.NodeAddedEvent, lambda *event: seen.update(threads()))
    logic = AortaFlowSegLogic()
    logic.segment(logic.load(steps.patient() / "exam"), method="level-set")
    scene.RemoveObserver(tag)
    assert seen == {1}
    assert threads() == before


async def check_a_dragged_slider_shows_the_grown_wall():
    panel = await steps.open_exam(steps.patient())
    await steps.segment(panel)
    stored_ml, grow = panel.contour.shown().volume_ml, panel.segmenting.controls["grow_mm"]
    await user.hold_slider(grow, 0.9)
    first = await user.until(lambda: panel.contour.preview, "for an outline", 10)
    await user.release()
    await user.finish()
    assert first.volume_ml > 1.2 * stored_ml
    assert abs(first.volume_ml / panel.contour.preview.volume_ml - 1) < 0.15
    assert user.in_view(panel.ui.applyButton)


async def check_a_name_without_a_suffix_gets_the_chosen_one():
    panel = await steps.open_exam(steps.patient())
    await steps.segment(panel)
    for extension in (None, ".nii.gz"):
        await user.click(panel.ui.exportButton)
        await user.give_path(user.SCRATCH / "contour", extension=extension)
        await user.finish()
        written = read_mask(user.SCRATCH / f"contour{extension or '.seg.nrrd'}")
        assert np.count_nonzero(written.voxels) == np.count_nonzero(panel.contour.shown().voxels)


async def check_the_sequence_toolbar_plays_the_new_exam():
    slicer.modules.sequences.toolBarVisible = False
    for _ in range(2):
        panel = await steps.open_exam(steps.patient())
        toolbar = slicer.modules.sequences.toolBar()
        assert toolbar.visible and toolbar.activeBrowserNode() is browser_of(panel.flow)


async def check_the_console_recipes_run():
    folder = steps.patient()
    for name, target in (("patient01", "exam"), ("manual.seg.nrrd", "truth.seg.nrrd")):
        (user.SCRATCH / name).symlink_to(folder / target)
    page = (Path(__file__).resolve().parents[2] / "docs" / "console.md").read_text(encoding="utf-8")
    names = {"slicer": slicer}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["result"].regions["ascending"].dice > 0.8
    assert (user.SCRATCH / "results" / "wall.vtp").exists()


async def check_dropped_images_bring_their_sidecars():
    exam, folder = read_exam(steps.patient() / "exam"), user.SCRATCH / "converted"
    folder.mkdir()
    phases = (np.moveaxis(exam.velocity, -1, 0) / 2500 * 2048 + 2048).clip(0, 4095)
    for number, (values, name) in enumerate(
        zip((exam.magnitude, *phases), ("", "rl", "ap", "in"), strict=True)
    ):
        image = SimpleITK.GetImageFromArray(values.astype(np.int16), isVector=False)
        image.SetSpacing([*exam.grid.spacing_mm[::-1].tolist(), 0.07])
        SimpleITK.WriteImage(image, str(user.SCRATCH / "series.nii"))
        content = bytearray((user.SCRATCH / "series.nii").read_bytes())
        struct.pack_into("<2f", content, 112, *((2, -4096) if name else (1, 0)))  # Siemens' rescaling
        (folder / f"series{number}.nii.gz").write_bytes(gzip.compress(content))
        sidecar = {
            "Manufacturer": "Siemens",
            "SeriesNumber": number + 1,
            "SequenceName": f"fl3d1_v250{name}" if name else "fl3d1r3",
            "ImageType": ["ORIGINAL", "PRIMARY", "P" if name else "M"],
        }
        (folder / f"series{number}.json").write_text(json.dumps(sidecar))
    await user.drop(*folder.glob("*.nii.gz"))
    await user.dialog("QInputDialog")
    await user.press("Return")
    await user.until(lambda: slicer.util.selectedModule() == "AortaFlowSeg", "for the module", 20)
    await user.finish()
    assert user.panel().flow, user.panel().ui.questionLabel.text
    assert list(exam_of(user.panel().flow).venc_mm_s) == [2500] * 3


async def check_the_users_layout_comes_back():
    manager, probe = (
        slicer.app.layoutManager(),
        slicer.util.mainWindow().findChild("QWidget", "DataProbeCollapsibleWidget"),
    )
    manager.setLayout(LAYOUTS.SlicerLayoutSideBySideView)
    panel = await steps.computed(steps.patient())
    view, arch = user.three_d_view(), manager.sliceWidget("Yellow")
    assert view.width > 0.55 * manager.viewport().width and arch.visible
    wall, _ = await steps.drawn(panel.state.result.model, view)
    assert np.ptp(wall[:, 0]) > 0.7 * view.height, "The aorta is small"
    line = panel.state.result.analysis.anatomy
    axes = slicer.util.arrayFromVTKMatrix(arch.mrmlSliceNode().GetSliceToRAS())[:3]
    for station in (line.apex_mm - 40, line.apex_mm, line.apex_mm + 40):
        assert abs((line.centreline.at(station)[0] - axes[:, 3]) @ axes[:, 2]) < 10, (
            "The slice misses the arch"
        )

    await user.open_module("Data")
    assert (manager.layout, probe.collapsed) == (LAYOUTS.SlicerLayoutSideBySideView, False)


async def check_no_map_has_its_legend_over_the_wall():
    folder = steps.patient()
    panel = await steps.computed(folder)
    await steps.compute_with_truth(panel, folder)
    await user.click(panel.ui.sideBox)
    await user.finish()
    for row in range(panel.ui.mapBox.count):
        await user.choose(panel.ui.mapBox, panel.ui.mapBox.itemData(row))
        await user.finish()
        await steps.assert_legend_beside(panel.state.result.model, user.three_d_view())


async def check_the_scene_has_one_tidy_folder_per_exam():
    folder = steps.patient()
    panel = await steps.computed(folder)
    await steps.compute_with_truth(panel, folder)
    await user.click(panel.ui.computeButton)
    await user.finish()
    await user.open_module("Data")
    tree = slicer.modules.data.widgetRepresentation().findChild("qMRMLSubjectHierarchyTreeView")
    tree = tree.sortFilterProxyModel()
    scene = tree.index(0, 0)
    assert tree.rowCount(scene) == 1
    exam = tree.index(0, 0, scene)
    names = [tree.index(row, 0, exam).data() for row in range(tree.rowCount(exam))]
    parts = ("velocity frame", "magnitude", "aorta", "truth", "regions", "WSS", "truth WSS")
    assert Counter(names) == Counter(f"Simulated {part}" for part in parts), names


async def check_a_moving_contour_can_be_deleted_and_so_can_its_folder():
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    panel = await steps.open_exam(steps.patient())
    for whole_folder in (False, True):
        await steps.segment(panel)
        panel.settings.write({"all_frames": True})
        panel.contour.segment()
        await user.finish()
        (node,) = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        item = hierarchy.GetItemByDataNode(node)
        hierarchy.RemoveItem(hierarchy.GetItemParent(item) if whole_folder else item)
        await user.pause(500)
        await user.finish()
        assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        assert len(slicer.util.getNodesByClass("vtkMRMLSequenceNode")) == (0 if whole_folder else 2)


async def check_a_saved_map_reopens_large_in_another_module():
    panel = await steps.computed(steps.patient())
    name = panel.state.result.model.GetName()
    await steps.save_scene(user.SCRATCH / "elsewhere.mrb")
    await user.open_module("Data")
    await steps.close_scene()
    await steps.drop_scene(user.SCRATCH / "elsewhere.mrb")
    await user.pause(1000)
    view = user.three_d_view()
    assert slicer.util.mainWindow().width <= 1366
    wall, _ = await steps.drawn(slicer.util.getNode(name), view)
    assert np.ptp(wall[:, 0]) > 0.6 * view.height > 250


async def check_the_segment_editor_leads_back():
    panel = await steps.open_exam(steps.patient())
    await steps.segment(panel)
    await user.click(panel.ui.editorButton)
    await user.until(lambda: panel.leaving.back_button, "for Segment Editor")
    await user.pause(500)
    await user.click(panel.leaving.back_button)
    await user.finish()
    assert slicer.util.selectedModule() == "AortaFlowSeg"


async def check_the_self_test_passes():
    done = []
    qt.QTimer.singleShot(0, lambda: done.append(slicer.selfTests["AortaFlowWSS"]()))
    await user.until(lambda: done, "for the self-test")
