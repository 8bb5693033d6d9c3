"""Area-weighted statistics of WSS in a part of the wall."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from AortaFlowSegLib.arrays import Floats


@dataclass(frozen=True, eq=False)
class Statistics:
    """One value per frame, in Pa."""

    mean_pa: Floats
    sd_pa: Floats
    p95_pa: Floats
    max_pa: Floats

    @classmethod
    def envelope(cls, several: Sequence[Self]) -> tuple[Self, Self]:
        """The lowest and the highest of each value."""
        values = np.array([astuple(each) for each in several])
        return cls(*values.min(axis=0)), cls(*values.max(axis=0))


def area_statistics(wss_pa: Floats, areas_mm2: Floats) -> Statistics:
    """Of magnitudes [t, n], so that they do not depend on how finely each place is meshed."""
    shares = areas_mm2.astype(float) / areas_mm2.sum(dtype=float)
    mean = wss_pa @ shares
    return Statistics(
        mean_pa=mean,
        sd_pa=np.sqrt((wss_pa - mean[:, None]) ** 2 @ shares),
        p95_pa=np.quantile(wss_pa, 0.95, axis=1, weights=shares, method="inverted_cdf").astype(float),
        max_pa=wss_pa.max(axis=1).astype(float),
    )
