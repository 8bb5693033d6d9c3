"""From a prepared exam to its aorta, by either method."""

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, part, silent
from AortaFlowSegLib.segmentation.cleanup.edits import NO_EDITS, Edits
from AortaFlowSegLib.segmentation.draft import Draft, LevelSetDraft, UNetDraft
from AortaFlowSegLib.segmentation.level_set.fields import level_set_fields
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.segmentation.unet.inference import probabilities

DEFAULTS = SegmentationParameters()


def segment(
    prepared: Prepared,
    parameters: SegmentationParameters = DEFAULTS,
    *,
    edits: Edits = NO_EDITS,
    progress: Progress = silent,
) -> Mask:
    """The aorta in the prepared frame, on the exam's grid."""
    draft = prepare_draft(prepared, parameters, progress=part(progress, 0, 0.7))
    progress("Cleaning up", 0.7)
    return draft.finish(parameters, edits, progress=part(progress, 0.7, 1))


def prepare_draft(
    prepared: Prepared, parameters: SegmentationParameters, *, progress: Progress = silent
) -> Draft:
    """The slow part of a segmentation."""
    if parameters.method == "level-set":
        return _level_set_draft(prepared, progress)
    frames = range(prepared.exam.frames) if parameters.all_frames else [prepared.frame]
    found = probabilities(prepared, parameters.model, frames, progress=part(progress, 0, 0.6))
    return UNetDraft(
        prepared=prepared,
        probabilities=found,
        model=parameters.model,
        notice=found.notice,
        second_opinion=_second_opinion(prepared, part(progress, 0.6, 1)),
    )


def _level_set_draft(prepared: Prepared, progress: Progress) -> LevelSetDraft:
    return LevelSetDraft(
        prepared=prepared, fields=level_set_fields(prepared, prepared.frame, progress=progress)
    )


def _second_opinion(prepared: Prepared, progress: Progress) -> Mask | None:
    try:
        return _level_set_draft(prepared, progress).cleaned(DEFAULTS, NO_EDITS).on(prepared.exam.grid)
    except InputError:
        return None
