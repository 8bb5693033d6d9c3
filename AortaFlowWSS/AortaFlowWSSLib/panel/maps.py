"""What colours the wall, and what is drawn with it."""

from typing import Any

from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.haemodynamics.blood import untimed
from aortaflow.results.measurements import Analysis
from AortaFlowSegLib.panel.controls import fill_list
from AortaFlowSegLib.panel.messages import busy_cursor, explain, on
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.panel.tasks import streamlines_per_frame, trails_per_frame
from AortaFlowWSSLib.scene import display
from AortaFlowWSSLib.scene.display import WallDisplay
from AortaFlowWSSLib.scene.results import ARROWS, PATHLINES, STREAMLINES, Result

NO_LINES = "none"


class MapsSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui = self.ui
        self._traced_from: tuple[Any, ...] | None = None
        on(ui.mapBox, "activated(int)", lambda index: self._change(map=ui.mapBox.itemData(index)))
        on(ui.lowBox, "valueChanged(double)", lambda low: self._scale(low, ui.highBox.value))
        on(ui.highBox, "valueChanged(double)", lambda high: self._scale(ui.lowBox.value, high))
        on(ui.autoButton, "clicked()", self._automatic)
        on(ui.sideBox, "clicked(bool)", lambda wanted: self._change(side_by_side=wanted))
        on(ui.arrowsBox, "clicked(bool)", self._show_arrows)
        on(ui.linesBox, "activated(int)", lambda index: self.show_lines(ui.linesBox.itemData(index)))

    def refresh(self, state: State) -> None:
        ui, result = self.ui, state.result
        ui.wallSection.visible = result is not None
        if result is None:
            return
        look, analysis, obstacle = WallDisplay.of(result), result.stored, self.panel.obstacle(state)
        names = [
            name for name in display.map_names(result) if name != display.TRUTH_WSS or not look.side_by_side
        ]
        fill_list(ui.mapBox, {name: _(analysis.maps[name].title) for name in names}, look.map)
        self._show_scale(result, look)
        explain(ui.autoButton, "" if look.array in look.scales else _("The range is automatic."))
        ui.sideBox.checked = look.side_by_side
        explain(ui.sideBox, "" if result.truth_model else _("Choose a ground truth and compute."))
        ui.arrowsBox.checked = result.film(ARROWS) is not None
        self._follow_planes(result)
        fill_list(ui.linesBox, _lines_of(result.analysis), result.lines or NO_LINES)
        for box in (ui.arrowsBox, ui.linesBox):
            explain(box, obstacle)

    def forget(self) -> None:
        self._traced_from = None

    def _follow_planes(self, result: Result) -> None:
        """Pathlines go with their plane when the user moves or removes it."""
        plane = result.analysis.planes.get(result.lines)
        place = None if plane is None else (result.lines, *plane.centre, *plane.normal)
        if result.lines.startswith("plane_") and (place is None or self._traced_from not in (None, place)):
            self.show_lines(NO_LINES)
        else:
            self._traced_from = place

    def _show_scale(self, result: Result, look: WallDisplay) -> None:
        unit = result.stored.maps[look.map].quantity.unit
        ends = display.shown_wall(result)[0].GetDisplayNode().GetScalarRange()
        for box, end in zip((self.ui.lowBox, self.ui.highBox), ends, strict=True):
            box.blockSignals(True)
            box.suffix = f" {unit}" if unit else ""
            box.singleStep = 10.0 if ends[1] - ends[0] >= 50 else 0.1
            if box.value != end:  # so that a number being typed is left alone
                box.value = end
            box.blockSignals(False)

    def _change(self, **changes: Any) -> None:
        display.change_look(self.result, **changes)
        self.panel.refresh_soon()

    def _scale(self, low: float, high: float) -> None:
        look = WallDisplay.of(self.result)
        if low >= high:
            self._show_scale(self.result, look)
            raise InputError(_("The range must end above where it starts."))
        self._change(scales=look.scales | {look.array: [low, high]})

    def _automatic(self) -> None:
        look = WallDisplay.of(self.result)
        self._change(scales={name: ends for name, ends in look.scales.items() if name != look.array})

    def _show_arrows(self, wanted: bool) -> None:
        self.result.remove_film(ARROWS)
        if wanted:
            with busy_cursor():
                display.add_arrows(self.result)
        display.reveal(self.result)

    def show_lines(self, kind: str) -> None:
        result, self._traced_from = self.result, None

        def show(frames: Any) -> None:
            display.add_lines(result, kind, frames)
            if self.panel.entered:
                display.reveal(result)

        display.remove_lines(result)
        display.reveal(result)
        needs = [result.record, result.flow]
        if kind == STREAMLINES:
            self.panel.runner.start(streamlines_per_frame, result.stored, then=show, needs=needs)
        elif kind != NO_LINES:
            plane = None if kind == PATHLINES else kind
            self.panel.runner.start(trails_per_frame, result.analysis, plane, then=show, needs=needs)


def _lines_of(analysis: Analysis) -> dict[str, str]:
    lines = {NO_LINES: _("No lines"), STREAMLINES: _("Streamlines")}
    if untimed(analysis.cycle):
        return lines
    planes = {
        name: _("Paths: {plane}").format(plane=_(each.label)) for name, each in analysis.aortic_planes.items()
    }
    return lines | {PATHLINES: _("Pathlines")} | planes
