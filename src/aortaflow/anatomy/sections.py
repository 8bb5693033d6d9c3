"""Cross-sections and diameters of a mask, taken as a continuous shape. Our own method."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.geometry import plane_axes, unit
from aortaflow.core.mask import Mask
from aortaflow.core.sampling import values_at

WALL_LEVEL = 0.5

# Tried in turn until the section fits; the last is wider than any aneurysm.
HALF_WIDTHS_MM = (22.0, 40.0, 80.0)
# How far a plane's centre may lie from the lumen that it is meant to cut.
CAPTURE_MM = 15.0
# In pixels, so that a plane along the grid has no pixel exactly on the wall.
OFF_LATTICE = np.array([0.31, 0.17])
RAYS = 72
# Enough to draw three sinuses, too few to draw voxel steps, which would inflate the largest diameter.
HARMONICS = 4
# A vessel within about this angle of a grid axis has the same steps in every plane. Their four-fold pattern
# can stand out by this many voxels, and no average along the vessel removes it.
ALIGNED_DEGREES, LATTICE_VOXELS = 5.0, 0.35


class LumenShape:
    """The mask, cropped with an empty rim, and interpolated between its voxels. Equal shapes are equal."""

    def __init__(self, mask: Mask) -> None:
        box = mask.grid.box_around(mask.voxels)
        k, j, i = (slice(side.start - 1, side.stop + 1) for side in box)
        self.grid = mask.grid.cropped((k, j, i))
        self.voxels = np.pad(mask.voxels[box], 1)

    def __hash__(self) -> int:
        return hash(self.grid.shape)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, LumenShape)
            and np.array_equal(self.grid.ijk_to_ras, other.grid.ijk_to_ras)
            and np.array_equal(self.voxels, other.voxels)
        )

    def fill(self, points: Floats) -> Floats:
        """At RAS points [..., 3]: 1 inside, 0 outside and `WALL_LEVEL` on the wall."""
        return values_at(self.voxels.view(np.uint8), self.grid, points, outside="constant")


@dataclass(frozen=True, eq=False)
class Section:
    centre: Floats
    normal: Floats
    points: Floats  # [m, 3], the centres of the pixels inside the lumen
    pixel_mm2: float
    outline: Floats  # [RAYS, 3], anticlockwise about the normal
    complete: bool  # False if the image's border cuts it, or the plane runs along the vessel

    @property
    def area_mm2(self) -> float:
        return len(self.points) * self.pixel_mm2

    @property
    def equivalent_diameter_mm(self) -> float:
        """Of a circle of the same area."""
        return float(2 * np.sqrt(self.area_mm2 / np.pi))

    @cached_property
    def centroid(self) -> Floats:
        return self.points.mean(axis=0)

    @property
    def max_diameter_mm(self) -> float:
        return float(pdist(self.outline).max())


class Sections:
    def __init__(self, mask: Mask) -> None:
        self._image = mask.grid
        self._lumen = LumenShape(mask)
        self._pixel_mm = float(np.clip(mask.grid.spacing_mm.min() / 2, 0.4, 1.0))
        self._axes = unit(mask.grid.steps)
        self._voxel_pixels = float(mask.grid.spacing_mm.mean()) / self._pixel_mm

    def at(self, centre: Floats, normal: Floats) -> Section | None:
        """The one piece of lumen that the plane cuts at, or next to, its centre."""
        centre, normal = np.asarray(centre, float), unit(np.asarray(normal, float))
        axes = plane_axes(normal) * self._pixel_mm
        for half_width in HALF_WIDTHS_MM:
            pixels, distance = _lattice(round(half_width / self._pixel_mm))
            plane = centre + (pixels.reshape(-1, 2) @ axes).reshape(*distance.shape, 3)
            fill = self._lumen.fill(plane)
            piece = _nearest_piece(fill >= WALL_LEVEL, distance * self._pixel_mm)
            if piece is None:
                return None
            fits = not (piece[[0, -1]].any() or piece[:, [0, -1]].any())
            if fits:
                break
        assert piece is not None
        rim = ndimage.binary_dilation(piece, np.ones((3, 3)))
        outline = plane[0, 0] + _outline(fill * rim, piece, self._step_pattern(normal)) @ axes
        complete = fits and bool(self._image.contains(plane[rim & ~piece]).all())
        return Section(centre, normal, plane[piece], self._pixel_mm**2, outline, complete)

    def _step_pattern(self, normal: Floats) -> float:
        """How large a four-fold pattern the voxels alone can draw in a plane."""
        tilt = np.degrees(np.arccos(min(np.abs(self._axes @ normal).max(), 1)))
        return self._voxel_pixels * LATTICE_VOXELS * float(np.exp(-((tilt / ALIGNED_DEGREES) ** 2) / 2))


@cache
def _lattice(half: int) -> tuple[Floats, Floats]:
    """The pixels [m, m, 2] of a square about its middle, and their distances from it."""
    pixels = np.moveaxis(np.mgrid[-half : half + 1, -half : half + 1], 0, -1)
    return np.ascontiguousarray(pixels + OFF_LATTICE), np.linalg.norm(pixels, axis=-1)


def _nearest_piece(inside: Booleans, distance_mm: Floats) -> Booleans | None:
    nearest = np.where(inside, distance_mm, np.inf).argmin()
    if not inside.flat[nearest] or distance_mm.flat[nearest] > CAPTURE_MM:
        return None
    pieces, _ = ndimage.label(inside)
    return pieces == pieces.flat[nearest]


def _outline(fill: Floats, piece: Booleans, step_pattern: float) -> Floats:
    """In pixels: where rays from the centroid last leave the piece, smoothed around it.

    Only the departure from the piece's ellipse is smoothed, so that an oval keeps its length.
    """
    pixels = np.array(np.nonzero(piece))
    centroid = pixels.mean(axis=1)
    offsets = pixels - centroid[:, None]
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    steps = np.arange(np.hypot(*offsets).max() + 4)
    along = ndimage.map_coordinates(fill, centroid[:, None, None] + rays.T[..., None] * steps, order=1)
    last = np.max((along >= WALL_LEVEL) * np.arange(len(steps)), axis=1)
    inner, outer = along[np.arange(RAYS), last], along[np.arange(RAYS), last + 1]
    radii = last + np.clip((inner - WALL_LEVEL) / np.maximum(inner - outer, 1e-6), 0, 1)
    spread = offsets @ offsets.T / offsets.shape[1] + np.eye(2) / 12
    ellipse = 2 / np.sqrt(np.vecdot(rays @ np.linalg.inv(spread), rays))
    waves = np.fft.rfft(radii - ellipse)[: HARMONICS + 1]
    waves[4] *= max(1 - (step_pattern / (2 * abs(waves[4]) / RAYS + 1e-9)) ** 2, 0)
    return centroid + (ellipse + np.fft.irfft(waves, RAYS))[:, None] * rays
