"""U-Net inputs: magnitude with bias field correction, speeds and a PC-MRA, on a working grid.

None depends on the VENC, the scanner's scaling or the stored axes. `plain_magnitude` is the input of
Barrera-Naranjo et al. (Journal of Imaging, 2023); the others are our own.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from aortaflow.core.arrays import Box, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths, nearest_axes
from aortaflow.core.grid import Grid
from aortaflow.core.threads import in_threads, together

# A 50 cm cube at 2 mm. No scanner covers more, so a larger exam has a wrong voxel size.
MAX_VOXELS = 250**3
# The patient's axes, tilted a little so that a slab at exactly 45° is turned one way however it is stored.
TILTED_AXES = np.array([[1, 0.003, 0.005], [-0.003, 1, 0.007], [-0.005, -0.007, 1]])
BAND_ROWS = 32

# The channels.
SPEEDS = ("speed", "systolic_speed", "angiogram")
COMPONENTS = ("velocity_r", "velocity_a", "velocity_s")  # systolic, along the working grid's axes
MAGNITUDES = ("magnitude", "mean_magnitude", "plain_magnitude")
PER_FRAME = ("magnitude", "plain_magnitude", "speed")
INPUTS = {
    "flow": ("magnitude", "mean_magnitude", *SPEEDS, *COMPONENTS),
    "magnitude": ("magnitude",),
    "paper": ("plain_magnitude",),
}

COIL_SIGMA_MM = 30.0  # wider than any vessel, narrower than a surface coil's fall-off
DIMMEST_TISSUE = 0.12  # of the brightest; keeps the air around the body from being brightened
AIR_LEVEL = 0.3  # of the local brightness; under it the phase is mostly noise
SYSTOLE_SIGMA = 0.08  # of the beat: ejection lasts about a third of it
PHASES = 10  # frames are pooled into this many, so that their number does not matter
FASTEST_ML = 40.0  # even a child's great arteries hold this much fast blood
STREAM_SIGMA_MM = 2.5  # averages noise away, but not a stream
PEAK_OVER_RMS = 2.0  # of an artery's speed over the beat; brings the angiogram to the others' range
SLOWEST_REFERENCE_MM_S = 100.0  # an exam without flow must not have its noise scaled up
TINY = 1e-20


class WorkingGrid:
    """The grid on which a network sees an exam, whatever order and signs its axes were stored in.

    It keeps the slab's own directions, so that an oblique slab costs no empty corners and is resampled one
    axis at a time. Its array axes are those of the slab that point most nearly right, anterior and superior.
    """

    def __init__(self, exam_grid: Grid, spacing_mm: float) -> None:
        directions = exam_grid.steps / exam_grid.spacing_mm[:, None]
        order, signs = nearest_axes(directions, TILTED_AXES.T)
        self._order = order
        self._centre = exam_grid.to_ras((np.array(exam_grid.shape) - 1) / 2)
        self.spacing_mm = spacing_mm
        # Rows are the RAS unit vectors of the array axes.
        self.directions = (directions[order] * signs[:, None]).astype(np.float32)

        sizes, steps = np.array(exam_grid.shape)[order], exam_grid.spacing_mm[order]
        self.shape = tuple(np.maximum(np.round(sizes * steps / spacing_mm + 1e-3), 1).astype(int).tolist())
        if np.prod(self.shape, dtype=float) > MAX_VOXELS:
            extent = " × ".join(f"{side:.0f}" for side in sizes * steps)
            raise InputError(f"The exam measures {extent} mm, too large for the U-Net. Check its voxel size.")
        stored = [_centred(size, step) for size, step in zip(sizes, steps * signs, strict=True)]
        working = [_centred(size, spacing_mm) for size in self.shape]
        widths = np.maximum(steps, spacing_mm)  # the coarser grid's, so that shrinking does not alias
        self._there = [_cubic(*each) for each in zip(stored, working, widths, strict=True)]
        self._back = [_cubic(a, b, spacing_mm) for a, b in zip(working, stored, strict=True)]

    def to_ras(self, index: np.ndarray) -> Floats:
        return self._centre + (index - (np.array(self.shape) - 1) / 2) * self.spacing_mm @ self.directions

    def to_index(self, points: Floats) -> Floats:
        along = (points - self._centre) @ np.linalg.inv(self.directions)
        return along / self.spacing_mm + (np.array(self.shape) - 1) / 2

    def from_exam(self, image: np.ndarray) -> Floats:
        stored_order = [self._there[self._order.index(axis)] for axis in range(3)]
        return along_axes(image, stored_order).transpose(self._order)

    def spans(self, box: Box) -> list[slice]:
        """Per working axis, the voxels that draw on a box of the exam."""
        pairs = zip(self._there, self._order, strict=True)
        return [_used_columns(matrix[:, box[axis]].T) for matrix, axis in pairs]

    def to_exam(self, image: Floats) -> Floats:
        return along_axes(image, self._back).transpose(np.argsort(self._order))


def along_axes(image: np.ndarray, matrices: Sequence[Floats]) -> Floats:
    """A separable linear filter: one [new, old] matrix per axis."""
    image = np.ascontiguousarray(image, np.float32)
    for axis, matrix in enumerate(matrices):
        before, after = image.shape[:axis], image.shape[axis + 1 :]
        old = image.reshape(math.prod(before), -1, math.prod(after))
        new = np.empty((len(old), len(matrix), old.shape[2]), np.float32)
        for rows, columns in _band(matrix):
            if after:
                np.matmul(matrix[rows, columns], old[:, columns], out=new[:, rows])
            else:
                np.matmul(old[:, columns, 0], matrix[rows, columns].T, out=new[:, rows, 0])
        image = new.reshape(*before, -1, *after)
    return image


def _band(matrix: Floats) -> Iterator[tuple[slice, slice]]:
    """Blocks that hold all of a matrix but its zeros."""
    for start in range(0, len(matrix), BAND_ROWS):
        rows = slice(start, start + BAND_ROWS)
        yield rows, _used_columns(matrix[rows])


def _used_columns(matrix: Floats) -> slice:
    used = np.count_nonzero(matrix, axis=0) > 0
    return slice(int(used.argmax()), len(used) - int(used[::-1].argmax()))


def _centred(size: int, step_mm: float) -> Floats:
    return (np.arange(size) - (size - 1) / 2) * step_mm


def _cubic(old_mm: Floats, new_mm: Floats, width_mm: float) -> Floats:
    """Catmull-Rom interpolation, which blurs a wall less than linear interpolation does."""
    x = np.abs(new_mm[:, None] - old_mm) / width_mm
    near, far = (1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    weights = np.select([x < 1, x < 2], [near, far])
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


class Features:
    """An exam's channels on the working grid. Those that all frames share are computed once."""

    def __init__(self, exam: Exam, systolic_frame: int, spacing_mm: float) -> None:
        self._exam = exam
        self._systolic_frame = systolic_frame
        self.grid = WorkingGrid(exam.grid, spacing_mm)

    def channels(self, channels: Sequence[str], frame: int) -> list[Floats]:
        """Each is [right, anterior, superior]."""
        return [self.channel(name, frame) for name in channels]

    def channel(self, name: str, frame: int) -> Floats:
        if name == "magnitude":
            return self.grid.from_exam(self.correct_bias_field(self._exam.magnitude[frame]))
        if name == "plain_magnitude":
            magnitude = self._exam.magnitude[frame]
            return self.grid.from_exam((magnitude - magnitude.min()) / max(np.ptp(magnitude), TINY))
        if name == "speed":
            return self.grid.from_exam(lengths(self._exam.velocity[frame]) * self._velocity_scale)
        return self._shared[name]

    @cached_property
    def _shared(self) -> dict[str, Floats]:
        velocity = self._exam.velocity
        coherent, scale = together(
            lambda: coherent_speed(velocity, self._systolic_frame), lambda: self._velocity_scale
        )
        systolic = self._systolic_velocity
        images = {
            "mean_magnitude": self._mean_magnitude,
            "systolic_speed": lengths(systolic) * scale,
            "angiogram": coherent * scale * PEAK_OVER_RMS,
        }
        for name, direction in zip(COMPONENTS, self.grid.directions, strict=True):
            images[name] = (systolic.reshape(-1, 3) @ direction).reshape(scale.shape) * scale
        return dict(zip(images, in_threads(self.grid.from_exam, images.values()), strict=True))

    @cached_property
    def _mean_magnitude(self) -> Floats:
        return self.correct_bias_field(self._exam.magnitude.mean(0, dtype=np.float32))

    @cached_property
    def _systolic_velocity(self) -> Floats:
        """The mean over ejection, which is less noisy than the peak frame and holds late jets too."""
        frames = self._exam.frames
        beats_away = ((np.arange(frames) - self._systolic_frame) / frames + 0.5) % 1 - 0.5
        weights = np.exp(-0.5 * (beats_away / SYSTOLE_SIGMA) ** 2).astype(np.float32)
        return np.tensordot(weights / weights.sum(), self._exam.velocity, 1)

    @cached_property
    def _velocity_scale(self) -> Floats:
        """Per voxel, 1 over the speed of the exam's fastest blood, and less where the signal is weak.

        Velocity noise goes as 1 / m, so weighting by m evens it out.
        """
        grid, magnitude = self._exam.grid, self._mean_magnitude
        signal = np.square(np.square(magnitude))
        weight = np.minimum(magnitude, 1) * signal / (signal + AIR_LEVEL**4)
        blur = _gaussian(grid, STREAM_SIGMA_MM)
        squares = sum(along_axes(self._systolic_velocity[..., axis] * weight, blur) ** 2 for axis in range(3))
        slower = max(weight.size - 1 - round(FASTEST_ML / grid.voxel_ml), 0)
        fastest = float(np.partition(squares, slower, axis=None)[slower]) ** 0.5
        return weight / max(fastest, SLOWEST_REFERENCE_MM_S)

    def correct_bias_field(self, magnitude: Floats) -> Floats:
        """m over the local brightness G∗m² / G∗m, a mean in which air has no say."""
        image = np.maximum(magnitude, 0, dtype=np.float32)
        image /= max(float(np.percentile(image, 99)), float(image.max()) / 100, TINY)
        blur = _gaussian(self._exam.grid, COIL_SIGMA_MM)
        brightness = along_axes(image * image, blur) / (along_axes(image, blur) + TINY)
        return image / np.sqrt(brightness * brightness + DIMMEST_TISSUE**2)


def coherent_speed(velocity: Floats, first_frame: int) -> Floats:
    """√(mean of vₜ · vₜ₊₁) over the beat: the RMS speed without the noise, which no two phases share."""
    frames = len(velocity)
    phases = min(frames, PHASES)
    phase_of = (np.arange(frames) - first_frame) % frames * phases // frames
    pooling = (phase_of == np.arange(phases)[:, None]).astype(np.float32)
    pooling /= pooling.sum(1, keepdims=True)
    products = np.empty(velocity.shape[1:], np.float32)
    for k, plane in enumerate(products):
        pooled = pooling @ velocity[:, k].reshape(frames, -1)
        plane.flat = np.einsum("tn,tn->n", pooled[1:], pooled[:-1]) + pooled[0] * pooled[-1]
    return np.sqrt(np.maximum(products @ np.full(3, 1 / phases, np.float32), 0))


def _gaussian(grid: Grid, sigma_mm: float) -> list[Floats]:
    matrices = []
    for size, step_mm in zip(grid.shape, grid.spacing_mm, strict=True):
        distance = np.abs(np.arange(size)[:, None] - np.arange(size)) * step_mm / sigma_mm
        # Cut off, because the far tail is of denormal numbers, which are slow.
        weights = np.where(distance < 4, np.exp(-0.5 * distance**2), 0).astype(np.float32)
        matrices.append(weights / weights.sum(1, keepdims=True))
    return matrices
