"""The first steps of the tests of the WSS panel, and what is on its screen."""

from dataclasses import replace
from functools import cache

import numpy as np
import slicer
from scipy import ndimage

from aortaflow.corrections.prepare import prepare
from aortaflow.results.analysis import analyse
from AortaFlowSegLib.scene.exams import add_exam
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.segmentations import add_mask, make_current
from support.panels import finish, small, still_truth


@cache
def prepared(seed=0):
    return prepare(small(seed).exam)


@cache
def wider(seed=0):
    """The truth with a voxel added on one side: a contour that is a little wrong."""
    truth = still_truth(seed)
    return replace(truth, voxels=ndimage.binary_dilation(truth.voxels, np.ones((1, 1, 2), bool)))


@cache
def expected(*, with_truth=False):
    """What the library gives without any scene."""
    return analyse(prepared(), wider(), truth=still_truth() if with_truth else None)


def exam_in_scene(seed=0, name="Small", **changes):
    """An exam that is already prepared, which spares a child process, and its contour."""
    flow = add_exam(replace(small(seed).exam, **changes), name)
    Preparation.of(flow).remember(prepared(seed))
    contour = add_mask(wider(seed), flow)
    make_current(flow, contour)
    return flow, contour


def panel_with_contour(desktop, **changes):
    panel = desktop.open("AortaFlowWSS").panel
    flow, _ = exam_in_scene(**changes)
    desktop.choose(panel.ui.flowSelector, flow)
    return panel


def panel_with_result(desktop, *, with_truth=False, **changes):
    """With a cached analysis in place of a job's."""
    from AortaFlowWSSLib.scene import display
    from AortaFlowWSSLib.scene.request import Request
    from AortaFlowWSSLib.scene.results import store_result

    panel = panel_with_contour(desktop, **changes)
    if with_truth:
        desktop.choose(panel.ui.truthSelector, add_mask(still_truth(), panel.flow, name="truth"))
    result = store_result(expected(with_truth=with_truth), Request.as_set(panel.flow), keep=False)
    display.paint(result)
    display.present(result)
    finish(desktop, panel)
    return panel


def compute(desktop, panel):
    desktop.click(panel.ui.computeButton)
    finish(desktop, panel)
    return panel.state.result


def figures(regions):
    """Every number, flat, for `pytest.approx`."""
    return {
        (region, key): value
        for region, each in regions.items()
        for key, value in (each if isinstance(each, dict) else each.figures()).items()
        if isinstance(value, int | float)
    }


def visible_models():
    models = slicer.util.getNodesByClass("vtkMRMLModelNode")
    return {each for each in models if not each.GetHideFromEditors() and each.GetDisplayVisibility()}


def colouring(model):
    """The array, its range and the legend's title."""
    display, legend = model.GetDisplayNode(), slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model)
    assert display.GetScalarVisibility()
    return display.GetActiveScalarName(), display.GetScalarRange(), legend.GetTitleText()


def table_on_screen(panel, name="tableWidget"):
    """Each cell's text by the titles of its row and column."""
    widget = vars(getattr(panel.ui, name))["_object"]
    return {
        (
            " ".join(widget.verticalHeaderItem(row).text().split()),
            " ".join(widget.horizontalHeaderItem(column).text().split()),
        ): (widget.item(row, column).text())
        for row in range(widget.rowCount())
        for column in range(widget.columnCount())
    }
