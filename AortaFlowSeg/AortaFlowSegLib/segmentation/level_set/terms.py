"""The terms of the paper's speed."""

from itertools import combinations_with_replacement

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.grid import Grid

TINY = 1e-12


def heaviside(x: Floats, epsilon: float) -> Floats:
    """0 below −ε, 1 above ε, and ½ (1 + x/ε + sin(πx/ε)/π) between."""
    ratio = np.clip(x / np.float32(epsilon), -1, 1)
    return np.clip((1 + ratio + np.sin(np.pi * ratio) / np.pi) / 2, 0, 1)


def otsu_threshold(angiogram: Floats) -> float:
    """The upper of the two thresholds that best part air, still tissue and flowing blood."""
    import SimpleITK as sitk

    otsu = sitk.OtsuMultipleThresholdsImageFilter()
    otsu.SetNumberOfThresholds(2)
    otsu.Execute(sitk.GetImageFromArray(np.minimum(angiogram, 1)))
    return float(otsu.GetThresholds()[-1])


def discontinuity(velocity: Floats, grid: Grid, *, sigma_mm: float) -> Floats:
    """How far flow is from having one direction: R = 4 λ1 λ2 / (λ1 + λ2)², from 0 to 1.

    λ1 ≥ λ2 are the leading eigenvalues of Gaussian_σ ∗ (v vᵀ).
    """
    tensor = [
        ndimage.gaussian_filter(velocity[..., a] * velocity[..., b], sigma_mm / grid.spacing_mm, truncate=3)
        for a, b in combinations_with_replacement(range(3), 2)
    ]
    trace = tensor[0] + tensor[3] + tensor[5]
    first, second = _leading_eigenvalues(*(entry / np.maximum(trace, TINY) for entry in tensor))
    return np.clip(4 * first * second / np.maximum((first + second) ** 2, TINY), 0, 1)


def _leading_eigenvalues(
    xx: Floats, xy: Floats, xz: Floats, yy: Floats, yz: Floats, zz: Floats
) -> tuple[Floats, Floats]:
    """Cardano's solution for symmetric 3 × 3 matrices, many times quicker than LAPACK on each."""
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    spread = np.sqrt((xx**2 + yy**2 + zz**2 + 2 * (xy**2 + xz**2 + yz**2)) / 6)
    determinant = xx * (yy * zz - yz**2) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = np.arccos(np.clip(determinant / np.maximum(2 * spread * spread * spread, TINY), -1, 1)) / 3
    return mean + 2 * spread * np.cos(angle), mean + 2 * spread * np.cos(angle - 2 * np.pi / 3)
