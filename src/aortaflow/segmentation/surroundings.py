"""A mask's voxels and their surroundings in the images, as the checks of a contour see them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from aortaflow.anatomy.regions import Anatomy, find_anatomy
from aortaflow.core.arrays import Booleans, Floats, Integers, median_of_rows
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.core.sampling import series_at
from aortaflow.core.threads import together
from aortaflow.corrections.prepared import Prepared

SURROUND_VOXELS = 2
STRETCH_MM = 10.0  # the vessel is judged in stretches this long
SMOOTHING_VOXELS = 0.7
ROOT_MM = 30.0  # here leaflets are dark, and the outflow tract's fast blood is rightly outside
REGION_NAMES = {
    "ascending": "ascending aorta or arch",
    "descending": "descending aorta",
    "abdominal": "abdominal aorta",
}


class MaskSurroundings:
    """A mask's voxels and those around it, placed along its centreline.

    Arrays have one value per voxel of `near`. The mask must be on the exam's grid.
    """

    def __init__(self, mask: Mask, prepared: Prepared, anatomy: Anatomy | None = None) -> None:
        self.mask, self.prepared = mask, prepared
        self.voxel_mm = float(mask.grid.spacing_mm.max())
        self.box = mask.grid.box_around(mask.voxels, margin_mm=(SURROUND_VOXELS + 1) * self.voxel_mm)
        self.voxels = mask.voxels[self.box]
        self.near = ndimage.binary_dilation(self.voxels, iterations=SURROUND_VOXELS)
        self.inside = self.voxels[self.near]
        index = np.argwhere(self.near)
        self.points = mask.grid.cropped(self.box).to_ras(index)
        self.anatomy, images = together(lambda: anatomy or find_anatomy(mask), lambda: self._images(index))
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

    def notice(self, code: str, text: str, stretch: int | np.integer) -> Notice:
        """A notice about a stretch. Where that is, in words, fills the braces in `text`."""
        station = min((stretch + 0.5) * STRETCH_MM, self.line.length_mm)
        for region, name in REGION_NAMES.items():
            start, end = self.anatomy.spans_mm.get(region, (np.inf, np.inf))
            if start <= station <= end:
                return Notice(
                    code, text.format(f"in the {name}, about {station:.0f} mm past the valve"), region
                )
        return Notice(code, text.format(f"about {station:.0f} mm from the vessel's start"))

    def notices(self, code: str, text: str, amounts: Floats, least: float) -> Iterator[Notice]:
        """One for each region whose stretches' amounts add up to `least`, about the largest of them."""
        totals: dict[str, float] = defaultdict(float)
        worst: dict[str, Notice] = {}
        for stretch in np.argsort(-amounts)[: np.count_nonzero(amounts)]:
            notice = self.notice(code, text, stretch)
            worst.setdefault(notice.place, notice)
            totals[notice.place] += amounts[stretch]
        return (notice for place, notice in worst.items() if totals[place] >= least)
