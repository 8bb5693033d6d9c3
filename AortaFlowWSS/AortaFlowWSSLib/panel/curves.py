"""The beat: its frames, a curve over them, and the point of the wall that the user has clicked."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from aortaflow.anatomy.regions import label_of
from aortaflow.core.arrays import Floats
from aortaflow.haemodynamics.plane_view import PlaneView
from aortaflow.haemodynamics.wall_maps import Surface
from aortaflow.results.measurements import Analysis
from aortaflow.results.notes import method_notes
from AortaFlowSegLib.panel.controls import fill_list
from AortaFlowSegLib.panel.messages import explain, on, say
from AortaFlowSegLib.panel.plot import draw_curve, over_the_beat
from AortaFlowSegLib.scene import placing, views
from AortaFlowSegLib.scene.sequences import browser_of
from AortaFlowWSSLib.panel import plots
from AortaFlowWSSLib.panel.plane_picture import draw_plane
from AortaFlowWSSLib.panel.plots import Curve
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.scene import display
from AortaFlowWSSLib.scene.markups import PROBE, add_markups, clicked_point, markups_for, remove_markups
from AortaFlowWSSLib.scene.results import Result

POINT = "point"
# About two voxels: a click farther off is not on the wall.
FARTHEST_CLICK_MM = 6.0
# A plane's view takes the room of the method's note too, as do a drop's figures.
PLOT_HEIGHT, PLANE_HEIGHT = 110, 150


class CurvesSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui = self.ui
        self.curve: Curve | None = None
        self.view: PlaneView | None = None
        self._point: Floats | None = None
        self._point_text: Callable[[int], str] | None = None
        self._frame: int | None = None
        on(ui.frameSlider, "valueChanged(double)", lambda value: views.show_frame(panel.flow, round(value)))
        on(
            ui.systoleButton,
            "clicked()",
            lambda: views.show_frame(panel.flow, self.result.stored.systolic_frame),
        )
        for box in (ui.curveBox, ui.placeBox, ui.secondPlaceBox):
            on(box, "activated(int)", lambda index: panel.refresh_soon())
        on(ui.probeButton, "clicked(bool)", self._place)

    def refresh(self, state: State) -> None:
        ui, result = self.ui, state.result
        if result is None:
            self.forget()
            return
        if self._frame is None:
            self.panel.refresh_soon()  # the plot's width is known once Qt has laid it out
        ui.playWidget.setMRMLSequenceBrowserNode(browser_of(state.flow))
        ui.probeButton.checked = placing.being_placed() in markups_for(state.flow, PROBE)
        explain(ui.probeButton, self.panel.obstacle(state))
        point = clicked_point(state.flow, PROBE)
        moved = point is not None and (self._point is None or (point != self._point).any())
        self._point = point
        self._choose(result.analysis, self._point_curve(result, point), moved)
        crowded = self.view or (self.curve and self.curve.note)
        say(ui.methodLabel, "" if crowded else " ".join(method_notes(result.stored)))
        self._frame = None
        self.follow_frame()

    def _choose(self, analysis: Analysis, at_point: dict[str, Curve], moved: bool) -> None:
        ui = self.ui
        kinds = dict.fromkeys([POINT] * bool(at_point), _("WSS at the point")) | plots.kinds_of(analysis)
        kind = fill_list(ui.curveBox, kinds, POINT if moved else None)
        places = {name: name for name in at_point} if kind == POINT else plots.places_of(analysis, kind)
        place = fill_list(ui.placeBox, places)
        others = {name: label for name, label in places.items() if kind == plots.BETWEEN and name != place}
        second = fill_list(
            ui.secondPlaceBox, others, None if ui.secondPlaceBox.count else [*others, ""][-2:][0]
        )
        ui.secondPlaceBox.visible = bool(others)
        self.curve = (
            at_point[place]
            if kind == POINT
            else plots.curve_of(analysis, kind, place, second)
            if places
            else None
        )
        self.view = analysis.plane_view(place) if kind == plots.PLANE_VIEW else None
        ui.plotLabel.minimumHeight = PLANE_HEIGHT if self.view else PLOT_HEIGHT
        ui.plotLabel.visible = self.curve is not None
        flags = dict.fromkeys(f"* {each.text}" for each in self.curve.flags) if self.curve else {}
        ui.plotLabel.toolTip = "\n\n".join([ui.plotLabel.toolTip.partition("\n\n")[0], *flags])

    def follow_frame(self) -> None:
        """All that a change of frame needs, so that the beat plays smoothly."""
        ui, result, curve = self.ui, self.panel.state.result, self.curve
        browser = result and browser_of(result.flow)
        if not result or not browser or browser.GetSelectedItemNumber() == self._frame:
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
        note = curve.note if curve else _("The mask is broken at one of the planes.")
        say(ui.probeLabel, note or (self._point_text(frame) if self._point_text else ""))
        if curve and self.view:
            draw_plane(ui.plotLabel, self.view, frame, _reading(curve, frame, analysis))
        elif curve:
            _draw(ui.plotLabel, curve, frame, analysis)

    def forget(self) -> None:
        self.curve = self.view = self._point = self._point_text = self._frame = None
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
        wall = _("on this wall") if model is result.model else _("on the truth's")
        return {wall: Curve("Pa", surface.maps["WSS"].values[:, index])}

    def _place(self, wanted: bool) -> None:
        placing.stop_placing()
        remove_markups(self.panel.flow, PROBE)
        if wanted:
            placing.start_placing(add_markups(self.panel.flow, PROBE, _("Wall point")))
        self.panel.refresh_soon()


def _draw(label: Any, curve: Curve, frame: int, analysis: Analysis) -> None:
    values, title = curve.values, _reading(curve, frame, analysis)
    if curve.distances_mm is None:
        positions = over_the_beat(len(values), analysis.cycle.times_ms)
        marks = {analysis.systolic_frame: _("systole")}
        draw_curve(label, values.tolist(), *positions, title=title, chosen=frame, marks=marks)
        return
    shown, reach = values[frame] if values.ndim == 2 else values, (float(values.min()), float(values.max()))
    draw_curve(
        label,
        shown.tolist(),
        curve.distances_mm.tolist(),
        "mm",
        title=title,
        chosen=None,
        marks={},
        reach=reach,
    )


def _reading(curve: Curve, frame: int, analysis: Analysis) -> str:
    """Starred if a notice undermines it; the tooltip says which."""
    times, text = analysis.cycle.times_ms, curve.unit + "*" * bool(curve.flags)
    if curve.distances_mm is None:
        largest = np.abs(curve.values).max()
        text = f"{curve.values[frame]:z.{2 if largest < 10 else 1 if largest < 100 else 0}f} {text}"
    elif curve.values.ndim == 1:
        return _("{unit}, an estimate").format(unit=text)
    when = _("frame {frame}").format(frame=frame) if times is None else f"{times[frame]:.0f} ms"
    return _("{value} at {when}").format(value=text, when=when)


def _describe(surface: Surface, index: int, array: str, frame: int) -> str:
    names = dict.fromkeys(("WSS", array, "TAWSS", "OSI"))
    maps = [surface.maps[name] for name in names]
    figures = [
        f"{_(each.quantity.label)} {each.at(frame)[index]:z.2f} {each.quantity.unit}".strip() for each in maps
    ]
    parts = [name for name, inside in surface.parts.items() if inside[index]]
    return "{}: {}.".format(_(label_of(parts[-1])), ", ".join(figures))
