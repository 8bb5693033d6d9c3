"""What colours the wall, and what is drawn with it."""

from typing import Any

from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.results.notes import method_notes
from AortaFlowSegLib.panel.controls import fill_list
from AortaFlowSegLib.panel.messages import busy_cursor, explain, on, say
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.panel.tasks import streamlines_per_frame
from AortaFlowWSSLib.scene import display
from AortaFlowWSSLib.scene.display import WallDisplay
from AortaFlowWSSLib.scene.results import ARROWS, STREAMLINES, Result


class MapsSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui = self.ui
        on(ui.mapBox, "activated(int)", lambda index: self._change(map=ui.mapBox.itemData(index)))
        on(ui.lowBox, "valueChanged(double)", lambda low: self._scale(low, ui.highBox.value))
        on(ui.highBox, "valueChanged(double)", lambda high: self._scale(ui.lowBox.value, high))
        on(ui.autoButton, "clicked()", self._automatic)
        on(ui.sideBox, "clicked(bool)", lambda wanted: self._change(side_by_side=wanted))
        on(ui.arrowsBox, "clicked(bool)", self._show_arrows)
        on(ui.streamlinesBox, "clicked(bool)", self._show_streamlines)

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
        for box, role in ((ui.arrowsBox, ARROWS), (ui.streamlinesBox, STREAMLINES)):
            box.checked = result.film(role) is not None
            explain(box, obstacle)
        say(ui.methodLabel, " ".join(method_notes(analysis)))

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

    def _show_streamlines(self, wanted: bool) -> None:
        result = self.result

        def show(frames: Any) -> None:
            display.add_streamlines(result, frames)
            if self.panel.entered:
                display.reveal(result)

        result.remove_film(STREAMLINES)
        display.reveal(result)
        if wanted:
            needs = [result.record, result.flow]
            self.panel.runner.start(streamlines_per_frame, result.stored, then=show, needs=needs)
