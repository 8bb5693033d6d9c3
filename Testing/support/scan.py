"""A small exam in the scanner's terms (LPS, cm/s), for writers that share no code with the readers."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

# Row and column directions of untilted images.
SLABS = {
    "sagittal": ((0, 1, 0), (0, 0, -1)),
    "coronal": ((1, 0, 0), (0, 0, -1)),
    "axial": ((1, 0, 0), (0, 1, 0)),
}
AXES = ("RL", "AP", "FH")


@dataclass(frozen=True)
class Scan:
    slab: str
    row: np.ndarray
    column: np.ndarray
    magnitude: np.ndarray  # [frame, slice, row, column]
    velocity: np.ndarray  # the same and LPS, in cm/s
    venc: tuple = (150, 150, 150)  # along the directions nearest to RL, AP and FH
    spacing: tuple = (2.0, 2.25, 2.5)  # between columns, rows and slices
    origin: tuple = (-31.5, 12.25, 88.0)
    rr: int = 840

    @property
    def normal(self):
        return np.cross(self.row, self.column)

    @property
    def times(self):
        return 20 + np.arange(len(self.magnitude)) * self.rr / len(self.magnitude)

    @property
    def steps(self):
        """Rows: the LPS step to the next column, row and slice."""
        return np.array([self.row, self.column, self.normal]) * np.array(self.spacing)[:, None]

    def position(self, index):
        return self.origin + index * self.steps[2]

    def along(self, direction):
        return self.velocity @ np.asarray(direction, float)

    def reversed(self):
        """Another acquisition on the same grid."""
        return replace(self, velocity=-self.velocity)


def make_scan(slab="sagittal", tilt=(6, -9, 21), shape=(4, 4, 7, 6), seed=0, **facts):
    """Random voxels, so that any swap or flip shows."""
    random = np.random.default_rng(seed)
    row, column = Rotation.from_euler("xyz", tilt, degrees=True).apply(SLABS[slab])
    reach = min(facts.get("venc", Scan.venc)) / 1.8
    velocity = random.uniform(-reach, reach, (*shape, 3))
    return Scan(slab, row, column, random.integers(1, 900, shape), velocity, **facts)


def assert_reads_as(exam, scan, *, timed=True):
    """Every voxel of the scan is found at its place in the patient, within quantisation."""
    k, j, i = np.indices(scan.magnitude.shape[1:])
    ras = (scan.origin + np.stack([i, j, k], axis=-1) @ scan.steps) * (-1, -1, 1)
    index = exam.grid.to_index(ras)
    assert np.prod(exam.grid.shape) == k.size
    np.testing.assert_allclose(index, index.round(), atol=0.005)
    assert index.round().min() == 0
    at = (slice(None), *np.moveaxis(index.round().astype(int), -1, 0))
    assert exam.velocity.dtype == exam.magnitude.dtype == np.float32
    np.testing.assert_allclose(exam.magnitude[at], scan.magnitude, rtol=1e-4)
    step = 10 * max(scan.venc) / 2048
    np.testing.assert_allclose(exam.velocity[at], 10 * scan.velocity * (-1, -1, 1), atol=max(step, 0.9))
    if timed:
        np.testing.assert_allclose(exam.times_ms, scan.times, atol=0.5)
