"""Some voxels in every frame, as a graph."""

import numpy as np

from AortaFlowSegLib.arrays import Booleans, Integers

IN_SPACE = slice(0, 6)
IN_TIME = slice(6, 8)


class Lattice:
    """Node t · n + v is voxel v of the n set voxels, in frame t. Time runs in a circle."""

    def __init__(self, voxels: Booleans, frames: int) -> None:
        padded = np.pad(voxels, 1)
        places = np.flatnonzero(padded)
        self.count, self.frames = len(places), frames
        own = np.arange(self.count, dtype=np.int32)
        numbers = np.full(padded.size, -1, np.int32)
        numbers[places] = own
        steps = np.outer([padded[0].size, padded.shape[2], 1], [-1, 1]).ravel()
        beside = numbers[places[:, None] + steps]
        self._beside = np.where(beside < 0, own[:, None], beside)

    def neighbours(self, nodes: Integers) -> Integers:
        """[m, 8]: six in space, then two in time. A node stands in for its own missing neighbours."""
        voxels = nodes % self.count
        around = np.empty((len(nodes), 8), np.intp)
        around[:, IN_SPACE] = self._beside.take(voxels, axis=0) + (nodes - voxels)[:, None]
        around[:, IN_TIME] = (nodes[:, None] + [-self.count, self.count]) % (self.count * self.frames)
        return around
