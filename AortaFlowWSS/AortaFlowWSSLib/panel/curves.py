"""The beat: its frames, a curve over them, and the point of the wall that the user has clicked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from aortaflow.core.arrays import Floats
from aortaflow.haemodynamics.levels import label_of
from aortaflow.haemodynamics.wall_maps import Surface
from aortaflow.results.analysis import Analysis
from AortaFlowSegLib.panel.controls import fill_list
from AortaFlowSegLib.panel.messages import explain, on, say
from AortaFlowSegLib.panel.plot import draw_curve, over_the_beat
from AortaFlowSegLib.scene import placing, views
from AortaFlowSegLib.scene.sequences import browser_of
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.scene import display
from AortaFlowWSSLib.scene.markups import PROBE, add_markups, clicked_point, markups_for, remove_markups
from AortaFlowWSSLib.scene.results import Result

POINT = "point"
# About two voxels: a click farther off is not on the wall.
FARTHEST_CLICK_MM = 6.0


@dataclass(frozen=True, eq=False)
class Curve:
    title: str
    unit: str
    values: Floats
    distances_mm: Floats | None = None  # for one along the centreline, and not over the beat


class CurvesSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui = self.ui
        self.curve: Curve | None = None
        self._point: Floats | None = None
        self._point_text: Callable[[int], str] | None = None
        self._frame: int | None = None
        on(ui.frameSlider, "valueChanged(double)", lambda value: views.show_frame(panel.flow, round(value)))
        on(
            ui.systoleButton,
            "clicked()",
            lambda: views.show_frame(panel.flow, self.result.stored.systolic_frame),
        )
        on(ui.curveBox, "activated(int)", lambda index: panel.refresh_soon())
        on(ui.probeButton, "clicked(bool)", self._place)

    def refresh(self, state: State) -> None:
        ui, result = self.ui, state.result
        if result is None:
            self.forget()
            return
        if self.curve is None:
            self.panel.refresh_soon()  # the plot's width is known once Qt has laid it out
        ui.playWidget.setMRMLSequenceBrowserNode(browser_of(state.flow))
        ui.probeButton.checked = placing.being_placed() in markups_for(state.flow, PROBE)
        explain(ui.probeButton, self.panel.obstacle(state))
        point = clicked_point(state.flow, PROBE)
        moved = point is not None and (self._point is None or (point != self._point).any())
        self._point = point
        curves = self._point_curve(result, point) | curves_of(result.analysis)
        titles = {key: curve.title for key, curve in curves.items()}
        self.curve = curves[fill_list(ui.curveBox, titles, POINT if moved else None)]
        self._frame = None
        self.follow_frame()

    def follow_frame(self) -> None:
        """All that a change of frame needs, so that the beat plays smoothly."""
        ui, result, curve = self.ui, self.panel.state.result, self.curve
        browser = result and browser_of(result.flow)
        if not result or not curve or not browser or browser.GetSelectedItemNumber() == self._frame:
            return
        analysis = result.stored
        frame = self._frame = min(max(browser.GetSelectedItemNumber(), 0), analysis.cycle.frames - 1)
        ui.frameSlider.blockSignals(True)
        ui.frameSlider.maximum = float(analysis.cycle.frames - 1)
        ui.frameSlider.value = float(frame)
        ui.frameSlider.blockSignals(False)
        explain(
            ui.systoleButton, _("This is the systolic frame.") if frame == analysis.systolic_frame else ""
        )
        say(ui.probeLabel, self._point_text(frame) if self._point_text else "")
        _draw(ui.plotLabel, curve, frame, analysis)

    def forget(self) -> None:
        self.curve = self._point = self._point_text = self._frame = None
        self.ui.playWidget.setMRMLSequenceBrowserNode(None)

    def _point_curve(self, result: Result, point: Floats | None) -> dict[str, Curve]:
        self._point_text = None
        if point is None:
            return {}
        model, surface = display.shown_wall(result)
        index = surface.nearest(point)
        path = surface.points[[index]] if surface.moving_points is None else surface.moving_points[:, index]
        if np.linalg.norm(path - point, axis=1).min() > FARTHEST_CLICK_MM:
            self._point_text = lambda frame: _("The point is not on the wall. Drag it there, or click again.")
            return {}
        self._point_text = partial(_describe, surface, index, display.WallDisplay.of(result).array)
        title = _("WSS at the point (Pa)") if model is result.model else _("Truth's WSS at the point (Pa)")
        return {POINT: Curve(title, "Pa", surface.maps["WSS"].values[:, index])}

    def _place(self, wanted: bool) -> None:
        placing.stop_placing()
        remove_markups(self.panel.flow, PROBE)
        if wanted:
            placing.start_placing(add_markups(self.panel.flow, PROBE, _("Wall point")))
        self.panel.refresh_soon()


def curves_of(analysis: Analysis) -> dict[str, Curve]:
    curves = {
        f"wss {name}": Curve(
            _("Mean WSS (Pa): {part}").format(part=_(label_of(name))), "Pa", each.curves.mean_pa
        )
        for name, each in analysis.regions.items()
        if each.curves
    }
    curves |= {
        f"flow {name}": Curve(_("Flow (ml/s): {part}").format(part=_(plane.label)), "ml/s", plane.flow_ml_s)
        for name, plane in analysis.planes.items()
        if plane.flow_ml_s is not None
    }
    if analysis.profile.planes:
        along = map(analysis.profile.values, ("max_diameter_mm", "distance_mm"))
        curves["diameter"] = Curve(_("Largest diameter (mm), an estimate"), "mm", *along)
    return curves


def _draw(label: Any, curve: Curve, frame: int, analysis: Analysis) -> None:
    values, times = curve.values.tolist(), analysis.cycle.times_ms
    if curve.distances_mm is not None:
        title = _("along the centreline")
        draw_curve(label, values, curve.distances_mm.tolist(), "mm", title=title, chosen=None, marks={})
        return
    value = f"{values[frame]:z.{2 if max(values) < 10 else 0}f} {curve.unit}"
    when = _("frame {frame}").format(frame=frame) if times is None else f"{times[frame]:.0f} ms"
    draw_curve(
        label,
        values,
        *over_the_beat(len(values), times),
        title=_("{value} at {when}").format(value=value, when=when),
        chosen=frame,
        marks={analysis.systolic_frame: _("systole")},
    )


def _describe(surface: Surface, index: int, array: str, frame: int) -> str:
    names = dict.fromkeys(("WSS", array, "TAWSS", "OSI"))
    maps = [surface.maps[name] for name in names]
    figures = [
        f"{_(each.quantity.label)} {each.at(frame)[index]:z.2f} {each.quantity.unit}".strip() for each in maps
    ]
    parts = [name for name, inside in surface.parts.items() if inside[index]]
    return "{}: {}.".format(_(label_of(parts[-1])), ", ".join(figures))
