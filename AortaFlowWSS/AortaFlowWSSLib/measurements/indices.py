"""Indices of WSS vectors [t, n, 3], in Pa unless said otherwise."""

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import lengths, unit
from AortaFlowWSSLib.measurements.cycle import Cycle

TINY = 1e-12


def axial_and_circumferential(vectors: Floats, normals: Floats, tangents: Floats) -> tuple[Floats, Floats]:
    """The parts in the wall: positive downstream, and positive clockwise looking downstream."""
    around = unit(np.cross(tangents, normals))
    along = np.cross(normals, around)
    axial, circumferential = (
        np.einsum("tnc,nc->tn", vectors, way.astype(np.float32)) for way in (along, around)
    )
    return axial, circumferential


def angle_deg(axial: Floats, circumferential: Floats) -> Floats:
    """From the downstream direction: 0° forward, 90° around the vessel, 180° backward."""
    return np.degrees(np.arctan2(np.abs(circumferential), axial))


def oscillatory_index(vectors: Floats, cycle: Cycle) -> Floats:
    """OSI = ½ (1 − |mean τ| / mean |τ|): 0 for one direction, 0.5 for even reversal, 0 without shear."""
    total = cycle.mean(lengths(vectors))
    return np.maximum(total - lengths(cycle.mean(vectors)), 0) / (2 * np.maximum(total, TINY))
