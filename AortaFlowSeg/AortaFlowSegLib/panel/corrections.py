"""The switches of the velocity corrections, what each did, and the static tissue."""

from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _

from aortaflow.core.mask import Mask
from aortaflow.corrections.parameters import PreparationParameters
from AortaFlowSegLib.panel.controls import ParameterControls
from AortaFlowSegLib.panel.messages import on, say
from AortaFlowSegLib.panel.section import Panel, Section, State
from AortaFlowSegLib.scene.segmentations import Overlay

STATIC_COLOUR = (0.35, 0.75, 0.55)


class CorrectionsSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._static = Overlay(_("Static tissue"))
        self.controls = ParameterControls(PreparationParameters, self._change)
        form = self.ui.correctionArea.layout()
        self.controls.add(form, "corrections", _("Correct the velocities"))
        self.controls.add(form, "correct_offset", _("Subtract the phase offset"))
        self.controls.add(
            form, "offset_fit", _("Offset fit:"), {"robust": _("Robust"), "plain": _("The paper's")}
        )
        self.controls.add(form, "unwrap", _("Unwrap"))
        self.controls.add(form, "check_directions", _("Check the directions"))
        self.controls.add(form, "directions", _("Directions:"))
        self.controls["directions"].placeholderText = _("Automatic, or such as +2,-1,+3")
        on(self.ui.staticBox, "clicked()", panel.refresh_soon)

    def refresh(self, state: State) -> None:
        parameters, prepared = state.recipe.preparation, state.prepared
        self.controls.show(parameters)
        self.ui.correctionSection.enabled = not self.panel.obstacle(state)
        for name in ("correct_offset", "offset_fit", "unwrap", "check_directions"):
            self.controls[name].enabled = parameters.corrections
        say(self.ui.correctionReport, *(prepared.corrections.texts if prepared else ()))
        if prepared is None or not self.ui.staticBox.checked:
            self._static.remove()
        elif self._static.node is None:
            static = Mask(grid=prepared.exam.grid, voxels=prepared.static)
            self._static.show_mask(static, state.flow, STATIC_COLOUR, fill=0.35, surface=False)

    def leave(self) -> None:
        self.ui.staticBox.checked = False
        self.forget()

    def forget(self) -> None:
        self._static.remove()

    def _change(self, name: str, value: Any) -> None:
        present = self.panel.settings.read(PreparationParameters)
        if replace(present, **{name: value}) != present:
            self.panel.contour.drop_preview()
            self.panel.settings.write({name: value})
