"""What a segmentation node remembers of how the product made it."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.io.labels import AORTA_ID
from aortaflow.io.masks import shape_checksum
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segments import segment_image, voxels_of
from AortaFlowSegLib.scene.sequences import data_nodes, sequence_behind
from AortaFlowSegLib.scene.settings import check_version, stamp_version, to_json

RECORD = "AortaFlow.provenance"
# Saving rounds a position by far less than this.
MOVED_MM = 0.01


@dataclass(frozen=True, kw_only=True)
class Provenance:
    exam: int  # see `flows.exam_checksum`
    frame: int | None
    method: str
    edited: bool  # before it came into the scene
    notices: tuple[Notice, ...]
    recipe: Recipe | None
    fingerprints: list[list[float]]


def holder_of(node: Node) -> Node:
    """Where the record is kept: for a moving wall, on its sequence."""
    return sequence_behind(node) or node


def frames_of(node: Node) -> list[Node]:
    """The segmentation node of each frame, or the one for all."""
    sequence = sequence_behind(node)
    return [node] if sequence is None else data_nodes(sequence)


def record(node: Node, mask: Mask, exam: int, recipe: Recipe | None) -> None:
    """Note how the node's mask was made, and the voxels as they are now."""
    stored: dict[str, Any] = {"exam": exam, "frame": mask.frame, "method": mask.method, "edited": mask.edited}
    stored |= {"notices": [notice.stored() for notice in mask.notices], "fingerprints": fingerprints(node)}
    holder_of(node).SetAttribute(RECORD, to_json(stored | {"recipe": recipe and recipe.to_json()}))
    stamp_version(holder_of(node))


def provenance_of(node: Node | None) -> Provenance | None:
    """None for a mask from elsewhere."""
    text = None if node is None else holder_of(node).GetAttribute(RECORD)
    if not text:
        return None
    check_version(holder_of(node))
    stored = json.loads(text)
    return Provenance(
        exam=stored["exam"],
        frame=stored["frame"],
        method=stored["method"],
        edited=stored["edited"],
        notices=tuple(map(Notice.from_stored, stored.get("notices", stored.get("warnings")))),
        recipe=stored["recipe"] and Recipe.from_json(stored["recipe"]),
        fingerprints=stored["fingerprints"],
    )


def is_untouched(node: Node | None) -> bool:
    """Whether the contour is as it was recorded: neither changed nor moved."""
    made = provenance_of(node)
    if node is None or made is None or node.GetParentTransformNode():
        return False
    return same_fingerprints(fingerprints(node), made.fingerprints)


def same_fingerprints(now: list[list[float]], then: list[list[float]]) -> bool:
    return len(now) == len(then) and np.allclose(now, then, rtol=0, atol=MOVED_MM)


def fingerprints(node: Node, segment_id: str = AORTA_ID) -> list[list[float]]:
    """Per frame, a checksum of the segment's shape and the RAS centre of the box around it."""
    return [_fingerprint(frame, segment_id) for frame in frames_of(node)]


def _fingerprint(node: Node, segment_id: str) -> list[float]:
    image = segment_image(node, segment_id) if node.GetSegmentation().GetSegment(segment_id) else None
    if image is None or image.IsEmpty():
        return [0.0] * 4
    voxels, grid = voxels_of(image)
    if not voxels.any():
        return [0.0] * 4
    box = grid.box_around(voxels)
    return [
        shape_checksum(voxels[box]),
        *grid.to_ras(np.array([side.start + side.stop - 1 for side in box]) / 2).tolist(),
    ]
