"""Checking the files' velocity directions against the flow."""

import re
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Self

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import nearest_axes
from aortaflow.corrections.flow_field import FLOWING_SHARE, Arch, SystolicFlowField, find_arch
from aortaflow.corrections.noise import sample_of

# The ways in which a file may have mixed up the three components of velocity.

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
class DirectionMapping:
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
    order, signs = nearest_axes(axes, to)
    return axes[order] * signs[:, None]


def named_axes(exam: Exam) -> dict[str, Floats]:
    """Rows of RAS unit vectors. The slab's are those nearest to right, anterior and head, in that order."""
    slab = nearest_order(exam.grid.steps / exam.grid.spacing_mm[:, None], np.eye(3))
    return {"encoded": np.asarray(exam.encoding, float), "slab": slab, "patient": np.eye(3)}


# Testing the files' velocity directions: blood conserves its volume, and falls behind the heart.

DECISIVE = 1.3  # times the best mapping's divergence
GLARING = 3.0  # likewise: worth a warning even where no aorta is seen
SIMPLER_WITHIN = 1.01  # of two mappings that score alike, the earlier in AXES is taken
# Mappings nearer each other than this, by Frobenius norm, differ only by a slab's angle: about 60°.
SAME_MAPPING = 1.4
FACE_BLOCKS = 2  # where flow leaves the image, smoothing makes a divergence of its own
FEWEST_BLOCKS = 50
ROUNDING = 0.01  # of the gradient: a smaller divergence tells nothing


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict:
    name: str  # "confirmed", "changed" or "inconclusive"
    mapping: DirectionMapping  # the one to apply
    arch: Arch | None  # under that mapping
    suspected: DirectionMapping | None = None  # fits better, but not clearly enough to be applied


def check_directions(pattern: SystolicFlowField, axes: dict[str, Floats]) -> Verdict:
    """Change the mapping only if one is clearly best and shows an aorta, which settles its sign."""
    mappings = [DirectionMapping(order, *pair) for pair in AXES for order in ORDERS if order[0] > 0]
    matrices = np.array([each.matrix(axes) for each in mappings])
    scores = divergences(pattern, matrices)
    best = int(np.argmax(scores <= SIMPLER_WITHIN * scores.min()))
    if scores[0] < DECISIVE * scores[best]:
        best = 0
    apart = np.minimum(*(np.linalg.norm(matrices + sign * matrices[best], axis=(1, 2)) for sign in (1, -1)))
    alone = scores[apart > SAME_MAPPING].min() > DECISIVE * scores[best]
    arch = find_arch(pattern.mapped(matrices[best]))
    mapping = mappings[best] if arch is None or arch.forward else mappings[best].negated()
    if mapping == DirectionMapping():
        clear = alone and arch is not None
        return Verdict(name="confirmed" if clear else "inconclusive", mapping=mapping, arch=arch)
    if alone and arch and arch.certain:
        return Verdict(name="changed", mapping=mapping, arch=replace(arch, forward=True))
    kept = find_arch(pattern) if best else arch
    suspected = mapping if arch or scores[0] > GLARING * scores[best] else None
    return Verdict(name="inconclusive", mapping=DirectionMapping(), arch=kept, suspected=suspected)


def divergences(pattern: SystolicFlowField, matrices: Floats) -> Floats:
    """Per matrix T, Σ |div T u| over the flow, as a share of Σ |∇u|.

    No block counts for more than the median one, so that a jet, a wrap or an ejecting ventricle cannot
    outvote the vessels.
    """
    inner = np.zeros(pattern.grid.shape, bool)
    margins = [min(FACE_BLOCKS, max(size // 4, 1)) for size in inner.shape]
    inner[tuple(slice(margin, -margin) for margin in margins)] = True
    blocks = sample_of(inner & (pattern.speed > FLOWING_SHARE), 6000)
    gradients = pattern.gradient(pattern.vectors).reshape(-1, 9)[blocks]
    sizes = np.linalg.norm(gradients, axis=1)
    if np.count_nonzero(sizes) < FEWEST_BLOCKS:
        return np.ones(len(matrices))
    weights = 1 / np.maximum(sizes, np.median(sizes[sizes > 0]))
    divergence = gradients @ matrices.transpose(0, 2, 1).reshape(-1, 9).T.astype(np.float32)
    return weights @ np.abs(divergence) / (weights @ sizes) + ROUNDING
