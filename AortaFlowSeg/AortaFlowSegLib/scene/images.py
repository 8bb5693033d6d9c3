"""Arrays on a Grid, to and from Slicer's volumes and oriented images."""

from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from AortaFlowSegLib.arrays import Booleans, Floats
from AortaFlowSegLib.grid import Grid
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
