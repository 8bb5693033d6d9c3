"""A segmentation whose slow part is done, so that its parameters act at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from AortaFlowSegLib.arrays import Booleans
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, silent
from AortaFlowSegLib.segmentation.checks import check_segmentation
from AortaFlowSegLib.segmentation.cleanup.clean import clean_up
from AortaFlowSegLib.segmentation.cleanup.edits import NO_EDITS, Edits
from AortaFlowSegLib.segmentation.cleanup.shapes import grown, opened
from AortaFlowSegLib.segmentation.level_set.fields import LevelSetFields
from AortaFlowSegLib.segmentation.level_set.front import run_level_set
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.segmentation.unet.inference import Probabilities

UNCONFIRMED = "The level set finds no aorta to confirm the U-Net's. Check all of the contour."


@dataclass(frozen=True, kw_only=True, eq=False)
class Draft(ABC):
    prepared: Prepared
    second_opinion: Mask | None = None  # another method's result, which the checks compare with
    notice: str = ""  # what every user of this method must be told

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
        mask = replace(mask, warnings=(*mask.warnings, *found, *filter(None, [self.notice])))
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
        warning = f"No aorta was found in frame {', '.join(held)}; frame {mask.frame}'s contour stands there."
        return replace(mask, every_frame=every_frame, warnings=mask.warnings + (warning,) * bool(held))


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
        return clean_up(
            self.outline(parameters, frame),
            self.prepared,
            parameters,
            isolate=True,
            edits=edits,
            course=self.fields.course,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class StandInDraft(LevelSetDraft):
    """The level set in a U-Net's place, for a plain tube such as a flow phantom."""

    model: str
    notice: str = "The U-Net knows only aortas and missed this plain vessel, so the level set segmented it."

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
        return replace(mask, warnings=mask.warnings + (UNCONFIRMED,) * (self.second_opinion is None))
