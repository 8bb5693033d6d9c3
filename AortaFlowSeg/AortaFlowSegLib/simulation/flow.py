"""Flow in a tube that conserves mass and does not slip.

Velocity is the curl of a potential, so it has no divergence whatever the tube's shape. With F a vector in the
section and χ a stream function, the speed along the tube is div F, and across it (rot χ − ∂F/∂s) / stretch.
For a flow Q at offset z, F = Q ψ(ρ) z / (2π |z|²), where ρ is 1 at the wall and ψ is the share of the flow
inside ρ for the profile 1 − ρⁿ. Jets and eddies are multiplied by 1 − ψ, which vanishes at the wall with its
slope: they move flow about within a section and change neither its total nor the wall's stillness.
"""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowSegLib.simulation.tube import STEP_MM, Tube

DIFFERENCE_MM = 0.02


@dataclass(frozen=True, eq=False)
class Jet:
    """A Gaussian core, per point of the centreline."""

    share: Floats  # of the flow; around 1 the rest of the section stands still or runs backward
    radius: Floats
    centre: np.ndarray


@dataclass(frozen=True, eq=False)
class Eddies:
    """Secondary flow per point of the centreline, in mm²/s at full strength."""

    helix: Floats
    pair: np.ndarray  # two counter-rotating vortices, as in a bend
    tumble: np.ndarray  # forward on one side and backward on the other


@dataclass(frozen=True, eq=False)
class TubeFlow:
    tube: Tube
    bluntness: float  # n of the profile: 2 is a parabola
    jet: Jet | None = None
    eddies: Eddies | None = None

    def velocity(self, row: Integers, offset: np.ndarray, flow: Floats, eddying: float = 0.0) -> Floats:
        """[m, RAS] in mm/s at positions in the lumen, for a flow in mm³/s at each."""
        flux, stream = self._potentials(row, offset, flow, eddying)
        flux_x, stream_x = self._potentials(row, offset + DIFFERENCE_MM, flow, eddying)
        flux_y, stream_y = self._potentials(row, offset + 1j * DIFFERENCE_MM, flow, eddying)
        flux_s, _ = self._potentials(row + 1, offset, flow, eddying)
        along = ((flux_x - flux).real + (flux_y - flux).imag) / DIFFERENCE_MM
        across = (stream_y - stream - 1j * (stream_x - stream)) / DIFFERENCE_MM - (flux_s - flux) / STEP_MM
        return self.tube.to_ras(row, along, across * (1 / self.tube.stretch(row, offset)))

    def _potentials(
        self, row: Integers, offset: np.ndarray, flow: Floats, eddying: float
    ) -> tuple[np.ndarray, Floats]:
        distance, radius = np.abs(offset) + 1e-6, self.tube.radius[row]
        direction = offset * (1 / distance)
        bulge = self.tube.bulge(row, direction)
        # Contours of ρ follow the wall near it and are round at the axis.
        relative = np.minimum(distance / (radius * (1 + bulge)), 1)
        rho = relative * (1 + bulge * (1 - relative))
        inside = rho**2 * (self.bluntness + 2 - 2 * rho**self.bluntness) / self.bluntness
        flux, stream = direction * (flow * inside / (2 * np.pi * distance)), np.zeros_like(distance)
        if self.jet is not None:
            away = offset - self.jet.centre[row]
            square = away.real**2 + away.imag**2 + 1e-6
            core = -np.expm1(-square / self.jet.radius[row] ** 2)
            flux += away * ((1 - inside) * flow * self.jet.share[row] * core / (2 * np.pi * square))
        if self.eddies is not None:
            strength = eddying * (1 - inside)
            flux += self.eddies.tumble[row] * strength
            stream = strength * (self.eddies.helix[row] + (self.eddies.pair[row] * offset).real / radius)
        return flux, stream
