"""A part of the segmentation panel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from aortaflow.corrections.prepared import Prepared
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.provenance import Provenance
from AortaFlowSegLib.scene.recipes import Recipe

if TYPE_CHECKING:
    from AortaFlowSegLib.panel.segmentation_panel import SegmentationPanel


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


class Section:
    def __init__(self, panel: "SegmentationPanel") -> None:
        self.panel, self.ui = panel, panel.ui

    def refresh(self, state: State) -> None:
        """Make the section's controls show the state."""
        raise NotImplementedError

    def leave(self) -> None:
        """Another module takes over the views."""

    def forget(self) -> None:
        """Let go of the exam that was shown."""
