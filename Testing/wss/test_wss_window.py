"""The window while the modules are open, and what they leave in the scene."""

import gc
import tempfile
from collections import Counter

import numpy as np
import slicer

from aortaflow.jobs import child
from AortaFlowSegLib.scene.cameras import LEGEND_SHARE
from AortaFlowSegLib.scene.sequences import browser_of
from support.panels import finish
from support.wss_panels import compute, expected, panel_with_contour, panel_with_result

LAYOUTS = slicer.vtkMRMLLayoutNode
legend_of = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode


def three_d(desktop, name):
    return desktop.application.layout_manager.views["vtkMRMLViewNode", name]


def test_the_users_layout_comes_back(desktop):
    manager, probe = slicer.app.layoutManager(), desktop.application.window.data_probe
    manager.setLayout(LAYOUTS.SlicerLayoutConventionalView)
    node = manager.layoutLogic().GetLayoutNode()
    descriptions = {number: node.GetLayoutDescription(number) for number in node.GetLayoutIndices()}
    panel = panel_with_result(desktop)
    assert slicer.modules.sequences.in_toolbar[-1] is browser_of(panel.flow)
    for module in ("AortaFlowWSS", "AortaFlowSeg"):
        desktop.open(module)
        assert node.GetCurrentLayoutDescription().count("<view ") == 2 and probe.collapsed
        assert manager.layout in descriptions, "A saved scene would have no views in another Slicer"
    desktop.open("")
    assert (manager.layout, probe.collapsed) == (LAYOUTS.SlicerLayoutConventionalView, False)
    assert descriptions == {number: node.GetLayoutDescription(number) for number in node.GetLayoutIndices()}


def test_a_layout_chosen_in_the_module_stays(desktop):
    panel, manager = panel_with_result(desktop), slicer.app.layoutManager()
    manager.setLayout(LAYOUTS.SlicerLayoutOneUp3DView)
    desktop.choose(panel.ui.mapBox, "OSI")
    desktop.open("")
    assert manager.layout == LAYOUTS.SlicerLayoutOneUp3DView


def test_the_wall_fills_its_view_but_for_the_legend_however_it_is_turned(desktop):
    panel_with_result(desktop)
    view, points = three_d(desktop, "1"), expected().surface.points
    camera = view.renderer.GetActiveCamera()
    for width, height in ((900, 500), (330, 560)):
        view.resize(width, height)
        reach = np.zeros(2)
        for _ in range(12):
            camera.Azimuth(30)
            matrix = camera.GetCompositeProjectionTransformMatrix(width / height, -1, 1)
            seen = np.column_stack([points, np.ones(len(points))]) @ slicer.util.arrayFromVTKMatrix(matrix).T
            reach = np.maximum(reach, np.abs(seen[:, :2] / seen[:, 3:]).max(axis=0))
        assert 0.8 < max(reach / (1 - 2 * LEGEND_SHARE, 1)) < 1


def test_a_legend_reaches_a_view_that_is_made_later(desktop):
    model = panel_with_result(desktop).state.result.model
    desktop.open("")
    slicer.app.layoutManager().setLayout(LAYOUTS.SlicerLayoutTriple3DEndoscopyView)
    desktop.settle()
    assert three_d(desktop, "3").draws(legend_of(model))
    assert legend_of(model).GetTitleText() == "WSS (Pa)"


def test_computing_again_leaves_one_tidy_folder(desktop):
    panel = panel_with_result(desktop, with_truth=True)
    compute(desktop, panel)
    hierarchy, items = desktop.scene.GetSubjectHierarchyNode(), []
    hierarchy.GetItemChildren(hierarchy.GetItemByName("Small"), items)
    nodes = [hierarchy.GetItemDataNode(item) for item in items]
    assert max(Counter(node.GetName() for node in nodes).values()) == 1
    hidden = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()
    parts = ("velocity frame", "magnitude", "aorta", "truth", "regions", "WSS", "truth WSS")
    listed = {node.GetName() for node in nodes if not node.GetAttribute(hidden)}
    assert listed == {f"Small {part}" for part in parts}


def test_closing_the_scene_deletes_a_results_files_without_a_collection(desktop, tmp_path, monkeypatch):
    child.dismiss()  # its folder is elsewhere
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    panel = panel_with_contour(desktop)
    gc.disable()
    try:
        compute(desktop, panel)
        desktop.scene.Clear()
        finish(desktop, panel)
        assert not list(tmp_path.glob("*.array"))
    finally:
        gc.enable()
