"""The paper's level set solved the plain way, as a reference that shares no code with the product."""

import numpy as np
from scipy import ndimage


def paper_speed(velocity, spacing_mm, *, delta, epsilon, sigma_mm):
    """χ − R, with LAPACK's eigenvalues."""
    velocity = velocity.astype(float)
    outer = velocity[..., :, None] * velocity[..., None, :]
    tensor = ndimage.gaussian_filter(outer, (*(sigma_mm / spacing_mm), 0, 0), truncate=3)
    _, second, first = np.moveaxis(np.linalg.eigvalsh(tensor), -1, 0)
    x = np.linalg.norm(velocity, axis=-1) - delta
    smooth = (1 + x / epsilon + np.sin(np.pi * x / epsilon) / np.pi) / 2
    chi = np.where(x < -epsilon, 0, np.where(x > epsilon, 1, smooth))
    return chi - 4 * first * second / np.maximum((first + second) ** 2, 1e-30)


def evolve(seeds, speed, spacing_mm, iterations):
    """φ_t = −F |∇φ| from the seeds' signed distance, by Osher and Sethian's scheme in steps of 0.4 voxel."""
    inside, outside = (ndimage.distance_transform_edt(side, spacing_mm) for side in (seeds, ~seeds))
    phi = np.where(seeds, -1, 1) * (inside + outside - spacing_mm.min() / 2)
    for _ in range(iterations):
        growing = shrinking = 0
        for axis, step in enumerate(spacing_mm):
            behind = np.diff(phi, axis=axis, prepend=phi.take([0], axis)) / step
            ahead = np.diff(phi, axis=axis, append=phi.take([-1], axis)) / step
            growing = growing + np.maximum(np.maximum(behind, -ahead), 0) ** 2
            shrinking = shrinking + np.maximum(np.maximum(-behind, ahead), 0) ** 2
        phi -= 0.4 * spacing_mm.min() * speed * np.sqrt(np.where(speed > 0, growing, shrinking))
    return phi < 0
