"""The segmentation panel's long steps, each as one call for a child process."""

from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, part, silent
from AortaFlowSegLib.segmentation.cleanup.edits import Edits
from AortaFlowSegLib.segmentation.draft import Draft
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.segmentation.segment import prepare_draft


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
