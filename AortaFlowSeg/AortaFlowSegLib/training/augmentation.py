"""Random changes of contrast, shading, speed and noise, as between scanners and patients."""

import numpy as np
import torch
from torch import Tensor

from AortaFlowSegLib.segmentation.unet.features import COMPONENTS, MAGNITUDES, SPEEDS

# Crops without velocity teach the wall from the magnitude, which is all there is beside a jet.
NO_VELOCITY_SHARE = 0.05


def vary_images(images: dict[str, Tensor], label: Tensor, rng: np.random.Generator) -> None:
    """Replace the named channels of a crop by those of a slightly different exam."""
    magnitudes = [name for name in images if name in MAGNITUDES]
    stacked = torch.stack([images[name] for name in magnitudes])
    if "systolic_speed" in images and rng.random() < 0.25:  # fresh blood is bright, and stagnant blood dim
        speed = images["systolic_speed"].abs()
        stacked *= 1 + rng.uniform(0, 0.6) * label * (speed / (speed + rng.uniform(0.2, 0.8)) - 0.5)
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
