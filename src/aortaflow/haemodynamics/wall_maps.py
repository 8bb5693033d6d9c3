"""WSS maps: axial and circumferential WSS, time-averaged WSS (TAWSS) and the oscillatory shear index (OSI).

They cover the wall proper, without its cut ends and branch openings. Vectors are [t, n, 3], in Pa. OSI is as
in He and Ku (Journal of Biomechanical Engineering, 1996).
"""

from dataclasses import dataclass, field

import numpy as np

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.regions import Anatomy, Levels
from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.geometry import lengths, unit
from aortaflow.core.ticks import round_up
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.wall_coordinates import along_and_around
from aortaflow.haemodynamics.wss.estimate import Shear

TINY = 1e-12
# A colour scale that ends at the very maximum would spend its colours on a few points.
SCALE_PERCENTILE = 99


def axial_and_circumferential(vectors: Floats, normals: Floats, tangents: Floats) -> tuple[Floats, Floats]:
    """The parts in the wall: positive downstream, and positive clockwise looking downstream."""
    around = unit(np.cross(tangents, normals))
    along = np.cross(normals, around)
    axial, circumferential = (
        np.einsum("tnc,nc->tn", vectors, way.astype(np.float32)) for way in (along, around)
    )
    return axial, circumferential


def angle_deg(axial: Floats, circumferential: Floats) -> Floats:
    """From the downstream direction: 0° forward, 90° around the vessel, 180° backward."""
    return np.degrees(np.arctan2(np.abs(circumferential), axial))


def time_averaged_wss(vectors: Floats, cycle: Cycle) -> Floats:
    return cycle.mean(lengths(vectors))


def oscillatory_index(vectors: Floats, cycle: Cycle) -> Floats:
    """OSI = ½ (1 − |mean τ| / mean |τ|): 0 for one direction, 0.5 for even reversal, 0 without shear."""
    total = time_averaged_wss(vectors, cycle)
    return np.maximum(total - lengths(cycle.mean(vectors)), 0) / (2 * np.maximum(total, TINY))


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: str
    signed: bool = False  # wants a diverging colour map centred on 0
    limits: tuple[float, float] | None = None  # where the scale does not depend on the exam


# Keyed by the name of the point array.
QUANTITIES = {
    "WSS": Quantity("WSS", "Pa"),
    "AxialWSS": Quantity("Axial WSS", "Pa", signed=True),
    "CircumferentialWSS": Quantity("Circumferential WSS", "Pa", signed=True),
    "WSSAngle": Quantity("WSS angle", "°", limits=(0, 180)),
    "TAWSS": Quantity("Time-averaged WSS", "Pa"),
    "OSI": Quantity("Oscillatory shear index", "", limits=(0, 0.5)),
    "WallShift": Quantity("Shift of the sampling wall", "mm", signed=True),
    "TruthWSS": Quantity("WSS on the truth", "Pa"),
    "WSSDifference": Quantity("WSS minus the truth's", "Pa", signed=True),
    "SurfaceDistance": Quantity("Distance to the truth", "mm"),
}


@dataclass(frozen=True, eq=False)
class WallMap:
    quantity: Quantity
    values: Floats = field(repr=False)  # [t, n], or [n] if it is one for the whole beat

    @property
    def title(self) -> str:
        label, unit = self.quantity.label, self.quantity.unit
        return f"{label} ({unit})" if unit else label

    @property
    def per_frame(self) -> bool:
        return self.values.ndim == 2

    def at(self, frame: int) -> Floats:
        return self.values[frame] if self.per_frame else self.values

    def scale(self, frame: int) -> tuple[float, float]:
        """The ends of a colour scale that suits a frame."""
        if self.quantity.limits:
            return self.quantity.limits
        top = round_up(float(np.percentile(np.abs(self.at(frame)), SCALE_PERCENTILE)) or 1.0)
        return (-top if self.quantity.signed else 0.0), top


def named_maps(**values: Floats) -> dict[str, WallMap]:
    return {name: WallMap(QUANTITIES[name], np.asarray(each, np.float32)) for name, each in values.items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface:
    """RAS. Every value is finite."""

    points: Floats = field(repr=False)  # [n, 3]
    triangles: Integers = field(repr=False)  # [m, 3]
    normals: Floats = field(repr=False)  # [n, 3], outward
    areas_mm2: Floats = field(repr=False)  # [n]
    moving_points: Floats | None = field(repr=False)  # [t, n, 3] if the segmentation has every frame
    vectors_pa: Floats = field(repr=False)  # [t, n, 3]
    range_pa: Floats | None = field(repr=False)  # [2, t, n]: low and high WSS, as in `Shear`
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
    axial, circumferential = axial_and_circumferential(vectors, normals, tangents)
    wss = lengths(vectors)
    return Surface(
        points=points,
        triangles=(np.cumsum(kept) - 1)[wall.triangles[kept[wall.triangles].all(axis=1)]],
        normals=normals,
        areas_mm2=wall.areas_mm2[kept],
        moving_points=None if shear.points is None else shear.points[:, kept],
        vectors_pa=vectors,
        range_pa=None if shear.range_pa is None else shear.range_pa[..., kept],
        distance_mm=distance,
        angle_deg=angle,
        maps=named_maps(
            WSS=wss,
            AxialWSS=axial,
            CircumferentialWSS=circumferential,
            WSSAngle=angle_deg(axial, circumferential),
            TAWSS=cycle.mean(wss),
            OSI=oscillatory_index(vectors, cycle),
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
