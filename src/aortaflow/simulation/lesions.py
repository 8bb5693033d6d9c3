"""Lesions that a simulated patient has on request, and their growth by a later visit.

They have a random stream of their own, so asking for one leaves the rest of the patient as it was.
"""

from dataclasses import dataclass, replace

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.simulation.aorta import Aorta, Knot, bump
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.tube import Pouch

# How often `lesions` draws each. They are far commoner here than in any clinic.
ODDS = {
    "bicuspid": 0.2,
    "coarctation": 0.15,
    "sac": 0.3,
    "ulcer": 0.12,
    "descending_aneurysm": 0.22,
    "thrombus": 0.15,
    "enhancing_kidneys": 0.3,
    "sternal_wires": 0.15,
}
DIM_ODDS, MOST_DIM = 0.45, 0.45
GROWTH_HALF_LENGTH_MM = 30.0


@dataclass(frozen=True)
class Dimming:
    """The pulses saturate blood that stays in the slab."""

    loss: float  # of the signal of still blood
    half_mm_s: float  # blood whose systolic speed is this loses half as much
    steepness: float

    def signal(self, speed_mm_s: Floats) -> Floats:
        return 1 - self.loss / (1 + (speed_mm_s / self.half_mm_s) ** self.steepness)


def with_drawn_lesions(chance: Chance, parameters: SimulationParameters) -> SimulationParameters:
    """If `lesions` is on, a random answer for each lesion that the parameters leave open."""
    if not parameters.lesions:
        return parameters
    random, asked = chance.generator, parameters.by_name()
    drawn = {name: given(asked[name], bool(random.random() < odds)) for name, odds in ODDS.items()}
    loss = random.uniform(0.1, MOST_DIM) * (random.random() < DIM_ODDS)
    return SimulationParameters.picked_from(
        asked | drawn | {"slow_blood_loss": given(asked["slow_blood_loss"], loss)}
    )


def draw_dimming(chance: Chance, parameters: SimulationParameters) -> Dimming | None:
    if not parameters.slow_blood_loss:
        return None
    return Dimming(parameters.slow_blood_loss, chance.ratio(80, 350), chance.between(2, 8))


def with_lesions(chance: Chance, aorta: Aorta, size: float, parameters: SimulationParameters) -> Aorta:
    for wanted, add in (
        (parameters.coarctation, _coarctation),
        (parameters.descending_aneurysm, _descending_aneurysm),
        (parameters.sac, _sac),
        (parameters.ulcer, _ulcer),
        (parameters.thrombus, _thrombus),
    ):
        own = chance.fork()
        aorta = add(own, aorta, size) if wanted else aorta
    return aorta


def _scaled(aorta: Aorta, factor: Floats, finding: str) -> Aorta:
    tube = replace(aorta.tube, radius=(aorta.tube.radius * factor).astype(np.float32))
    return replace(aorta, tube=tube, findings=(*aorta.findings, finding))


def _coarctation(chance: Chance, aorta: Aorta, size: float) -> Aorta:
    """A shelf at the isthmus, and the dilatation past it in which blood recirculates."""
    stations = aorta.tube.stations
    isthmus = aorta.station(Knot.ISTHMUS) + chance.between(-5, 12) * size
    narrowed = 1 - chance.between(0.3, 0.55) * bump(stations, isthmus, chance.between(6, 13) * size)
    dilated = 1 + chance.between(0.1, 0.5) * bump(stations, isthmus + 35 * size, 24 * size)
    return replace(_scaled(aorta, narrowed * dilated, "coarctation"), coarctation_mm=isthmus)


def _descending_aneurysm(chance: Chance, aorta: Aorta, size: float) -> Aorta:
    tube, centre = aorta.tube, aorta.station(chance.between(11.2, 13.2))
    gain = max(chance.between(19, 30) * size / float(tube.radius[tube.row(centre)]) - 1, 0)
    profile = bump(tube.stations, centre, chance.between(22, 50) * size)
    return _scaled(aorta, 1 + gain * profile, "descending aneurysm")


def _pouch(chance: Chance, aorta: Aorta, knot: float, radius_mm: float, past_wall: float) -> Pouch:
    """Its centre lies `past_wall` of its radii outside the wall, so that more means a narrower neck."""
    tube, station, side = aorta.tube, aorta.station(knot), chance.turn()
    row = tube.row(station)
    # Inside a bend it would meet the arch's other limb.
    side *= -1 if (side * tube.bend[row].conjugate()).real > 0 else 1
    centre = side * (float(tube.radius[row]) + past_wall * radius_mm)
    swirl = chance.between(0, 120) if chance.happens(0.7) else 0.0
    return Pouch(station, centre, radius_mm, radius_mm * chance.between(0.9, 1.5), swirl)


def _sac(chance: Chance, aorta: Aorta, size: float) -> Aorta:
    descending, ascending = chance.between(9.7, 13.2), chance.between(5.9, 6.6)
    knot = ascending if chance.happens(0.15) else descending
    sac = _pouch(chance, aorta, knot, chance.between(11, 23) * size, chance.between(-0.3, 0.7))
    return replace(aorta, pouches=(*aorta.pouches, sac), findings=(*aorta.findings, "sac"))


def _ulcer(chance: Chance, aorta: Aorta, size: float) -> Aorta:
    knot = chance.between(9.7, 13.4)
    ulcer = _pouch(chance, aorta, knot, chance.between(5, 9) * size, chance.between(-0.1, 0.6))
    return replace(aorta, pouches=(*aorta.pouches, ulcer), findings=(*aorta.findings, "penetrating ulcer"))


def _thrombus(chance: Chance, aorta: Aorta, size: float) -> Aorta:
    """A crescent beside the widest descending lumen, which may itself be of normal width."""
    tube = aorta.tube
    descending = (tube.stations > aorta.station(11.2)) & (tube.stations < aorta.station(13.4))
    row = int((tube.radius * descending).argmax())
    thickness, around = chance.between(7, 20) * size, chance.between(0, 0.3)
    clot = Pouch(
        station_mm=float(tube.stations[row]),
        centre=chance.turn() * thickness * (1 - around) / 2,
        radius_mm=float(tube.radius[row]) + thickness * (1 + around) / 2,
        half_length_mm=chance.between(40, 70) * size,
    )
    return replace(aorta, thrombus=clot, findings=(*aorta.findings, "mural thrombus"))


def grown(aorta: Aorta, growth_mm: float) -> Aorta:
    """Wider by so much at its first sac or ulcer, or else at its widest place past the root."""
    tube = aorta.tube
    if aorta.pouches:
        first, *others = aorta.pouches
        # Its far side moves out by the whole growth, and its near side stays.
        larger = replace(
            first,
            centre=first.centre * (1 + growth_mm / 2 / abs(first.centre)),
            radius_mm=first.radius_mm + growth_mm / 2,
            half_length_mm=first.half_length_mm + growth_mm / 2,
        )
        return replace(aorta, pouches=(larger, *others))
    diameters = aorta.diameters_mm()
    past_root = (tube.stations > aorta.station(5.7)) & (tube.stations < aorta.station(13.4))
    row = int((diameters * past_root).argmax())
    profile = bump(tube.stations, float(tube.stations[row]), GROWTH_HALF_LENGTH_MM)
    radius = tube.radius * (1 + growth_mm / diameters * profile)
    return replace(aorta, tube=replace(tube, radius=radius.astype(np.float32)))
