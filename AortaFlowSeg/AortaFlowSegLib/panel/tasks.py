"""The segmentation panel's long steps, each as one call for a child process."""

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress, part, silent
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.corrections.prepared import Prepared
from aortaflow.io.sequences import StoredExam
from aortaflow.segmentation.draft import Draft, prepare_draft
from aortaflow.segmentation.edits import Edits
from aortaflow.segmentation.parameters import SegmentationParameters


def prepare_stored(
    stored: StoredExam, parameters: PreparationParameters, *, progress: Progress = silent
) -> Prepared:
    return prepare(stored.exam(), parameters, progress=progress)


def centreline_of(mask: Mask) -> Centreline:
    return find_anatomy(mask).centreline


def finish_draft(draft: Draft, parameters: SegmentationParameters, edits: Edits) -> Mask:
    return draft.finish(parameters, edits)


def draft_and_mask(
    prepared: Prepared,
    parameters: SegmentationParameters,
    edits: Edits,
    draft: Draft | None,
    *,
    progress: Progress = silent,
) -> tuple[Draft, Mask]:
    """A segmentation, and the draft behind it for the sliders. A draft that still serves is used again."""
    if draft is None or not draft.serves(parameters):
        draft = prepare_draft(prepared, parameters, progress=part(progress, 0, 0.7))
    progress("Cleaning up", 0.7)
    return draft, draft.finish(parameters, edits, progress=part(progress, 0.7, 1))
