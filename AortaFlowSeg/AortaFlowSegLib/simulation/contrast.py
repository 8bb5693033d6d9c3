"""How bright each tissue is, relative to aortic blood."""

from dataclasses import dataclass

from AortaFlowSegLib.simulation.chance import Chance, given
from AortaFlowSegLib.simulation.parameters import SimulationParameters


@dataclass(frozen=True, kw_only=True)
class Contrast:
    agent: bool
    muscle: float
    fat: float
    lung: float
    wall: float
    wall_mm: float
    inflow: float  # how much brighter fast blood is than blood at rest, which the pulses saturate
    texture: float  # relative variation within a tissue
    sharpness: float  # how far small structures stand out, such as nodes, folds and bowel


def draw_contrast(chance: Chance, parameters: SimulationParameters) -> Contrast:
    agent = given(parameters.contrast_agent, chance.happens(0.55) or parameters.protocol == "paper")
    enhanced, plain = chance.between(0.15, 0.6, 0.35), chance.between(0.45, 1.05, 0.6)
    muscle = enhanced if agent else plain
    fat = min(muscle * chance.ratio(0.45, 2.2, 1.2), 1.6)
    # Where fat meets water out of phase, the wall looks darker than either.
    wall = chance.pick((0.8 * muscle, fat, 0.35 * muscle, 0.9), (0.45, 0.25, 0.2, 0.1))
    return Contrast(
        agent=agent,
        muscle=muscle,
        fat=fat,
        lung=chance.between(0.02, 0.16) * (0.5 + muscle),
        wall=wall * chance.ratio(0.8, 1.2),
        wall_mm=chance.between(0.4, 2.4, 1.6),
        inflow=chance.between(-0.1, 0.15 if agent else 0.6),
        texture=chance.ratio(0.03, 0.22),
        sharpness=chance.between(0, 1, 0.4),
    )
