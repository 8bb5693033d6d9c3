"""Pressure, pathlines and a plane's view, as a user reaches them."""

import numpy as np
import slicer
from PIL import Image

import steps
import user
from AortaFlowWSSLib.panel.plots import kinds_of


async def choose(box, choice):
    await user.choose(box, choice)
    await user.finish()


def picture_of(label):
    path = user.SCRATCH / "label.bmp"
    label.grab().save(str(path))
    with Image.open(path) as image:
        return np.asarray(image, int)


async def check_every_plot_is_drawn_in_the_same_room():
    panel = await steps.computed(steps.patient())
    ui, analysis = panel.ui, panel.state.result.analysis
    height, width, seen = ui.wallSection.height, panel.form.width, []
    for kind in kinds_of(analysis):
        await choose(ui.curveBox, kind)
        picture = picture_of(ui.plotLabel)
        red = (picture[..., 0] - picture[..., 2] > 60).sum()
        assert red > 100 and not any(np.array_equal(picture, each) for each in seen), kind
        assert ui.wallSection.height <= height, kind
        assert panel.form.width == width, kind
        seen.append(picture)


async def check_pathlines_play_inside_a_wall_of_pressure():
    steps.need("matplotlib")
    folder = steps.patient()
    panel = await steps.computed(folder)
    ui, result, view = panel.ui, panel.state.result, user.three_d_view()
    await choose(ui.mapBox, "Pressure")
    await steps.assert_legend_beside(result.model, view)
    await choose(ui.linesBox, "pathlines")
    await steps.assert_legend_beside(result.film("pathlines"), view)
    systolic = slicer.util.arrayFromModelPointData(result.film("pathlines"), "Speed").mean()
    await user.hold_slider(ui.frameSlider, 0.8)
    await user.release()
    assert slicer.util.arrayFromModelPointData(result.film("pathlines"), "Speed").mean() < systolic / 2

    await user.click(ui.planeButton)
    await user.click_in_three_d(steps.facts(folder)["descending_ras_mm"])
    await user.finish()
    await choose(ui.linesBox, "plane_1")
    await user.click(ui.withReportBox)
    await user.click(ui.withMovieBox)
    (user.SCRATCH / "movie").mkdir()
    await user.click(ui.exportButton)
    await user.give_path(user.SCRATCH / "movie")
    await user.finish()
    with Image.open(user.SCRATCH / "movie" / "pathlines.gif") as movie:
        assert movie.n_frames > result.stored.cycle.frames
    await user.click(ui.clearPlanesButton)
    await user.finish()
    assert result.film("pathlines") is None
    await user.click(ui.withReportBox)
    await user.click(ui.withMovieBox)
