"""Morphology in millimetres."""

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.arrays import Booleans, Floats


def largest_piece(voxels: Booleans) -> Booleans:
    labels, count = ndimage.label(voxels)
    return labels == 1 + np.bincount(labels[voxels])[1:].argmax() if count else voxels


def opened(voxels: Booleans, spacing_mm: Floats, radius_mm: float) -> Booleans:
    """What a ball can reach from inside. A vessel that leaves the image is taken to go on."""
    offsets = np.ix_(*(np.arange(-(radius_mm // step), radius_mm // step + 1) * step for step in spacing_mm))
    ball = sum(offset**2 for offset in offsets) <= radius_mm**2
    return ndimage.binary_dilation(ndimage.binary_erosion(voxels, ball, border_value=1), ball)


def grown(voxels: Booleans, spacing_mm: Floats, distance_mm: float) -> Booleans:
    if distance_mm > 0:
        return ndimage.distance_transform_edt(~voxels, spacing_mm) <= distance_mm + spacing_mm.min() / 2
    return ndimage.distance_transform_edt(voxels, spacing_mm) > spacing_mm.min() / 2 - distance_mm
