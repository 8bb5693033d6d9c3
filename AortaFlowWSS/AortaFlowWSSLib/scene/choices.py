"""Which nodes are an exam's contour and its ground truth."""

from collections.abc import Hashable
from dataclasses import dataclass

from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.provenance import frames_of
from AortaFlowSegLib.scene.segmentations import SEGMENTATION, current_segmentation
from AortaFlowSegLib.scene.settings import Settings

WSS_MODULE = "AortaFlowWSS"
CONTOUR, TRUTH = "contour", "truth"
# AortaFlowSeg's contour at the time of the choice. Once that module has another, the choice follows it.
SEEN = "seen"


def settings_of(flow: Node) -> Settings:
    return Settings(WSS_MODULE, flow)


@dataclass(frozen=True)
class Choice:
    node: Node | None = None
    label: str | None = None  # a segment or a value, where the node has several

    def mask(self, flow: Node) -> Mask:
        return mask_of(self.node, flow=flow, label=self.label)

    @property
    def version(self) -> Hashable:
        """Changes whenever the voxels or their place may have."""
        assert self.node is not None
        parent = self.node.GetParentTransformNode()
        return tuple(map(_changed_at, frames_of(self.node))), parent and parent.GetTransformToWorldMTime()


def chosen(flow: Node, role: str) -> Choice:
    settings, current = settings_of(flow), current_segmentation(flow)
    node = settings.node(role)
    if role == CONTOUR and (node is None or current not in (None, node, settings.node(SEEN))):
        return Choice(current)
    return Choice(node, node and settings.value(f"{role}_label"))


def chosen_nodes(flow: Node) -> list[Node]:
    return [node for role in (CONTOUR, TRUTH) if (node := chosen(flow, role).node)]


def choose(flow: Node, role: str, choice: Choice) -> None:
    settings = settings_of(flow)
    settings.set_node(role, choice.node)
    settings.write({f"{role}_label": choice.label})
    if role == CONTOUR:
        settings.set_node(SEEN, current_segmentation(flow))


def _changed_at(node: Node) -> Hashable:
    if not node.IsA(SEGMENTATION):
        return node.GetMTime(), node.GetImageData() and node.GetImageData().GetMTime()
    segmentation = node.GetSegmentation()
    source = segmentation.GetSourceRepresentationName()
    shapes = {
        key: segmentation.GetSegment(key).GetRepresentation(source) for key in segmentation.GetSegmentIDs()
    }
    return tuple((key, shape and shape.GetMTime()) for key, shape in shapes.items())
