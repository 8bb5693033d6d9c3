"""The wraps that remain in a segmented lumen, which are the ones that spoil its figures."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.account import FEW_WRAPS, wraps_remaining
from AortaFlowSegLib.preparation.lattice import Lattice
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.preparation.unwrapping import at_jumps
from AortaFlowSegLib.sampling import series_at


def with_wraps_in(prepared: Prepared, mask: Mask) -> Prepared:
    """The same exam, whose record and warnings count the wraps left in the mask, not in all vessels."""
    exam, corrections = prepared.exam, prepared.corrections
    # A warning that unwrapping was off or skipped holds for any mask.
    not_unwrapped = corrections.wraps_fixed is None and corrections.unwrap_text in prepared.warnings
    if exam.venc_mm_s is None or not_unwrapped:
        return prepared
    # The outermost voxels may be lung, whose phase is random.
    core = ndimage.binary_erosion(mask.on(exam.grid).voxels, border_value=1)
    if not core.any():
        return prepared
    series, lattice = series_at(exam.velocity, np.flatnonzero(core)), Lattice(core, exam.frames)
    # All of this is known to be blood, so noise, which keeps a jump from being repaired, excuses none.
    no_noise = np.zeros(lattice.count, np.float32)
    axes = (exam.encoding / np.asarray(exam.venc_mm_s)[:, None]).astype(np.float32)
    left = int(np.any([at_jumps(series @ axis, no_noise, lattice) for axis in axes], axis=0).sum())

    text = wraps_remaining(corrections.wraps_fixed, left, "in the aorta")
    others = tuple(each for each in prepared.warnings if each != corrections.unwrap_text)
    return replace(
        prepared,
        corrections=replace(corrections, wraps_left=left, unwrap_text=text),
        warnings=others + (text,) * (left > FEW_WRAPS),
    )
