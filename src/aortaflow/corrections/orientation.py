"""Whether an exam whose files state no orientation lies as was assumed. The aortic arch tells."""

from dataclasses import replace

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError, WhichOrientation
from aortaflow.core.exam import Exam
from aortaflow.corrections.directions import Verdict, named_axes
from aortaflow.corrections.systole import SIDES, SystolicFlowField, find_arch
from aortaflow.io import sequences
from aortaflow.io.research import orientation_of

# An arch runs to the left as well as to the back, so the assumed front stands unless another leads clearly.
CLEARLY_AHEAD = 1.3


def check_assumed_orientation(exam: Exam, pattern: SystolicFlowField, verdict: Verdict) -> None:
    """Ask if the arch's top is not at the head, or its shorter limb not in front. `pattern` is as read."""
    if not exam.has_notice("orientation_assumed"):
        return
    pattern = pattern.mapped((verdict.suspected or verdict.mapping).matrix(named_axes(exam)))
    head = SIDES[verdict.head or "head"]
    turns = [np.array([np.cross(front, head), front, head]) for front in SIDES.values() if not front @ head]
    assumed = [np.array_equal(turn, np.eye(3)) for turn in turns]
    leads = np.array([_lead_mm(pattern, turn) for turn in turns]) * np.where(assumed, CLEARLY_AHEAD, 1)
    best = int(leads.argmax())
    if assumed[best] or leads[best] <= 0:
        return
    steps = exam.grid.steps @ turns[best].T
    found, mirrored = orientation_of(steps), orientation_of(steps * (-1, 1, 1))
    problem = (
        f"The files state no orientation, and the aorta does not lie as in {orientation_of(exam.grid.steps)}."
    )
    if exam.format == sequences.FORMAT:
        raise InputError(f"{problem} Convert the original files again, with the orientation {found}.")
    raise WhichOrientation(
        f"{problem} Say where the slices, rows and columns run (--orientation):",
        {found: "fits the arch", mirrored: "fits it too, with left and right swapped"},
    )


def _lead_mm(pattern: SystolicFlowField, turn: Floats) -> float:
    """How far the ascending aorta lies in front of all the flow, once turned; 0 if no aorta is then seen."""
    matrix = pattern.grid.ijk_to_ras.copy()
    matrix[:3] = turn @ matrix[:3]
    turned = replace(pattern.mapped(turn), grid=replace(pattern.grid, ijk_to_ras=matrix))
    arch = find_arch(turned)
    return float(arch.point[1] - turned.streamlines[..., 1].mean()) if arch and arch.certain else 0.0
