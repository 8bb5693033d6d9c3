"""Random draws that can be reined in, from anything that occurs to a typical case."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import Grid

T = TypeVar("T")


def given(value: T | None, drawn: T) -> T:
    """The user's value if there is one. The draw is made anyway, so that later draws stay the same."""
    return drawn if value is None else value


class Chance:
    """A variety of 1 draws from the whole of each range; less stays nearer to the typical value."""

    def __init__(self, generator: np.random.Generator, variety: float) -> None:
        self.generator = generator
        self.variety = variety

    def fork(self) -> "Chance":
        """An independent stream, whose draws do not depend on how many this one has made."""
        return Chance(self.generator.spawn(1)[0], self.variety)

    def between(self, low: float, high: float, typical: float | None = None) -> float:
        centre = given(typical, (low + high) / 2)
        return centre + self.variety * (self.generator.uniform(low, high) - centre)

    def ratio(self, low: float, high: float, typical: float | None = None) -> float:
        """Even on a logarithmic scale."""
        centre = given(typical, (low * high) ** 0.5)
        return float(np.exp(self.between(np.log(low), np.log(high), np.log(centre))))

    def happens(self, probability: float) -> bool:
        """Below full variety, what is likely always happens and what is unlikely never does."""
        draw = self.generator.random()
        return probability > (draw if self.variety == 1 else 0.5)

    def pick(self, options: Sequence[T], weights: Sequence[float]) -> T:
        """Below full variety, the first."""
        index = self.generator.choice(len(options), p=np.divide(weights, sum(weights)))
        return options[index if self.variety == 1 else 0]

    def scatter(self, deviation: float | Sequence[float], shape: int | tuple[int, ...] = 3) -> Floats:
        """Normal about zero, cut off at 2.5 deviations."""
        return self.variety * np.multiply(deviation, self.generator.standard_normal(shape).clip(-2.5, 2.5))

    def turn(self) -> complex:
        """A direction in the plane."""
        return complex(np.exp(2j * np.pi * self.generator.random()))

    def wave(self, stations_mm: Floats, scale_mm: float) -> np.ndarray:
        """A smooth complex function of position whose two parts each have unit variance."""
        weights = _smoothing(stations_mm, scale_mm)
        real, imaginary = self.generator.standard_normal((2, weights.shape[1]), np.float32) @ weights.T
        return real + 1j * imaginary

    def field(self, grid: Grid, scale_mm: float) -> Floats:
        """A smooth image of unit variance: coarse noise, enlarged one axis at a time."""
        k, j, i = (
            _smoothing(np.arange(size) * spacing, scale_mm)
            for size, spacing in zip(grid.shape, grid.spacing_mm, strict=True)
        )
        coarse = self.generator.standard_normal((k.shape[1], j.shape[1], i.shape[1]), np.float32)
        return j @ np.tensordot(k, coarse, 1) @ i.T


def _smoothing(positions_mm: Floats, scale_mm: float) -> Floats:
    """Gaussian weights [position, knot] of knots `scale_mm` apart, scaled to keep the variance."""
    steps = (positions_mm - positions_mm.min()) / scale_mm
    squares = (steps[:, None] - np.arange(-1, steps.max() + 2)) ** 2
    # The cap keeps the weights clear of subnormal numbers, which multiply slowly.
    weights = np.exp(-np.minimum(squares, 20))
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)
