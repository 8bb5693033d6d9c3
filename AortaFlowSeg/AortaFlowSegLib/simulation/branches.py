"""Arteries that leave the aorta. The truth leaves them out."""

import numpy as np

from AortaFlowSegLib.simulation.aorta import Aorta, Knot
from AortaFlowSegLib.simulation.body import Body
from AortaFlowSegLib.simulation.chance import Chance
from AortaFlowSegLib.simulation.tube import Tube
from AortaFlowSegLib.simulation.vessel import Vessel

# Where it leaves (a knot), its radius, its share of the valve's flow and its course from the aorta's axis.
Branch = tuple[float, float, float, list[tuple[float, float, float]]]

BRACHIOCEPHALIC: Branch = (7.45, 6.3, 0.15, [(5, 3, 22), (15, 0, 48), (24, -4, 80), (26, -6, 190)])
LEFT_CAROTID: Branch = (8.1, 3.8, 0.07, [(-1, 3, 20), (-7, 4, 45), (-13, 4, 80), (-16, 4, 180)])
LEFT_SUBCLAVIAN: Branch = (8.75, 4.8, 0.07, [(-2, -1, 20), (-8, 1, 42), (-30, 8, 62), (-110, 12, 52)])
BOVINE_CAROTID: Branch = (7.55, 4.0, 0.07, [(1, 2, 20), (-14, -2, 42), (-24, -6, 80), (-27, -6, 190)])
VERTEBRAL: Branch = (8.45, 2.0, 0.01, [(-1, 0, 20), (-4, -3, 45), (-5, -8, 80), (-5, -10, 170)])
ABERRANT_SUBCLAVIAN: Branch = (9.5, 5.0, 0.05, [(16, -6, 10), (38, -4, 28), (62, 10, 55), (130, 25, 60)])
ARCHES = (
    (BRACHIOCEPHALIC, LEFT_CAROTID, LEFT_SUBCLAVIAN),
    (BRACHIOCEPHALIC, BOVINE_CAROTID, LEFT_SUBCLAVIAN),
    (BRACHIOCEPHALIC, LEFT_CAROTID, VERTEBRAL, LEFT_SUBCLAVIAN),
    (BRACHIOCEPHALIC, LEFT_CAROTID, LEFT_SUBCLAVIAN, ABERRANT_SUBCLAVIAN),
)
COELIAC: Branch = (14.35, 3.6, 0.09, [(0, 18, -5), (3, 32, -6), (30, 42, 0), (60, 40, 8)])
MESENTERIC: Branch = (14.7, 3.5, 0.08, [(0, 17, -8), (1, 28, -28), (3, 32, -65), (8, 34, -120)])
RIGHT_RENAL: Branch = (15.0, 2.7, 0.05, [(15, 3, -2), (35, -8, -8), (62, -22, -12)])
LEFT_RENAL: Branch = (15.05, 2.7, 0.05, [(-15, -1, -2), (-32, -10, -5), (-55, -24, -8)])
# The coronaries' flow is not taken from the aorta, so that the whole ascending aorta carries one flow.
LEFT_CORONARY: Branch = (4.65, 2.1, 0.0, [(-18, -7, 7), (-34, -2, 6), (-55, 18, -5)])
RIGHT_CORONARY: Branch = (4.6, 1.9, 0.0, [(4, 20, 0), (18, 32, -10), (30, 34, -40)])
ALWAYS = (COELIAC, MESENTERIC, RIGHT_RENAL, LEFT_RENAL, LEFT_CORONARY, RIGHT_CORONARY)


def draw_branches(chance: Chance, body: Body, aorta: Aorta) -> list[Vessel]:
    arch = chance.pick(ARCHES, (0.68, 0.2, 0.07, 0.05))
    calibre, demand = chance.ratio(0.8, 1.3), chance.ratio(0.8, 1.25)
    vessels = []
    for knot, radius, share, course in (*arch, *ALWAYS):
        in_arch = Knot.ARCH_START < knot < Knot.DESCENDING
        origin = knot + float(chance.scatter(0.1, 1)[0])
        steps = np.array(course) * [-1 if in_arch and aorta.right_arch else 1, 1, 1]
        steps = steps + chance.scatter(3, steps.shape).cumsum(0)
        controls = aorta.point(origin) + np.vstack([np.zeros(3), steps]) @ body.linear.T
        # A branch flares where it leaves.
        taper = np.r_[chance.between(1.2, 1.8), 1.05, np.linspace(0.95, 0.8, len(steps) - 1)]
        tube = Tube.through(controls, taper * radius * body.size * calibre * chance.ratio(0.87, 1.15))
        vessels.append(Vessel(tube, "aortic", share * demand, origin_mm=aorta.station(origin)))
    return vessels
