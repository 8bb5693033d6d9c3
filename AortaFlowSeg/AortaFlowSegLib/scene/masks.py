"""The Mask in a segmentation node or a labelmap volume."""

from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import reference

from aortaflow.core.arrays import Booleans
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.io.labels import AORTA_ID, Segment, choose_segments, label_voxels
from aortaflow.io.masks import mask_attributes, mask_facts, moving_mask
from aortaflow.results.agreement import shared_grid
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.nodes import Node, attributes_of
from AortaFlowSegLib.scene.provenance import frames_of, holder_of, is_untouched, provenance_of
from AortaFlowSegLib.scene.segments import LABELMAP, grid_of, in_world, oriented_image, read_segment
from AortaFlowSegLib.scene.sequences import proxy_of
from AortaFlowSegLib.scene.vessels import vessels_of


def mask_of(node: Node, *, flow: Node | None = None, label: str | int | None = None) -> Mask:
    """A segmentation, a labelmap volume or a sequence of either, in world coordinates.

    `label` chooses as in `read_mask`, or by a segment's ID. With `flow`, another exam's mask is refused.
    """
    if isinstance(node, slicer.vtkMRMLSequenceNode):
        node = proxy_of(node) or node
    label = None if label is None else str(label)
    if isinstance(node, slicer.vtkMRMLSegmentationNode):
        _check_exam(node, flow)
        chosen = [each.id for each in choose_segments(_segments(node), label, node.GetName())]
        drawn = [
            _union([read_segment(frame, each, under=node) for each in chosen]) for frame in frames_of(node)
        ]
        facts = _segment_facts(node, chosen, *drawn[0])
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


def _segments(node: Node) -> list[Segment]:
    segmentation, frames = node.GetSegmentation(), frames_of(node)
    found = []
    for key in segmentation.GetSegmentIDs():
        segment, layer = segmentation.GetSegment(key), segmentation.GetLayerIndex(key)
        filled = any(_is_filled(frame, key) for frame in frames)
        found.append(Segment(segment.GetName(), segment.GetLabelValue(), layer, id=key, filled=filled))
    return found


def _is_filled(node: Node, segment_id: str) -> bool:
    """Without copying its labelmap. One that is only a surface counts as filled."""
    segment = node.GetSegmentation().GetSegment(segment_id)
    image = segment.GetRepresentation(LABELMAP) if segment else None
    if image is None:
        return segment is not None
    return not image.IsEmpty() and segment.GetLabelValue() in vtk_to_numpy(image.GetPointData().GetScalars())


def _union(parts: list[tuple[Booleans, Grid]]) -> tuple[Booleans, Grid]:
    masks = [Mask(grid=grid, voxels=voxels) for voxels, grid in parts if voxels.any()]
    if not masks:
        return parts[0]
    if len(masks) == 1:
        return masks[0].voxels, masks[0].grid
    grid = masks[0].grid.cropped(masks[0].grid.box_over(*(each.grid for each in masks), padded=True))
    return np.logical_or.reduce([each.on(grid).voxels for each in masks]), grid


def _segment_facts(node: Node, chosen: list[str], voxels: Booleans, grid: Grid) -> dict[str, Any]:
    """From the node's record, or else from the tags that a .seg.nrrd file keeps."""
    made = provenance_of(node)
    if made and chosen[0] == AORTA_ID:
        edited = made.edited or len(chosen) > 1 or not is_untouched(node)
        vessels = vessels_of(node, grid) if len(chosen) == 1 else None
        facts = {"frame": made.frame, "method": made.method, "notices": made.notices, "edited": edited}
        return facts | {"vessels": vessels and vessels.beside(voxels)}
    segment, tags = node.GetSegmentation().GetSegment(chosen[0]), {}
    for key in mask_attributes(Mask(grid=grid, voxels=voxels)):
        text = reference("")
        if segment.GetTag(key, text):
            tags[key] = str(text)
    return mask_facts(tags, voxels)
