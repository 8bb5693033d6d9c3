"""Recognising the aorta's crook in a centreline, from its own shape rather than the scanner's axes."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import unit

# An aorta turns through about 180° from the ascending to the descending limb; a bent tube turns less.
LEAST_TURN_DEGREES = 120.0
SHORTEST_LIMB_MM = 10.0
# From the apex, the arch takes about this long to become the descending aorta.
BEND_MM = 40.0
ANTERIOR = 1


@dataclass(frozen=True)
class Arch:
    up: Floats  # the direction of the head, as the descending limb gives it
    apex: int  # index of the centreline's highest point


def find_arch(line: Centreline) -> Arch | None:
    """The arch of a centreline that starts at the valve, or None for a plain tube."""
    up = _closed_side(line)
    if up is None:
        return None
    apex = int((line.points @ up).argmax())
    descending = line.distance_mm > line.distance_mm[apex] + BEND_MM
    if np.ptp(line.distance_mm[descending] if descending.any() else 0.0) > BEND_MM:
        along_limb = -unit(line.tangents[descending].mean(axis=0))
        if _has_two_limbs(line, along_limb):
            up = along_limb
    return Arch(up, int((line.points @ up).argmax()))


def starts_upstream(line: Centreline) -> bool:
    """Whether the first end is the valve's: the limb that is two of shorter, wider and more anterior.

    A plain tube starts at its upper end, as a descending aorta does.
    """
    up = _closed_side(line)
    if up is None:
        chord = line.points[0] - line.points[-1]
        return bool(chord[2] >= 0)
    apex = int((line.points @ up).argmax())
    reach = min(apex, len(line.points) - 1 - apex)
    first, second = slice(apex - reach, apex), slice(apex + 1, apex + 1 + reach)
    votes = (
        apex == reach,
        line.radius_mm[first].mean() > line.radius_mm[second].mean(),
        line.points[first, ANTERIOR].mean() > line.points[second, ANTERIOR].mean(),
    )
    return bool(np.sum(votes) >= 2)


def _closed_side(line: Centreline) -> Floats | None:
    """The direction in which the crook is closed: between the chords from its two ends to its tip."""
    if (line.tangents @ line.tangents.T).min() > np.cos(np.radians(LEAST_TURN_DEGREES)):
        return None
    chords = line.points[:, None] - line.points[[0, -1]]
    tip = np.linalg.norm(chords, axis=-1).sum(axis=1).argmax()
    up = unit(unit(chords[tip]).sum(axis=0))
    return up if _has_two_limbs(line, up) else None


def _has_two_limbs(line: Centreline, up: Floats) -> bool:
    height = line.points @ up
    return bool(height.max() - max(height[0], height[-1]) >= SHORTEST_LIMB_MM)
