"""The great vessels by name, and the aortic valve."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from aortaflow.core.arrays import Booleans, Floats, Integers
from aortaflow.core.grid import Grid

# The values in vessels.seg.nrrd.
LABELS = {"aorta": 1, "brachiocephalic": 2, "left_carotid": 3, "left_subclavian": 4, "pulmonary": 5}
OTHER_VESSELS = tuple(LABELS)[1:]


@dataclass(frozen=True, kw_only=True, eq=False)
class Vessels:
    """What a U-Net found beside the aorta."""

    grid: Grid  # the exam's
    labels: Integers = field(repr=False)  # [k, j, i]: the LABELS of the OTHER_VESSELS, and 0 elsewhere
    valve_ras_mm: Floats | None = None  # the annulus's centre at systole
    valve_normal: Floats | None = None  # into the aorta

    @property
    def names(self) -> tuple[str, ...]:
        """Of the vessels that were found."""
        return tuple(name for name in OTHER_VESSELS if LABELS[name] in self.labels)

    def voxels(self, name: str) -> Booleans:
        return np.equal(self.labels, LABELS[name])

    def beside(self, aorta: Booleans) -> Self:
        """Without the voxels that an aorta on the same grid claims."""
        return replace(self, labels=self.labels * ~aorta)
