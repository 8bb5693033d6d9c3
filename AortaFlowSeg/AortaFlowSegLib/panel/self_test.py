"""The whole workflow through the real panel, for users to run in their own Slicer."""

import importlib.util
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer

from aortaflow.io.sequences import write_sequences
from aortaflow.results.agreement import dice
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from AortaFlowSegLib.panel.window import shown_panel
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.segmentations import current_segmentation

# Far below what either method reaches, and far above what a wrong axis or unit gives.
LOWEST_DICE = 0.75
PATIENCE_S = 600


def wait_for(panel: Any) -> None:
    """Keep the window running until a panel has finished."""
    deadline = time.monotonic() + PATIENCE_S
    slicer.app.processEvents()
    while not panel.idle:
        assert time.monotonic() < deadline, "The panel is still working."
        time.sleep(0.02)
        slicer.app.processEvents()


def run_self_test(say: Callable[[str], None]) -> Any:
    """Adds a small simulated exam to the scene, and leaves the rest of it alone. Returns the panel."""
    panel = shown_panel()
    simulated, before = simulate(0, SimulationParameters(protocol="small")), panel.flow
    with TemporaryDirectory() as scratch:
        say("Opening a simulated exam")
        write_sequences(simulated.exam, Path(scratch) / "Self-test")
        panel.opening.open(Path(scratch) / "Self-test")
        wait_for(panel)
    assert panel.flow not in (None, before), "The exam did not open."

    for method in ("level-set", "unet") if importlib.util.find_spec("onnxruntime") else ("level-set",):
        say(f"Segmenting: {method}")
        panel.settings.write({"method": method})
        wait_for(panel)
        panel.ui.segmentButton.click()
        wait_for(panel)
        assert current_segmentation(panel.flow), "No segmentation was made."
        mask = mask_of(current_segmentation(panel.flow))
        overlap = dice(mask.on(simulated.truth.grid).voxels, simulated.truth.voxels)
        assert mask.method == method and overlap >= LOWEST_DICE, f"Dice is {overlap:.2f} for {mask.method}."

    say("Moving a slider")
    panel.segmenting.controls["grow_mm"].value = 3.0
    wait_for(panel)
    panel.ui.applyButton.click()
    wait_for(panel)
    assert mask_of(current_segmentation(panel.flow)).volume_ml > mask.volume_ml, "The wall did not grow."
    panel.segmenting.controls["grow_mm"].value = 0.0
    wait_for(panel)
    panel.ui.applyButton.click()
    wait_for(panel)
    return panel
