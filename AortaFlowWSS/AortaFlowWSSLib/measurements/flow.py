"""Flow through a section of the lumen."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from AortaFlowSegLib.anatomy.planes import Section
from AortaFlowSegLib.arrays import Floats, Integers, median_of_rows
from AortaFlowSegLib.geometry import lengths
from AortaFlowWSSLib.measurements.lumen import Lumen

# The thinnest Gaussian whose samples one voxel apart still sum to its integral, within 0.2%.
SLAB_SIGMA_VOXELS = 0.6
SLAB_REACH_SIGMAS = 3.0
# How far beside the section a voxel may lie and still belong to this vessel.
RIM_VOXELS = 1.5


@dataclass(frozen=True, eq=False)
class Passage:
    flow_ml_s: Floats  # [t], along the section's normal
    peak_mm_s: float  # the highest speed of the beat
    displacement_mm: float | None  # at systole, from the lumen's centre to that of forward flow


class FlowMeter:
    """Sums voxels, without interpolating them: Q = Σ w (v · n) G(distance from the plane) × volume.

    G is a Gaussian of unit integral and w the share of a voxel's velocity that counts as flow.
    """

    def __init__(self, lumen: Lumen, frame: int) -> None:
        self._lumen = lumen
        self._frame = frame
        self._points = np.asfortranarray(lumen.points)
        # Voxel first, so that gathering a slab reads whole rows.
        self._velocity = np.ascontiguousarray(lumen.velocity.swapaxes(0, 1))
        self._magnitude = np.ascontiguousarray(lumen.magnitude.T)
        self._voxel_mm = float(lumen.grid.spacing_mm.max())
        self._sigma_mm = SLAB_SIGMA_VOXELS * self._voxel_mm
        self.peak_speeds = lumen.peak_speeds()

    def through(self, section: Section) -> Passage | None:
        """None where the image does not hold the whole section."""
        lumen, normal = self._lumen, section.normal
        faces = section.outline + np.array([-2, 2])[:, None, None] * self._sigma_mm * normal
        chosen, heights = self._slab(section)
        inside = lumen.inside[chosen]
        if not inside.any() or not lumen.grid.contains(faces).all():
            return None
        slab = np.exp(-0.5 * (heights / self._sigma_mm) ** 2) / (self._sigma_mm * np.sqrt(2 * np.pi))
        velocity = self._velocity[chosen]
        through = (velocity.reshape(-1, 3) @ normal.astype(np.float32)).reshape(len(chosen), -1).T
        return Passage(
            flow_ml_s=(through * self._blood_shares(chosen)) @ slab * lumen.grid.voxel_ml,
            peak_mm_s=float(self.peak_speeds[chosen[np.abs(heights) <= self._voxel_mm]].max(initial=0)),
            displacement_mm=displacement(
                (self._points[chosen] - heights[:, None] * normal)[inside],
                slab[inside],
                through[self._frame, inside],
            ),
        )

    def _slab(self, section: Section) -> tuple[Integers, Floats]:
        """The voxels near a section, and their signed distances from its plane."""
        reach, rim = SLAB_REACH_SIGMAS * self._sigma_mm, RIM_VOXELS * self._voxel_mm
        heights = self._points @ section.normal - section.centre @ section.normal
        near = np.flatnonzero(np.abs(heights) <= reach)
        projected = self._points[near] - heights[near, None] * section.normal
        # Only the voxels about as far from the centroid as the outline need a closer look.
        centroid = section.centroid
        radii, pixel_radii, outline_radii = (
            lengths(points - centroid) for points in (projected, section.points, section.outline)
        )
        core = outline_radii.min() - rim
        belongs = radii <= core
        doubtful = ~belongs & (radii <= pixel_radii.max() + rim)
        pixels = KDTree(section.points[pixel_radii > core - rim], balanced_tree=False, compact_nodes=False)
        belongs[doubtful] = pixels.query(projected[doubtful], distance_upper_bound=rim)[0] <= rim
        chosen = near[belongs]
        return chosen, heights[chosen]

    def _blood_shares(self, chosen: Integers) -> Floats:
        """[t, voxels]: 1 deep in the lumen, and on the rim the voxel's magnitude over that of blood.

        A voxel that the wall crosses reports the mean velocity of its signal, not of its volume. Times
        that signal it is the blood's share alone, whatever the brightness of the static tissue.
        """
        magnitude, core = self._magnitude[chosen].T, self._lumen.core[chosen]
        blood = median_of_rows(magnitude[:, core if core.any() else self._lumen.inside[chosen]])[:, None]
        shares = np.divide(magnitude, blood, out=np.ones_like(magnitude), where=blood > 0)
        return np.where(core, 1, np.minimum(shares, 1))


def displacement(points: Floats, areas: Floats, through_mm_s: Floats) -> float | None:
    """The distance in mm from the centroid of points to their centre weighted by forward velocity."""
    forward = areas * np.maximum(through_mm_s, 0)
    if not forward.any():
        return None
    return float(np.linalg.norm(forward @ points / forward.sum() - areas @ points / areas.sum()))
