"""The level set's whole way from a prepared exam to a mask, without the checks."""

from functools import cache

from AortaFlowSegLib.preparation.prepare import prepare
from AortaFlowSegLib.segmentation.cleanup.edits import NO_EDITS
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.segmentation.segment import prepare_draft
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.simulate import simulate


def draft_of(prepared):
    return prepare_draft(prepared, SegmentationParameters(method="level-set"))


def cleaned(draft, edits=NO_EDITS, frame=None, **parameters):
    mask = draft.cleaned(SegmentationParameters(method="level-set", **parameters), edits, frame)
    return mask.on(draft.prepared.exam.grid)


@cache
def simulated_draft(seed, **choices):
    made = simulate(seed, SimulationParameters(**{"protocol": "small"} | choices))
    return made, draft_of(prepare(made.exam))
