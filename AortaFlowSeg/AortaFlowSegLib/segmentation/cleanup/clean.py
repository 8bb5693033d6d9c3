"""The clean-up of either method's outline."""

from dataclasses import replace

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.segmentation.cleanup.edits import NO_EDITS, Edits
from AortaFlowSegLib.segmentation.cleanup.parameters import CleanupParameters
from AortaFlowSegLib.segmentation.cleanup.shapes import grown, largest_piece, opened


def clean_up(
    mask: Mask, prepared: Prepared, parameters: CleanupParameters, *, isolate: bool, edits: Edits = NO_EDITS
) -> Mask:
    """The largest object, opened with a ball, on the mask's own grid."""
    spacing = mask.grid.spacing_mm
    voxels = largest_piece(opened(largest_piece(mask.voxels), spacing, parameters.opening_radius_mm))
    if not voxels.any():
        raise InputError("No vessel was found in this exam.")
    if parameters.grow_mm:
        voxels = grown(voxels, spacing, parameters.grow_mm)
    return replace(mask, voxels=voxels)
