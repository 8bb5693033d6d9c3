"""Testing the files' velocity directions: blood conserves its volume, and falls behind the heart."""

from dataclasses import dataclass, replace

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.preparation.arch import Arch, find_arch
from AortaFlowSegLib.preparation.mappings import AXES, ORDERS, Mapping
from AortaFlowSegLib.preparation.noise import sample_of
from AortaFlowSegLib.preparation.pattern import FLOWING_SHARE, Pattern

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
    mapping: Mapping  # the one to apply
    arch: Arch | None  # under that mapping
    suspected: Mapping | None = None  # fits better, but not clearly enough to be applied


def check_directions(pattern: Pattern, axes: dict[str, Floats]) -> Verdict:
    """Change the mapping only if one is clearly best and shows an aorta, which settles its sign."""
    mappings = [Mapping(order, *pair) for pair in AXES for order in ORDERS if order[0] > 0]
    matrices = np.array([each.matrix(axes) for each in mappings])
    scores = divergences(pattern, matrices)
    best = int(np.argmax(scores <= SIMPLER_WITHIN * scores.min()))
    if scores[0] < DECISIVE * scores[best]:
        best = 0
    apart = np.minimum(*(np.linalg.norm(matrices + sign * matrices[best], axis=(1, 2)) for sign in (1, -1)))
    alone = scores[apart > SAME_MAPPING].min() > DECISIVE * scores[best]
    arch = find_arch(pattern.mapped(matrices[best]))
    mapping = mappings[best] if arch is None or arch.forward else mappings[best].negated()
    if mapping == Mapping():
        clear = alone and arch is not None
        return Verdict(name="confirmed" if clear else "inconclusive", mapping=mapping, arch=arch)
    if alone and arch and arch.certain:
        return Verdict(name="changed", mapping=mapping, arch=replace(arch, forward=True))
    kept = find_arch(pattern) if best else arch
    suspected = mapping if arch or scores[0] > GLARING * scores[best] else None
    return Verdict(name="inconclusive", mapping=Mapping(), arch=kept, suspected=suspected)


def divergences(pattern: Pattern, matrices: Floats) -> Floats:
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
