"""The largest input that is read. Each limit is checked from listings and headers, before allocating."""

import math
from collections.abc import Sequence

from AortaFlowSegLib.errors import InputError

# A 256 × 256 × 150 exam of 30 frames has 295 million. At 16 bytes each, the limit fills 6.4 GB.
MAX_VOXELS = 400_000_000
MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 32 * 10**9
MAX_ARCHIVE_DEPTH = 3
MAX_FOLDER_DEPTH = 50


def check_voxels(shape: Sequence[int], name: str) -> None:
    """`shape` is slowest axis first, frames included."""
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{name} is too large: {describe_shape(shape)} is past the limit of "
            f"{MAX_VOXELS // 10**6} million voxels over all frames."
        )


def describe_shape(shape: Sequence[int]) -> str:
    """An array's shape as people state it: columns first."""
    return " × ".join(str(size) for size in reversed(shape))
