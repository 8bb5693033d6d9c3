"""What the parts of the WSS panel share."""

from dataclasses import dataclass, field

from slicer.i18n import tr as _

from AortaFlowSegLib.panel.module_panel import BUSY, ModulePanel, PanelSection
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowWSSLib.scene.results import Result


@dataclass(frozen=True, kw_only=True)
class State:
    """The scene as read once for a refresh."""

    flow: Node | None = None
    result: Result | None = None
    problem: str = ""  # why nothing can be computed
    unreadable: str = ""  # why the stored result cannot be shown
    changed: list[str] = field(default_factory=list)  # the inputs that are no longer the result's

    @property
    def stale(self) -> bool:
        return self.result is not None and bool(self.changed or self.problem)


class Panel(ModulePanel):
    """What the sections use of their panel."""

    state: State

    def obstacle(self, state: State, *, needs_result: bool = False) -> str:
        """Why a step cannot be taken now; empty if it can."""
        if self.runner.busy:
            return _(BUSY)
        if state.flow is None:
            return _("Open an exam in AortaFlowSeg, or choose one.")
        return _("Compute first.") if needs_result and state.result is None else ""

    def compute(self) -> None:
        raise NotImplementedError


class Section(PanelSection[Panel, State]):
    @property
    def result(self) -> Result:
        """For the actions of controls that are enabled only while there is one."""
        assert self.panel.state.result is not None
        return self.panel.state.result
