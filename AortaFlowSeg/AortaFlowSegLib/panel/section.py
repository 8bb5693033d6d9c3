"""What the parts of the segmentation panel share."""

from dataclasses import dataclass

from slicer.i18n import tr as _

from aortaflow.core.exam import Exam
from aortaflow.corrections.prepared import Prepared
from AortaFlowSegLib.panel.contour import Contour
from AortaFlowSegLib.panel.module_panel import BUSY, ModulePanel, PanelSection
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.provenance import Provenance
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings


@dataclass(frozen=True, kw_only=True)
class State:
    """The scene as read once for a refresh."""

    recipe: Recipe  # as the controls should show it
    flow: Node | None = None
    problem: str = ""  # why the flow cannot be used
    prepared: Prepared | None = None  # None until it has been worked out
    segmentation: Node | None = None
    made: Provenance | None = None
    edited: bool = False  # in Segment Editor, or by any other means than the recipe


class Panel(ModulePanel):
    """What the sections use of their panel."""

    contour: Contour

    @property
    def settings(self) -> Settings:
        return Settings(SEG_MODULE, self.flow)

    def obstacle(self, state: State, *, needs_contour: bool = False) -> str:
        """Why a step cannot be taken now; empty if it can."""
        if self.runner.busy:
            return _(BUSY)
        if state.flow is None:
            return _("Open an exam first.")
        if needs_contour and state.segmentation is None:
            return _("Segment the aorta first.")
        return state.problem or (self.contour.problem if needs_contour else "")

    def show(self, flow: Node | None, *, just_read: Exam | None = None) -> None:
        """Make this the exam in the panel and in the views."""
        raise NotImplementedError


class Section(PanelSection[Panel, State]):
    """A part of the segmentation panel."""
