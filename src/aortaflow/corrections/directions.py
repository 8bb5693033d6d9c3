"""Velocity directions: swapped or negated components, and frames of the wrong sign.

The tests are our own. Under the right directions the flow has least divergence, and falls behind the heart.
"""

import re
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Self

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import nearest_axes
from aortaflow.core.sampling import series_at
from aortaflow.corrections.background_phase import BackgroundPhase
from aortaflow.corrections.systole import FLOWING_SHARE, Arch, SystolicFlowField, find_arch, misplaced_head
from aortaflow.corrections.velocity_statistics import frame_products, sample_of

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

DECISIVE = 1.3  # times the best mapping's divergence
GLARING = 3.0  # likewise: worth a warning even where no aorta is seen
SIMPLER_WITHIN = 1.01  # of two mappings that score alike, the earlier in AXES is taken
# Mappings nearer each other than this, by Frobenius norm, differ only by a slab's angle: about 60°.
SAME_MAPPING = 1.4
FACE_BLOCKS = 2  # where flow leaves the image, smoothing makes a divergence of its own
FEWEST_BLOCKS = 50
ROUNDING = 0.01  # of the gradient: a smaller divergence tells nothing

# Frames whose velocities all have the wrong sign, as when a reconstruction swaps two acquisitions.
CLEAR_STANDARD_ERRORS = 8.0
STRONG_SHARE = 0.5  # of the strongest frame: even a leaking valve sends less back
OPPOSED = -0.5  # correlation with the frames on either side
SMOOTHER = 0.6  # of the roughness in time
LONGEST_RUN = 4
FEWEST_VOXELS = 100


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


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict:
    name: str  # "confirmed", "changed" or "inconclusive"
    mapping: DirectionMapping  # the one to apply
    arch: Arch | None  # under that mapping
    suspected: DirectionMapping | None = None  # fits better, but not clearly enough to be applied
    head: str = ""  # the side toward which the aorta arches, if the exam's orientation is wrong


def untested(
    name: str, pattern: SystolicFlowField, mapping: DirectionMapping, axes: dict[str, Floats]
) -> Verdict:
    """The verdict on a mapping that is taken as it is."""
    mapped = pattern.mapped(mapping.matrix(axes))
    return Verdict(name=name, mapping=mapping, arch=find_arch(mapped), head=misplaced_head(mapped))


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
    mapped = pattern.mapped(matrices[best])
    if head := misplaced_head(mapped):
        # Without knowing which way is up, no arch can settle a sign.
        suspected = mappings[best] if best else None
        return Verdict(
            name="inconclusive", mapping=DirectionMapping(), arch=None, suspected=suspected, head=head
        )
    arch = find_arch(mapped)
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


def reversed_in_tissue(velocity: Floats, offset: BackgroundPhase) -> list[int]:
    """The frames in which static tissue shows the opposite of its offset."""
    voxels = sample_of(offset.static, 4000)
    if offset.field is None or len(voxels) < FEWEST_VOXELS:
        return []
    expected = offset.field.reshape(-1, 3)[voxels]
    agreement = np.sum(series_at(velocity, voxels) * expected, axis=-1)
    limit = CLEAR_STANDARD_ERRORS * agreement.std(axis=1) / np.sqrt(len(voxels))
    means = agreement.mean(axis=1)
    usual = float(np.median(means))
    # The chest's own motion can outweigh a small offset, but it would not mirror it.
    return np.flatnonzero((means < -limit) & (np.abs(means + usual) < usual / 2)).tolist()


def reversed_in_flow(series: Floats) -> list[int]:
    """The run of strong frames that opposes both its neighbours, and is far smoother in time once negated."""
    frames = len(series)
    if frames < 2 * LONGEST_RUN or series.shape[1] < FEWEST_VOXELS:
        return []
    products = frame_products(series[:, :: 1 + series.shape[1] // 10_000])
    sizes = np.sqrt(np.diag(products))
    bend = np.roll(np.eye(frames), 1, axis=0) + np.roll(np.eye(frames), -1, axis=0) - 2 * np.eye(frames)
    roughness = bend @ bend * products
    found, least = [], SMOOTHER * roughness.sum()
    for start in range(frames):
        for length in range(1, LONGEST_RUN + 1):
            before, *run, after = np.arange(start - 1, start + length + 1) % frames
            across = products[before, run[0]] + products[run[-1], after]
            scale = sizes[before] * sizes[run[0]] + sizes[run[-1]] * sizes[after]
            signs = np.ones(frames)
            signs[run] = -1
            strong = sizes[run].max() > STRONG_SHARE * sizes.max()
            if strong and across < OPPOSED * scale and signs @ roughness @ signs < least:
                found, least = sorted(map(int, run)), signs @ roughness @ signs
    return found
