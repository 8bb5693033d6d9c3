"""The surface of a mask, on which shear is reported."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowSegLib.geometry import dots, unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.mask import Mask
from AortaFlowWSSLib.contour import FINEST_MESH_MM, Contour

if TYPE_CHECKING:
    from AortaFlowSegLib.anatomy.centreline import Centreline
    from AortaFlowSegLib.anatomy.regions import Anatomy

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
