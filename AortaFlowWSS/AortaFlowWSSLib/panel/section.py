"""A part of the WSS panel."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from AortaFlowSegLib.scene.nodes import Node
from AortaFlowWSSLib.scene.results import Result

if TYPE_CHECKING:
    from AortaFlowWSSLib.panel.shear_panel import ShearPanel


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


class Section:
    def __init__(self, panel: "ShearPanel") -> None:
        self.panel, self.ui = panel, panel.ui

    @property
    def result(self) -> Result:
        """For the actions of controls that are enabled only while there is one."""
        assert self.panel.state.result is not None
        return self.panel.state.result

    def refresh(self, state: State) -> None:
        """Make the section's controls show the state."""
        raise NotImplementedError

    def forget(self) -> None:
        """Let go of the exam that was shown."""
