"""Names for the kinds of array.

Everything is RAS, mm, ms, mm/s and Pa. Images are float32 and indexed [k, j, i], as in `slicer.util`,
after a leading [t] if they move and before a trailing [3] if they hold vectors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Box = tuple[slice, slice, slice]
WHOLE: Box = (slice(None), slice(None), slice(None))


def median_of_rows(rows: Floats) -> Floats:
    """numpy sorts short rows with vector instructions, several times as fast as `np.median` selects."""
    ordered, count = np.sort(np.ascontiguousarray(rows)), rows.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
