"""A patient's build, and the shape of the aorta and its branches.

Anatomy is written down once, for an average adult in mm, with the aortic valve at the origin and the axes
pointing right, anterior and superior. A body carries those points into the scanner.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from aortaflow.core.arrays import Floats
from aortaflow.core.vessels import LABELS
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.tube import Pouch, Tube, Vessel, smoothed

MIDLINE_MM = 10.0  # the valve lies a little left of the spine
WARP_WAVES = 5

# The aorta's shape: one tube from the left ventricle's apex to the pelvis, with the valve at station 0.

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

# Arteries that leave the aorta. The truth leaves them out.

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
NAMED = (
    (BRACHIOCEPHALIC, "brachiocephalic"),
    (LEFT_CAROTID, "left_carotid"),
    (BOVINE_CAROTID, "left_carotid"),
    (LEFT_SUBCLAVIAN, "left_subclavian"),
)
COELIAC: Branch = (14.35, 3.6, 0.09, [(0, 18, -5), (3, 32, -6), (30, 42, 0), (60, 40, 8)])
MESENTERIC: Branch = (14.7, 3.5, 0.08, [(0, 17, -8), (1, 28, -28), (3, 32, -65), (8, 34, -120)])
RIGHT_RENAL: Branch = (15.0, 2.7, 0.05, [(15, 3, -2), (35, -8, -8), (62, -22, -12)])
LEFT_RENAL: Branch = (15.05, 2.7, 0.05, [(-15, -1, -2), (-32, -10, -5), (-55, -24, -8)])
# The coronaries' flow is not taken from the aorta, so that the whole ascending aorta carries one flow.
LEFT_CORONARY: Branch = (4.65, 2.1, 0.0, [(-18, -7, 7), (-34, -2, 6), (-55, 18, -5)])
RIGHT_CORONARY: Branch = (4.6, 1.9, 0.0, [(4, 20, 0), (18, 32, -10), (30, 34, -40)])
ALWAYS = (COELIAC, MESENTERIC, RIGHT_RENAL, LEFT_RENAL, LEFT_CORONARY, RIGHT_CORONARY)


@dataclass(frozen=True, eq=False)
class Body:
    size: float  # 1 for an average adult
    linear: Floats  # [3, 3] build and posture
    origin: Floats
    wave_numbers: Floats  # [w, 3] rad/mm of a smooth warp
    wave_phases: Floats
    wave_shifts: Floats  # [w, 3] mm

    def place(self, points: ArrayLike) -> Floats:
        """RAS points [..., 3] of points in the average adult."""
        standard = np.asarray(points, float)
        warp = np.sin(standard @ self.wave_numbers.T + self.wave_phases) @ self.wave_shifts
        return (standard + warp) @ self.linear.T + self.origin


def draw_body(chance: Chance) -> Body:
    child, adult = chance.between(0.5, 0.85), chance.between(0.85, 1.2, 1.0)
    size = child if chance.happens(0.12) else adult
    build = np.diag(size * np.exp(chance.scatter([0.08, 0.1, 0.08])))
    posture = Rotation.from_rotvec(chance.scatter([5, 4, 8]), degrees=True).as_matrix()
    return Body(
        size=size,
        linear=posture @ build,
        origin=chance.scatter(30),
        wave_numbers=chance.generator.normal(0, 1 / 70, (WARP_WAVES, 3)),
        wave_phases=chance.generator.uniform(0, 2 * np.pi, WARP_WAVES),
        wave_shifts=chance.scatter(3, (WARP_WAVES, 3)),
    )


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


@dataclass(frozen=True, eq=False)
class Aorta:
    tube: Tube
    right_arch: bool
    findings: tuple[str, ...]
    pouches: tuple[Pouch, ...] = ()  # sacs and ulcers, which are lumen
    thrombus: Pouch | None = None  # fills what the lumen leaves of it
    coarctation_mm: float | None = None  # the station past which blood recirculates

    def station(self, knot: float) -> float:
        """Of a knot, or of a place between two."""
        return float(np.interp(knot, np.arange(len(self.tube.knots)), self.tube.knots))

    def point(self, knot: float) -> Floats:
        return self.tube.points[self.tube.row(self.station(knot))]

    def diameters_mm(self) -> Floats:
        """The longest chord of the lumen, per station."""
        tube, directions = self.tube, np.exp(2j * np.pi * np.arange(36) / 36).astype(np.complex64)
        rows = np.arange(len(tube.stations))[:, None]
        outlines = [tube.radius[:, None] * (1 + tube.bulge(rows, directions[None])) * directions]
        for pouch in self.pouches:
            square = 1 - ((tube.stations[:, None] - pouch.station_mm) / pouch.half_length_mm) ** 2
            radius = pouch.radius_mm * np.sqrt(np.maximum(square, 0))
            joined = (square > 0) & (abs(pouch.centre) - radius < tube.radius[:, None])
            outlines.append(joined * (pouch.centre + radius * directions))
        outline = np.hstack(outlines).astype(np.complex64)
        return np.abs(outline[:, :, None] - outline[:, None, :]).max((1, 2))


def draw_aorta(chance: Chance, body: Body, parameters: SimulationParameters) -> Aorta:
    dilated = chance.happens(0.35) or parameters.protocol in ("paper", "demo") or bool(parameters.bicuspid)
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
    tube, lesions = _with_common_lesions(chance, tube, body.size, parameters)
    cusps = 2 if parameters.bicuspid else 3
    tube, root_aneurysm = _with_sinuses(chance, _out_of_round(chance, tube, body.size), cusps)
    present = {
        "ascending aneurysm": diameter_mm > 39 * body.size,
        "root aneurysm": root_aneurysm,
        "right arch": right_arch,
        "tortuosity": tortuous,
        "bicuspid valve": parameters.bicuspid,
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


def _with_common_lesions(
    chance: Chance, tube: Tube, size: float, parameters: SimulationParameters
) -> tuple[Tube, list[str]]:
    """Those that any patient may have. Where the parameters decide, the draws are made and not used."""
    radius, found = tube.radius.copy(), []
    if chance.happens(0.1):
        isthmus = tube.knots[Knot.ISTHMUS] + chance.between(-10, 10) * size
        narrowed = 1 - chance.between(0.25, 0.55) * bump(tube.stations, isthmus, chance.between(7, 16) * size)
        dilated = 1 + chance.between(0, 0.35) * bump(tube.stations, isthmus + 35 * size, 22 * size)
        if parameters.coarctation is None:
            radius *= narrowed
            radius *= dilated
            found.append("coarctation")
    if chance.happens(0.12):
        centre = chance.between(tube.knots[Knot.DESCENDING], tube.knots[Knot.INFRARENAL])
        dilated = 1 + chance.between(0.3, 0.9) * bump(tube.stations, centre, chance.between(18, 45) * size)
        if parameters.descending_aneurysm is None:
            radius *= dilated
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


def _with_sinuses(chance: Chance, tube: Tube, cusps: int) -> tuple[Tube, bool]:
    assert tube.lobes is not None
    aneurysm = chance.happens(0.12)
    large, usual = chance.between(0.5, 0.9), chance.between(0.08, 0.42, 0.28)
    height = tube.knots[Knot.JUNCTION] * chance.between(0.9, 1.2) * (1.35 if aneurysm else 1)
    profile = smoothed(np.sin(np.pi * np.clip(tube.stations / height, 0, 1) ** 0.85), 1.5)
    lobes = tube.lobes.copy()
    lobes[cusps - 1] += chance.between(0.03, 0.14) * chance.turn() * profile
    lobes[1] += chance.between(0, 0.08, 0.02) * chance.turn() * profile
    radius = tube.radius + tube.radius[tube.row(0.0)] * (large if aneurysm else usual) * profile
    return replace(tube, radius=radius.astype(np.float32), lobes=lobes), aneurysm


def draw_branches(chance: Chance, body: Body, aorta: Aorta) -> list[Vessel]:
    arch = chance.pick(ARCHES, (0.68, 0.2, 0.07, 0.05))
    calibre, demand = chance.ratio(0.8, 1.3), chance.ratio(0.8, 1.25)
    vessels = []
    for branch in (*arch, *ALWAYS):
        knot, radius, share, course = branch
        label = next((LABELS[name] for each, name in NAMED if each is branch), 0)
        in_arch = Knot.ARCH_START < knot < Knot.DESCENDING
        origin = knot + float(chance.scatter(0.1, 1)[0])
        steps = np.array(course) * [-1 if in_arch and aorta.right_arch else 1, 1, 1]
        steps = steps + chance.scatter(3, steps.shape).cumsum(0)
        controls = aorta.point(origin) + np.vstack([np.zeros(3), steps]) @ body.linear.T
        # A branch flares where it leaves.
        taper = np.r_[chance.between(1.2, 1.8), 1.05, np.linspace(0.95, 0.8, len(steps) - 1)]
        tube = Tube.through(controls, taper * radius * body.size * calibre * chance.ratio(0.87, 1.15))
        vessels.append(Vessel(tube, "aortic", share * demand, origin_mm=aorta.station(origin), label=label))
    return vessels
