"""The steps of the fit, in order."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.grid import Grid
from AortaFlowWSSLib.shear.fit.band import WIDE_PATCH, gather_band, voxel_size_mm
from AortaFlowWSSLib.shear.fit.layer import Layer, LayerSearch, Quality
from AortaFlowWSSLib.shear.fit.patches import Patches, normalised, patches, spread_out, summed
from AortaFlowWSSLib.shear.fit.profiles import Model
from AortaFlowWSSLib.shear.fit.slopes import Profiles, Slopes
from AortaFlowWSSLib.shear.motion import Motion
from AortaFlowWSSLib.wall import Wall, tangential

# Marching cubes on the exam's own grid gives 1.5 points per voxel's face. Many more only cost time.
DENSEST_POINTS = 3.0
THINNED_SPACING, THINNED_SIGMA = 0.9, 0.6  # in voxels
# The shallowest depth, in voxels, at which interpolation does not mostly draw on what lies outside the wall.
PROBE_DEPTH = 0.5


class Fit:
    """Gathers the voxels, and finds the outliers, the noise and the model, which hold for any contour."""

    def __init__(self, exam: Exam, wall: Wall, motion: Motion | None, *, may_shift: bool) -> None:
        self._normals = wall.normals
        wall, motion, self._to_all = _thinned(wall, motion, exam.grid)
        self._band = band = gather_band(exam, wall, motion)
        self._wall = wall
        self._around = normalised(
            patches(wall.points, wall.points, WIDE_PATCH * band.voxel_mm) * wall.is_wall
        )
        self._search = LayerSearch(band, wall, exam.grid, may_shift=may_shift)
        self._quality = Quality(np.ones_like(band.depth), np.zeros_like(band.depth))
        self._use(Model())
        draft = self._slopes(band.depth)[0]
        self._quality = draft.quality()
        self._noise = draft.noise(self._around)
        self._use(self._search.best_model(self._quality))

    def rates_and_shift(self, *, offset_mm: float = 0.0) -> tuple[Floats, Floats]:
        """Shear rates [t, n, RAS] in 1/s and the wall's shift [n] in mm, for a contour moved outward."""
        voxel_mm = self._band.voxel_mm
        slopes, layer = self._slopes(self._band.depth + offset_mm / voxel_mm)
        outward_mm = offset_mm + (layer.shift - PROBE_DEPTH) * voxel_mm
        probes = self._band.interpolation(self._wall.points + outward_mm[:, None] * self._wall.normals)
        per_voxel, shift = slopes.per_frame(self._around, self._noise, probes), layer.shift
        if self._to_all is not None:
            per_voxel, shift = summed(self._to_all, per_voxel), summed(self._to_all, shift)
        return tangential(per_voxel.swapaxes(0, 1) / voxel_mm, self._normals), shift * voxel_mm

    def _use(self, model: Model) -> None:
        self._model = model
        self._flow = model.flow(self._band)
        self._profiles = Profiles(model, self._flow.shape[1])

    def _slopes(self, depth: Floats) -> tuple[Slopes, Layer]:
        layer = self._search.layer(self._model, depth, self._quality)
        return Slopes(self._band, self._flow, self._profiles, depth, layer, self._quality.trust), layer


def _thinned(wall: Wall, motion: Motion | None, grid: Grid) -> tuple[Wall, Motion | None, Patches | None]:
    """Fewer points of a wall from a fine mask, and the matrix that interpolates from them to all."""
    voxel_mm = voxel_size_mm(grid)
    if wall.areas_mm2.mean() * DENSEST_POINTS > voxel_mm**2:
        return wall, motion, None
    kinds = np.flatnonzero(wall.is_wall), np.flatnonzero(~wall.is_wall)
    kept = np.concatenate(
        [each[spread_out(wall.points[each], grid, THINNED_SPACING * voxel_mm)] for each in kinds]
    )
    few = Wall(
        wall.points[kept], wall.triangles[:0], wall.normals[kept], wall.areas_mm2[kept], wall.is_wall[kept]
    )
    to_all = normalised(patches(wall.points, few.points, THINNED_SIGMA * voxel_mm) * few.is_wall)
    return few, motion and Motion(motion.displacement[:, kept], motion.velocity[:, kept]), to_all
