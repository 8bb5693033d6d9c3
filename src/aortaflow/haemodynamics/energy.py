"""Kinetic energy, viscous loss, vorticity and helicity, per region and frame.

Kinetic energy is ½ρ∫|v|², and viscous loss 2μ∫S:S for the strain rate S, as in Elbaz et al. (Magnetic
Resonance in Medicine, 2017). Taking off the noise's bias is our own method: each sum of squares is also
taken of the noise alone, which the change from frame to frame in diastole lays bare. That holds however
the noise varies over the image, and however filters have made neighbouring voxels share it.
"""

from dataclasses import dataclass, field

import numpy as np

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.geometry import unit
from aortaflow.haemodynamics.blood import DENSITY_KG_M3, SPREAD_IN_A_VOXEL, Blood

# The share of the frames, the stillest, in which the noise is measured.
QUIET_SHARE = 0.25
# With fewer frames, the flow changes more from one to the next than the noise does.
FEWEST_FRAMES = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Energy:
    """Of one region. Each is [t]."""

    kinetic_energy_mj: Floats = field(repr=False)
    viscous_loss_mw: Floats = field(repr=False)  # what the voxels resolve: a small part of the true loss
    vorticity_per_s: Floats = field(repr=False)  # root mean square
    helicity_m_s2: Floats = field(repr=False)  # the mean of v · ω; positive for a right-handed helix


def energy(blood: Blood, spans_mm: dict[str, tuple[float, float]], viscosity_cp: float) -> dict[str, Energy]:
    """For each span of the centreline that the mask reaches."""
    velocity, frames = blood.velocity_m_s, blood.cycle.frames
    noise = noise_fields(velocity, blood.lumen.inside, blood.cycle.acquired_frames or frames)
    *squares, helicity = densities(blood, np.concatenate([velocity, noise], axis=-1))
    voxel_m3, found = blood.lumen.grid.voxel_ml / 1e6, {}
    for name, (start, end) in spans_mm.items():
        stations = blood.stations_mm
        within = (stations >= start) & ((stations < end) | (end >= blood.centreline.length_mm))
        inside = (within & blood.lumen.inside).astype(np.float32)
        if not inside.any():
            continue
        # The rim holds some of the blood's energy, but its gradients reach into other tissue.
        speed, strain, rotation = (
            unbiased(voxels @ each, frames)
            for voxels, each in zip((within.astype(np.float32), inside, inside), squares, strict=True)
        )
        found[name] = Energy(
            kinetic_energy_mj=1000 * DENSITY_KG_M3 / 2 * speed * voxel_m3,
            viscous_loss_mw=viscosity_cp * strain * voxel_m3,
            vorticity_per_s=np.sqrt(rotation / inside.sum()),
            helicity_m_s2=(inside @ helicity)[:frames] / inside.sum(),
        )
    return found


def densities(blood: Blood, velocity: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The mean |v|² in a voxel, 2 S:S, |ω|² and v · ω, each [n, t] in SI units, of velocity [RAS, n, t]."""
    spacing_m = blood.zoom * blood.lumen.grid.spacing_mm / 1000
    # None of the four depends on the axes, as long as they are right-handed.
    axes = unit(blood.lumen.grid.steps)
    velocity = np.tensordot(axes.astype(np.float32), velocity, 1)
    slopes = [
        [(difference / np.float32(step)) @ part for part in velocity]
        for difference, step in zip(blood.differences, spacing_m, strict=True)
    ]
    speed, strain, rotation, helicity = np.zeros((4, *velocity.shape[1:]), np.float32)
    divergence = slopes[0][0] + slopes[1][1] + slopes[2][2]
    for a, b, c in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        curl = slopes[b][c] - slopes[c][b]
        speed += velocity[a] ** 2
        speed += np.float32(SPREAD_IN_A_VOXEL * spacing_m[a] ** 2) * sum(each**2 for each in slopes[a])
        strain += 2 * slopes[a][a] ** 2 + (slopes[b][c] + slopes[c][b]) ** 2
        rotation += curl**2
        helicity += velocity[a] * curl
    return speed, strain - 2 / 3 * divergence**2, rotation, helicity * int(np.sign(np.linalg.det(axes)))


def noise_fields(velocity: Floats, inside: Booleans, acquired_frames: int) -> Floats:
    """[RAS, n, m]: second differences over time where they are least, scaled to the noise of one frame."""
    frames = velocity.shape[-1]
    if acquired_frames < FEWEST_FRAMES:
        return velocity[..., :0]
    # An interpolated frame shares the noise of the acquired frames on both its sides.
    apart = 1 if acquired_frames == frames else round(1.5 * frames / acquired_frames)
    change = (
        velocity[..., : -2 * apart] + velocity[..., 2 * apart :] - 2 * velocity[..., apart:-apart]
    ) / 6**0.5
    power = inside.astype(np.float32) @ np.einsum("cnt,cnt->nt", change, change)
    return change[..., np.argsort(power)[: round(QUIET_SHARE * frames)]]


def unbiased(sums: Floats, frames: int) -> Floats:
    """[t], from the sums of the frames followed by those of the noise."""
    bias = sums[frames:].mean() if len(sums) > frames else 0
    return np.maximum(sums[:frames] - bias, 0).astype(float)
