"""How long each step holds the window on an exam of the paper's size. It is a benchmark, with no limit.

The views are not drawn meanwhile, since that would time a missing graphics card.
"""

import subprocess
import time
from contextlib import asynccontextmanager
from itertools import pairwise

import qt
import slicer

import steps
import user
from AortaFlowSegLib.scene.recipes import markups_of

BEAT_MS = 5


async def alone():
    await every_step()


async def beside_a_busy_program():
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            await every_step()
        finally:
            busy.kill()


@asynccontextmanager
async def step(name):
    """The longest gap between the beats of a timer, until the panel rests."""
    beats, timer = [time.perf_counter()], qt.QTimer()
    timer.connect("timeout()", lambda: beats.append(time.perf_counter()))
    timer.start(BEAT_MS)
    yield
    await user.finish()
    timer.stop()
    longest = max(after - before for before, after in pairwise(beats))
    user.report(f"  {name:34} holds {longest:5.2f} s of {beats[-1] - beats[0]:4.1f}")


async def every_step():
    folder = steps.patient("paper")
    slicer.app.pauseRender()
    try:
        await measuring(await segmenting(folder), folder)
    finally:
        slicer.app.resumeRender()


async def segmenting(folder):
    async with step("enter the module"):
        panel = await user.open_module("AortaFlowSeg")
    async with step("open"):
        await steps.open_exam(folder)
    ui, controls = panel.ui, panel.segmenting.controls
    for image in ("angiogram", "speed", "magnitude"):
        async with step(f"show {image}"):
            await user.choose(ui.backgroundBox, image)
    async with step("switch a correction"):
        await user.click(panel.corrections.controls["check_directions"])
    sliders = {"unet": ["threshold"], "level-set": ["delta_cm_s", "curvature_weight", "gamma", "grow_mm"]}
    for method in list(sliders)[not steps.installed("onnxruntime") :]:
        async with step(f"segment: {method}"):
            await steps.segment(panel, method)
        for name in sliders[method]:
            async with step(f"drag and release {name}"):
                await user.hold_slider(controls[name], 0.6 if name == "grow_mm" else 0.3)
                await user.release()
            await user.click(ui.discardButton)
            await user.finish()
    async with step("tick Valve"):
        await user.click(ui.valveBox)
    assert markups_of(panel.flow)["valve"]
    async with step("apply"):
        await user.click(ui.applyButton)
    async with step("every frame"):
        await user.click(controls["all_frames"])
        await user.finish()
        await user.click(ui.applyButton)
    async with step("export the moving mask"):
        await user.click(ui.exportButton)
        await user.give_path(user.SCRATCH / f"mask{time.monotonic_ns()}")
    async with step("compute with a moving wall"):
        await steps.go_on(panel)
    await user.open_module("AortaFlowSeg")
    async with step("one frame again"):
        await user.click(controls["all_frames"])
        await user.finish()
        await user.click(ui.applyButton)
    return panel


async def measuring(segmenting_panel, folder):
    async with step("continue and compute"):
        panel = await steps.go_on(segmenting_panel)
    ui = panel.ui
    async with step("compute with a truth"):
        await steps.compute_with_truth(panel, folder)
    async with step("another frame"):
        await user.hold_slider(ui.frameSlider, 0.5)
        await user.release()
    async with step("another map"):
        await user.choose(ui.mapBox, "OSI")
    for lines in ("streamlines", "pathlines"):
        async with step(lines):
            await user.choose(ui.linesBox, lines)
    for box in (ui.arrowsBox, ui.sideBox, ui.landmarksBox):
        async with step(box.text[:30]):
            await user.click(box)
    async with step("add a plane"):
        await user.click(ui.planeButton)
        await user.click_in_three_d(steps.facts(folder)["descending_ras_mm"])
    results = user.SCRATCH / f"results{time.monotonic_ns()}"
    results.mkdir()
    ui.withReportBox.checked = steps.installed("matplotlib", "jinja2")
    async with step("export"):
        await user.click(ui.exportButton)
        await user.give_path(results)
