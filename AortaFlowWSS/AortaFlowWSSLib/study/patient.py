"""Every mask of one patient, measured in the regions of their truth."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import combinations

from AortaFlowSegLib.agreement.comparison import compare
from AortaFlowSegLib.anatomy import landmarks as landmarks_file
from AortaFlowSegLib.cohort import open_patient
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.executors import cause_in
from AortaFlowSegLib.formats.masks import MASK_EXTENSIONS, read_mask
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.output import staged_folder
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.segmentation.segment import segment
from AortaFlowSegLib.segmentation.unet.model import Model
from AortaFlowWSSLib.analysis import Analysis, analyse
from AortaFlowWSSLib.measurements.truth import difference
from AortaFlowWSSLib.parameters import AnalysisParameters
from AortaFlowWSSLib.study import record
from AortaFlowWSSLib.study.record import Entry, Figures, Record, entry_of, read_record
from AortaFlowWSSLib.study.sketch import write_sketch
from AortaFlowWSSLib.study.task import LEVEL_SET, Task


def study_patient(task: Task) -> Record:
    """The record in the task's folder, made anew unless it is whole and up to date."""
    stored, key = task.folder / record.KEY_FILE, f"{record.FORMAT_VERSION} {task.key()}"
    with suppress(OSError, ValueError):
        if stored.read_text() == key:
            found = read_record(task.folder)
            if not found.regions or (task.folder / record.SKETCH_FILE).is_file():
                return found
    # The key goes first and comes back last, so that a killed run never vouches for a mixed result.
    stored.unlink(missing_ok=True)
    patient = _Patient(task)
    found = patient.record()
    with staged_folder(task.folder, outdated=[record.SKETCH_FILE]) as folder:
        found.write(folder)
        if patient.reference is not None:
            write_sketch(patient.reference, patient.masks, folder / record.SKETCH_FILE)
    if patient.repeatable:
        stored.write_text(key)
    return found


class _Patient:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.prepared, truth, self.raters = open_patient(task.patient, task.options)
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
        """Every mask counts as drawn on the prepared frame, so that all are measured on the same one."""
        mask = replace(mask, frame=self.prepared.frame)
        parameters = AnalysisParameters.picked_from(self.task.options)
        return analyse(self.prepared, mask, parameters, truth=self.reference, landmarks=self.landmarks)

    def _method(self, name: str, model: str) -> Entry:
        if self.reference and model != LEVEL_SET and Model(model).has_seen(self.prepared.exam):
            return Entry(name=name, kind=record.METHOD, withheld="The model was trained on this patient.")
        return self._scored(name, partial(_segmented, self.prepared, model, self.task))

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
        return Entry(name=name, kind=kind, failure=cause_in(error))

    def _overlap(self, first: Mask, second: Mask) -> Figures:
        with suppress(InputError):
            if self.reference and first.voxels.any():
                scores = compare(first, second, self.reference.anatomy)
                return {region: asdict(score) for region, score in scores.items()}
        return {}

    def _other_mask(self, name: str) -> Mask:
        spellings = {(name + extension).lower() for extension in MASK_EXTENSIONS}
        paths = [path for path in self.task.patient.folder.iterdir() if path.name.lower() in spellings]
        if len(paths) != 1:
            raise InputError(f"The patient's folder has {len(paths)} masks called {name}, and needs one.")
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
            yield Entry(name=f"{first} against {second}", kind=record.RATER_PAIR, figures=figures)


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
