"""The method, its live parameters, and the other method's contour beside it."""

from dataclasses import asdict, replace
from typing import Any

import qt
from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.corrections.prepared import Prepared
from aortaflow.results.agreement import dice
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import PAPER, SegmentationParameters
from AortaFlowSegLib.panel.controls import ParameterControls
from AortaFlowSegLib.panel.messages import explain, on, say, say_notices
from AortaFlowSegLib.panel.packages import ensure_method
from AortaFlowSegLib.panel.runner import with_prepared
from AortaFlowSegLib.panel.section import Panel, Section, State
from AortaFlowSegLib.scene.flows import exam_checksum
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segmentations import Overlay


def method_names() -> dict[str, str]:
    return {"unet": _("U-Net"), "level-set": _("Level set")}


class SegmentingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.controls = ParameterControls(
            SegmentationParameters, lambda name, value: self._change({name: value}), self._drag
        )
        # Habits of the user, unlike the other settings, which are fitted to one exam.
        self.habits: dict[str, Any] = {}
        self._add_controls()
        on(self.ui.segmentButton, "clicked()", panel.contour.segment)
        on(self.ui.applyButton, "clicked()", panel.contour.apply)
        on(self.ui.discardButton, "clicked()", panel.contour.discard)
        on(self.ui.modelButton, "clicked()", self._choose_model)
        on(self.ui.paperButton, "clicked()", lambda: self._reset(PAPER))
        on(self.ui.defaultsButton, "clicked()", lambda: self._reset({}))

    def refresh(self, state: State) -> None:
        ui, contour, parameters = self.ui, self.panel.contour, state.recipe.segmentation
        obstacle = self.panel.obstacle(state)
        draft = None if state.problem else contour.draft
        self.controls.show(parameters, draft.automatic if draft else None)
        for button in (ui.segmentButton, ui.discardButton, ui.modelButton, ui.paperButton, ui.defaultsButton):
            explain(button, obstacle)
        explain(self.controls["method"], obstacle)
        explain(ui.applyButton, obstacle or contour.problem)
        for area in (
            ui.methodArea,
            ui.everyFrameArea,
            ui.unetArea,
            ui.levelSetArea,
            ui.wallArea,
            ui.advancedSection,
            ui.previewArea,
        ):
            area.enabled = not obstacle
        unet, live = parameters.method == "unet", state.segmentation is not None
        ui.unetArea.visible, ui.levelSetArea.visible = live and unet, live and not unet
        ui.wallArea.visible = live
        ui.advancedUnetArea.visible = ui.modelButton.visible = unet
        ui.advancedLevelSetArea.visible = ui.paperButton.visible = not unet
        ui.previewArea.visible = contour.preview is not None
        say(ui.contourStatus, self._status(state))
        say(
            ui.staleLabel,
            contour.problem
            or ("" if contour.preview or contour.waiting or self.panel.runner.busy else _stale(state)),
        )
        source = contour.preview or state.made
        say_notices(ui.contourWarnings, ui.noticeLabel, source.notices if source else ())

    def _add_controls(self) -> None:
        ui = self.ui
        self.controls.add(ui.methodArea.layout(), "method", _("Method:"), method_names())
        models = {
            "flow": _("Flow (magnitude and velocity)"),
            "magnitude": _("Magnitude only, as in the paper"),
        }
        self.controls.add(ui.advancedUnetArea.layout(), "model", _("Model:"), models)
        rows = {
            "threshold": (ui.unetArea, _("Threshold:")),
            "delta_cm_s": (ui.levelSetArea, _("Speed δ:")),
            "edge_weight": (ui.levelSetArea, _("Edge:")),
            "curvature_weight": (ui.levelSetArea, _("Curvature:")),
            "grow_mm": (ui.wallArea, _("Grow wall:")),
            "epsilon_cm_s": (ui.advancedLevelSetArea, _("Step width ε:")),
            "sigma_mm": (ui.advancedLevelSetArea, _("Smoothing σ:")),
            "gamma": (ui.advancedLevelSetArea, _("Angiogram γ:")),
            "seed_threshold": (ui.advancedLevelSetArea, _("Seed threshold:")),
            "iterations": (ui.advancedLevelSetArea, _("Iterations:")),
            "discontinuity_weight": (ui.advancedLevelSetArea, _("Weight of R:")),
            "follow_aorta": (ui.advancedLevelSetArea, _("Follow the aorta")),
            "opening_radius_mm": (ui.advancedArea, _("Opening radius:")),
            "aorta_only": (ui.advancedArea, _("Aorta only")),
            "all_frames": (ui.everyFrameArea, _("Every frame (moving wall)")),
        }
        for name, (area, label) in rows.items():
            self.controls.add(area.layout(), name, label)

    def _change(self, values: dict[str, Any]) -> None:
        self.habits |= {name: values[name] for name in ("method", "model") if name in values}
        self.panel.settings.write(values)
        self.panel.contour.update()

    def _drag(self, name: str, value: Any) -> None:
        self.panel.settings.write({name: value})
        self.panel.contour.dragged()

    def _reset(self, preset: dict[str, Any]) -> None:
        method = self.panel.settings.read(SegmentationParameters).method
        self._change(asdict(SegmentationParameters(method=method, **preset)))

    def _choose_model(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.panel.form, _("Choose a U-Net"), "", "ONNX (*.onnx)"):
            self._change({"model": path})

    def _status(self, state: State) -> str:
        if preview := self.panel.contour.preview:
            text = _("Preview, not stored yet: {volume:.0f} ml.").format(volume=preview.volume_ml)
            if self.panel.contour.rough:
                text = _("Preview, before clean-up.")
            return f"{text} {_('Your hand-edited contour will be kept as it is.')}" if state.edited else text
        if state.segmentation is None:
            return ""
        if state.made is None or not state.made.method:
            return _("A contour from elsewhere.")
        text = _("{method}, frame {frame}, automatic.")
        if state.edited:
            text = _("{method}, frame {frame}, edited by hand.")
        elif state.made.edited:
            text = _("{method}, frame {frame}, corrected with clicks or planes.")
        return text.format(
            method=method_names().get(state.made.method, state.made.method), frame=state.made.frame
        )


def _stale(state: State) -> str:
    """What has changed since the stored contour was made."""
    if state.made is None or state.made.recipe is None:
        return ""
    then, now = state.made.recipe, state.recipe
    frame = state.prepared.frame if state.prepared else now.preparation.frame
    if then.velocities != now.velocities or state.made.exam != exam_checksum(state.flow):
        return _("Out of date: the corrections have changed. Segment again.")
    if frame not in (None, state.made.frame):
        return _("Out of date: the contour is of frame {frame}. Segment again.").format(
            frame=state.made.frame
        )
    if then.contour != now.contour:
        return _("Out of date: the settings have changed. Segment again.")
    return ""


OTHER_COLOUR = (0.25, 0.65, 1.0)


class ComparingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._overlay = Overlay(_("Other method"))
        self._other: Mask | None = None
        on(self.ui.compareBox, "clicked(bool)", self._toggle)

    def refresh(self, state: State) -> None:
        explain(self.ui.compareBox, self.panel.obstacle(state, needs_contour=True))
        say(self.ui.compareLabel, self._agreement(state))
        self.ui.compareBox.checked = self._other is not None

    def leave(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._overlay.remove()
        self._other = None

    def _agreement(self, state: State) -> str:
        """A comparison ends when the contour is gone, or has become the other method's or another frame's."""
        other = self._other
        if other is None:
            return ""
        try:
            shown = self.panel.contour.shown() if state.segmentation else None
        except InputError:
            shown = None
        if shown is None or shown.method == other.method or shown.frame not in (None, other.frame):
            self.forget()
            return ""
        return _(
            "Blue: {method}, {volume:.0f} ml against {shown:.0f} ml. Dice between the two: {dice:.2f}."
        ).format(
            method=method_names()[other.method],
            volume=other.volume_ml,
            shown=shown.volume_ml,
            dice=dice(replace(shown, every_frame=None).on(other.grid).voxels, other.voxels),
        )

    def _toggle(self, wanted: bool) -> None:
        self.forget()
        self.panel.refresh_soon()
        if not wanted:
            return
        flow, shown, runner = self.panel.flow, self.panel.contour.shown(), self.panel.runner
        recipe = Recipe.of(flow)
        method = "level-set" if shown.method == "unet" else "unet"
        parameters = replace(recipe.segmentation, method=method, all_frames=False)
        ensure_method(method)

        def show(mask: Mask) -> None:
            if flow is self.panel.flow:
                self._other = mask
                node = self._overlay.show_mask(mask, flow, OTHER_COLOUR, fill=0.0, surface=True)
                node.GetDisplayNode().SetOpacity3D(0.45)

        def start(prepared: Prepared) -> None:
            runner.start(segment, prepared, parameters, edits=recipe.edits, then=show, needs=[flow])

        with_prepared(runner, flow, Preparation.of(flow, shown), start)
