"""A mask as a continuous field, whose half level is its contour."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.sampling import values_at
from AortaFlowSegLib.segmentation.cleanup.shapes import without_cavities

LEVEL = 0.5
# Wide enough to erase a voxel's step, and narrow enough to keep a lumen three voxels across.
SMOOTHING_VOXELS = 1.8
LEAST_SMOOTHING = 0.7  # the share of that which the coarsest axis still gets
# The width over which the blurred field would rise from 0 to 1, at its slope on the contour.
EDGE_VOXELS = SMOOTHING_VOXELS * (2 * 3.1416) ** 0.5
CORRECTIONS = 3
MARGIN_VOXELS = 4
# A finer mesh than this adds points but no information, since flow voxels are coarser.
FINEST_MESH_MM = 1.0


@dataclass(frozen=True, eq=False)
class Contour:
    grid: Grid
    field: Floats  # 1 deep inside and 0 far outside

    @classmethod
    def raw(cls, voxels: Booleans, grid: Grid) -> Self:
        """The voxels themselves, cropped, within a margin of zeros that closes the surface."""
        return cls._of_blocks(voxels, grid, np.ones(3, int))

    @classmethod
    def smooth(cls, voxels: Booleans, grid: Grid) -> Self:
        """A Gaussian blur of the voxels, corrected until it encloses their volume in every neighbourhood.

        The blur alone would move a contour of curvature κ inward by σ²κ/2: 0.6 mm in an aorta at 2 mm.
        """
        shares = cls._of_blocks(voxels, grid, np.ceil(FINEST_MESH_MM / grid.spacing_mm - 0.01).astype(int))
        spacing = shares.grid.spacing_mm
        sigma = SMOOTHING_VOXELS * np.maximum(np.cbrt(spacing.prod()) / spacing, LEAST_SMOOTHING)
        field = ndimage.gaussian_filter(shares.field, sigma, mode="constant", truncate=3)
        for _ in range(CORRECTIONS):
            enclosed = np.clip(LEVEL + (field - LEVEL) * EDGE_VOXELS, 0, 1)
            field += ndimage.gaussian_filter(shares.field - enclosed, sigma, mode="constant", truncate=3)
        too_thin = field.max() <= LEVEL
        return cls.raw(voxels, grid) if too_thin else cls(shares.grid, field)

    @classmethod
    def _of_blocks(cls, voxels: Booleans, grid: Grid, block: Integers) -> Self:
        """The share of each block of voxels that is set."""
        box = grid.box_around(voxels)
        before = MARGIN_VOXELS * block
        after = before + -np.array(voxels[box].shape) % block
        padded = np.pad(without_cavities(voxels[box]), np.column_stack([before, after]))
        blocks = padded.reshape(np.column_stack([padded.shape // block, block]).ravel())
        field = blocks.mean(axis=(1, 3, 5), dtype=np.float32)
        matrix = grid.ijk_to_ras @ np.diag([*block[::-1], 1])
        matrix[:3, 3] = grid.to_ras([side.start for side in box] - before + (block - 1) / 2)
        return cls(Grid(field.shape, matrix), field)

    def at(self, points: Floats) -> Floats:
        return values_at(self.field, self.grid, points, outside="constant")

    def normals(self, points: Floats) -> Floats:
        """Outward unit vectors, down the field's gradient."""
        half_steps = self.grid.steps / 2
        slopes = np.stack([self.at(points - step) - self.at(points + step) for step in half_steps], axis=-1)
        return unit(slopes @ np.linalg.inv(self.grid.steps).T)

    def mesh(self) -> tuple[Floats, Integers]:
        """Marching cubes: RAS points, and triangles that run anticlockwise seen from outside."""
        image = vtkImageData()
        image.SetDimensions(*self.grid.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(self.field.ravel()))
        cubes = vtkFlyingEdges3D()
        cubes.SetInputData(image)
        cubes.SetValue(0, LEVEL)
        cubes.ComputeNormalsOff()
        cubes.Update()
        surface = cubes.GetOutput()
        points = self.grid.to_ras(vtk_to_numpy(surface.GetPoints().GetData())[:, ::-1])
        triangles = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
        left_handed = np.linalg.det(self.grid.ijk_to_ras[:3, :3]) < 0
        return points, np.array(triangles[:, ::-1] if left_handed else triangles, np.int32)
