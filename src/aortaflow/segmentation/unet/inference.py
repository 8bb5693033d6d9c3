"""U-Net segmentation, run on the part of an exam that has vessels.

The network follows Ronneberger et al. (MICCAI, 2015) and, for 4D flow, Barrera-Naranjo et al. (Journal of
Imaging, 2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from aortaflow.core.arrays import WHOLE, Booleans, Box, Floats
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.morphology import large_pieces
from aortaflow.core.progress import Progress, silent
from aortaflow.core.vessels import Vessels
from aortaflow.corrections.prepared import Prepared
from aortaflow.segmentation.unet.features import MAGNITUDES, Features, WorkingGrid
from aortaflow.segmentation.unet.model import SIZE_MULTIPLE, Answer, Model, zeros_before
from aortaflow.segmentation.unet.vessels import named_vessels

WINDOW_MARGIN_MM = 16.0  # an aneurysm's outer blood is too slow to be among the rough vessels
CLEARANCE_MM = 12.0  # nearer to a cut, the network lacks the surroundings of what it finds
LEAST_ML = 20.0

# Running a U-Net on an exam.
LOWEST_THRESHOLD = 0.01
MARGIN_MM = 15.0  # room for the clean-up to grow the mask
# A child's aorta is only a few voxels of the network's grid wide, so it is looked at again, enlarged.
# That helps only if the exam's own voxels hold the detail. Chosen on simulated validation exams.
SMALL_AORTA_ML, FINE_VOXEL_MM, ENLARGEMENT = (20.0, 110.0), 2.2, 1.4


def window_around(vessels: Booleans, exam_grid: Grid, grid: WorkingGrid) -> Box:
    """Cuts fall between the network's coarsest cells, so that it pools voxels as in the whole grid.

    None crosses the body's long axis: past a stent, the aorta's flow is a piece of its own, or unseen.
    """
    if not vessels.any():
        return WHOLE
    spans = grid.spans(exam_grid.box_around(large_pieces(vessels), margin_mm=WINDOW_MARGIN_MM))
    sides = []
    for span, size in zip(spans[:2], grid.shape[:2], strict=True):
        start = span.start - (span.start + zeros_before(size)) % SIZE_MULTIPLE
        stop = span.stop + -(span.stop + zeros_before(size)) % SIZE_MULTIPLE
        sides.append(slice(max(start, 0), min(stop, size)))
    right, anterior = sides
    saves = (right.stop - right.start) * (anterior.stop - anterior.start) < grid.shape[0] * grid.shape[1]
    return (right, anterior, slice(0, grid.shape[2])) if saves else WHOLE


def holds_aorta(window: Box, found: Floats, grid: WorkingGrid) -> bool:
    """Whether the network's answer is an aorta that keeps clear of the window's cuts."""
    aorta, clearance = found >= 0.5, round(CLEARANCE_MM / grid.spacing_mm)
    clear = tuple(
        slice(side.start + clearance * (side.start > 0), side.stop - clearance * (side.stop < size))
        for side, size in zip(window, grid.shape, strict=True)
    )
    return bool(
        np.count_nonzero(aorta[clear]) == np.count_nonzero(aorta) > 1000 * LEAST_ML / grid.spacing_mm**3
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Probabilities:
    grid: Grid  # the box of the exam's grid outside which no threshold finds anything
    frames: tuple[int, ...]
    values: Floats = field(repr=False)  # [frame, k, j, i], from 0 to 1
    notice: str  # what the model has seen, and what it cannot do
    vessels: Vessels | None = None  # in the prepared frame, if the model knows them


def probabilities(
    prepared: Prepared, model: str, frames: Sequence[int], *, progress: Progress = silent
) -> Probabilities:
    """How likely each voxel is to be aorta in some frames, by a shipped model or a model's file."""
    exam = prepared.exam
    frames = tuple(exam.check_frame(frame) for frame in frames)
    network = Model(model)
    progress("Running the U-Net", 0.0)
    inference = _infer_at_suited_spacing(network, prepared)
    values = np.empty((len(frames), *exam.grid.shape), np.float32)
    for done, frame in enumerate(frames):
        progress("Running the U-Net", done / len(frames))
        np.clip(inference.on_exam(frame), 0, 1, out=values[done])
    progress("Running the U-Net", 1.0)

    possible = values.max(0) >= LOWEST_THRESHOLD
    if not possible.any():
        raise InputError("The U-Net found no aorta in this exam. Check that it covers the chest.")
    box = exam.grid.box_around(possible, margin_mm=MARGIN_MM)
    return Probabilities(
        grid=exam.grid.cropped(box),
        frames=frames,
        values=values[:, *box].copy(),
        notice=network.description.notice,
        vessels=inference.vessels(exam.grid),
    )


class _Inference:
    """The network's view of an exam at one spacing, and its answer in the prepared frame."""

    def __init__(self, network: Model, prepared: Prepared, spacing_mm: float) -> None:
        self._network, self._frame = network, prepared.frame
        self._features = Features(prepared.exam, prepared.systolic_frame, spacing_mm)
        grid = self._features.grid
        sees_flow = not set(network.description.channels) <= set(MAGNITUDES)
        self._window = window_around(prepared.vessels, prepared.exam.grid, grid) if sees_flow else WHOLE
        self._first = self._answer(self._frame)
        if self._window != WHOLE and not holds_aorta(self._window, self._first.aorta, grid):
            self._window = WHOLE
            self._first = self._answer(self._frame)
        self.volume_ml = np.count_nonzero(self._first.aorta >= 0.5) * spacing_mm**3 / 1000

    def on_exam(self, frame: int) -> Floats:
        answer = self._first if frame == self._frame else self._answer(frame)
        return self._features.grid.to_exam(answer.aorta)

    def vessels(self, exam_grid: Grid) -> Vessels | None:
        return named_vessels(self._first, self._features.grid, exam_grid)

    def _answer(self, frame: int) -> Answer:
        channels = self._features.channels(self._network.description.channels, frame)
        return self._network.answer(channels, self._window)


def _infer_at_suited_spacing(network: Model, prepared: Prepared) -> _Inference:
    """At the spacing that suits this aorta."""
    description = network.description
    inference = _Inference(network, prepared, description.spacing_mm)
    small = SMALL_AORTA_ML[0] < inference.volume_ml < SMALL_AORTA_ML[1]
    fine = 1000 * prepared.exam.grid.voxel_ml < FINE_VOXEL_MM**3
    # A site's model has learnt its patients, and its raters' habits, at their true size.
    if small and fine and not description.site_exams:
        return _Inference(network, prepared, description.spacing_mm / ENLARGEMENT)
    return inference
