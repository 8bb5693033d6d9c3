"""The resolution that the scanner acquired before it interpolated, as far as a header tells."""

import math
from typing import NamedTuple

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.exam import SAME_SPACING
from aortaflow.core.grid import Grid
from aortaflow.io.dicom.tags import Private, Tags
from aortaflow.io.dicom.vendors.ge import GE
from aortaflow.io.dicom.vendors.philips import PHILIPS
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import Vector, grid_axes

SLICE_RESOLUTION = Private(0x0019, "SIEMENS MR HEADER", 0x17, "DS")
VIEWS_PER_SEGMENT = Private(0x0043, "GEMS_PARM_01", 0x07, "SS")
ENCODINGS = 4  # a reference and three directions
# No protocol interpolates further, so a header that says so means something else.
MAX_INTERPOLATION = 4.1


class Sampling(NamedTuple):
    """What is not stated is 0 or ""."""

    frequency_steps: float = 0
    phase_steps: float = 0
    phase_direction: str = ""  # ROW or COL
    phase_resolution: float = 0  # as a share of that along the readout
    phase_field_of_view: float = 0  # likewise
    slice_steps: float = 0
    slice_resolution: float = 0
    thickness_mm: float = 0  # slices that were interpolated overlap on Philips and GE
    step_ms: float = 0  # from one acquired frame to the next, or any shorter time

    def spacing_mm(self, grid: Grid, row_and_column: tuple[Vector, Vector] | None) -> Floats | None:
        """Per array axis; None unless it is coarser than the stored spacing along one."""
        if row_and_column is None:
            return None
        along_row, along_column = (
            np.abs(grid_axes(grid) @ np.transpose(row_and_column)).argmax(axis=0).tolist()
        )
        if along_row == along_column:
            return None
        stored = grid.spacing_mm
        ways = {"ROW": (along_column, along_row), "COL": (along_row, along_column)}
        possible = [ways[self.phase_direction]] if self.phase_direction in ways else list(ways.values())
        # Without a direction, the likelier way is the one that interpolates both axes more alike.
        acquired = min(
            (self._spacing(grid, *way) for way in possible),
            key=lambda sizes: abs(math.log(np.divide(*(sizes / stored)[[along_row, along_column]]))),
        )
        coarser = (acquired > SAME_SPACING * stored) & (acquired < MAX_INTERPOLATION * stored)
        return np.where(coarser, acquired, stored) if coarser.any() else None

    def _spacing(self, grid: Grid, readout: int, phase: int) -> Floats:
        sizes, extents = grid.spacing_mm.copy(), grid.spacing_mm * grid.shape
        if self.frequency_steps:
            sizes[readout] = extents[readout] / self.frequency_steps
        if self.phase_steps:  # a square image may be padded beyond the field of view
            field_of_view = min(extents[phase], self.phase_field_of_view * extents[readout] or math.inf)
            sizes[phase] = field_of_view / self.phase_steps
        if 0 < self.phase_resolution < 1:
            sizes[phase] = max(sizes[phase], sizes[readout] / self.phase_resolution)
        through = 3 - readout - phase
        sizes[through] = max(
            sizes[through] / (self.slice_resolution or 1),
            extents[through] / self.slice_steps if self.slice_steps else 0,
            self.thickness_mm,
        )
        return sizes


def sampling_of(tags: Tags, maker: Vendor) -> Sampling:
    def number(key: str | Private) -> float:
        return max(tags.number(key) or 0.0, 0.0)

    matrix = tags.numbers("AcquisitionMatrix")
    frequency, phase = (max(matrix[:2]), max(matrix[2:])) if len(matrix) == 4 else (0, 0)
    views = number(VIEWS_PER_SEGMENT) if maker is GE else 0
    return as_meant_by(
        maker,
        Sampling(
            frequency_steps=frequency or number("MRAcquisitionFrequencyEncodingSteps"),
            phase_steps=phase or number("MRAcquisitionPhaseEncodingStepsInPlane"),
            phase_direction=tags.text("InPlanePhaseEncodingDirection")[:3],
            phase_resolution=number("PercentSampling") / 100,
            phase_field_of_view=number("PercentPhaseFieldOfView") / 100,
            slice_steps=number("MRAcquisitionPhaseEncodingStepsOutOfPlane"),
            slice_resolution=number(SLICE_RESOLUTION),
            thickness_mm=number("SliceThickness"),
            # Siemens states the time of a whole frame as the repetition time.
            step_ms=number("RepetitionTime") * (ENCODINGS * views or 1),
        ),
    )


def as_meant_by(maker: Vendor, stated: Sampling) -> Sampling:
    """Only Philips counts phase steps over less than the image. Its percent sampling, like GE's, may also
    count what partial Fourier or a shutter leaves out, which does not coarsen the voxels."""
    return stated._replace(
        phase_field_of_view=stated.phase_field_of_view if maker is PHILIPS else 0,
        phase_resolution=0 if maker in (PHILIPS, GE) and stated.phase_steps else stated.phase_resolution,
    )
