"""The surface of a mask, on which shear is reported."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.blocks import Blocks
from aortaflow.core.geometry import dots, unit
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.morphology import without_cavities
from aortaflow.core.sampling import values_at

# A mask as a continuous field, whose half level is its contour.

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
        start = [side.start for side in box] - before
        k, j, i = map(slice, start, start + padded.shape)
        blocks = Blocks(grid.cropped((k, j, i)), block)
        return cls(blocks.grid, blocks.sums(padded) / np.float32(block.prod()))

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


if TYPE_CHECKING:
    from aortaflow.anatomy.centreline import Centreline
    from aortaflow.anatomy.regions import Anatomy

# A surface that faces along the vessel to within 45° closes it; no taper of an aorta is that steep.
END_COSINE = 0.7
# An end's face lies within this many radii of the centreline's tip, even when it is cut at a slant.
END_RADII = 1.6
# Smoothing rounds an end's rim over about this many voxels.
RIM_VOXELS = 2.0


@dataclass(frozen=True, eq=False)
class Wall:
    points: Floats = field(repr=False)  # [n, RAS]
    triangles: Integers = field(repr=False)  # [m, 3], anticlockwise seen from outside
    normals: Floats = field(repr=False)  # [n, RAS], outward
    areas_mm2: Floats = field(repr=False)  # [n]: a third of each triangle at the point
    is_wall: Booleans = field(repr=False)  # [n]: False on cut ends; `Shear.is_wall` adds what the flow shows


def build_wall(mask: Mask, anatomy: "Anatomy | None" = None, *, smooth: bool = True) -> Wall:
    """The closed surface of a mask on any grid. Without `smooth`, the paper's raw marching cubes.

    The anatomy tells where the vessel was cut.
    """
    contour = (Contour.smooth if smooth else Contour.raw)(mask.voxels, mask.grid)
    points, triangles = contour.mesh()
    facets = area_vectors(points, triangles)
    normals = contour.normals(points) if smooth else unit(summed_at_points(facets, triangles))
    areas = summed_at_points(np.linalg.norm(facets, axis=1), triangles) / 3
    is_wall = np.ones(len(points), bool)
    if anatomy is not None:
        facing = normals if smooth else Contour.smooth(mask.voxels, mask.grid).normals(points)
        ends = end_faces(points, facing, anatomy.centreline)
        is_wall = ~widened(ends, points, rim_mm(mask.grid))
    return Wall(
        points.astype(np.float32), triangles, normals.astype(np.float32), areas.astype(np.float32), is_wall
    )


def rim_mm(grid: Grid) -> float:
    """How far from a cut the smooth wall of a mask on this grid is still rounded."""
    return RIM_VOXELS * max(float(grid.spacing_mm.mean()), FINEST_MESH_MM)


def area_vectors(points: Floats, triangles: Integers) -> Floats:
    """Per triangle, its outward normal times its area."""
    first, second, third = points[triangles.T]
    return np.cross(second - first, third - first) / 2


def summed_at_points(values: Floats, triangles: Integers) -> Floats:
    sums = np.zeros((triangles.max() + 1, *values.shape[1:]))
    np.add.at(sums, triangles, values[:, None])
    return sums


def end_faces(points: Floats, normals: Floats, centreline: "Centreline") -> Booleans:
    """The points near either tip of the centreline that face out along it."""
    faces = np.zeros(len(points), bool)
    stations = centreline.station_of(points)
    for tip, outward in ((0, -1), (-1, 1)):
        from_tip = np.abs(centreline.distance_mm - centreline.distance_mm[tip])
        reach = END_RADII * centreline.radius_mm[from_tip <= 20].max()
        near = np.abs(stations - centreline.distance_mm[tip]) <= reach
        faces |= near & (outward * normals @ centreline.tangents[tip] > END_COSINE)
    return faces


def widened(chosen: Booleans, points: Floats, margin_mm: float) -> Booleans:
    """The chosen points, and all within a margin of one."""
    if not chosen.any():
        return chosen
    return np.isfinite(KDTree(points[chosen]).query(points, distance_upper_bound=margin_mm)[0])


def tangential(vectors: Floats, normals: Floats) -> Floats:
    through, along = dots(vectors, normals), vectors.astype(np.result_type(vectors, normals))
    for axis in range(3):  # quicker than broadcasting over so short an axis
        along[..., axis] -= through * normals[..., axis]
    return along
