"""Vessels that are not plain tubes, for `support.phantoms`. Their shear is exact; their flow is not CFD."""

from dataclasses import dataclass

import numpy as np

from aortaflow.core.geometry import unit
from support.phantoms import Tube


@dataclass(frozen=True, kw_only=True)
class Framed(Tube):
    @property
    def across(self):
        return unit(np.cross(self.direction, [1.0, 0.2, 0]))

    def from_spot(self, points):
        """The offset from the wall's point in the `across` direction, of the wall nearest to each point."""
        return points + self.depth(points)[:, None] * unit(self.radial(points)) - self.radius_mm * self.across


@dataclass(frozen=True, kw_only=True)
class Bend(Framed):
    """A torus whose flow leans to the outer curve, which has four times the inner's shear."""

    bend_mm: float = 30.0

    def outward(self, points):
        flat = np.cross(self.direction, self.across)
        return unit(points + self.bend_mm * self.across - np.outer(points @ flat, flat))

    def radial(self, points):
        return points + self.bend_mm * (self.across - self.outward(points))

    def velocity(self, points):
        radial, outward = self.radial(points) / self.radius_mm, self.outward(points)
        speed = self.profile(np.linalg.norm(radial, axis=1)) * (1 + 0.6 * (radial * outward).sum(1))
        return speed[..., None] * np.cross(outward, np.cross(self.direction, self.across))


@dataclass(frozen=True, kw_only=True)
class Stenosis(Tube):
    """A Gaussian narrowing that conserves mass; the profile is that of the throat."""

    throat_mm: float = 7.0
    sigma_mm: float = 9.0

    def radius_at(self, along):
        return self.radius_mm - (self.radius_mm - self.throat_mm) * np.exp(
            -((along / self.sigma_mm) ** 2) / 2
        )

    def depth(self, points):
        return self.radius_at(points @ self.direction) - np.linalg.norm(self.radial(points), axis=1)

    def velocity(self, points):
        along = points @ self.direction
        radius = self.radius_at(along)
        flare = (self.radius_mm - radius) * along / self.sigma_mm**2
        radial = self.radial(points) / radius[:, None]
        speed = self.profile(np.linalg.norm(radial, axis=1)) * (self.throat_mm / radius) ** 2
        return speed[..., None] * (self.direction + flare[:, None] * radial)


@dataclass(frozen=True, kw_only=True)
class Jet(Framed):
    """Adds a jet of about 1 m/s that strikes the wall and spreads along it, fastest 3 mm from it."""

    def velocity(self, points):
        offset, normals = self.from_spot(points), unit(self.radial(points))
        spread, layers = (offset**2).sum(1) / (2 * 7.0**2), self.depth(points) / 3.0
        strength = 300 * np.exp(-spread) * np.clip(5 - layers, 0, 1)
        along_wall = offset - (offset * normals).sum(1, keepdims=True) * normals
        toward_wall = 2 * 3.0 * (1 - spread) * (1 - (1 + layers) * np.exp(-layers))
        jet = (layers * np.exp(-layers))[:, None] * along_wall + toward_wall[:, None] * normals
        return super().velocity(points) + strength[:, None] * jet


@dataclass(frozen=True, kw_only=True)
class HotSpot(Framed):
    """Triples the shear in a spot 10 mm wide at half its height, by faster flow near the wall alone."""

    def velocity(self, points):
        spot = 0.5 ** ((self.from_spot(points) ** 2).sum(1) / 5.0**2)
        return super().velocity(points) * (1 + 2 * spot * np.exp(-self.depth(points) / 4))[:, None]


@dataclass(frozen=True, kw_only=True)
class Accompanied(Framed):
    """A second vessel, outside the mask, runs past 1.5 mm away with blunt flow of 1 m/s."""

    def _in_neighbour(self, points):
        return 10 - np.linalg.norm(self.radial(points - (self.radius_mm + 11.5) * self.across), axis=1)

    def depth(self, points):
        return np.maximum(super().depth(points), self._in_neighbour(points))

    def within_ends(self, points):
        return super().within_ends(points) & (super().depth(points) > self._in_neighbour(points))

    def velocity(self, points):
        depth = self._in_neighbour(points)
        neighbour = np.outer(1000 * (1 - (1 - depth / 10) ** 4), self.direction)
        return np.where(depth[:, None] > 0, neighbour, super().velocity(points))


@dataclass(frozen=True, kw_only=True)
class Branched(Framed):
    """A branch of 5 mm radius, outside the mask, leaves at right angles with 0.6 m/s on its axis."""

    def _in_branch(self, points):
        along = np.maximum(points @ self.across, 0)
        return 5 - np.linalg.norm(points - np.outer(along, self.across), axis=1)

    def depth(self, points):
        return np.maximum(super().depth(points), self._in_branch(points))

    def velocity(self, points):
        trunk = super().depth(points)
        leaving = (
            600 * np.maximum(1 - (1 - self._in_branch(points) / 5) ** 2, 0) * np.clip(1 - trunk / 8, 0, 1)
        )
        main = self.profile(np.minimum(1 - trunk / self.radius_mm, 1))
        return main[..., None] * self.direction + np.outer(leaving, self.across)
