"""From a prepared exam to its aorta by either method, through a draft whose parameters act at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from aortaflow.core.arrays import Booleans
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.morphology import grown, opened
from aortaflow.core.notices import MODEL_SCOPE, Notice
from aortaflow.core.progress import Progress, part, silent
from aortaflow.core.threads import together
from aortaflow.corrections.prepared import Prepared
from aortaflow.segmentation.checks import check_segmentation
from aortaflow.segmentation.cleanup import clean_up
from aortaflow.segmentation.edits import NO_EDITS, Edits
from aortaflow.segmentation.level_set import LevelSetFields, level_set_fields, run_level_set
from aortaflow.segmentation.parameters import SegmentationParameters
from aortaflow.segmentation.tracing.aorta import TracedAorta, trace_aorta
from aortaflow.segmentation.unet.inference import Probabilities, probabilities
from aortaflow.segmentation.unet.model import Model

UNCONFIRMED = Notice(
    "unconfirmed", "The level set finds no aorta to confirm the U-Net's. Check all of the contour."
)

BLOOD_ADDED = Notice(
    "diameter_disputed",
    "Slow blood that joins the aorta was added to the contour, judged by its brightness and its wall. "
    "Check that it is an aneurysm and no neighbour, since the diameters include it.",
)

STANDS_IN = Notice(
    "level_set_stands_in",
    "The U-Net knows only aortas and missed this plain vessel, so the level set segmented it.",
)

DEFAULTS = SegmentationParameters()
MOST_OF_TUBE, LITTLE_BESIDE = 0.85, 0.15  # shares of a plain tube's volume
MOST_OF_FLOW = 0.8
BLUR_MM = 6.0  # the rough vessels reach about two voxels past a wall


@dataclass(frozen=True, kw_only=True, eq=False)
class Draft(ABC):
    """A segmentation whose slow part is done, so that its parameters act at once."""

    prepared: Prepared
    second_opinion: Mask | None = None  # another method's result, which the checks compare with
    notice: Notice | None = None  # what every user of this method must be told

    @property
    def automatic(self) -> dict[str, float]:
        """The value in use for each parameter that is left to the exam."""
        return {}

    @abstractmethod
    def serves(self, parameters: SegmentationParameters) -> bool:
        """Whether these parameters need no new draft."""

    @abstractmethod
    def outline(self, parameters: SegmentationParameters, frame: int | None = None) -> Mask:
        """The contour before clean-up, on a box of the exam's grid."""

    @abstractmethod
    def cleaned(self, parameters: SegmentationParameters, edits: Edits, frame: int | None = None) -> Mask:
        """The contour after clean-up, on the same box."""

    def sketch(self, parameters: SegmentationParameters) -> Mask:
        """The outline with the steps of the clean-up that have a slider: what a moving slider shows."""
        mask = self.outline(parameters)
        if parameters.grow_mm > 0:
            mask = mask.on(self.prepared.exam.grid)
        voxels = opened(mask.voxels, mask.grid, parameters.opening_radius_mm)
        return replace(mask, voxels=grown(voxels, mask.grid, parameters.grow_mm))

    def finish(
        self, parameters: SegmentationParameters, edits: Edits = NO_EDITS, *, progress: Progress = silent
    ) -> Mask:
        """The result on the exam's grid, with what the checks found."""
        mask = self.cleaned(parameters, edits).on(self.prepared.exam.grid)
        found = check_segmentation(mask, self.prepared, second_opinion=self.second_opinion)
        mask = replace(mask, notices=(*mask.notices, *found, *filter(None, [self.notice])))
        return self._moving(mask, parameters, edits, progress) if parameters.all_frames else mask

    def _moving(
        self, mask: Mask, parameters: SegmentationParameters, edits: Edits, progress: Progress
    ) -> Mask:
        frames = self.prepared.exam.frames
        every_frame: Booleans = np.repeat(mask.voxels[None], frames, axis=0)
        held = []
        for frame in (each for each in range(frames) if each != mask.frame):
            progress("Segmenting every frame", frame / frames)
            try:
                every_frame[frame] = self.cleaned(parameters, edits, frame).on(mask.grid).voxels
            except InputError:
                held.append(str(frame))
        notice = Notice(
            "frames_held",
            f"No aorta was found in frame {', '.join(held)}; frame {mask.frame}'s contour stands there.",
        )
        return replace(mask, every_frame=every_frame, notices=mask.notices + (notice,) * bool(held))


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelSetDraft(Draft):
    fields: LevelSetFields

    @property
    def automatic(self) -> dict[str, float]:
        return self.fields.automatic

    def serves(self, parameters: SegmentationParameters) -> bool:
        return parameters.method == "level-set"

    def outline(self, parameters: SegmentationParameters, frame: int | None = None) -> Mask:
        return run_level_set(self.fields if frame is None else replace(self.fields, frame=frame), parameters)

    def cleaned(self, parameters: SegmentationParameters, edits: Edits, frame: int | None = None) -> Mask:
        mask = clean_up(
            self.outline(parameters, frame),
            self.prepared,
            parameters,
            isolate=True,
            edits=edits,
            course=self.fields.course,
        )
        added = parameters.follow_aorta and self.fields.course.joined_mm is not None
        return replace(mask, notices=mask.notices + (BLOOD_ADDED,) * added)


@dataclass(frozen=True, kw_only=True, eq=False)
class StandInDraft(LevelSetDraft):
    """The level set in a U-Net's place, for a plain tube such as a flow phantom."""

    model: str
    notice: Notice | None = STANDS_IN

    def serves(self, parameters: SegmentationParameters) -> bool:
        return parameters.method == "unet" and parameters.model == self.model


@dataclass(frozen=True, kw_only=True, eq=False)
class UNetDraft(Draft):
    probabilities: Probabilities
    model: str

    def serves(self, parameters: SegmentationParameters) -> bool:
        has_frames = not parameters.all_frames or len(self.probabilities.frames) == self.prepared.exam.frames
        return parameters.method == "unet" and parameters.model == self.model and has_frames

    def outline(self, parameters: SegmentationParameters, frame: int | None = None) -> Mask:
        frame = self.prepared.frame if frame is None else frame
        values = self.probabilities.values[self.probabilities.frames.index(frame)]
        return Mask(
            grid=self.probabilities.grid, voxels=values >= parameters.threshold, frame=frame, method="unet"
        )

    def cleaned(self, parameters: SegmentationParameters, edits: Edits, frame: int | None = None) -> Mask:
        outline = self.outline(parameters, frame)
        if not outline.voxels.any():
            raise InputError(
                "The U-Net found no aorta at this threshold. Check that the exam covers the chest."
            )
        mask = clean_up(
            outline, self.prepared, parameters, isolate=False, edits=edits, second_opinion=self.second_opinion
        )
        found = self.probabilities.vessels
        return replace(
            mask,
            notices=mask.notices + (UNCONFIRMED,) * (self.second_opinion is None),
            vessels=found and found.beside(mask.on(found.grid).voxels),
        )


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
        notice=Notice(MODEL_SCOPE, found.notice),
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


def _is_only_vessel(course: TracedAorta, prepared: Prepared) -> bool:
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
