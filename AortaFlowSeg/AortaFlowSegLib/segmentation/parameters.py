"""Everything that can be set in a segmentation."""

from dataclasses import dataclass

from AortaFlowSegLib.parameters import parameter
from AortaFlowSegLib.segmentation.cleanup.parameters import CleanupParameters
from AortaFlowSegLib.segmentation.level_set.parameters import LevelSetParameters
from AortaFlowSegLib.segmentation.unet.parameters import UNetParameters

METHODS = ("unet", "level-set")


@dataclass(frozen=True, kw_only=True)
class SegmentationParameters(CleanupParameters, LevelSetParameters, UNetParameters):
    method: str = parameter("unet", "How the aorta is found.", choices=METHODS)
    all_frames: bool = parameter(False, "Segment every frame, so that the wall moves.")
