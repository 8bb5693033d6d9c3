"""The whole workflow through both real panels, for users to run in their own Slicer."""

from collections.abc import Callable
from math import isclose
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import slicer

from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from AortaFlowSegLib.panel import self_test as segmenting
from AortaFlowSegLib.panel.self_test import wait_for
from AortaFlowSegLib.scene.segmentations import current_segmentation
from AortaFlowWSSLib.panel.maps import NO_LINES
from AortaFlowWSSLib.scene.legends import legend_of
from AortaFlowWSSLib.scene.logic import export
from AortaFlowWSSLib.scene.request import WSS_MODULE
from AortaFlowWSSLib.scene.results import ARROWS, PATHLINES, STREAMLINES

# Wider than the method's error, and narrower than what a wrong axis or unit gives.
FLOW_TOLERANCE = 0.25


def run_self_test(say: Callable[[str], None]) -> None:
    """Adds a small simulated exam and its results to the scene, and leaves the rest of it alone."""
    flow = segmenting.run_self_test(say).flow
    say("Computing wall shear stress")
    if slicer.util.mainWindow():
        slicer.util.selectModule(WSS_MODULE)
    panel = slicer.util.getModuleWidget(WSS_MODULE).panel
    panel.take(flow, current_segmentation(flow))
    wait_for(panel)
    result = panel.state.result
    assert result and not panel.state.stale, "No result was made."
    legend = legend_of(result.model)
    assert legend and "Pa" in legend.GetTitleText(), "The wall has no legend."
    assert panel.ui.headlineWidget.rowCount == len(result.segments), "The table is not filled."
    measured_ml = result.regions["whole"].net_flow_ml
    true_ml = simulate(0, SimulationParameters(protocol="small")).facts["ascending_net_flow_ml"]
    assert isclose(measured_ml, true_ml, rel_tol=FLOW_TOLERANCE), f"Flow is {measured_ml} ml, not {true_ml}."

    say("Playing the beat")
    for frame, expected in enumerate(result.stored.maps["WSS"].values):
        panel.ui.frameSlider.value = float(frame)
        wait_for(panel)
        assert np.array_equal(slicer.util.arrayFromModelPointData(result.model, "WSS"), expected)

    say("Drawing arrows, streamlines and pathlines")
    for wanted in (True, False):
        panel.ui.arrowsBox.click()
        wait_for(panel)
        assert (result.film(ARROWS) is not None) == wanted, "The arrows did not follow."
    for kind in (STREAMLINES, PATHLINES, ""):
        panel.maps.show_lines(kind or NO_LINES)
        wait_for(panel)
        assert result.lines == kind, "The lines did not follow."
    panel.ui.systoleButton.click()

    say("Exporting")
    with TemporaryDirectory() as scratch:
        export(result, scratch, report=False, identify=False)
        assert (Path(scratch) / "wall.vtp").stat().st_size, "The wall was not written."
