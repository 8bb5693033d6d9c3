"""One simulated patient, before any scan."""

from dataclasses import dataclass

from AortaFlowSegLib.simulation.aorta import Aorta, draw_aorta
from AortaFlowSegLib.simulation.body import Body, draw_body
from AortaFlowSegLib.simulation.branches import draw_branches
from AortaFlowSegLib.simulation.chance import Chance, given
from AortaFlowSegLib.simulation.haemodynamics import Haemodynamics, draw_haemodynamics
from AortaFlowSegLib.simulation.heartbeat import Heartbeat, draw_heartbeat
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.vessel import Vessel


@dataclass(frozen=True, eq=False)
class Patient:
    body: Body
    aorta: Aorta
    branches: list[Vessel]
    beat: Heartbeat
    flow: Haemodynamics
    wall_motion: bool


def draw_patient(chance: Chance, parameters: SimulationParameters) -> Patient:
    body = draw_body(chance.fork())
    aorta = draw_aorta(chance.fork(), body, parameters)
    branches = draw_branches(chance.fork(), body, aorta)
    beat = draw_heartbeat(chance.fork(), body.size, parameters)
    flow = draw_haemodynamics(chance.fork(), aorta, branches, beat, parameters)
    return Patient(body, aorta, branches, beat, flow, given(parameters.wall_motion, chance.happens(0.75)))
