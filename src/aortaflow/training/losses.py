"""What training minimises: the aorta's loss, and that of the other vessels and the valve."""

import torch
from torch import Tensor
from torch.nn import functional

from aortaflow.core.vessels import OTHER_VESSELS
from aortaflow.segmentation.unet.model import CELL, NAME_ROWS, VALVE_ROW, VESSEL_ROWS

# The aorta fills about a twentieth of a crop, so this makes the two terms about equally large.
ENTROPY_WEIGHT = 4.0
SMOOTHING_VOXELS = 100.0  # keeps the Dice term calm in crops without aorta

# Beside the aorta's 1: its wall must not pay for the rest.
VESSELS_WEIGHT, NAMES_WEIGHT, VALVE_WEIGHT = 0.25, 0.06, 0.3
# The pulmonary artery has several times the voxels of all three branches.
NEAR_BRANCH_WEIGHT, PULMONARY_NAME_WEIGHT = 2.0, 0.15
SMOOTHING_CELLS = 30.0
PULMONARY = OTHER_VESSELS.index("pulmonary")


def loss_of(logits: Tensor, labels: Tensor, inside: Tensor) -> Tensor:
    """Cross-entropy plus Dice loss, Σ(p − y)² / Σ(p² + y²), whose minimum is at partial-volume labels too."""
    entropy = functional.binary_cross_entropy_with_logits(logits, labels, inside)
    found, wanted = logits.sigmoid() * inside, labels * inside
    dice = (found - wanted).square().sum() / (found.square().sum() + wanted.square().sum() + SMOOTHING_VOXELS)
    return dice + ENTROPY_WEIGHT * entropy


def anatomy_loss(logits: Tensor, targets: Tensor, inside: Tensor) -> Tensor:
    """Logits and targets are [batch, row, cells...], and `inside` is [batch, voxels...]."""
    inside, shares = _by_cell(inside), targets[:, NAME_ROWS]
    branches = (shares.sum(1) - shares[:, PULMONARY] > 0.1).float()[:, None]
    near = 1 + (NEAR_BRANCH_WEIGHT - 1) * functional.max_pool3d(branches, 3, 1, 1)
    vessels = loss_of(logits[:, VESSEL_ROWS], targets[:, VESSEL_ROWS], inside * near)
    # A name counts only where there is a vessel to bear it.
    inside = inside.mean(1)
    weight = inside * torch.where(2 * shares[:, PULMONARY] > shares.sum(1), PULMONARY_NAME_WEIGHT, 1.0)
    weights = shares * weight[:, None]
    names = -(weights * logits[:, NAME_ROWS].log_softmax(1)).sum() / (weights.sum() + SMOOTHING_CELLS)
    valve = loss_of(logits[:, VALVE_ROW], targets[:, VALVE_ROW], inside)
    return VESSELS_WEIGHT * vessels + NAMES_WEIGHT * names + VALVE_WEIGHT * valve


def targets_from_labels(labels: Tensor) -> Tensor:
    """From [batch, each other vessel and then the valve, voxels...]."""
    vessels = _by_cell(labels[:, :-1].sum(1).clamp(max=1))
    return torch.cat([vessels, functional.avg_pool3d(labels, CELL)], 1)


def targets_from_logits(logits: Tensor) -> Tensor:
    """A network's own answer, which keeps it from forgetting what a site's truths leave out."""
    targets = logits.sigmoid()
    targets[:, NAME_ROWS] = logits[:, NAME_ROWS].softmax(1) * targets[:, VESSEL_ROWS].mean(1, keepdim=True)
    return targets


def _by_cell(voxels: Tensor) -> Tensor:
    """[batch, 2a, 2b, 2c] to [batch, 8, a, b, c]."""
    batch, a, b, c = len(voxels), *(side // CELL for side in voxels.shape[1:])
    cells = voxels.reshape(batch, a, CELL, b, CELL, c, CELL).permute(0, 2, 4, 6, 1, 3, 5)
    return cells.reshape(batch, CELL**3, a, b, c)
