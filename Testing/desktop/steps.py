"""The exams that the checks open, and the steps and looks that several of them share."""

import importlib.util
import json
from dataclasses import replace
from functools import cache
from unittest import SkipTest

import numpy as np
import qt
import slicer
from PIL import Image

import user
from aortaflow.io.masks import write_mask
from aortaflow.io.sequences import write_sequences
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from AortaFlowWSSLib.scene.legends import legend_of


def installed(*packages):
    return all(importlib.util.find_spec(name) for name in packages)


def need(*packages):
    if not installed(*packages):
        raise SkipTest(f"this Slicer lacks {' or '.join(packages)}")


@cache
def patient(protocol="small"):
    """A folder with `exam`, `truth.seg.nrrd` and `facts.json`."""
    folder = user.SCRATCH / protocol / "Simulated"
    coverage = "oblique" if protocol == "paper" else None
    simulated = simulate(0, SimulationParameters(protocol=protocol, coverage=coverage))
    write_sequences(simulated.exam, folder / "exam")
    write_mask(replace(simulated.truth, every_frame=None), folder / "truth.seg.nrrd")
    (folder / "facts.json").write_text(json.dumps(simulated.facts))
    return folder


def facts(folder):
    return json.loads((folder / "facts.json").read_text())


async def open_exam(folder):
    panel = await user.open_module("AortaFlowSeg")
    await user.click(panel.ui.openFolderButton)
    await user.give_path(folder / "exam")
    await user.until(lambda: panel.flow, "for the exam")
    await user.finish()
    return panel


async def segment(panel, method="level-set"):
    await user.choose(panel.segmenting.controls["method"], method)
    await user.finish()
    await user.click(panel.ui.segmentButton)
    await user.finish()


async def go_on(panel):
    await user.click(panel.ui.continueButton)
    await user.until(lambda: slicer.util.selectedModule() == "AortaFlowWSS", "for AortaFlowWSS")
    await user.finish()
    return user.panel()


async def computed(folder):
    panel = await open_exam(folder)
    await segment(panel)
    return await go_on(panel)


async def compute_with_truth(panel, folder):
    await user.click(panel.ui.truthFileButton)
    await user.give_path(folder / "truth.seg.nrrd")
    await user.finish()
    await user.click(panel.ui.computeButton)
    await user.finish()


async def save_scene(path):
    await user.press("ctrl+s")
    shown = await user.dialog("QDialog")
    bundle = shown.findChild("QAbstractButton", "DataBundleButton")
    if not bundle.checked:
        await user.click(bundle)
    table = shown.findChild("QTableWidget")
    table.item(0, 0).setText(path.name)
    shown.setDirectory(str(path.parent))
    await user.click(shown.findChild("QDialogButtonBox").button(qt.QDialogButtonBox.Save))
    await user.until(lambda: path.exists() and not qt.QApplication.activeModalWidget(), "for the saved scene")


async def close_scene():
    await user.press("ctrl+w")
    await user.pause(500)
    if question := qt.QApplication.activeModalWidget():
        await user.click(next(each for each in question.buttons() if "discard" in each.text.lower()))
    await user.until(lambda: not slicer.util.getNodesByClass("vtkMRMLSequenceNode"), "for an empty scene", 20)


async def drop_scene(path):
    await user.drop(path)
    shown = await user.dialog("QDialog")
    await user.click(shown.findChild("QDialogButtonBox").button(qt.QDialogButtonBox.Ok))
    await user.until(lambda: slicer.util.getNodesByClass("vtkMRMLSequenceNode"), "for the scene", 60)
    await user.until(lambda: not qt.QApplication.activeModalWidget(), "for the scene to load")
    await user.pause(500)


async def pixels(view):
    await user.pause(150)
    view.forceRender()
    await user.pause(50)
    path = user.SCRATCH / "view.bmp"
    user.screenshot().copy(*user.on_screen(view, 0, 0), view.width, view.height).save(str(path))
    with Image.open(path) as image:
        return np.asarray(image, int)


async def drawn(model, view):
    """The rows and columns of a 3D view's pixels: those of the model, and those of its legend."""
    await user.xdotool("mousemove", 1365, 767)
    layers = [await pixels(view)]
    for display in (legend_of(model), model.GetDisplayNode()):
        display.SetVisibility(False)
        layers.append(await pixels(view))
    for display in (model.GetDisplayNode(), legend_of(model)):
        display.SetVisibility(True)
    legend, wall = (np.argwhere(np.abs(layers[n] - layers[n + 1]).max(axis=2) > 8) for n in (0, 1))
    return wall, legend


async def assert_legend_beside(model, view):
    wall, legend = await drawn(model, view)
    assert len(legend) > 500, "No legend is drawn"
    assert wall[:, 1].max() < legend[:, 1].min(), "The legend reaches over the wall"
    assert wall.min() > 0 and wall[:, 0].max() < view.height - 1, "The wall is cut off"
