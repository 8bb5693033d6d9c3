"""Arrays on a Grid, to and from Slicer's volumes and segments."""

from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.io.labels import AORTA_ID
from AortaFlowSegLib.scene.nodes import Node


def matrix_from(getter: Any) -> Floats:
    """The result of a VTK method that fills a vtkMatrix4x4."""
    matrix = vtkMatrix4x4()
    getter(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def grid_of(volume: Node) -> Grid:
    """A volume's grid, before any parent transform."""
    return _grid(volume.GetImageData(), matrix_from(volume.GetIJKToRASMatrix))


def fill_volume(volume: Node, array: np.ndarray, grid: Grid) -> Node:
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    slicer.util.updateVolumeFromArray(volume, array)
    return volume


def set_window(volume: Node) -> None:
    """Black to nearly the brightest blood, held fixed so that the picture does not flicker as it plays."""
    display = volume.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, float(np.percentile(slicer.util.arrayFromVolume(volume), 99.9)) or 1.0)


def oriented_image(voxels: Booleans, grid: Grid) -> Any:
    """A labelmap of 0 and 1, as segments hold them."""
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(grid.shape[::-1])
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.astype(np.uint8).ravel(), deep=True))
    return image


def voxels_of(image: Any) -> tuple[Booleans, Grid]:
    """The set voxels of an oriented image, on the grid of its extent."""
    grid = _grid(image, matrix_from(image.GetImageToWorldMatrix))
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(grid.shape) > 0, grid


def _grid(image: Any, ijk_to_ras: Floats) -> Grid:
    """An image's extent need not start at 0."""
    extent = image.GetExtent()
    k, j, i = (slice(extent[2 * axis], extent[2 * axis + 1] + 1) for axis in (2, 1, 0))
    return Grid((0, 0, 0), ijk_to_ras).cropped((k, j, i))


SEGMENTATION = "vtkMRMLSegmentationNode"
LABELMAP = "Binary labelmap"
REFERENCE_GEOMETRY = "Reference image geometry"
# Slicer crops a segment to its voxels, and a wall at a grid's border counts as cut by the image's edge.
PADDING_VOXELS = 2

Colour = tuple[float, float, float]


def write_segment(node: Node, voxels: Booleans, grid: Grid, *, name: str, colour: Colour) -> Any:
    """Make these voxels the node's only segment, and return that."""
    with slicer.util.NodeModify(node):
        node.GetSegmentation().RemoveAllSegments()
        return add_segment(node, AORTA_ID, voxels, grid, name=name, colour=colour)


def add_segment(node: Node, key: str, voxels: Booleans, grid: Grid, *, name: str, colour: Colour) -> Any:
    box = grid.box_around(voxels) if voxels.any() else (slice(0, 1),) * 3
    image = oriented_image(voxels[box], grid)
    image.SetExtent(*(edge for side in box[::-1] for edge in (side.start, side.stop - 1)))
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(colour)
    segment.AddRepresentation(LABELMAP, image)
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(
        slicer.util.vtkMatrixFromArray(grid.ijk_to_ras),
        [edge for n in grid.shape[::-1] for edge in (0, n - 1)],
    )
    node.GetSegmentation().SetConversionParameter(REFERENCE_GEOMETRY, geometry)
    node.GetSegmentation().AddSegment(segment, key)
    return segment


def with_surface(node: Node) -> Node:
    """The segmentation, with the surface that 3D views draw."""
    node.GetSegmentation().CreateRepresentation("Closed surface")
    return node


def read_segment(node: Node, segment_id: str, *, under: Node | None) -> tuple[Booleans, Grid]:
    """A segment on the grid of the image that it was drawn on, moved by the transforms above `under`."""
    image = segment_image(node, segment_id)
    reference = slicer.vtkOrientedImageData()
    geometry = node.GetSegmentation().GetConversionParameter(REFERENCE_GEOMETRY)
    if geometry:
        slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, reference, False)
    if image.IsEmpty():
        return np.zeros((1, 1, 1), bool), Grid((1, 1, 1), np.eye(4))
    resample = slicer.vtkOrientedImageDataResample
    if geometry and _same_voxel_centres(image, reference):
        resample.PadImageToContainImage(image, reference, image)
        return in_world(image, under)
    voxels, grid = in_world(image, under)
    k, j, i = (slice(-PADDING_VOXELS, size + PADDING_VOXELS) for size in grid.shape)
    return np.pad(voxels, PADDING_VOXELS), grid.cropped((k, j, i))


def segment_image(node: Node, segment_id: str) -> Any:
    """A copy of the segment alone, even where it shares a labelmap or is stored as a surface."""
    image = slicer.vtkOrientedImageData()
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    if node.GetSegmentation().ContainsRepresentation(LABELMAP):
        # The logic's function would return all the segments of a shared labelmap.
        if not node.GetBinaryLabelmapInternalRepresentation(segment_id).IsEmpty():
            node.GetBinaryLabelmapRepresentation(segment_id, image)
    elif not logic.GetSegmentBinaryLabelmapRepresentation(node, segment_id, image, False):
        raise InputError(f"The segment in {node.GetName()} cannot be turned into voxels.")
    return image


def in_world(image: Any, under: Node | None) -> tuple[Booleans, Grid]:
    """A linear transform moves the grid, and so loses nothing; any other resamples the voxels."""
    parent = None if under is None else under.GetParentTransformNode()
    if parent is None:
        return voxels_of(image)
    if parent.IsTransformToWorldLinear():
        voxels, grid = voxels_of(image)
        return voxels, Grid(grid.shape, matrix_from(parent.GetMatrixTransformToWorld) @ grid.ijk_to_ras)
    to_world = vtkGeneralTransform()
    parent.GetTransformToWorld(to_world)
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, to_world)
    return voxels_of(image)


def _same_voxel_centres(image: Any, reference: Any) -> bool:
    own, other = (matrix_from(each.GetImageToWorldMatrix) for each in (image, reference))
    mapping = np.linalg.solve(own, other)
    whole = np.round(mapping)
    return bool(np.allclose(mapping, whole, atol=0.01) and np.abs(whole[:3, :3]).sum() == 3)
