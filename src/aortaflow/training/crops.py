"""Random crops of examples, with varied shape, contrast and noise."""

from itertools import product

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from aortaflow.core.arrays import Floats
from aortaflow.segmentation.unet.features import COMPONENTS, MAGNITUDES, SPEEDS
from aortaflow.training.patients import Example

# Random changes of contrast, shading, speed and noise, as between scanners and patients.

# Crops without velocity teach the wall from the magnitude, which is all there is beside a jet.
NO_VELOCITY_SHARE = 0.05
MOST_STAGNANT_LOSS = 0.35  # of the signal


def vary_images(images: dict[str, Tensor], label: Tensor, rng: np.random.Generator, stagnant: float) -> None:
    """Replace the named channels of a crop by those of a slightly different exam."""
    magnitudes = [name for name in images if name in MAGNITUDES]
    stacked = torch.stack([images[name] for name in magnitudes])
    if "systolic_speed" in images and rng.random() < 0.25:  # fresh blood is bright, and stagnant blood dim
        speed = images["systolic_speed"].abs()
        stacked *= 1 + rng.uniform(0, 0.6) * label * (speed / (speed + rng.uniform(0.2, 0.8)) - 0.5)
    if stagnant and "systolic_speed" in images and rng.random() < stagnant:
        patches = label * (3 * smooth_noise(label.shape, rng.uniform(8, 16), 1, rng) - 1.5).sigmoid()
        stacked *= 1 - rng.uniform(0, MOST_STAGNANT_LOSS) * patches
        images.update({name: images[name] * (1 - 0.9 * patches) for name in (*SPEEDS, *COMPONENTS)})
    varied = _vary_magnitudes(stacked, label, rng)
    images.update(zip(magnitudes, varied, strict=True))
    if len(magnitudes) < len(images):
        _vary_velocities(images, label.shape, rng)


def smooth_noise(
    shape: tuple[int, ...], wavelength: float, spread: float, rng: np.random.Generator
) -> Tensor:
    """A Gaussian random field of standard deviation `spread`, with knots `wavelength` voxels apart."""
    knots = [int(size / wavelength) + 3 for size in shape]
    field = torch.from_numpy(rng.standard_normal(knots, np.float32)) * spread
    for size, count in zip(shape, knots, strict=True):
        position = torch.arange(size) / wavelength + rng.uniform(0.5, 1.5)
        basis = torch.exp(-((position - torch.arange(count)[:, None]) / 0.85).square().clamp(max=20))
        field = torch.tensordot(field, basis / basis.norm(dim=0), ([0], [0]))
    return field


def _vary_magnitudes(images: Tensor, label: Tensor, rng: np.random.Generator) -> Tensor:
    """[image, ...]: the frame's magnitude, then perhaps the mean over frames, which changes alike."""
    shape = label.shape
    images = images.clamp(min=1e-3)
    if rng.random() < 0.3:  # brighter or darker blood
        images *= 1 + rng.uniform(-0.2, 0.2) * label
    if rng.random() < 0.7:
        images = (images.log() * np.exp(rng.normal(0, 0.25))).exp()
    if rng.random() < 0.4:  # other tissue contrasts: a wavy curve that leaves air dark
        frequency = rng.uniform(3, 9)
        wave = torch.sin(frequency * images + rng.uniform(0, 2 * np.pi))
        images += wave * images.clamp(max=0.5) * (rng.uniform(0, 2) / frequency)
    shading = smooth_noise(shape, 30, rng.uniform(0, 0.2), rng) + rng.normal(0, 0.15)
    if rng.random() < 0.4:  # texture
        shading += smooth_noise(shape, rng.uniform(2, 8), rng.uniform(0, 0.12), rng) * (1 - 0.7 * label)
    if rng.random() < 0.25:  # uneven blood
        shading += smooth_noise(shape, rng.uniform(6, 14), rng.uniform(0, 0.15), rng) * label
    images *= shading.exp()
    if rng.random() < 0.15:
        for axis in (1, 2, 3):
            images = images.lerp((images.roll(1, axis) + images.roll(-1, axis)) / 2, rng.uniform(0, 0.5))
    if rng.random() < 0.6:
        spread = abs(rng.normal(0, 0.06))
        for image, share in zip(images, (1.0, 0.3), strict=False):
            image += _noise(shape, spread * share, rng)
    return images.abs()


def _vary_velocities(images: dict[str, Tensor], shape: tuple[int, ...], rng: np.random.Generator) -> None:
    gain = (smooth_noise(shape, 20, rng.uniform(0, 0.4), rng) + rng.normal(-0.05, 0.25)).exp()
    gain *= float(rng.random() > NO_VELOCITY_SHARE)
    for name in (*SPEEDS, *COMPONENTS):
        images[name] = images[name] * gain
    if rng.random() < 0.5:  # a higher VENC
        spread = abs(rng.normal(0, 0.06))
        noises = [_noise(shape, spread, rng) for _ in COMPONENTS]
        power = sum(noise * noise for noise in noises)
        along = noises[0]
        for name, noise in zip(COMPONENTS, noises, strict=True):
            images[name] += noise
        # One frame is noisier than the systolic mean, and most noise cancels in the angiogram.
        for name, factor in (("speed", 1.7), ("systolic_speed", 1.0)):
            speed = images[name]
            images[name] = (speed * (speed + 2 * factor * along) + factor**2 * power).clamp(min=0).sqrt()
        images["angiogram"] = (images["angiogram"].square() + 1.5 * spread * noises[1]).clamp(min=0).sqrt()


def _noise(shape: tuple[int, ...], spread: float, rng: np.random.Generator) -> Tensor:
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    return torch.randn(shape, generator=generator) * spread


# Random crops of examples, turned, stretched and bent.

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
    example: Example,
    channels: tuple[str, ...],
    shape: Shape,
    rng: np.random.Generator,
    *,
    augment: bool,
    stagnant: float = 0.0,
    targets: tuple[str, ...] = (),
) -> tuple[Tensor, Tensor, Tensor]:
    """Features [channel, ...], the label and then `targets` [target, ...], and what lies inside the exam."""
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
    *images, label = (values[..., column].float() for column in example.columns((*channels, *targets), frame))
    named = dict(zip(channels, images, strict=False))
    if COMPONENTS[0] in named:
        turn = torch.tensor(
            np.linalg.inv(matrix) * abs(np.linalg.det(matrix)) ** (1 / 3), dtype=torch.float32
        )
        turned = torch.tensordot(turn, torch.stack([named[name] for name in COMPONENTS]), 1)
        named.update(zip(COMPONENTS, turned, strict=True))
    if augment:
        vary_images(named, label, rng, stagnant)
    return torch.stack(list(named.values())) * inside, torch.stack([label, *images[len(channels) :]]), inside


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
