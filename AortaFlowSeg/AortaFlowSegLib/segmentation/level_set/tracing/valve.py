"""The aortic valve, from the flow along the tube.

In the ventricle, flow gathers and speeds up. It is whole, and fastest, in the outflow tract, and slows
where the sinuses open. The mean over the section is used, since a jet's own peak may lie well downstream.
"""

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.segmentation.level_set.tracing.evidence import Evidence
from AortaFlowSegLib.segmentation.level_set.tracing.tube import EQUAL_AREAS, STEP_MM, Tube

REFERENCE_MM = 20.0  # either side of the mid-ascending aorta
# The outflow tract has at least these shares of the ascending aorta's flow and mean speed.
TRACT_FLOW = 0.85
TRACT_SPEED = 0.7
LONGEST_TRACT_MM = 30.0
NO_FLOW = 0.15  # upstream of so little, the path has left the ventricle
NO_FLOW_MM = 7.5
LEVEL_PER_MM = 0.004  # a relative rise in speed that counts as none
SINUS_SLOWING = 0.9
LONGEST_ANNULUS_MM = 7.5


def section_speed(evidence: Evidence, tube: Tube) -> Floats:
    """The mean forward velocity of each section, in mm/s."""
    _, forward = evidence.sample(tube.at(tube.radii[..., None] * EQUAL_AREAS))
    return np.average(forward.mean(axis=-1), weights=np.square(tube.radii), axis=1)


def find_valve(speed: Floats, radius_mm: Floats, ascending: int) -> int:
    """The valve's station, upstream of the station `ascending`."""
    speed = ndimage.gaussian_filter1d(speed, 1, mode="nearest")
    flow = speed * np.square(radius_mm)
    reference = slice(max(ascending - _rows(REFERENCE_MM), 0), ascending + _rows(REFERENCE_MM))
    flow_share, speed_share = (
        each[: ascending + 1] / max(float(np.median(each[reference])), 1) for each in (flow, speed)
    )
    gaps = np.flatnonzero(ndimage.maximum_filter1d(flow_share, _rows(NO_FLOW_MM)) < NO_FLOW)
    tract = (flow_share >= TRACT_FLOW) & (speed_share >= TRACT_SPEED)
    tract[: gaps.max(initial=0)] = False
    entry = int(tract.argmax())
    level = np.diff(speed[entry:]) < LEVEL_PER_MM * STEP_MM * speed[entry:-1]
    narrowest = entry + _first(level, _rows(LONGEST_TRACT_MM))
    slower = speed[narrowest:] < SINUS_SLOWING * speed[narrowest]
    return min(narrowest + _first(slower, _rows(LONGEST_ANNULUS_MM)), entry + _rows(LONGEST_TRACT_MM))


def _rows(length_mm: float) -> int:
    return round(length_mm / STEP_MM)


def _first(found: np.ndarray, at_most: int) -> int:
    return int(np.append(found[: min(at_most, len(found) - 1)], True).argmax())
