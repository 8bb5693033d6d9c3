"""The level set's whole way from a prepared exam to a mask, without the checks."""

from functools import cache

from aortaflow.corrections.prepare import prepare
from aortaflow.results.analysis import analyse
from aortaflow.segmentation.draft import prepare_draft
from aortaflow.segmentation.edits import NO_EDITS
from aortaflow.segmentation.parameters import SegmentationParameters
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.beats import PARABOLA


def draft_of(prepared):
    return prepare_draft(prepared, SegmentationParameters(method="level-set"))


def cleaned(draft, edits=NO_EDITS, frame=None, **parameters):
    mask = draft.cleaned(SegmentationParameters(method="level-set", **parameters), edits, frame)
    return mask.on(draft.prepared.exam.grid)


def diameter_error_mm(draft, truth):
    """The largest diameter that is reported for the contour, less that for the truth."""
    found, true = (
        analyse(draft.prepared, mask, PARABOLA).regions["whole"].max_diameter_mm
        for mask in (cleaned(draft, frame=truth.frame), truth)
    )
    return found - true


@cache
def simulated_draft(seed, **choices):
    made = simulate(seed, SimulationParameters(**{"protocol": "small"} | choices))
    return made, draft_of(prepare(made.exam))
