"""What a 2D phase-contrast scan of a plane would show: the velocity through it, and within it."""

from dataclasses import dataclass, field

import numpy as np

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.geometry import lengths, unit
from aortaflow.core.sampling import Sampler
from aortaflow.core.ticks import round_up
from aortaflow.haemodynamics.flow import Plane
from aortaflow.haemodynamics.lumen import Lumen

PIXELS = 41
# Arrows stand this many pixels apart, and the fastest of the beat are about as long.
ARROW_PIXELS = 4
SCALE_PERCENTILE = 99.5


@dataclass(frozen=True, kw_only=True, eq=False)
class PlaneView:
    """Square images [row, column], seen from upstream, with the first row at the bottom."""

    axes: Floats  # the RAS directions of the view's right and its top
    pixel_mm: float
    points: Floats = field(repr=False)  # [row, column, RAS]
    inside: Booleans = field(repr=False)
    through_cm_s: Floats = field(repr=False)  # [t, row, column]; positive downstream, NaN outside
    in_plane_cm_s: Floats = field(repr=False)  # [t, row, column, (right, up)]

    @property
    def top_cm_s(self) -> float:
        """The end of a colour scale that suits the whole beat."""
        return round_up(
            float(np.percentile(np.abs(self.through_cm_s[:, self.inside]), SCALE_PERCENTILE)) or 1
        )

    def arrows(self, frame: int) -> tuple[Floats, Floats]:
        """Their middles and their vectors [m, (right, up)] in pixels, on one scale for the whole beat."""
        chosen = np.zeros_like(self.inside)
        chosen[::ARROW_PIXELS, ::ARROW_PIXELS] = self.inside[::ARROW_PIXELS, ::ARROW_PIXELS]
        vectors = self.in_plane_cm_s[:, chosen]
        # Without the floor, flow that has no swirl would show its noise as long arrows.
        fastest = max(float(np.linalg.norm(vectors, axis=-1).max(initial=0)), self.top_cm_s / 3)
        return np.argwhere(chosen)[:, ::-1].astype(float), vectors[frame] * 1.5 * ARROW_PIXELS / fastest


def plane_view(lumen: Lumen, plane: Plane) -> PlaneView:
    """By trilinear interpolation. Anterior is at the top, or the head if the plane faces that way."""
    normal = plane.normal
    right = unit(np.cross(normal, np.eye(3)[1 if abs(normal[1]) < 0.7 else 2]))
    axes = np.array([right, np.cross(right, normal)])
    outline = (plane.outline - plane.centre) @ axes.T
    side = np.linspace(-1, 1, PIXELS) * lengths(plane.outline - plane.centre).max()
    across = np.stack(np.meshgrid(side, side), axis=-1)
    angles, outline_angles = (np.arctan2(each[..., 1], each[..., 0]) for each in (across, outline))
    reach = np.interp(angles, outline_angles, np.hypot(*outline.T), period=2 * np.pi)
    inside, points = np.linalg.norm(across, axis=-1) <= reach, plane.centre + across @ axes
    voxels = np.ravel_multi_index(tuple(lumen.index.T), lumen.grid.shape)
    weights = Sampler(lumen.grid, points).weights_of(voxels)
    velocity = np.stack([weights @ frame for frame in lumen.velocity]).reshape(-1, *points.shape) / 10
    velocity[:, ~inside] = np.nan
    return PlaneView(
        axes=axes,
        pixel_mm=float(side[1] - side[0]),
        points=points,
        inside=inside,
        through_cm_s=velocity @ normal,
        in_plane_cm_s=velocity @ axes.T,
    )
