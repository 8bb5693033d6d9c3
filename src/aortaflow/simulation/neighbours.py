"""The chambers and vessels that lie against the aorta, each with its own flow."""

from dataclasses import dataclass

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.vessels import LABELS
from aortaflow.simulation.aorta import Aorta, Body, Knot
from aortaflow.simulation.chance import Chance
from aortaflow.simulation.tube import Tube, Vessel


@dataclass(frozen=True)
class Plan:
    curve: str
    share: float
    course: list[tuple[float, float, float, float]]  # downstream: right, anterior, superior and radius
    shares: tuple[float, ...] | None = None
    walls_mm: tuple[float, ...] | None = None
    label: int = 0
    label_from_knot: float = 0.0


PULMONARY_VALVE_KNOT, PULMONARY_TRUNK_KNOT = 2.5, 3.2
# fmt: off
VEINS = (
    Plan("venous", 0.35, [(44, 6, 230, 6), (42, 6, 120, 7), (44, 2, 80, 9), (46, -1, 45, 10), (45, 0, 15, 12),
                          (42, 4, -15, 17)]),
    Plan("venous", 0.17, [(-90, 5, 135, 5), (-35, 14, 120, 6), (0, 22, 106, 6), (26, 22, 94, 6.5),
                          (43, 4, 78, 7)]),
    Plan("venous", 0.6, [(32, -12, -420, 8), (31, -18, -220, 9), (33, -24, -145, 11), (36, -20, -80, 12),
                         (40, -8, -42, 14), (42, 3, -15, 18)], shares=(0.4, 0.5, 0.7, 1, 1, 1)),
    Plan("venous", 0.09, [(-60, -40, -150, 4), (-22, -19, -148, 4.5), (2, -15, -150, 3.5),
                          (32, -22, -145, 5)]),
    Plan("filling", 1.0, [(46, -2, -4, 16), (40, 8, -18, 23), (18, 26, -34, 18), (-10, 42, -42, 19),
                          (-40, 54, -52, 7)], shares=(0.1, 0.6, 1, 0.6, 0)),
)
PULMONARY = (
    Plan("pulmonary", 1.0, [(-36, 54, -50, 6), (-12, 44, -26, 19), (-12, 34, 3, 14), (-17, 25, 24, 12.5),
                            (-17, 8, 42, 13.5), (-14, -9, 50, 12.5)],
         shares=(0, 0.5, 1, 1, 1, 0.7), walls_mm=(4, 4, 3, 1.5, 1.5, 1.5),
         label=LABELS["pulmonary"], label_from_knot=PULMONARY_VALVE_KNOT),
    Plan("pulmonary", 0.53, [(-16, 0, 46, 11), (0, -15, 47, 10.5), (25, -17, 45, 10), (55, -19, 40, 9),
                             (76, -26, 18, 5), (88, -36, -15, 3)], shares=(1, 1, 1, 0.9, 0.3, 0.1),
         label=LABELS["pulmonary"]),
    Plan("pulmonary", 0.47, [(-16, 0, 46, 11), (-25, -20, 55, 10.5), (-44, -38, 52, 9.5), (-58, -50, 30, 6),
                             (-68, -58, -5, 3)], shares=(1, 1, 0.9, 0.4, 0.1), label=LABELS["pulmonary"]),
)
LEFT_ATRIUM = (
    Plan("venous", 0.5, [(85, -30, 25, 4), (52, -32, 16, 7), (26, -32, 10, 16), (0, -31, 8, 19)]),
    Plan("venous", 0.3, [(-75, -30, 38, 4), (-45, -29, 25, 7), (-20, -30, 13, 15), (4, -31, 6, 19)]),
    Plan("venous", 0.2, [(-72, -58, -8, 4), (-42, -42, 0, 6), (-18, -33, 4, 12), (0, -31, 4, 16)]),
)
ABDOMINAL = (
    Plan("venous", 0.2, [(5, 14, -230, 4), (10, 14, -160, 5.5), (30, 6, -125, 6.5), (70, -4, -105, 4)]),
    Plan("venous", 0.03, [(17, -52, -110, 2.5), (14, -55, -20, 3), (20, -50, 50, 3.5), (34, -30, 68, 4),
                          (44, -4, 62, 4)]),
)
MITRAL = Plan("filling", 1.0, [(2, -31, 8, 16), (-18, -21, -11, 14), (-36, -1, -31, 16), (-54, 21, -47, 10)],
              shares=(0.4, 1, 0.7, 0.05))
# fmt: on


def draw_neighbours(chance: Chance, body: Body, aorta: Aorta) -> list[list[Vessel]]:
    """Groups of vessels that open into each other. A later group presses into an earlier one."""
    groups = [[_stray(chance, body, aorta)] for _ in range(3) if chance.happens(0.25)]
    for plans in (ABDOMINAL, VEINS, LEFT_ATRIUM, PULMONARY):
        shift, calibre = chance.scatter(3), chance.ratio(0.8, 1.3)
        groups.append([_built(chance, body, aorta, plan, shift, calibre) for plan in plans])
    return groups


def draw_mitral_inflow(body: Body) -> Vessel:
    course = np.array(MITRAL.course)
    tube = Tube.through(body.place(course[:, :3]), course[:, 3] * body.size)
    return Vessel(tube, MITRAL.curve, MITRAL.share, MITRAL.shares)


def beside(aorta: Aorta, controls: Floats, clearance_mm: Floats) -> Floats:
    """Control points pushed out of the aorta, until they are so far from its wall."""
    tube = aorta.tube
    for _ in range(2):
        station, offset = tube.coordinates(controls)
        row, distance = tube.row(station), np.abs(offset) + 1e-3
        lacking = np.maximum(tube.radius[row] + clearance_mm - distance, 0) * (tube.overshoot(station) == 0)
        controls = controls + tube.to_ras(row, 0.0, offset / distance * lacking)
    return controls


def _built(chance: Chance, body: Body, aorta: Aorta, plan: Plan, shift: Floats, calibre: float) -> Vessel:
    course = np.array(plan.course)
    radii = course[:, 3] * body.size * calibre * np.exp(chance.scatter(0.06, len(course)))
    controls = body.place(course[:, :3] + shift + chance.scatter(1.5, (len(course), 3)))
    # With less clearance than its radius, a neighbour is flattened against the aorta.
    tube = Tube.through(beside(aorta, controls, radii * chance.between(0.6, 1.1)), radii)
    return Vessel(
        tube,
        plan.curve,
        plan.share,
        plan.shares,
        plan.walls_mm,
        label=plan.label,
        label_from_knot=plan.label_from_knot,
    )


def _stray(chance: Chance, body: Body, aorta: Aorta) -> Vessel:
    """An anomalous vessel that touches the aorta anywhere, so that no neighbourhood is certain."""
    tube = aorta.tube
    row = tube.row(aorta.station(chance.between(Knot.ASCENDING, Knot.INFRARENAL)))
    radius, side = chance.ratio(2, 8) * body.size, chance.turn()
    outward, around = (side * tube.across[row]).real, (side * tube.across[row]).imag
    heading = (chance.turn() * (tube.tangents[row] + 1j * around)).real
    steps = np.linspace(-1, 1, 5)[:, None] * chance.between(30, 80)
    controls = tube.points[row] + outward * (tube.radius[row] + radius + steps**2 / 300) + heading * steps
    radii = np.full(len(controls), radius)
    curve = chance.pick(("venous", "pulmonary"), (0.6, 0.4))
    stray = Tube.through(beside(aorta, controls + chance.scatter(2, controls.shape), radii), radii)
    return Vessel(stray, curve, chance.between(0.1, 0.5) * (radius / 10) ** 2)
