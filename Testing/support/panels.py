"""Small exams for the tests of the scene and the panels, and the first steps that most of them take."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

from aortaflow.core.grid import Grid
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from AortaFlowSegLib.scene.exams import add_exam
from AortaFlowSegLib.scene.flows import magnitude_of
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.segmentations import current_segmentation
from AortaFlowSegLib.scene.sequences import proxy_of


@cache
def small(seed=0):
    return simulate(seed, SimulationParameters(protocol="small"))


def still_truth(seed=0):
    return replace(small(seed).truth, every_frame=None)


def other_handed(grid):
    """The grid of the same voxels with the slices in reverse order."""
    reverse = np.diag([1.0, 1, -1, 1])
    reverse[2, 3] = grid.shape[0] - 1
    return Grid(grid.shape, grid.ijk_to_ras @ reverse)


def finish(desktop, panel):
    desktop.wait(lambda: panel.idle)


def panel_with_exam(desktop, exam=None, name="Small"):
    """The AortaFlowSeg panel on an exam that is already prepared, which spares a child process."""
    panel = desktop.open("AortaFlowSeg").panel
    flow = add_exam(exam or small().exam, name)
    Preparation.of(flow).run(flow)
    panel.show(flow)
    finish(desktop, panel)
    return panel


def segmented_panel(desktop, method="level-set"):
    panel = panel_with_exam(desktop)
    desktop.choose(panel.segmenting.controls["method"], method)
    desktop.click(panel.ui.segmentButton)
    finish(desktop, panel)
    return panel


def stored_node(panel):
    return current_segmentation(panel.flow)


def stored_mask(panel):
    return mask_of(stored_node(panel))


def deepest_point(mask):
    depth = ndimage.distance_transform_edt(mask.voxels, mask.grid.spacing_mm)
    return mask.grid.to_ras(np.array(np.unravel_index(depth.argmax(), depth.shape))).tolist()


def erase(node, flow, centre, radius_mm=8.0):
    """A dab of Segment Editor's eraser."""
    from host.mrml_widgets import qMRMLSegmentEditorWidget

    editor = qMRMLSegmentEditorWidget()
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode(proxy_of(magnitude_of(flow)))
    editor.erase(centre, radius_mm)
