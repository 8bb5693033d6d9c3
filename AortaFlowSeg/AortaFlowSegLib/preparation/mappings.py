"""The ways in which a file may have mixed up the three components of velocity."""

import re
from dataclasses import dataclass
from itertools import permutations, product
from typing import Self

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam

ORDERS = tuple(
    tuple(sign * axis for sign, axis in zip(signs, axes, strict=True))
    for axes in permutations((1, 2, 3))
    for signs in product((1, -1), repeat=3)
)
# Read along the first axes and put back along the second. No permutation undoes a slab's angle, so a
# reader that forgot to turn the components, or turned them needlessly, needs the last two.
AXES = (
    ("encoded", "encoded"),
    ("slab", "slab"),
    ("patient", "patient"),
    ("patient", "slab"),
    ("slab", "patient"),
)
_NAME = "(encoded|slab|patient)"
_PATTERN = re.compile(rf"(?:{_NAME}(?:-to-{_NAME})?:)?([+-]?[123]),([+-]?[123]),([+-]?[123])")


@dataclass(frozen=True)
class Mapping:
    """New component n, along the `target` axes, is old component |order[n]| along `source`, signed."""

    order: tuple[int, ...] = (1, 2, 3)
    source: str = "encoded"
    target: str = "encoded"

    @classmethod
    def parsed(cls, text: str) -> Self:
        match = _PATTERN.fullmatch(text.replace(" ", "").lower())
        order = tuple(int(each) for each in match.groups()[2:]) if match else ()
        if not match or order not in ORDERS:
            raise InputError(
                f"directions must name the components 1, 2 and 3 once each, as in '+2,-1,+3' or "
                f"'patient:+1,+2,-3', not {text!r}."
            )
        source = match[1] or "encoded"
        return cls(order, source, match[2] or source)

    def __str__(self) -> str:
        axes = self.source if self.source == self.target else f"{self.source}-to-{self.target}"
        order = ",".join(f"{each:+d}" for each in self.order)
        return order if axes == "encoded" else f"{axes}:{order}"

    def negated(self) -> Self:
        return type(self)(tuple(-each for each in self.order), self.source, self.target)

    def matrix(self, axes: dict[str, Floats]) -> Floats:
        """T of new RAS velocity = T · old, given `named_axes`."""
        return np.linalg.solve(axes[self.target], signed_permutation(self.order) @ axes[self.source])


def signed_permutation(order: tuple[int, ...]) -> Floats:
    return np.eye(3)[np.abs(order) - 1] * np.sign(order)[:, None]


def nearest_order(axes: Floats, to: Floats) -> Floats:
    """The rows of `axes`, ordered and signed to lie nearest those of `to`."""
    return max((signed_permutation(order) @ axes for order in ORDERS), key=lambda each: np.sum(each * to))


def named_axes(exam: Exam) -> dict[str, Floats]:
    """Rows of RAS unit vectors. The slab's are those nearest to right, anterior and head, in that order."""
    slab = nearest_order(exam.grid.steps / exam.grid.spacing_mm[:, None], np.eye(3))
    return {"encoded": np.asarray(exam.encoding, float), "slab": slab, "patient": np.eye(3)}
