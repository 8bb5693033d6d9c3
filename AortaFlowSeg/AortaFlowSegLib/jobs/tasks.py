"""The segmentation panel's long steps, each as one call for a child process."""

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.regions import find_anatomy
from AortaFlowSegLib.formats.stored_exam import StoredExam
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.parameters import PreparationParameters
from AortaFlowSegLib.preparation.prepare import prepare
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, part, silent
from AortaFlowSegLib.segmentation.cleanup.edits import Edits
from AortaFlowSegLib.segmentation.draft import Draft
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.segmentation.segment import prepare_draft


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
