"""The steps of the fit, in order."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowWSSLib.shear.fit.band import WIDE_PATCH, gather_band
from AortaFlowWSSLib.shear.fit.layer import Layer, LayerSearch, Quality
from AortaFlowWSSLib.shear.fit.patches import patches
from AortaFlowWSSLib.shear.fit.profiles import Model
from AortaFlowWSSLib.shear.fit.slopes import Profiles, Slopes
from AortaFlowWSSLib.shear.motion import Motion
from AortaFlowWSSLib.wall import Wall, tangential


class Fit:
    """Gathers the voxels, and finds the outliers, the noise and the model, which hold for any contour."""

    def __init__(self, exam: Exam, wall: Wall, motion: Motion | None, *, may_shift: bool) -> None:
        self._normals = wall.normals
        self._band = band = gather_band(exam, wall, motion)
        self._around = patches(wall.points, wall.points, WIDE_PATCH * band.voxel_mm)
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
        rates = slopes.per_frame(self._around, self._noise).transpose(1, 0, 2) / voxel_mm
        return tangential(rates, self._normals), layer.shift * voxel_mm

    def _use(self, model: Model) -> None:
        self.model = model
        self._flow = model.flow(self._band)
        self._profiles = Profiles(model, self._flow.shape[1])

    def _slopes(self, depth: Floats) -> tuple[Slopes, Layer]:
        layer = self._search.layer(self.model, depth, self._quality)
        return Slopes(self._band, self._flow, self._profiles, depth, layer, self._quality.trust), layer
