"""A mask as a continuous shape."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.sampling import values_at

WALL_LEVEL = 0.5


class Lumen:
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
            isinstance(other, Lumen)
            and np.array_equal(self.grid.ijk_to_ras, other.grid.ijk_to_ras)
            and np.array_equal(self.voxels, other.voxels)
        )

    def fill(self, points: Floats) -> Floats:
        """At RAS points [..., 3]: 1 inside, 0 outside and `WALL_LEVEL` on the wall."""
        return values_at(self.voxels.view(np.uint8), self.grid, points, outside="constant")
