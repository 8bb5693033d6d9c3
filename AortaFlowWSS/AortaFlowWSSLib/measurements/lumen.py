"""The voxels of an exam that lie in a mask or touch it."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Box, Floats, Integers
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.mask import Mask

# Enough surroundings for a reader to judge the contour against the images.
SURROUNDINGS_MM = 25.0
FACES = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Lumen:
    """A list of n voxels: those of the mask, and a rim that may be partly blood."""

    grid: Grid  # a box of the exam's grid
    index: Integers = field(repr=False)  # [n, (k, j, i)]
    inside: Booleans = field(repr=False)  # [n], in the mask
    core: Booleans = field(repr=False)  # [n], wholly blood in every frame
    velocity: Floats = field(repr=False)  # [t, n, 3]
    magnitude: Floats = field(repr=False)  # [t, n]
    systolic_magnitude: Floats = field(repr=False)  # [k, j, i], the whole box
    systolic_speed: Floats = field(repr=False)

    @property
    def points(self) -> Floats:
        return self.grid.to_ras(self.index)

    def image(self, values: np.ndarray) -> np.ndarray:
        """Values [n, ...] as an image of the box, 0 elsewhere."""
        image = np.zeros(self.grid.shape + values.shape[1:], values.dtype)
        image[tuple(self.index.T)] = values
        return image

    def peak_speeds(self) -> Floats:
        """[n] in mm/s: each voxel's highest speed, as far as two of its six neighbours reach it too.

        A jet is longer than a voxel, so it passes, while a spike of noise does not.
        """
        speed = np.sqrt(np.einsum("tnc,tnc->tn", self.velocity, self.velocity)) * self.inside
        frame = speed.argmax(axis=0)
        # Neighbours outside the list point at an added column of zeros.
        speed = np.pad(speed, ((0, 0), (1, 0)))
        numbers = np.pad(self.image(np.arange(1, len(frame) + 1)), 1)
        around = numbers[tuple((self.index[:, None] + 1 + FACES).T)]
        return np.minimum(speed[:, 1:].max(axis=0), np.sort(speed[frame, around], axis=0)[-2])


def find_lumen(exam: Exam, mask: Mask, frame: int, what: str) -> Lumen:
    """The lumen of a mask on any grid. `what` names the mask if it cannot be used."""
    if not mask.voxels.any():
        raise InputError(f"The {what} is empty.")
    if mask.every_frame is not None and len(mask.every_frame) != exam.frames:
        raise InputError(f"The {what} has {len(mask.every_frame)} frames, but the exam has {exam.frames}.")
    box = box_of(mask, exam.grid)
    grid = exam.grid.cropped(box)
    if min(grid.shape) <= 0 or not (cropped := mask.on(grid)).voxels.any():
        raise InputError(f"The {what} lies outside the image. Check that it belongs to this exam.")
    ever = always = cropped.voxels
    if cropped.every_frame is not None:
        ever, always = ever | cropped.every_frame.any(axis=0), always & cropped.every_frame.all(axis=0)
    index = np.argwhere(ndimage.binary_dilation(ever, ndimage.generate_binary_structure(3, 2)))
    k, j, i = index.T
    return Lumen(
        grid=grid,
        index=index,
        inside=cropped.voxels[k, j, i],
        core=ndimage.binary_erosion(always, border_value=1)[k, j, i],
        velocity=np.stack([each[box][k, j, i] for each in exam.velocity]),
        magnitude=np.stack([each[box][k, j, i] for each in exam.magnitude]),
        systolic_magnitude=np.array(exam.magnitude[frame][box]),
        systolic_speed=np.linalg.norm(exam.velocity[frame][box], axis=-1),
    )


def box_of(mask: Mask, grid: Grid) -> Box:
    """The box of a grid that holds a mask and its surroundings."""
    ends = [(side.start, side.stop - 1) for side in mask.grid.box_around(mask.voxels)]
    corners = grid.to_index(mask.grid.to_ras(np.array(list(product(*ends)))))
    margin = SURROUNDINGS_MM / grid.spacing_mm
    low = np.maximum(np.floor(corners.min(axis=0) - margin), 0).astype(int).tolist()
    high = np.minimum(np.ceil(corners.max(axis=0) + margin) + 1, grid.shape).astype(int).tolist()
    k, j, i = (slice(start, stop) for start, stop in zip(low, high, strict=True))
    return k, j, i
