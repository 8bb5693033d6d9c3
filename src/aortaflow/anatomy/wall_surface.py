"""Wall surface of a mask, on which shear is reported, and its motion over the beat.

It is drawn by marching cubes (Lorensen and Cline, Computer Graphics, 1987) after a volume-preserving blur of
our own. Its sliding is found as by Lucas and Kanade (IJCAI, 1981).
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.regions import Anatomy
from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import dots, unit
from aortaflow.core.grid import Blocks, Grid
from aortaflow.core.mask import Mask
from aortaflow.core.morphology import without_cavities
from aortaflow.core.sampling import values_at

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

# The cut ends.

# A surface that faces along the vessel to within 45° closes it; no taper of an aorta is that steep.
END_COSINE = 0.7
# An end's face lies within this many radii of the centreline's tip, even when it is cut at a slant.
END_RADII = 1.6
# Smoothing rounds an end's rim over about this many voxels.
RIM_VOXELS = 2.0

# A wall that follows a segmentation of every frame.

# A contour shows only motion across itself. Over about an aorta's radius, that also tells how it slides.
SLIDE_SIGMA_MM = 15.0
SLIDE_CENTRES = 200
# Holds still what the contours cannot show, such as sliding along the vessel.
SLIDE_DAMPING = 0.02
SEARCH_STEPS = 6  # each of at most a voxel
FOUND_WITHIN = 0.05  # of the contour's level: a quarter of a voxel


@dataclass(frozen=True, eq=False)
class Contour:
    """A mask as a continuous field, whose half level is its contour."""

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


@dataclass(frozen=True, eq=False)
class Wall:
    points: Floats = field(repr=False)  # [n, RAS]
    triangles: Integers = field(repr=False)  # [m, 3], anticlockwise seen from outside
    normals: Floats = field(repr=False)  # [n, RAS], outward
    areas_mm2: Floats = field(repr=False)  # [n]: a third of each triangle at the point
    is_wall: Booleans = field(repr=False)  # [n]: False on cut ends; `Shear.is_wall` adds what the flow shows


def build_wall(mask: Mask, anatomy: Anatomy | None = None, *, smooth: bool = True) -> Wall:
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


def end_faces(points: Floats, normals: Floats, centreline: Centreline) -> Booleans:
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


@dataclass(frozen=True, eq=False)
class Motion:
    displacement: Floats  # [t, n, RAS] from the wall's points
    velocity: Floats  # [t, n, RAS] in mm/s; zero if the frames' times are unknown


def follow_wall(exam: Exam, wall: Wall, mask: Mask) -> Motion | None:
    """The wall's points, carried to the contour of each frame. None if the mask does not move."""
    if mask.every_frame is None:
        return None
    _check_frames(mask.every_frame, exam.frames)
    contours = [Contour.smooth(voxels, mask.grid) for voxels in mask.every_frame]
    # A raw wall lies a little off the smooth contour, and keeps that distance.
    resting = _gaps(Contour.smooth(mask.voxels, mask.grid), wall.points, wall.normals)
    slides = _slides(wall, np.stack([_gaps(each, wall.points, wall.normals) - resting for each in contours]))
    gaps = [
        _gaps(each, wall.points + slide, wall.normals) for each, slide in zip(contours, slides, strict=True)
    ]
    displacement = (slides + (np.stack(gaps) - resting)[..., None] * wall.normals).astype(np.float32)
    if exam.times_ms is None or exam.frames < 2 or np.any(np.diff(exam.times_ms) <= 0):
        return Motion(displacement, np.zeros_like(displacement))
    return Motion(displacement, np.gradient(displacement, exam.times_ms / 1000, axis=0).astype(np.float32))


def _check_frames(every_frame: Booleans, frames: int) -> None:
    if len(every_frame) != frames:
        raise InputError(f"The segmentation has {len(every_frame)} frames, but the exam has {frames}.")
    for frame, voxels in enumerate(every_frame):
        if not voxels.any():
            raise InputError(f"Frame {frame} of the segmentation is empty.")


def _gaps(contour: Contour, points: Floats, normals: Floats) -> Floats:
    """How far out along each normal the contour lies, in mm; 0 where it is out of reach."""
    voxel_mm = contour.grid.spacing_mm.mean()
    gaps = np.zeros(len(points))
    for _ in range(SEARCH_STEPS):
        excess = contour.at(points + gaps[:, None] * normals) - LEVEL
        gaps += voxel_mm * np.clip(0.8 * EDGE_VOXELS * excess, -1, 1)
    return np.where(np.abs(excess) < FOUND_WITHIN, gaps, 0)


def _slides(wall: Wall, gaps: Floats) -> Floats:
    """[t, n, RAS]: the translation of each neighbourhood that best explains its gaps (Lucas and Kanade)."""
    centres = wall.points[:: max(len(wall.points) // SLIDE_CENTRES, 1)]
    nearness = np.exp(-cdist(centres, wall.points, "sqeuclidean") / (2 * SLIDE_SIGMA_MM**2)) + 1e-30
    weights = nearness * (wall.areas_mm2 * wall.is_wall + 1e-9)
    weights /= weights.sum(axis=1, keepdims=True)
    # A vessel that widens has the same gap all round; that is no translation.
    normals = wall.normals - (weights @ wall.normals)[:, None]
    weighted = (weights[..., None] * normals).transpose(0, 2, 1)
    translations = np.linalg.solve(weighted @ normals + SLIDE_DAMPING * np.eye(3), weighted @ gaps.T)
    return np.einsum("cn,cxt->tnx", nearness / nearness.sum(axis=0), translations, optimize=True)
