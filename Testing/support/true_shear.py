"""An analysis's WSS against a solver's."""

from dataclasses import dataclass, fields

import numpy as np

from aortaflow.results.regions import Statistics, area_statistics
from aortaflow.simulation.cfd.truth import true_shear


@dataclass(frozen=True)
class Agreement:
    """Over the wall's points in one frame. Errors are shares of the true mean."""

    true_mean_pa: float
    bias: float
    rms: float
    correlation: float


def agreement(analysis, answers, frame, *, parabola=False):
    truth = true_shear(answers, analysis.surface.points)
    found = analysis.shear.parabola_pa[:, analysis.shear.is_wall] if parabola else analysis.maps["WSS"].values
    found, true = found[frame, truth.scored], truth.magnitude_pa[truth.scored, frame]
    rms = np.sqrt(np.mean((found - true) ** 2))
    return Agreement(
        true.mean(), found.mean() / true.mean() - 1, rms / true.mean(), np.corrcoef(found, true)[0, 1]
    )


def ranges_that_hold(analysis, answers, places):
    """For each statistic, whether each place's range holds the truth at systole, and at the peak."""
    surface, frame = analysis.surface, analysis.systolic_frame
    truth, held = (
        true_shear(answers, surface.points).magnitude_pa.T,
        {each.name: [] for each in fields(Statistics)},
    )
    for name, region in places.items():
        if region.curves:
            part = surface.parts[name]
            true = area_statistics(truth[:, part], surface.areas_mm2[part])
            for statistic, results in held.items():
                low, value, high = (
                    getattr(each, statistic) for each in (region.lowest_curves, true, region.highest_curves)
                )
                results += [low[frame] <= value[frame] <= high[frame], low.max() <= value.max() <= high.max()]
    return held
