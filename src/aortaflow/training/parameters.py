"""What a user sets of a training run. Whatever is left at None comes from the recipe."""

import re
from dataclasses import dataclass
from importlib.util import find_spec

from aortaflow.core.errors import InputError
from aortaflow.core.parameters import Parameters, parameter

CROP_SIDES = range(32, 257, 16)  # a network halves a crop four times
# The last release that changed what training learns, a recipe or a default included.
# Folds take hours, so other releases keep them.
TRAINING_VERSION = "0.1.0"


@dataclass(frozen=True, kw_only=True)
class TrainingParameters(Parameters):
    recipe: str = parameter(
        "fine-tune",
        "fine-tune: go on from --start; scratch: a new network with the inputs of --start; "
        "paper: the published network and schedule, on the magnitude.",
        choices=("fine-tune", "scratch", "paper"),
    )
    start: str = parameter("flow", "The model to start from: flow, magnitude or a model's file.")
    epochs: int | None = parameter(None, "Passes of one crop per patient.", limits=(1, 1_000_000))
    learning_rate: float | None = parameter(None, "The highest learning rate.", limits=(1e-7, 1))
    batch: int | None = parameter(None, "Crops per step.", limits=(1, 64))
    crop: str | None = parameter(
        None, "A crop's voxels along right, anterior and superior, such as 32,64,96."
    )
    augment: bool = parameter(True, "Vary the crops' shape, contrast and noise.")
    validation_share: float = parameter(
        0.2, "Share of the training patients that is kept aside to follow progress.", limits=(0, 0.5)
    )
    folds: int | None = parameter(None, "Also cross-validate, in this many folds.", limits=(2, 10_000))
    leave_one_out: bool = parameter(False, "Also cross-validate, leaving out one patient at a time.")
    seed: int = parameter(0, "Decides the splits, the first weights and the crops.", limits=(0, 2**31 - 1))
    device: str = parameter("auto", "auto uses CUDA when present.", choices=("auto", "cpu", "cuda"))
    resume: bool = parameter(True, "Go on from where the same command was interrupted.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.crop_shape()
        if self.folds and self.leave_one_out:
            raise InputError("Choose either folds or leave_one_out.")

    def crop_shape(self) -> tuple[int, int, int] | None:
        if self.crop is None:
            return None
        sides = [int(side) if side.strip().isdecimal() else 0 for side in re.split("[,x×]", self.crop)]
        if len(sides) != 3 or any(side not in CROP_SIDES for side in sides):
            raise InputError(f"crop must be three multiples of 16 from 32 to 256, not {self.crop!r}.")
        return sides[0], sides[1], sides[2]


def require_torch() -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError('Training needs torch and onnx. In the checkout, run: pip install ".[train]"')
