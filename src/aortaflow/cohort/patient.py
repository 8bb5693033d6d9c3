"""Every mask of one patient, measured in the regions of the truth."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from aortaflow.anatomy import landmarks as landmarks_file
from aortaflow.cohort import record
from aortaflow.cohort.record import LEVEL_SET, Entry, Figures, Record, Task, entry_of, read_record
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.metrics import AGREEMENT
from aortaflow.core.output import working_file
from aortaflow.core.privacy import without_names
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.lumen import SURROUNDINGS_MM
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.cohort import masks_among
from aortaflow.io.masks import read_mask
from aortaflow.jobs.executors import cause_in
from aortaflow.results.agreement import compare
from aortaflow.results.analysis import analyse
from aortaflow.results.comparison import difference
from aortaflow.results.measurements import Analysis
from aortaflow.results.report.drawing import View
from aortaflow.results.report.images import CONTOUR_COLOUR, TRUTH_COLOUR, curved_section, sampled
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import SegmentationParameters
from aortaflow.segmentation.unet.model import Model
from aortaflow.training.patients import open_patient

WHITE = 255


def write_sketch(truth: Analysis, masks: Mapping[str, Mask], path: Path) -> None:
    """The magnitude and contours on a sheet along the aorta, small enough to keep for every patient."""
    view = View.of_arch(truth.anatomy.centreline)
    points = curved_section(truth, view, view.extent(truth.wall.points, SURROUNDINGS_MM))
    magnitude = sampled(truth.lumen.systolic_magnitude, truth.lumen.grid, points)
    layers = [
        magnitude / (np.percentile(magnitude, 99.5) or 1),
        *(sampled(mask.voxels.view(np.uint8), mask.grid, points) for mask in (truth.mask, *masks.values())),
    ]
    np.savez_compressed(path, layers=(np.clip(layers, 0, 1) * WHITE).astype(np.uint8), names=list(masks))


def draw_sketch(axes: Axes, path: Path, method: str) -> None:
    """A method that found nothing has no contour."""
    with np.load(path) as stored:
        magnitude, truth, *fills = stored["layers"]
        found = dict(zip(stored["names"].tolist(), fills, strict=True)).get(method)
    axes.imshow(magnitude, "gray", origin="lower")
    for fill, colour in ((truth, TRUTH_COLOUR), (found, CONTOUR_COLOUR)):
        if fill is not None and fill.min() < WHITE / 2 < fill.max():
            axes.contour(fill, [WHITE / 2], colors=colour, linewidths=0.7)
    axes.set_axis_off()


def study_patient(task: Task) -> Record:
    """The record in the task's folder, made anew unless it is whole and up to date."""
    stored, key = task.folder / record.KEY_FILE, task.key()
    with suppress(OSError, ValueError):
        if stored.read_text() == record.seal(task.folder, key):
            return read_record(task.folder)
    patient = _Patient(task)
    found = patient.record()
    record.forget(task.folder)
    found.write(task.folder)
    if patient.reference is not None:
        with working_file(task.folder / record.SKETCH_FILE) as path:
            write_sketch(patient.reference, patient.masks, path)
    if patient.repeatable:
        with working_file(stored) as path:
            path.write_text(record.seal(task.folder, key))
    return found


class _Patient:
    def __init__(self, task: Task) -> None:
        self.task = task
        # Masks are drawn on the truth's frame, to be compared with it, and all are measured at systole.
        self.as_drawn, truth, raters = open_patient(task.patient, task.options)
        self.prepared = self.as_drawn
        if not self.prepared.frame_chosen:
            self.prepared = replace(self.prepared, frame=self.prepared.systolic_frame)
        self.raters = {task.rater_names.get(name, name): mask for name, mask in raters.items()}
        placed = task.patient.folder / landmarks_file.FILE_NAME
        self.landmarks = landmarks_file.read_landmarks(placed) if placed.exists() else None
        self.reference: Analysis | None = None
        if truth is not None:
            self.reference = self._analysed(truth)
        self.masks: dict[str, Mask] = {}
        self.repeatable = True  # not after a failure that may pass, such as a lack of memory

    def record(self) -> Record:
        exam = self.prepared.exam
        entries = [self._method(name, model) for name, model in self.task.methods.items()]
        entries += [self._scored(name, partial(self._other_mask, name)) for name in self.task.others]
        if self.reference is not None:
            entries += [entry_of("truth", record.TRUTH, self.reference), *self._rater_entries()]
        facts = exam.facts()
        return Record(
            frame=int(self.prepared.frame),
            venc_cm_s=max(facts["venc_cm_s"]) if facts["venc_cm_s"] else None,
            voxel_size=" x ".join(f"{side:.2f}" for side in facts["spacing_mm"]) + " mm",
            regions=list(self.reference.regions) if self.reference else [],
            entries=entries,
        )

    def _analysed(self, mask: Mask) -> Analysis:
        parameters = AnalysisParameters.picked_from(self.task.options)
        return analyse(self.prepared, mask, parameters, truth=self.reference, landmarks=self.landmarks)

    def _method(self, name: str, model: str) -> Entry:
        if self.reference and model != LEVEL_SET and Model(model).has_seen(self.prepared.exam):
            return Entry(name=name, kind=record.METHOD, withheld="The model was trained on this patient.")
        return self._scored(name, partial(_segmented, self.as_drawn, model, self.task))

    def _scored(self, name: str, find_mask: Callable[[], Mask]) -> Entry:
        try:
            mask = find_mask()
        except Exception as error:
            return self._failed(name, record.METHOD, error)
        self.masks[name] = mask
        return self._measured(name, record.METHOD, mask)

    def _measured(self, name: str, kind: str, mask: Mask) -> Entry:
        """A mask whose wall cannot be measured still overlaps the truth, and is scored on that."""
        try:
            return entry_of(name, kind, self._analysed(mask))
        except Exception as error:
            failed = self._failed(name, kind, error)
        return replace(failed, figures=self._overlap(mask, self.reference.mask)) if self.reference else failed

    def _failed(self, name: str, kind: str, error: Exception) -> Entry:
        """Whatever goes wrong with one mask, the patient stays in the table, and so do their other masks."""
        self.repeatable &= isinstance(error, InputError)
        return Entry(name=name, kind=kind, failure=without_names(cause_in(error)))

    def _overlap(self, first: Mask, second: Mask) -> Figures:
        with suppress(InputError):
            if self.reference and first.voxels.any():
                scores = compare(first, second, self.reference.anatomy)
                return {
                    region: {each.key: getattr(score, each.key) for each in AGREEMENT}
                    for region, score in scores.items()
                    if region in self.reference.regions
                }
        return {}

    def _other_mask(self, name: str) -> Mask:
        paths = masks_among(self.task.patient.folder.iterdir(), re.escape(name))
        if len(paths) != 1:
            raise InputError(f"The patient's folder has {len(paths)} masks of this name, and needs one.")
        return read_mask(paths[0], label=self.task.options.get("label"))

    def _rater_entries(self) -> Iterator[Entry]:
        if len(self.raters) < 2:
            return
        entries = {name: self._measured(name, record.RATER, mask) for name, mask in self.raters.items()}
        yield from entries.values()
        for first, second in combinations(entries, 2):
            figures = {
                region: scores | _peak_differences(entries[first], entries[second], region)
                for region, scores in self._overlap(self.raters[first], self.raters[second]).items()
            }
            name, estimator = f"{first} against {second}", entries[first].estimator
            yield Entry(name=name, kind=record.RATER_PAIR, estimator=estimator, figures=figures)


def _segmented(prepared: Prepared, model: str, task: Task) -> Mask:
    choice = {"method": LEVEL_SET} if model == LEVEL_SET else {"method": "unet", "model": model}
    return segment(prepared, SegmentationParameters.picked_from({**task.options, **choice}))


def _peak_differences(first: Entry, second: Entry, region: str) -> dict[str, float | None]:
    return {
        f"{stem}_difference_pa": difference(
            first.value(region, f"{stem}_pa"), second.value(region, f"{stem}_pa")
        )
        for stem in ("wss_max", "parabola_wss_max")
    }
