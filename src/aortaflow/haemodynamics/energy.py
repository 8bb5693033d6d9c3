"""Kinetic energy, viscous loss, vorticity and helicity, per region and frame.

Kinetic energy is ½ρ∫|v|², and viscous loss 2μ∫S:S for the strain rate S, as in Elbaz et al. (Magnetic
Resonance in Medicine, 2017). Taking off the noise's bias is our own method: each sum of squares is also
taken of the noise alone, which the change from frame to frame in diastole lays bare. That holds however
the noise varies over the image, and however filters have made neighbouring voxels share it.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.geometry import unit
from aortaflow.haemodynamics.blood import DENSITY_KG_M3, SPREAD_IN_A_VOXEL, Blood

# The noise is measured in the stillest frames. The allowance is wide, since neighbours share their noise.
QUIET_QUANTILE, CHANCE_DEVIATIONS = 0.15, 4.0
# With fewer frames, the flow changes more from one to the next than the noise does.
FEWEST_FRAMES = 8
# How far the noise's variance may differ from diastole's. More divergence than that is unresolved flow.
NOISE_GROWTH = (0.5, 3.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Energy:
    """Of one region. Each is [t]."""

    kinetic_energy_mj: Floats = field(repr=False)
    viscous_loss_mw: Floats = field(repr=False)  # what the voxels resolve: a small part of the true loss
    vorticity_per_s: Floats = field(repr=False)  # root mean square
    helicity_m_s2: Floats = field(repr=False)  # the mean of v · ω; positive for a right-handed helix


def energy(blood: Blood, spans_mm: dict[str, tuple[float, float]], viscosity_cp: float) -> dict[str, Energy]:
    """For each span of the centreline that the mask reaches."""
    velocity, frames, lumen = blood.velocity_m_s, blood.cycle.frames, blood.lumen
    noise = noise_fields(velocity, lumen.inside, blood.cycle.acquired_frames or frames)
    speed, strain, rotation, helicity, divergence = densities(
        blood, np.concatenate([velocity, noise], axis=-1)
    )
    voxel_m3, stations, found = lumen.grid.voxel_ml / 1e6, blood.stations_mm, {}
    for name, (start, end) in spans_mm.items():
        within = (stations >= start) & ((stations < end) | (end >= blood.centreline.length_mm))
        # The rim holds some of the blood's energy, but its gradients reach into other tissue.
        with_rim, own = within.astype(np.float32), within * lumen.inside * blood.shares
        if not own.any():
            continue
        growth = noise_growth((with_rim * lumen.core) @ divergence, frames)
        unbiased = partial(unbiased_sum, core=lumen.core, growth=growth)
        found[name] = Energy(
            kinetic_energy_mj=1000 * DENSITY_KG_M3 / 2 * unbiased(speed, with_rim) * voxel_m3,
            viscous_loss_mw=viscosity_cp * unbiased(strain, own) * voxel_m3,
            vorticity_per_s=np.sqrt(unbiased(rotation, own) / own.sum()),
            helicity_m_s2=(own @ helicity)[:frames] / own.sum(),
        )
    return found


def densities(blood: Blood, velocity: Floats) -> tuple[Floats, ...]:
    """The mean |v|² in a voxel, 2 S:S, |ω|², v · ω and (∇·v)², each [n, t] in SI, of velocity [RAS, n, t]."""
    spacing_m = blood.zoom * blood.lumen.grid.spacing_mm / 1000
    # None of them depends on the axes, as long as they are right-handed.
    axes = unit(blood.lumen.grid.steps)
    velocity = np.tensordot(axes.astype(np.float32), velocity, 1)
    slopes = [
        [(difference / np.float32(step)) @ part for part in velocity]
        for difference, step in zip(blood.differences, spacing_m, strict=True)
    ]
    speed, strain, rotation, helicity = np.zeros((4, *velocity.shape[1:]), np.float32)
    divergence = (slopes[0][0] + slopes[1][1] + slopes[2][2]) ** 2
    for a, b, c in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        curl = slopes[b][c] - slopes[c][b]
        speed += velocity[a] ** 2
        speed += np.float32(SPREAD_IN_A_VOXEL * spacing_m[a] ** 2) * sum(each**2 for each in slopes[a])
        strain += 2 * slopes[a][a] ** 2 + (slopes[b][c] + slopes[c][b]) ** 2
        rotation += curl**2
        helicity += velocity[a] * curl
    return (
        speed,
        strain - 2 / 3 * divergence,
        rotation,
        helicity * int(np.sign(np.linalg.det(axes))),
        divergence,
    )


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
    # All that chance cannot tell from the quietest: choosing among them would find too little noise.
    chance = CHANCE_DEVIATIONS * np.sqrt(2 / (3 * inside.sum()))
    return change[..., power <= (1 + chance) * np.quantile(power, QUIET_QUANTILE)]


def noise_growth(divergence: Floats, frames: int) -> Floats:
    """[t], from the sums of (∇·v)² of the frames followed by those of the noise.

    Turbulence darkens the blood, and inflow brightens it. Blood has no divergence, so what shows is noise.
    """
    quiet = divergence[frames:].mean() if len(divergence) > frames else 0
    return np.clip(divergence[:frames] / quiet, *NOISE_GROWTH) if quiet > 0 else np.ones(frames)


def unbiased_sum(squares: Floats, weights: Floats, *, core: Booleans, growth: Floats) -> Floats:
    """[t], over the voxels of squares [n, t + m] whose last columns are of the noise."""
    frames = len(growth)
    deep, shallow = ((weights * part) @ squares for part in (core, ~core))
    bias = deep[frames:].mean() * growth + shallow[frames:].mean() if len(deep) > frames else 0
    sums = ((deep + shallow)[:frames] - bias).astype(float)
    # Raising the frames that fell below 0 would bias the beat's total, so the others pay for it evenly.
    paid = (np.cumsum(np.sort(sums)[::-1]) - max(sums.sum(), 0)) / np.arange(1, frames + 1)
    return np.maximum(sums - paid.max(), 0)
