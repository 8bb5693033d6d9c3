"""The manual's tutorial, from an exam's files to a saved and reopened map."""

from math import isclose
from pathlib import Path

import numpy as np
import qt
import slicer
from PIL import Image

import steps
import user

PICTURES = Path(__file__).resolve().parents[2] / "Resources" / "Screenshots"


async def check_tutorial():
    async def nothing(name):
        """No picture is wanted."""

    await walk_through(nothing)


async def make_pictures():
    async def take(name):
        await user.xdotool("mousemove", 1365, 767)
        await user.pause(600)
        user.screenshot().save(str(user.SCRATCH / "picture.png"))
        # A palette makes the file small. Other ways to choose it would spoil the colour map.
        with Image.open(user.SCRATCH / "picture.png") as image:
            colours = image.convert("RGB")
            palette = colours.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
            colours.quantize(palette=palette).save(PICTURES / f"{name}.png", optimize=True)

    steps.need("onnxruntime")
    await walk_through(take)


async def walk_through(picture):
    folder = steps.patient("demo")
    known = steps.facts(folder)
    panel = await steps.open_exam(folder)
    assert panel.ui.frameSlider.value == known["systolic_frame"]
    assert user.in_view(panel.ui.segmentButton)
    await picture("open")

    await steps.segment(panel, "unet" if steps.installed("onnxruntime") else "level-set")
    assert user.in_view(panel.ui.continueButton) and user.in_view(panel.ui.openFolderButton)
    await picture("segment")

    panel = await steps.go_on(panel)
    ui, result = panel.ui, panel.state.result
    assert isclose(result.regions["ascending"].net_flow_ml, known["ascending_net_flow_ml"], rel_tol=0.1)
    assert user.in_view(ui.headlineWidget) and user.in_view(ui.reportButton)
    assert not ui.headlineWidget.horizontalScrollBar().maximum
    assert ui.headlineWidget.item(1, 0).text().startswith(f"{result.segments['ascending'].wss_peak_pa:.2f}")
    await steps.assert_legend_beside(result.model, user.three_d_view())
    await picture("wss")

    await look_closer(panel, known, picture)

    await steps.compute_with_truth(panel, folder)
    await user.click(ui.sideBox)
    await user.finish()
    await user.choose(ui.tableBox, "comparison")
    result = panel.state.result
    assert result.regions["whole"].dice > 0.9
    for index, model in enumerate((result.model, result.truth_model)):
        await steps.assert_legend_beside(model, user.three_d_view(index))
    await user.scroll_to(ui.tableWidget)
    await picture("truth")

    await save_and_reopen(panel)


async def look_closer(panel, known, picture):
    ui, analysis = panel.ui, panel.state.result.analysis
    surface, wss = analysis.surface, analysis.maps["WSS"].at(analysis.systolic_frame)
    toward_viewer = -np.array(user.three_d_view().cameraNode().GetCamera().GetDirectionOfProjection())
    hottest = (wss * (surface.normals @ toward_viewer > 0.8) * surface.parts["ascending"]).argmax()
    await user.click(ui.probeButton)
    await user.click_in_three_d(surface.points[hottest])
    await user.click(ui.arrowsBox)
    await user.finish()
    assert isclose(panel.curves.curve.values[analysis.systolic_frame], wss[hottest], rel_tol=0.15)
    await user.scroll_to(ui.probeLabel)
    await picture("point")

    await user.click(ui.arrowsBox)
    for _ in range(2):
        await user.click(ui.probeButton)
        await user.pause(500)  # or it would be a double click
    await user.click(ui.planeButton)
    await user.click_in_three_d(known["descending_ras_mm"])
    await user.finish()
    await user.choose(ui.linesBox, "streamlines")
    await user.finish()
    await user.choose(ui.curveBox, "flow")
    await user.finish()
    await user.choose(ui.placeBox, "plane_1")
    await user.finish()
    plane = panel.state.result.analysis.planes["plane_1"]
    assert isclose(plane.net_flow_ml, known["descending_net_flow_ml"], rel_tol=0.1)
    await user.scroll_to(ui.plotLabel)
    await picture("flow")
    await user.click(ui.clearPlanesButton)


async def save_and_reopen(panel):
    path, result = user.SCRATCH / "tutorial.mrb", panel.state.result
    mean_pa, wss = (
        result.regions["whole"].wss_mean_pa,
        result.stored.maps["WSS"].at(result.stored.systolic_frame).copy(),
    )
    await steps.save_scene(path)
    await steps.close_scene()
    await steps.drop_scene(path)
    await user.finish()
    result = panel.state.result
    assert not panel.state.stale and result.regions["whole"].wss_mean_pa == mean_pa
    assert np.array_equal(slicer.util.arrayFromModelPointData(result.model, "WSS"), wss)
    for index, model in enumerate((result.model, result.truth_model)):
        await steps.assert_legend_beside(model, user.three_d_view(index))


async def check_report():
    steps.need("matplotlib", "jinja2")
    panel = await steps.computed(steps.patient())
    browser = qt.QLabel()  # takes the address in place of a web browser
    qt.QDesktopServices.setUrlHandler("file", browser, "clear")
    await user.click(panel.ui.reportButton)
    await user.give_path(user.SCRATCH / "report of 1.2")
    await user.finish()
    qt.QDesktopServices.unsetUrlHandler("file")
    mean = f"{panel.state.result.regions['whole'].wss_mean_pa:.2f}"
    assert mean in (user.SCRATCH / "report of 1.2.html").read_text(encoding="utf-8")
