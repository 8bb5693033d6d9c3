"""The frame to work on, and the image that the slices show."""

from dataclasses import replace

import slicer
from slicer.i18n import tr as _

from aortaflow.core.geometry import lengths
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.pc_mra import pc_mra
from aortaflow.corrections.prepared import Prepared
from AortaFlowSegLib.panel.messages import explain, on
from AortaFlowSegLib.panel.plot import draw_curve, over_the_beat
from AortaFlowSegLib.panel.section import Panel, Section, State
from AortaFlowSegLib.scene import flows, views
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.segmentations import Overlay
from AortaFlowSegLib.scene.sequences import browser_of, proxy_of


class FramesSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._background = Overlay(_("Flow image"))
        self._drawn: tuple[Preparation, str] | None = None
        self._appeared = False
        self._imager = panel.side_runner()
        self.ui.frameSlider.toolTip = _(PreparationParameters.declarations()["frame"].help)
        for key, text in (
            ("magnitude", _("Magnitude")),
            ("angiogram", _("Angiogram")),
            ("speed", _("Speed")),
        ):
            self.ui.backgroundBox.addItem(text, key)
        on(self.ui.frameSlider, "valueChanged(double)", lambda value: self._choose(round(value)))
        on(self.ui.systoleButton, "clicked()", lambda: self._choose(None))
        on(self.ui.backgroundBox, "activated(int)", panel.refresh_soon)
        self.forget()

    def refresh(self, state: State) -> None:
        ui, prepared = self.ui, state.prepared
        ui.playWidget.setMRMLSequenceBrowserNode(browser_of(state.flow))
        # It stays in place while the corrections run again, so that nothing jumps from under the mouse.
        ui.frameArea.enabled = prepared is not None
        if prepared is None:
            return
        if not self._appeared:
            self._appeared = ui.frameSection.visible = True
            self.panel.refresh_soon()  # the plot's width is known once Qt has laid it out
        obstacle = self.panel.obstacle(state)
        explain(ui.frameSlider, obstacle)
        at_systole = prepared.frame == prepared.systolic_frame
        explain(ui.systoleButton, obstacle or (_("This is the systolic frame.") if at_systole else ""))
        ui.frameSlider.blockSignals(True)
        ui.frameSlider.maximum = float(prepared.exam.frames - 1)
        ui.frameSlider.value = float(prepared.frame)
        ui.frameSlider.blockSignals(False)
        draw_curve(
            ui.plotLabel,
            (prepared.ascending_mm_s / 10).tolist(),
            *over_the_beat(prepared.exam.frames, prepared.exam.times_ms),
            title=_("Ascending aorta, cm/s") if prepared.ascending_found else _("Strongest flow, cm/s"),
            chosen=prepared.frame,
            marks={prepared.systolic_frame: _("systole")},
        )
        self._show_background(prepared)

    def leave(self) -> None:
        if self._drawn is not None:
            self.ui.backgroundBox.currentIndex = 0
            self._show_magnitude()

    def forget(self) -> None:
        self._appeared = self.ui.frameSection.visible = False
        self._imager.cancel()
        self._background.remove()
        self._drawn = None
        self.ui.backgroundBox.currentIndex = 0
        self.ui.playWidget.setMRMLSequenceBrowserNode(None)

    def _choose(self, frame: int | None) -> None:
        flow = self.panel.flow
        prepared = Preparation.of(flow).cached
        if prepared is None:
            return
        self.panel.contour.drop_preview()
        self.panel.settings.write({"frame": None if frame == prepared.systolic_frame else frame})
        views.show_frame(flow, prepared.systolic_frame if frame is None else frame)

    def _show_magnitude(self) -> None:
        self._imager.cancel()
        slicer.util.setSliceViewerLayers(background=proxy_of(flows.magnitude_of(self.panel.flow)))
        self._background.remove()
        self._drawn = None

    def _show_background(self, prepared: Prepared) -> None:
        flow, choice = self.panel.flow, self.ui.backgroundBox.currentData
        # The angiogram is of all frames.
        frame = prepared.frame if choice == "speed" else None
        parameters = replace(prepared.parameters, frame=frame)
        wanted = None if choice == "magnitude" else (Preparation.of(flow, parameters=parameters), choice)
        if wanted == self._drawn:
            return
        self._drawn = wanted
        self._imager.cancel()
        if wanted is None:
            self._show_magnitude()
        elif choice == "angiogram":
            self._imager.start(
                pc_mra,
                prepared.exam,
                then=lambda image: self._background.show_image(image, prepared.exam.grid, flow),
                needs=[flow],
            )
        else:
            speed_cm_s = lengths(prepared.exam.velocity[prepared.frame]) / 10
            self._background.show_image(speed_cm_s, prepared.exam.grid, flow)
