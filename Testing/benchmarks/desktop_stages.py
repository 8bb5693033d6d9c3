"""Slicer's start, console and panels, in the stand-in for the desktop. `speed.py` runs this.

Usage: desktop_stages.py start|console|panel PATIENT

The views are not drawn, since that would time a missing graphics card.
"""

import json
import os
import sys
import time
from itertools import pairwise
from pathlib import Path

from stopwatch import record, run, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")

from host.desktop import ROOT, Desktop

UNET_SLIDERS = {"threshold": (0.4, 0.6, 0.45), "grow_mm": (1, -1, 0.5), "opening_radius_mm": (2, 5, 4)}
LEVEL_SET_SLIDERS = {
    "delta_cm_s": (20, 30, 25),
    "edge_weight": (0.5, 2, 1.5),
    "curvature_weight": (0.2, 2, 1),
    "epsilon_cm_s": (5, 20, 10),
    "sigma_mm": (1, 4, 3),
    "gamma": (0.1, 0.5, 0.3),
    "seed_threshold": (0.3, 0.5, 0.7),
    "iterations": (20, 400, 100),
    "discontinuity_weight": (0.2, 1, 0.7),
}


def start(patient, scratch):
    desktop = Desktop(scratch, folders=())
    with timed("load both modules"):
        desktop.application.manager.load([ROOT / "AortaFlowSeg", ROOT / "AortaFlowWSS"])
    with timed("first opening of a panel"):
        desktop.open("AortaFlowSeg")


def console(patient, scratch):
    Desktop(scratch)
    from AortaFlowSeg import AortaFlowSegLogic
    from AortaFlowWSS import AortaFlowWSSLogic

    seg, wss = AortaFlowSegLogic(), AortaFlowWSSLogic()
    with timed("load"):
        flow = seg.load(patient / "exam")
    with timed("segment, with the corrections"):
        aorta = seg.segment(flow)
    with timed("segment by level set"):
        other = seg.segment(flow, method="level-set")
    with timed("compute"):
        wss.compute(flow, aorta)
    with timed("compute with a truth"):
        result = wss.compute(flow, aorta, truth=other)
    with timed("export"):
        wss.export(result, scratch / "results")


def panel(patient, scratch):
    desktop = Desktop(scratch)
    first = desktop.open("AortaFlowSeg").panel
    segmenting(desktop, first, patient)
    with step("compute"):
        click(desktop, first, first.ui.continueButton)
        second = desktop.open("AortaFlowWSS").panel
        desktop.wait(lambda: second.idle)
    measuring(desktop, second, patient, scratch)
    desktop.reset()


def segmenting(desktop, owner, patient):
    ui, controls = owner.ui, owner.segmenting.controls
    with step("open, with the corrections"):
        click(desktop, owner, ui.openFolderButton, patient / "exam")
    for background in ("angiogram", "speed", "magnitude"):
        with timed(f"show {background}"):
            desktop.choose(ui.backgroundBox, background)
            desktop.wait(lambda: owner.idle)
        for frame in (1, 5, 3):
            with timed("slider frame"):
                desktop.drag(ui.frameSlider, frame)
        click(desktop, owner, ui.systoleButton)
    for _ in range(2):
        with step("a correction switched"):
            click(desktop, owner, owner.corrections.controls["unwrap"])
    with step("segment"):
        click(desktop, owner, ui.segmentButton)
    for name, values in UNET_SLIDERS.items():
        slide(desktop, owner, name, controls[name], values)
        click(desktop, owner, ui.defaultsButton)
    with step("valve plane"):
        click(desktop, owner, ui.valveBox)
    with step("click to remove"):
        place(desktop, owner, ui.removeButton, facts_of(patient)["descending_ras_mm"])
    click(desktop, owner, ui.discardButton)
    with step("compare the methods"):
        click(desktop, owner, ui.compareBox)
    click(desktop, owner, ui.compareBox)
    with step("segment by level set"):
        desktop.choose(controls["method"], "level-set")
        desktop.wait(lambda: owner.idle)
    for name, values in LEVEL_SET_SLIDERS.items():
        slide(desktop, owner, name, controls[name], values)
        click(desktop, owner, ui.defaultsButton)
    click(desktop, owner, ui.discardButton)


def measuring(desktop, owner, patient, scratch):
    ui = owner.ui
    with step("compute with a truth"):
        click(desktop, owner, ui.truthFileButton, [patient / "truth.nrrd"])
        click(desktop, owner, ui.computeButton)
    slide(desktop, owner, "frame", ui.frameSlider, (1, 5, 3))
    for index in range(ui.mapBox.count):
        with timed("change of map"):
            desktop.choose(ui.mapBox, ui.mapBox.itemData(index))
    with timed("a plane of one's own"):
        place(desktop, owner, ui.planeButton, facts_of(patient)["descending_ras_mm"])
    with timed("arrows"):
        click(desktop, owner, ui.arrowsBox)
    with step("streamlines"):
        desktop.choose(ui.linesBox, "streamlines")
        desktop.wait(lambda: owner.idle)
    (scratch / "results").mkdir()
    with step("export"):
        click(desktop, owner, ui.exportButton, scratch / "results")


def step(name):
    """A user takes a moment between clicks, in which the next job's process starts."""
    time.sleep(1.5)
    return timed(name)


def click(desktop, owner, button, *answers):
    desktop.click(button, *answers)
    desktop.wait(lambda: owner.idle)


def place(desktop, owner, button, point):
    desktop.click(button)
    desktop.click_in_view(point)
    desktop.wait(lambda: owner.idle)


def facts_of(patient):
    return json.loads((patient / "facts.json").read_text())


def slide(desktop, owner, name, slider, values):
    desktop.reach(slider)
    marks = [time.perf_counter()]

    def redrawn():
        while getattr(owner, "contour", None) and owner.contour.sketching:
            desktop.settle()
        marks.append(time.perf_counter())

    desktop.drag(slider, *values, watch=redrawn)
    desktop.wait(lambda: owner.idle)
    record(f"slider {name}", max(after - before for before, after in pairwise(marks)))
    record("clean-up on release", time.perf_counter() - marks[-1])


if __name__ == "__main__":
    run(start, console, panel)
