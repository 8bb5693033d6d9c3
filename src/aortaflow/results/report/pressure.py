"""Pressure along the vessel and on its wall, and energy over the beat."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aortaflow.anatomy.regions import label_of
from aortaflow.results.measurements import Analysis
from aortaflow.results.report.curves import over_time
from aortaflow.results.report.drawing import View, colour_bar, colour_scale
from aortaflow.results.report.walls import MARGIN_MM, draw_wall


def draw_pressure(figure: Figure, analysis: Analysis) -> None:
    frame, shown = analysis.systolic_frame, analysis.maps["Pressure"]
    wall, view = figure.add_axes((0, 0.14, 0.25, 0.8)), View.of_arch(analysis.anatomy.centreline)
    scale, extent = colour_scale(shown, frame), view.extent(analysis.wall.points, MARGIN_MM)
    draw_wall(wall, analysis.measured, shown.at(frame), scale, view, extent)
    colour_bar(wall, scale, shown.title)
    wall.set_title(f"Systole, from {view.side}")
    spacing = {"left": 0.33, "right": 0.99, "bottom": 0.09, "top": 0.95, "wspace": 0.27, "hspace": 0.45}
    (along, drops), (kinetic, loss) = figure.subplots(2, 2, gridspec_kw=spacing)
    draw_along(along, analysis)
    moments = over_time(drops, analysis)
    for name, drop in analysis.workup.drops.items():
        if name in ("narrowest", "whole"):
            drops.plot(moments, drop.drop_mmhg, ".-", markersize=3, label=label_of(name))
    drops.axhline(0, color="0.6", linewidth=0.6)
    drops.set(title="Pressure drop", ylabel="mmHg")
    for axes, key, title, unit in (
        (kinetic, "kinetic_energy_mj", "Kinetic energy", "mJ"),
        (loss, "viscous_loss_mw", "Resolved viscous loss", "mW"),
    ):
        over_time(axes, analysis)
        for name, curves in analysis.workup.energy.items():
            axes.plot(moments, getattr(curves, key), ".-", markersize=3, label=label_of(name))
        axes.set(title=title, ylabel=unit, ylim=(0, None))
    for axes in (drops, kinetic):
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper right")


def draw_along(axes: Axes, analysis: Analysis) -> None:
    pressure, workup = analysis.workup.pressure, analysis.workup
    assert pressure is not None
    start, end = analysis.anatomy.spans_mm["whole"]
    within = (pressure.distance_mm >= start) & (pressure.distance_mm <= end)
    distances, curves = pressure.distance_mm[within], pressure.sections_mmhg[:, within]
    ejecting = np.ones(len(curves), bool) if workup.ejection is None else workup.ejection > 0
    if across := workup.drops.get("narrowest"):
        axes.axvspan(across.start_mm, across.end_mm, color="0.93", linewidth=0)
    axes.plot(distances, curves[ejecting].T, color="0.7", linewidth=0.5)
    axes.plot(distances, curves[analysis.systolic_frame], color="C0")
    axes.set(title="Relative pressure", xlabel="Along the centreline (mm)", ylabel="mmHg")
