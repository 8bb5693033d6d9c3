"""What to look at in a segmentation."""

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.prepared import Prepared

SMALLEST_ML = 10.0  # a newborn's aorta


def check_segmentation(mask: Mask, prepared: Prepared, *, second_opinion: Mask | None) -> tuple[str, ...]:
    if mask.volume_ml < SMALLEST_ML:
        raise InputError("No aorta was found in this exam. Check that it covers the chest.")
    return ()
