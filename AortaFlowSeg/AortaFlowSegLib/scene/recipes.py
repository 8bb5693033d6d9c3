"""Everything that decides an automatic contour, its clicks and planes included."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import slicer

from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.io.parameters import ReadParameters
from aortaflow.segmentation.edits import NO_EDITS, Edits, Plane, Point
from aortaflow.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.scene.nodes import Node, add_node, remove_node
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings

CLICKS = ("keep", "remove")
PLANES = ("valve", "end")
COLOURS = {
    "keep": (0.2, 0.8, 0.3),
    "remove": (1.0, 0.2, 0.6),
    "valve": (0.3, 0.7, 1.0),
    "end": (0.3, 0.7, 1.0),
}
# Wider than an aneurysm.
PLANE_SIZE_MM = 70.0
# Far below a voxel, and far above what saving a scene changes.
DECIMALS = 4


def markups_of(flow: Node) -> dict[str, Node | None]:
    settings = Settings(SEG_MODULE, flow)
    return {role: settings.node(role) for role in CLICKS + PLANES}


def edits_of(flow: Node) -> Edits:
    nodes = markups_of(flow)
    return Edits(
        keep=clicks_in(nodes["keep"]),
        remove=clicks_in(nodes["remove"]),
        valve=plane_in(nodes["valve"]),
        end=plane_in(nodes["end"]),
    )


def restore_edits(flow: Node, edits: Edits) -> None:
    if edits == edits_of(flow):
        return
    for role in CLICKS:
        remove_node(markups_of(flow)[role])
        for point in getattr(edits, role):
            clicks_node(flow, role).AddControlPointWorld(*point)
    for role in PLANES:
        set_plane(flow, role, getattr(edits, role))


def clicks_node(flow: Node, role: str) -> Node:
    return markups_of(flow)[role] or _add("vtkMRMLMarkupsFiducialNode", flow, role)


def set_plane(flow: Node, role: str, plane: Plane | None) -> None:
    remove_node(markups_of(flow)[role])
    if plane is not None:
        shape_plane(_add("vtkMRMLMarkupsPlaneNode", flow, role), plane)


def shape_plane(node: Node, plane: Plane) -> None:
    """Put a plane node across a vessel, with handles to slide and tilt it."""
    node.SetSizeMode(node.SizeModeAbsolute)
    node.SetCenterWorld(plane[0])
    node.SetNormalWorld(plane[1])
    node.SetSize(PLANE_SIZE_MM, PLANE_SIZE_MM)
    display = node.GetDisplayNode()
    display.SetFillOpacity(0.25)
    display.SetHandlesInteractive(True)
    display.SetRotationHandleVisibility(True)
    display.SetTranslationHandleVisibility(True)
    display.SetScaleHandleVisibility(False)
    # Per axis of the plane, then for the view's: only tilting and sliding along the vessel change the cut.
    display.SetRotationHandleComponentVisibility(True, True, False, False)
    display.SetTranslationHandleComponentVisibility(False, False, True, True)


def _add(kind: str, flow: Node, role: str) -> Node:
    node = add_node(kind, role.capitalize(), flow, helper=True)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSelectedColor(COLOURS[role])
    node.GetDisplayNode().SetPointLabelsVisibility(False)
    Settings(SEG_MODULE, flow).set_node(role, node)
    return node


def clicks_in(node: Node | None) -> tuple[Point, ...]:
    """The point that follows the mouse while placing does not count."""
    if node is None:
        return ()
    return tuple(
        _rounded(node.GetNthControlPointPositionWorld(index))
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == slicer.vtkMRMLMarkupsNode.PositionDefined
    )


def plane_in(node: Node | None) -> Plane | None:
    if node is None or not node.GetIsPlaneValid():
        return None
    return _rounded(node.GetCenterWorld()), _rounded(node.GetNormalWorld())


def _rounded(vector: Iterable[float]) -> Point:
    right, anterior, superior = np.round(list(vector), DECIMALS).tolist()
    return right, anterior, superior


@dataclass(frozen=True)
class Recipe:
    preparation: PreparationParameters = field(default_factory=PreparationParameters)
    segmentation: SegmentationParameters = field(default_factory=SegmentationParameters)
    edits: Edits = NO_EDITS
    facts: ReadParameters = field(default_factory=ReadParameters)  # what the user added after opening

    @classmethod
    def of(cls, flow: Node) -> Self:
        """As now set for this flow."""
        settings = Settings(SEG_MODULE, flow)
        return cls(
            settings.read(PreparationParameters),
            settings.read(SegmentationParameters),
            edits_of(flow),
            settings.read(ReadParameters),
        )

    def to_json(self) -> dict[str, Any]:
        """Parameters are stored under the names that users give them."""
        edits = self.edits
        return {
            "preparation": asdict(self.preparation),
            "segmentation": asdict(self.segmentation),
            "edits": {"keep": edits.keep, "remove": edits.remove, "valve": edits.valve, "end": edits.end},
            "facts": asdict(self.facts),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            PreparationParameters.picked_from(stored["preparation"]),
            SegmentationParameters.picked_from(stored["segmentation"]),
            Edits(**{name: _tuples(value) for name, value in stored["edits"].items()}),
            ReadParameters.picked_from(stored["facts"]),
        )

    @property
    def velocities(self) -> tuple[PreparationParameters, ReadParameters]:
        """The part that decides the corrected velocities."""
        return replace(self.preparation, frame=None), replace(self.facts, rr_ms=None)

    @property
    def contour(self) -> tuple[SegmentationParameters, Edits]:
        """The part that acts live."""
        return self.segmentation, self.edits

    def restore(self, flow: Node) -> None:
        """Make these the flow's settings, clicks and planes."""
        Settings(SEG_MODULE, flow).write(asdict(self.preparation) | asdict(self.segmentation))
        restore_edits(flow, self.edits)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
