"""The network and the recipe that a user's parameters ask for."""

from dataclasses import asdict, replace

import torch

from AortaFlowSegLib.segmentation.unet.features import INPUTS
from AortaFlowSegLib.segmentation.unet.model import Description, Model
from AortaFlowSegLib.training.model_file import load_model
from AortaFlowSegLib.training.network import Architecture, UNet
from AortaFlowSegLib.training.parameters import TrainingParameters
from AortaFlowSegLib.training.recipes import AS_PUBLISHED, FINE_TUNING, FROM_SCRATCH, Recipe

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
