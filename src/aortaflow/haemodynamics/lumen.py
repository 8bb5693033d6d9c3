"""The voxels of an exam that lie in a mask or touch it."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Booleans, Box, Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.morphology import without_cavities
from aortaflow.core.sampling import series_at
from aortaflow.core.voxel_graph import FACES, neighbour_rows

# Enough surroundings for a reader to judge the contour against the images.
SURROUNDINGS_MM = 25.0
# Flow beyond the rim that is weaker than this share of the lumen's is noise, not a neighbouring vessel.
NEIGHBOUR_FLOW = 0.25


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
    strides: tuple[int, ...] = (1, 1, 1)  # as the exam's

    @property
    def points(self) -> Floats:
        return self.grid.to_ras(self.index)

    def image(self, values: np.ndarray) -> np.ndarray:
        """Values [n, ...] as an image of the box, 0 elsewhere."""
        image = np.zeros(self.grid.shape + values.shape[1:], values.dtype)
        image[tuple(self.index.T)] = values
        return image


def peak_speeds(lumen: Lumen) -> Floats:
    """[n] in mm/s: each voxel's highest speed, as far as two of its six neighbours reach it too.

    A jet is longer than a voxel, so it passes, while a spike of noise does not. Zero-filling spreads a
    spike over several voxels, so the neighbours are an acquired voxel away.
    """
    speed = lengths(lumen.velocity) * lumen.inside
    frame = speed.argmax(axis=0)
    # Neighbours outside the list point at an added column of zeros.
    speed = np.pad(speed, ((0, 0), (1, 0)))
    around = neighbour_rows(lumen.index, lumen.grid.shape, FACES * lumen.strides).T + 1
    return np.minimum(speed[:, 1:].max(axis=0), np.sort(speed[frame, around], axis=0)[-2])


def find_lumen(exam: Exam, mask: Mask, frame: int, what: str) -> Lumen:
    """The lumen of a mask on any grid. `what` names the mask if it cannot be used."""
    if not mask.voxels.any():
        raise InputError(f"The {what} is empty.")
    if mask.every_frame is not None and len(mask.every_frame) != exam.frames:
        raise InputError(f"The {what} has {len(mask.every_frame)} frames, but the exam has {exam.frames}.")
    box = box_of(mask, exam.grid)
    grid = exam.grid.cropped(box)
    if min(grid.shape) <= 0 or not (inside := in_box(mask.voxels, mask.grid, exam.grid, box)).any():
        raise InputError(f"The {what} lies outside the image. Check that it belongs to this exam.")
    ever = always = inside = without_cavities(inside)
    if mask.every_frame is not None:
        ever = inside | in_box(mask.every_frame.max(axis=0), mask.grid, exam.grid, box)
        always = inside & in_box(mask.every_frame.min(axis=0), mask.grid, exam.grid, box)
    index = np.argwhere(with_rim(ever, exam, box))
    (k, j, i), flat = index.T, exam.grid.flat_indices(index, box)
    return Lumen(
        grid=grid,
        index=index,
        inside=inside[k, j, i],
        core=ndimage.binary_erosion(always, border_value=1)[k, j, i],
        velocity=series_at(exam.velocity, flat),
        magnitude=series_at(exam.magnitude, flat),
        systolic_magnitude=np.array(exam.magnitude[frame][box]),
        systolic_speed=lengths(exam.velocity[frame][box]),
        strides=tuple(exam.strides.tolist()),
    )


def in_box(voxels: Booleans, grid: Grid, target: Grid, box: Box) -> Booleans:
    return (
        voxels[box] if grid.matches(target) else Mask(grid=grid, voxels=voxels).on(target.cropped(box)).voxels
    )


def with_rim(voxels: Booleans, exam: Exam, box: Box) -> Booleans:
    """The voxels and those that touch them, except where flow grows outward: that is another vessel's."""
    near = ndimage.binary_dilation(voxels, ndimage.generate_binary_structure(3, 2))
    rim, beyond = near & ~voxels, ndimage.binary_dilation(near) & ~near
    chosen = near | beyond
    flat = exam.grid.flat_indices(np.argwhere(chosen), box)
    flow = np.zeros(voxels.shape, np.float32)
    magnitude, velocity = series_at(exam.magnitude, flat), series_at(exam.velocity, flat)
    flow[chosen] = lengths(np.einsum("tn,tnc->cn", magnitude, velocity, order="C").T)
    outer = np.pad(flow * beyond, 1)[tuple((np.argwhere(rim)[:, None] + 1 + FACES).T)].max(axis=0)
    near[rim] = outer <= np.maximum(flow[rim], NEIGHBOUR_FLOW * np.median(flow[voxels]))
    return near


def box_of(mask: Mask, grid: Grid) -> Box:
    """The box of a grid that holds a mask and its surroundings."""
    ends = [(side.start, side.stop - 1) for side in mask.grid.box_around(mask.voxels)]
    return grid.box_around_points(mask.grid.to_ras(np.array(list(product(*ends)))), margin_mm=SURROUNDINGS_MM)
