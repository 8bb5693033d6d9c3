"""A mask as a continuous field, whose half level is its contour."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowSegLib.grid import Grid

LEVEL = 0.5
# Wide enough to erase a voxel's step, and narrow enough to keep a lumen four voxels across.
SMOOTHING_VOXELS = 1.3
# A finer mesh than this adds points but no information, since flow voxels are coarser.
FINEST_MESH_MM = 1.0


@dataclass(frozen=True, eq=False)
class Contour:
    grid: Grid
    field: Floats  # 1 deep inside and 0 far outside

    @classmethod
    def raw(cls, voxels: Booleans, grid: Grid, *, margin: int = 2) -> Self:
        """The voxels themselves, cropped, within a margin of zeros that closes the surface."""
        box = grid.box_around(voxels)
        k, j, i = (slice(side.start - margin, side.stop + margin) for side in box)
        return cls(grid.cropped((k, j, i)), np.pad(voxels[box], margin).astype(np.float32))

    @classmethod
    def smooth(cls, voxels: Booleans, grid: Grid) -> Self:
        """(2G − G²) applied to the voxels, G being a Gaussian.

        G alone moves a contour of curvature κ inward by σ²κ/2. This kernel has no second moment, so it
        does not (Tukey's twicing).
        """
        raw = cls.raw(voxels, grid, margin=5)
        sigma = SMOOTHING_VOXELS * np.maximum(np.cbrt(1000 * grid.voxel_ml) / grid.spacing_mm, 0.7)
        once = ndimage.gaussian_filter(raw.field, sigma, mode="constant", truncate=3.5)
        field = 2 * once - ndimage.gaussian_filter(once, sigma, mode="constant", truncate=3.5)
        strides = np.maximum(FINEST_MESH_MM / grid.spacing_mm + 0.01, 1).astype(int)
        field = np.pad(field[:: strides[0], :: strides[1], :: strides[2]], (0, 1))
        if field.max() <= LEVEL:  # too thin to survive smoothing
            return raw
        return cls(Grid(field.shape, raw.grid.ijk_to_ras @ np.diag([*strides[::-1], 1])), field)

    def at(self, points: Floats) -> Floats:
        index = np.moveaxis(self.grid.to_index(points), -1, 0)
        return ndimage.map_coordinates(self.field, index, order=1)

    def normals(self, points: Floats) -> Floats:
        """Outward unit vectors, down the field's gradient."""
        half_steps = self.grid.steps / 2
        slopes = np.stack([self.at(points - step) - self.at(points + step) for step in half_steps], axis=-1)
        return unit(slopes @ np.linalg.inv(self.grid.steps).T)

    def mesh(self) -> tuple[Floats, Integers]:
        """Marching cubes: RAS points, and triangles that run anticlockwise seen from outside."""
        from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
        from vtkmodules.vtkCommonDataModel import vtkImageData
        from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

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


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
