"""The Mask in a segmentation node or a labelmap volume."""

from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from vtkmodules.vtkCommonCore import reference

from aortaflow.core.arrays import Booleans
from aortaflow.core.errors import InputError, WhichLabel
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.io.masks import label_voxels, mask_attributes, mask_facts, moving_mask
from aortaflow.results.agreement import shared_grid
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.nodes import Node, attributes_of
from AortaFlowSegLib.scene.provenance import frames_of, holder_of, is_untouched, provenance_of
from AortaFlowSegLib.scene.segments import AORTA_ID, grid_of, in_world, oriented_image, read_segment
from AortaFlowSegLib.scene.sequences import proxy_of

# SlicerHeart calls its segment "lumen".
USUAL_NAMES = {"aorta", "lumen"}


def mask_of(node: Node, *, flow: Node | None = None, label: str | int | None = None) -> Mask:
    """A segmentation, a labelmap volume or a sequence of either, in world coordinates.

    `label` chooses among several segments or values. With `flow`, one made from another exam is refused.
    """
    if isinstance(node, slicer.vtkMRMLSequenceNode):
        node = proxy_of(node) or node
    label = None if label is None else str(label)
    if isinstance(node, slicer.vtkMRMLSegmentationNode):
        _check_exam(node, flow)
        segment_id = _chosen_segment(node, label)
        drawn = [read_segment(frame, segment_id, under=node) for frame in frames_of(node)]
        facts = _segment_facts(node, segment_id, *drawn[0])
    elif (
        isinstance(node, slicer.vtkMRMLScalarVolumeNode)
        and not node.IsA(flows.VECTORS)
        and node.GetImageData()
    ):
        drawn = [in_world(_labelled(frame, label, node.GetName()), node) for frame in frames_of(node)]
        facts = mask_facts(attributes_of(holder_of(node)))
    else:
        name = node.GetName() if isinstance(node, slicer.vtkMRMLNode) else repr(node)
        raise InputError(f"{name} is not a segmentation or a labelmap volume.")
    masks = [Mask(grid=grid, voxels=voxels, **facts) for voxels, grid in drawn]
    filled = [mask for mask in masks if mask.voxels.any()]
    if not filled:
        raise InputError(f"The mask {node.GetName()} is empty.")
    if len(masks) == 1:
        return masks[0]
    alike = all(mask.grid.matches(filled[0].grid) for mask in filled)
    grid = filled[0].grid if alike else shared_grid(*filled)
    every_frame = np.stack([mask.on(grid).voxels for mask in masks])
    return moving_mask(replace(masks[0], grid=grid, every_frame=every_frame), node.GetName())


def _check_exam(node: Node, flow: Node | None) -> None:
    made = provenance_of(node)
    if made and flow is not None and made.exam != flows.exam_checksum(flow):
        raise InputError(f"{node.GetName()} was made from another exam than {flows.exam_name(flow)}.")


def _labelled(volume: Node, label: str | None, name: str) -> Any:
    return oriented_image(label_voxels(slicer.util.arrayFromVolume(volume), label, name), grid_of(volume))


def _chosen_segment(node: Node, label: str | None) -> str:
    segmentation = node.GetSegmentation()
    segments = {each: segmentation.GetSegment(each) for each in segmentation.GetSegmentIDs()}
    if not segments:
        raise InputError(f"The mask {node.GetName()} is empty.")
    if label in segments or (not label and AORTA_ID in segments):
        return label or AORTA_ID
    wanted = {label.casefold()} if label else USUAL_NAMES
    matches = [
        key
        for key, segment in segments.items()
        if wanted & {key.casefold(), segment.GetName().casefold(), str(segment.GetLabelValue())}
        or (not label and len(segments) == 1)
    ]
    if len(matches) != 1:
        choices = {key: segment.GetName() for key, segment in segments.items()}
        raise WhichLabel(f"Choose one of the segments of {node.GetName()}:", choices)
    return matches[0]


def _segment_facts(node: Node, segment_id: str, voxels: Booleans, grid: Grid) -> dict[str, Any]:
    """From the node's record, or else from the tags that a .seg.nrrd file keeps."""
    made = provenance_of(node)
    if made and segment_id == AORTA_ID:
        edited = made.edited or not is_untouched(node)
        return {"frame": made.frame, "method": made.method, "notices": made.notices, "edited": edited}
    segment, tags = node.GetSegmentation().GetSegment(segment_id), {}
    for key in mask_attributes(Mask(grid=grid, voxels=voxels)):
        text = reference("")
        if segment.GetTag(key, text):
            tags[key] = str(text)
    return mask_facts(tags, voxels)
