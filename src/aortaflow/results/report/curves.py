"""Curves over the beat and along the centreline."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aortaflow.anatomy.regions import label_of
from aortaflow.core.arrays import Floats
from aortaflow.results.measurements import Analysis

# Left out of the flow plot, because a neighbour draws the same curve.
REPEATED_PLANES = ("sinuses", "sinotubular_junction", "proximal_descending", "distal_descending", "widest")


def draw_curves(figure: Figure, analysis: Analysis) -> None:
    spacing = {"left": 0.075, "right": 0.99, "bottom": 0.09, "top": 0.95, "wspace": 0.2, "hspace": 0.42}
    (flow, wss), (diameter, along) = figure.subplots(2, 2, gridspec_kw=spacing)
    draw_flow(flow, analysis)
    draw_wss(wss, analysis)
    draw_diameter(diameter, analysis)
    draw_net_flow(along, analysis)
    for axes, corner in ((flow, "upper right"), (wss, "upper right"), (diameter, "lower left")):
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc=corner)


def over_time(axes: Axes, analysis: Analysis) -> Floats:
    times = analysis.cycle.times_ms
    axes.set_xlabel("Frame" if times is None else "Time after the R wave (ms)")
    moments = np.arange(analysis.cycle.frames, dtype=float) if times is None else times
    axes.axvline(moments[analysis.systolic_frame], color="0.6", linewidth=0.6, linestyle=":")
    return moments


def along_centreline(axes: Axes, analysis: Analysis, key: str, label: str | None = None) -> None:
    profile = analysis.profile
    axes.set_xlabel("Along the centreline (mm)")
    axes.plot(profile.values("distance_mm"), profile.values(key), label=label)
    for start, _ in list(analysis.anatomy.spans_mm.values())[2:]:
        axes.axvline(start, color="0.6", linewidth=0.6, linestyle=":")


def draw_flow(axes: Axes, analysis: Analysis) -> None:
    moments = over_time(axes, analysis)
    axes.axhline(0, color="0.6", linewidth=0.6)
    for name, plane in analysis.planes.items():
        if plane.flow_ml_s is not None and name not in REPEATED_PLANES:
            axes.plot(moments, plane.flow_ml_s, ".-", markersize=3, label=plane.label)
    axes.set(title="Flow", ylabel="ml/s")


def draw_wss(axes: Axes, analysis: Analysis) -> None:
    moments = over_time(axes, analysis)
    for name, region in analysis.regions.items():
        given, low, high = region.curves, region.lowest_curves, region.highest_curves
        if given and low and high and (name != "whole" or len(analysis.regions) == 1):
            (curve,) = axes.plot(moments, given.mean_pa, ".-", markersize=3, label=label_of(name))
            axes.fill_between(moments, low.mean_pa, high.mean_pa, color=curve.get_color(), alpha=0.15, lw=0)
    axes.set(title="Mean WSS, with its range", ylabel="Pa", ylim=(0, None))


def draw_diameter(axes: Axes, analysis: Analysis) -> None:
    along_centreline(axes, analysis, "max_diameter_mm", "Largest")
    along_centreline(axes, analysis, "equivalent_diameter_mm", "Area-equivalent")
    axes.set(title="Lumen diameter (estimate)", ylabel="mm", ylim=(0, 1.05 * axes.get_ylim()[1]))


def draw_net_flow(axes: Axes, analysis: Analysis) -> None:
    per_beat = analysis.cycle.beat_ms is not None
    along_centreline(axes, analysis, "net_flow_ml" if per_beat else "mean_flow_ml_s")
    low, high = axes.get_ylim()
    axes.set(
        title="Net flow", ylabel="ml per beat" if per_beat else "ml/s", ylim=(min(low, 0), max(1.2 * high, 0))
    )
