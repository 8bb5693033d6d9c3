"""A mask's voxels and those around it, placed along its centreline, for the checks."""

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.anatomy.regions import find_anatomy
from AortaFlowSegLib.arrays import Booleans, Floats, Integers, median_of_rows
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.sampling import series_at
from AortaFlowSegLib.threads import together

SURROUND_VOXELS = 2
STRETCH_MM = 10.0  # the vessel is judged in stretches this long
SMOOTHING_VOXELS = 0.7
REGION_NAMES = {
    "ascending": "ascending aorta or arch",
    "descending": "descending aorta",
    "abdominal": "abdominal aorta",
}


class Survey:
    """Arrays of one value per voxel of `near`. The mask must be on the exam's grid."""

    def __init__(self, mask: Mask, prepared: Prepared) -> None:
        self.mask, self.prepared = mask, prepared
        self.voxel_mm = float(mask.grid.spacing_mm.max())
        self.box = mask.grid.box_around(mask.voxels, margin_mm=(SURROUND_VOXELS + 1) * self.voxel_mm)
        self.voxels = mask.voxels[self.box]
        self.near = ndimage.binary_dilation(self.voxels, iterations=SURROUND_VOXELS)
        self.inside = self.voxels[self.near]
        index = np.argwhere(self.near)
        self.points = mask.grid.cropped(self.box).to_ras(index)
        self.anatomy, images = together(lambda: find_anatomy(mask), lambda: self._images(index))
        self.velocity, self.magnitude = images
        self.line = self.anatomy.centreline
        self.station_mm = self.line.station_of(self.points)
        self.centres, self.tangents = self.line.at(self.station_mm)
        self.stretch = (self.station_mm // STRETCH_MM).astype(int)
        self.stretches = np.arange(self.stretch.max() + 1)

    def _images(self, index: Integers) -> tuple[Floats, Floats]:
        exam = self.prepared.exam
        systolic = exam.velocity[self.prepared.systolic_frame][self.box]
        velocity = ndimage.gaussian_filter(systolic, SMOOTHING_VOXELS, axes=(0, 1, 2))[self.near]
        # A jet darkens the lumen for a few frames only, so the median does not see it.
        return velocity, median_of_rows(series_at(exam.magnitude, exam.grid.flat_indices(index, self.box)).T)

    def eroded(self, voxels: int) -> Booleans:
        return ndimage.binary_erosion(self.voxels, iterations=voxels)[self.near]

    def count(self, chosen: Booleans) -> Floats:
        """Per stretch."""
        return np.bincount(self.stretch, chosen, len(self.stretches)).astype(float)

    def lumen_median(self, values: Floats) -> Floats:
        """For each voxel, the median of the values inside the mask in its stretch."""
        medians = ndimage.median(values[self.inside], self.stretch[self.inside], self.stretches)
        return np.asarray(medians)[self.stretch]

    def place(self, stretch: int | np.integer) -> str:
        """Where a stretch is, in words."""
        station = min((stretch + 0.5) * STRETCH_MM, self.line.length_mm)
        for region, name in REGION_NAMES.items():
            start, end = self.anatomy.spans_mm.get(region, (np.inf, np.inf))
            if start <= station <= end:
                return f"in the {name}, about {station:.0f} mm past the valve"
        return f"about {station:.0f} mm from the vessel's start"
