"""From a prepared exam to its aorta, by either method."""

import numpy as np

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, part, silent
from AortaFlowSegLib.segmentation.cleanup.clean import clean_up
from AortaFlowSegLib.segmentation.cleanup.edits import NO_EDITS, Edits
from AortaFlowSegLib.segmentation.draft import Draft, LevelSetDraft, StandInDraft, UNetDraft
from AortaFlowSegLib.segmentation.level_set.fields import LevelSetFields, level_set_fields
from AortaFlowSegLib.segmentation.level_set.tracing.course import Course, trace_aorta
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.segmentation.unet.inference import Probabilities, probabilities
from AortaFlowSegLib.segmentation.unet.model import Model
from AortaFlowSegLib.threads import together

DEFAULTS = SegmentationParameters()
MOST_OF_TUBE, LITTLE_BESIDE = 0.85, 0.15  # shares of a plain tube's volume
MOST_OF_FLOW = 0.8
BLUR_MM = 6.0  # the rough vessels reach about two voxels past a wall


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
        return LevelSetDraft(
            prepared=prepared, fields=level_set_fields(prepared, prepared.frame, progress=progress)
        )
    frames = range(prepared.exam.frames) if parameters.all_frames else [prepared.frame]

    def network() -> Probabilities | InputError:
        try:
            return probabilities(prepared, parameters.model, frames, progress=progress)
        except InputError as refusal:
            return refusal

    # The network leaves the interpreter free, so the level set runs meanwhile.
    found, opinion = together(network, lambda: _second_opinion(prepared))
    guide, second_opinion = opinion
    stand_in = _stand_in(guide, prepared, parameters)
    if isinstance(found, InputError):
        if stand_in is None:
            raise found
        Model(parameters.model)  # a faulty model is still refused
        return stand_in
    draft = UNetDraft(
        prepared=prepared,
        probabilities=found,
        model=parameters.model,
        notice=found.notice,
        second_opinion=second_opinion,
    )
    return stand_in if stand_in and _finds_only_a_part(draft) else draft


def _second_opinion(prepared: Prepared) -> tuple[LevelSetFields | None, Mask | None]:
    """The level set's traced wall. Its front would move that by about a voxel, which no check heeds."""
    try:
        fields = LevelSetFields(exam=prepared.exam, frame=prepared.frame, course=trace_aorta(prepared))
        traced = Mask(grid=fields.course.grid, voxels=fields.frame_course.depth_mm > 0)
        cleaned = clean_up(traced, prepared, DEFAULTS, isolate=True, course=fields.course)
        return fields, cleaned.on(prepared.exam.grid)
    except InputError:
        return None, None


def _stand_in(
    guide: LevelSetFields | None, prepared: Prepared, parameters: SegmentationParameters
) -> Draft | None:
    if guide and guide.course.valve is None and _is_only_vessel(guide.course, prepared):
        return StandInDraft(prepared=prepared, fields=guide, model=parameters.model)
    return None


def _is_only_vessel(course: Course, prepared: Prepared) -> bool:
    """A phantom's tube holds the exam's flow. In a body without an aorta, some vein would be traced."""
    near = np.count_nonzero(prepared.vessels[course.box] & (course.depth_mm > -BLUR_MM))
    return bool(near > MOST_OF_FLOW * np.count_nonzero(prepared.vessels))


def _finds_only_a_part(draft: UNetDraft) -> bool:
    """Whether the U-Net misses much of the level set's vessel, and has little else to show."""
    assert draft.second_opinion is not None
    tube = draft.second_opinion.voxels
    ours = draft.outline(DEFAULTS).on(draft.prepared.exam.grid).voxels
    shared, beside = np.count_nonzero(ours & tube), np.count_nonzero(ours & ~tube)
    return bool(max(shared / MOST_OF_TUBE, beside / LITTLE_BESIDE) < np.count_nonzero(tube))
