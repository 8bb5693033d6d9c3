"""Training settings that belong together, and those that a user's parameters ask for."""

from dataclasses import asdict, dataclass, replace

import torch

from aortaflow.segmentation.unet.features import INPUTS
from aortaflow.segmentation.unet.model import Description, Model
from aortaflow.training.network import PAPER, SLIM, Architecture, UNet, load_model
from aortaflow.training.parameters import TrainingParameters

# Sets of training settings that belong together.


@dataclass(frozen=True, kw_only=True)
class Recipe:
    architecture: Architecture = SLIM
    # Voxels along right, anterior and superior. Steps take them in turn, so no one edge is learnt.
    crops: tuple[tuple[int, int, int], ...] = ((32, 64, 96), (48, 64, 64), (32, 80, 80))
    batch: int = 2
    steps: int = 0
    epochs: int | None = None  # of one crop per patient; if given, it decides the steps
    learning_rate: float
    # The paper's way: Adam, the rate divided by 10 on a stall, and the best epoch kept. Otherwise Muon,
    # with a rate that falls to 0, which leaves the last step the best.
    on_plateau: bool = False
    # The share of the steps after which batch normalisation keeps its statistics, as at inference.
    frozen_from: float = 0.8
    augment: bool = True

    def steps_for(self, patients: int) -> int:
        return self.steps if self.epochs is None else self.epochs * self.steps_per_epoch(patients)

    def steps_per_epoch(self, patients: int) -> int:
        return -(-patients // self.batch)


FROM_SCRATCH = Recipe(steps=6000, learning_rate=3e-3)
FINE_TUNING = Recipe(steps=200, learning_rate=4e-4, frozen_from=0.0)
AS_PUBLISHED = Recipe(
    architecture=PAPER,
    crops=((48, 160, 176),),  # 44 × 146 × 176, padded for four poolings
    batch=1,
    epochs=850,
    learning_rate=0.01,
    on_plateau=True,
    frozen_from=1.0,
)


# The network and the recipe that a user's parameters ask for.

RECIPES = {"fine-tune": FINE_TUNING, "scratch": FROM_SCRATCH, "paper": AS_PUBLISHED}


def recipe_for(parameters: TrainingParameters) -> Recipe:
    recipe, crop = RECIPES[parameters.recipe], parameters.crop_shape()
    return replace(
        recipe,
        epochs=parameters.epochs or recipe.epochs,
        learning_rate=parameters.learning_rate or recipe.learning_rate,
        batch=parameters.batch or recipe.batch,
        crops=(crop,) if crop else recipe.crops,
        augment=parameters.augment,
    )


def first_network(parameters: TrainingParameters) -> tuple[UNet, Description]:
    if parameters.recipe == "fine-tune":
        return load_model(parameters.start)
    inputs = "paper" if parameters.recipe == "paper" else parameters.start
    channels = INPUTS[inputs] if inputs in INPUTS else Model(inputs).description.channels
    return new_network(RECIPES[parameters.recipe].architecture, channels, parameters.seed)


def new_network(architecture: Architecture, channels: tuple[str, ...], seed: int) -> tuple[UNet, Description]:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = UNet(architecture, channels)
    return network, Description(channels=channels, architecture=asdict(architecture))
