"""The other method's contour, in the same views."""

from dataclasses import replace
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from AortaFlowSegLib.agreement.comparison import dice
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.panel.messages import explain, on, say
from AortaFlowSegLib.panel.packages import ensure_method
from AortaFlowSegLib.panel.preparing import with_prepared
from AortaFlowSegLib.panel.section import Section, State
from AortaFlowSegLib.panel.segmenting import method_names
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.scene.overlays import Overlay
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.segmentation.segment import segment

if TYPE_CHECKING:
    from AortaFlowSegLib.panel.segmentation_panel import SegmentationPanel

OTHER_COLOUR = (0.25, 0.65, 1.0)


class ComparingSection(Section):
    def __init__(self, panel: "SegmentationPanel") -> None:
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
