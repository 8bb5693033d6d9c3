"""The aorta's shape: one tube from the left ventricle's apex to the pelvis, with the valve at station 0."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.simulation.body import MIDLINE_MM, Body
from AortaFlowSegLib.simulation.chance import Chance, given
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.tube import Tube, smoothed


class Knot(IntEnum):
    """Rows of COURSE."""

    APEX = 0
    VENTRICLE = 2
    OUTFLOW = 3
    VALVE = 4
    JUNCTION = 5
    ASCENDING = 6
    ARCH_START = 7
    ARCH = 8
    ARCH_END = 9
    ISTHMUS = 10
    DESCENDING = 11
    DIAPHRAGM = 14
    RENAL = 15
    INFRARENAL = 16


# Right, anterior, superior and radius in the average adult.
COURSE = np.array(
    [
        (-68, 38, -58, 4),
        (-54, 21, -47, 19),
        (-32, 3, -31, 22),
        (-10, -4, -12, 12),
        (0, 0, 0, 12),
        (13, 6, 17, 13.5),
        (22, 12, 44, 15.5),
        (17, 8, 70, 14.5),
        (3, -9, 87, 13.3),
        (-11, -33, 90, 12.3),
        (-19, -54, 75, 11.8),
        (-21, -64, 45, 12),
        (-19, -63, 0, 11.4),
        (-12, -56, -48, 11),
        (-3, -45, -92, 10.5),
        (1, -33, -145, 9.2),
        (3, -23, -200, 8.2),
        (5, -18, -270, 7.8),
        (6, -18, -380, 7.5),
        (6, -18, -620, 7.5),
    ]
)


@dataclass(frozen=True, eq=False)
class Aorta:
    tube: Tube
    right_arch: bool
    findings: tuple[str, ...]

    def station(self, knot: float) -> float:
        """Of a knot, or of a place between two."""
        return float(np.interp(knot, np.arange(len(self.tube.knots)), self.tube.knots))

    def point(self, knot: float) -> Floats:
        return self.tube.points[self.tube.row(self.station(knot))]


def draw_aorta(chance: Chance, body: Body, parameters: SimulationParameters) -> Aorta:
    dilated = chance.happens(0.35) or parameters.protocol in ("paper", "demo")
    radii = COURSE[:, 3] * body.size * chance.ratio(0.78, 1.25) * np.exp(chance.scatter(0.04, len(COURSE)))
    radii[Knot.ARCH_END :] *= chance.ratio(0.82, 1.2)
    radii[: Knot.OUTFLOW] = COURSE[: Knot.OUTFLOW, 3] * body.size * chance.ratio(0.75, 1.2)
    aneurysm_mm, usual_mm = chance.between(39, 60, 44) * body.size, 2 * radii[Knot.ASCENDING]
    diameter_mm = given(parameters.ascending_diameter_mm, max(aneurysm_mm * dilated, usual_mm))
    growth = (diameter_mm - usual_mm) / 2
    reach = [0.15, chance.between(0.1, 0.75), 1, chance.between(0.3, 0.85), 0.15]
    radii[Knot.VALVE : Knot.ARCH_END] += growth * np.array(reach)

    right_arch, tortuous = chance.happens(0.05), chance.happens(0.3)
    course = _course(chance, diameter_mm / 2 / body.size - COURSE[Knot.ASCENDING, 3], right_arch, tortuous)
    tube = Tube.through(body.place(course), radii, smoothing_mm=5 * body.size)
    valve = tube.stations[tube.row(tube.knots[Knot.VALVE])]
    tube = replace(tube, stations=tube.stations - valve, knots=tube.knots - valve)
    tube, lesions = _with_lesions(chance, tube, body.size)
    tube, root_aneurysm = _with_sinuses(chance, _out_of_round(chance, tube, body.size))
    present = {
        "ascending aneurysm": diameter_mm > 39 * body.size,
        "root aneurysm": root_aneurysm,
        "right arch": right_arch,
        "tortuosity": tortuous,
    }
    return Aorta(tube, right_arch, (*(name for name, found in present.items() if found), *lesions))


def _course(chance: Chance, growth_mm: float, right_arch: bool, tortuous: bool) -> Floats:
    course = COURSE[:, :3].copy()
    ascending, arch = slice(Knot.ASCENDING, Knot.ARCH), slice(Knot.ARCH_START, Knot.DESCENDING)
    # The root tilts from nearly upright in the young to nearly level in the old.
    axis = course[Knot.JUNCTION] / 22 + chance.scatter([0.17, 0.17, 0.14])
    axis /= np.linalg.norm(axis)
    course[ascending] += (22 * axis - course[Knot.JUNCTION]) * [[0.9], [0.5]] + chance.scatter(3)
    course[Knot.OUTFLOW], course[Knot.JUNCTION] = -16 * axis, 22 * axis
    course[: Knot.OUTFLOW] += chance.scatter(4)
    course[Knot.ASCENDING : Knot.DESCENDING + 1, 2] *= chance.ratio(0.8, 1.2)
    course[arch] += chance.scatter([2.5, 2, 2.5], (4, 3))
    course[Knot.ARCH_END, 2] += chance.between(-6, 9, 0)
    course[Knot.ARCH_END :] += chance.scatter([5, 5, 0]) * np.r_[0.4, 0.8, np.ones(9)][:, None]
    # An aorta that widens also lengthens, and so bows to the right, forward and up.
    bow = np.array([(0.6, 0.5, 0.3), (0.45, 0.45, 0.8), (0.1, 0.1, 0.9), (0, -0.1, 0.7), (0, -0.2, 0.4)])
    course[Knot.ASCENDING : Knot.DESCENDING] += max(growth_mm, 0) * bow
    meander = chance.between(5, 12) if tortuous else 2.0
    course[Knot.DESCENDING :] += chance.scatter([meander, 0.6 * meander, 0], (9, 3))
    if right_arch:
        mirrored = np.array([0.9, 1, 1, 1, 0.9, 0.6, 0.25])
        sideways = course[Knot.ARCH : Knot.DIAPHRAGM + 1, 0]
        sideways += 2 * mirrored * (MIDLINE_MM - sideways)
    return course


def bump(stations: Floats, centre_mm: float, half_length_mm: float) -> Floats:
    return np.exp(-np.minimum(((stations - centre_mm) / half_length_mm) ** 2, 30)).astype(np.float32)


def _with_lesions(chance: Chance, tube: Tube, size: float) -> tuple[Tube, list[str]]:
    radius, found = tube.radius.copy(), []
    if chance.happens(0.1):
        isthmus = tube.knots[Knot.ISTHMUS] + chance.between(-10, 10) * size
        radius *= 1 - chance.between(0.25, 0.55) * bump(tube.stations, isthmus, chance.between(7, 16) * size)
        radius *= 1 + chance.between(0, 0.35) * bump(tube.stations, isthmus + 35 * size, 22 * size)
        found.append("coarctation")
    if chance.happens(0.12):
        centre = chance.between(tube.knots[Knot.DESCENDING], tube.knots[Knot.INFRARENAL])
        radius *= 1 + chance.between(0.3, 0.9) * bump(tube.stations, centre, chance.between(18, 45) * size)
        found.append("distal aneurysm")
    return replace(tube, radius=radius), found


def _out_of_round(chance: Chance, tube: Tube, size: float) -> Tube:
    """Oval, lopsided and slightly uneven sections."""
    unevenness = chance.ratio(0.4, 1.7, 0.6)
    lobes = [
        unevenness * amount * chance.wave(tube.stations, scale_mm * size)
        for amount, scale_mm in ((0.025, 22), (0.035, 40), (0.012, 20), (0.008, 14))
    ]
    ripple = 1 + 0.018 * unevenness * chance.wave(tube.stations, 18 * size).real
    return replace(
        tube, radius=(tube.radius * ripple).astype(np.float32), lobes=np.array(lobes, np.complex64)
    )


def _with_sinuses(chance: Chance, tube: Tube) -> tuple[Tube, bool]:
    assert tube.lobes is not None
    aneurysm = chance.happens(0.12)
    large, usual = chance.between(0.5, 0.9), chance.between(0.08, 0.42, 0.28)
    height = tube.knots[Knot.JUNCTION] * chance.between(0.9, 1.2) * (1.35 if aneurysm else 1)
    profile = smoothed(np.sin(np.pi * np.clip(tube.stations / height, 0, 1) ** 0.85), 1.5)
    lobes = tube.lobes.copy()
    lobes[2] += chance.between(0.03, 0.14) * chance.turn() * profile
    lobes[1] += chance.between(0, 0.08, 0.02) * chance.turn() * profile
    radius = tube.radius + tube.radius[tube.row(0.0)] * (large if aneurysm else usual) * profile
    return replace(tube, radius=radius.astype(np.float32), lobes=lobes), aneurysm
