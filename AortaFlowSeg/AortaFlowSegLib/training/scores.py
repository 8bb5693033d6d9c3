"""The loss, and how well a network does on whole exams."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from AortaFlowSegLib.segmentation.unet.model import pad
from AortaFlowSegLib.training.examples import Example
from AortaFlowSegLib.training.network import UNet

# The aorta fills about a twentieth of a crop, so this makes the two terms about equally large.
ENTROPY_WEIGHT = 4.0
SMOOTHING_VOXELS = 100.0  # keeps the Dice term calm in crops without aorta


def loss_of(logits: Tensor, labels: Tensor, inside: Tensor) -> Tensor:
    """Cross-entropy plus Dice loss, Σ(p − y)² / Σ(p² + y²), whose minimum is at partial-volume labels too."""
    entropy = functional.binary_cross_entropy_with_logits(logits, labels, inside)
    found, wanted = logits.sigmoid() * inside, labels * inside
    dice = (found - wanted).square().sum() / (found.square().sum() + wanted.square().sum() + SMOOTHING_VOXELS)
    return dice + ENTROPY_WEIGHT * entropy


@torch.no_grad()
def score(network: UNet, example: Example) -> tuple[float, float]:
    """The loss and the Dice of an example's main frame, on the working grid and before any clean-up."""
    columns = np.moveaxis(example.voxels()[..., example.columns(network.channels)], -1, 0).astype(np.float32)
    features, inner = pad(columns[:-1])
    batch = torch.from_numpy(features[None]).to(
        network.head.weight.device, memory_format=torch.channels_last_3d
    )
    logits, label = network.eval()(batch)[0][inner].cpu(), torch.from_numpy(columns[-1])
    found, wanted = logits >= 0, label >= 0.5
    dice = 2 * (found & wanted).sum() / (found.sum() + wanted.sum()).clamp(min=1)
    return float(loss_of(logits, label, torch.ones_like(label))), float(dice)


def mean_score(network: UNet, examples: Sequence[Example]) -> tuple[float, float]:
    loss, dice = np.mean([score(network, example) for example in examples], 0).tolist()
    return loss, dice
