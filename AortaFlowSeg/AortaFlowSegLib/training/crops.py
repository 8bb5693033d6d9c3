"""Random crops of examples, turned, stretched and bent."""

from itertools import product

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.segmentation.unet.features import COMPONENTS
from AortaFlowSegLib.training.augmentation import smooth_noise, vary_images
from AortaFlowSegLib.training.examples import Example

Shape = tuple[int, int, int]

MAIN_FRAME_SHARE = 0.65
ANYWHERE_SHARE = 0.12  # crops that need not hold any aorta
# Interpolation smooths noise and edges, so some crops keep the voxels that inference will see.
UNMOVED_SHARE = 0.2
MIRRORED_SHARE = 0.04  # situs inversus
TURN_DEGREES = (12.0, 6.0, 9.0)  # standard deviations about right, anterior and superior
SIZE_SPREAD, STRETCH_SPREAD = 0.1, 0.06
BENDS = ((28, 2.0), (7, 0.45))  # wavelength and amplitude in voxels: the course of vessels, and lumps


def draw_crop(
    example: Example, channels: tuple[str, ...], shape: Shape, rng: np.random.Generator, *, augment: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Features [channel, ...], the label [...], and which voxels lie inside the exam [...]."""
    voxels = torch.from_numpy(example.voxels())
    frame = 0 if rng.random() < MAIN_FRAME_SHARE else int(rng.integers(len(example.frames)))
    moved = augment and rng.random() > UNMOVED_SHARE
    matrix = _random_matrix(rng) if moved else np.eye(3)
    offsets = torch.meshgrid([torch.arange(size) - float(size // 2) for size in shape], indexing="ij")
    index = torch.tensordot(torch.tensor(matrix, dtype=torch.float32), torch.stack(offsets), 1)
    index += torch.tensor(_centre(example, np.array(voxels.shape[:3]), np.array(shape), rng)).view(3, 1, 1, 1)
    if moved:
        for (wavelength, amplitude), axis in product(BENDS, range(3)):
            index[axis] += smooth_noise(shape, wavelength, rng.uniform(0, 1.3) * amplitude, rng)

    values, inside = _interpolate(voxels, index)
    *images, label = (values[..., column].float() for column in example.columns(channels, frame))
    named = dict(zip(channels, images, strict=True))
    if COMPONENTS[0] in named:
        turn = torch.tensor(
            np.linalg.inv(matrix) * abs(np.linalg.det(matrix)) ** (1 / 3), dtype=torch.float32
        )
        turned = torch.tensordot(turn, torch.stack([named[name] for name in COMPONENTS]), 1)
        named.update(zip(COMPONENTS, turned, strict=True))
    if augment:
        vary_images(named, label, rng)
    return torch.stack(list(named.values())) * inside, label, inside


def _random_matrix(rng: np.random.Generator) -> Floats:
    turn = Rotation.from_rotvec(rng.normal(0, TURN_DEGREES), degrees=True).as_matrix()
    stretch = np.eye(3) + rng.normal(0, STRETCH_SPREAD, (3, 3))
    mirror = np.diag([-1 if rng.random() < MIRRORED_SHARE else 1, 1, 1])
    return turn @ stretch @ mirror * np.exp(rng.normal(0, SIZE_SPREAD))


def _centre(example: Example, size: np.ndarray, shape: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A voxel near the aorta, such that the crop overhangs the exam little more than inference's padding."""
    if rng.random() < ANYWHERE_SHARE:
        centre = rng.uniform(0, size)
    else:
        centre = example.centres[rng.integers(len(example.centres))] + rng.uniform(-0.3, 0.3, 3) * shape
    reach = np.maximum(size - shape, 0) / 2 + rng.uniform(0, 6, 3)
    return np.round(np.clip(centre, size / 2 - reach, size / 2 + reach)).astype(np.float32)


def _interpolate(voxels: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    """Trilinear values [..., column] at `index` [3, ...], and 1 where that lies inside the exam.

    A weighted look-up of eight rows is several times quicker than grid_sample, and reads the file in place.
    """
    sizes = voxels.shape[:3]
    strides = (sizes[1] * sizes[2], sizes[2], 1)
    inside = torch.ones(index.shape[1:])
    rows, weights = [torch.zeros(1, dtype=torch.int32)], [torch.ones(1)]
    for along, size, stride in zip(index, sizes, strides, strict=True):
        clamped = along.clamp(0, size - 1)
        inside *= (clamped - along).abs_() <= 0.5
        low = clamped.floor().clamp_(max=max(size - 2, 0))
        beyond = clamped - low
        first = low.int() * stride
        sides = (first, first + stride * (size > 1))
        rows = [row + side for row in rows for side in sides]
        weights = [weight * share for weight, share in product(weights, (1 - beyond, beyond))]
    values = functional.embedding_bag(
        torch.stack(rows).view(8, -1).T.contiguous(),
        voxels.flatten(0, 2),
        per_sample_weights=torch.stack(weights).half().view(8, -1).T.contiguous(),
        mode="sum",
    )
    return values.view(*inside.shape, -1), inside
