"""The wall proper, without its cut ends and branch openings, and everything known at its points."""

from dataclasses import dataclass, field

import numpy as np

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.regions import Anatomy
from AortaFlowSegLib.arrays import Booleans, Floats, Integers
from AortaFlowSegLib.geometry import lengths
from AortaFlowWSSLib.measurements import indices
from AortaFlowWSSLib.measurements.course import along_and_around
from AortaFlowWSSLib.measurements.cycle import Cycle
from AortaFlowWSSLib.measurements.levels import Levels
from AortaFlowWSSLib.measurements.maps import WallMap, named_maps
from AortaFlowWSSLib.shear.estimate import Shear
from AortaFlowWSSLib.wall import Wall


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface:
    """RAS. Every value is finite."""

    points: Floats = field(repr=False)  # [n, 3]
    triangles: Integers = field(repr=False)  # [m, 3]
    normals: Floats = field(repr=False)  # [n, 3], outward
    areas_mm2: Floats = field(repr=False)  # [n]
    moving_points: Floats | None = field(repr=False)  # [t, n, 3] if the segmentation has every frame
    vectors_pa: Floats = field(repr=False)  # [t, n, 3]
    contour_range_pa: Floats = field(repr=False)  # [2, t, n]: WSS with the contour half a voxel in and out
    distance_mm: Floats = field(repr=False)  # [n], along the centreline
    angle_deg: Floats = field(repr=False)  # [n], around it: 0 on the outer curve, ±180 on the inner
    maps: dict[str, WallMap] = field(repr=False)
    parts: dict[str, Booleans] = field(repr=False)  # the points of each region and sub-region

    def points_at(self, frame: int) -> Floats:
        return self.points if self.moving_points is None else self.moving_points[frame]

    def nearest(self, point: Floats) -> int:
        """The index of the wall point nearest to an RAS point."""
        return int(np.linalg.norm(self.points - point, axis=1).argmin())


def map_surface(
    wall: Wall, shear: Shear, line: Centreline, cycle: Cycle, anatomy: Anatomy, levels: Levels
) -> Surface:
    """`line` is the wall's own centreline; `anatomy` and `levels` cut the regions and may be a truth's."""
    kept = shear.is_wall
    points, normals, vectors = wall.points[kept], wall.normals[kept], shear.vectors_pa[:, kept]
    distance, angle = along_and_around(anatomy.centreline, points)
    _, tangents = line.at(distance if line is anatomy.centreline else line.station_of(points))
    axial, circumferential = indices.axial_and_circumferential(vectors, normals, tangents)
    wss = lengths(vectors)
    return Surface(
        points=points,
        triangles=(np.cumsum(kept) - 1)[wall.triangles[kept[wall.triangles].all(axis=1)]],
        normals=normals,
        areas_mm2=wall.areas_mm2[kept],
        moving_points=None if shear.points is None else shear.points[:, kept],
        vectors_pa=vectors,
        contour_range_pa=shear.contour_range_pa[..., kept],
        distance_mm=distance,
        angle_deg=angle,
        maps=named_maps(
            WSS=wss,
            AxialWSS=axial,
            CircumferentialWSS=circumferential,
            WSSAngle=indices.angle_deg(axial, circumferential),
            TAWSS=cycle.mean(wss),
            OSI=indices.oscillatory_index(vectors, cycle),
            WallShift=shear.shift_mm[kept],
        ),
        parts=anatomy.regions_of(points) | subregions(distance, angle, levels),
    )


def subregions(distance_mm: Floats, angle_deg: Floats, levels: Levels) -> dict[str, Booleans]:
    outer = np.abs(angle_deg) < 90
    parts: dict[str, Booleans] = {}
    for name, (start, end) in levels.parts_mm.items():
        within = (distance_mm >= start) & (distance_mm < end)
        parts |= {name: within, f"{name}_inner": within & ~outer, f"{name}_outer": within & outer}
    return parts
