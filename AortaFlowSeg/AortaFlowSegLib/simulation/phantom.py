"""A patient on an exam's grid: the signal and velocity that a scanner would meet at any moment."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Floats, Integers
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.simulation.chance import Chance
from AortaFlowSegLib.simulation.contrast import draw_contrast
from AortaFlowSegLib.simulation.lumen import Lumen
from AortaFlowSegLib.simulation.neighbours import draw_mitral_inflow, draw_neighbours
from AortaFlowSegLib.simulation.organs import paint_organs
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.patient import Patient
from AortaFlowSegLib.simulation.surroundings import Surroundings

# At this speed blood has gained half of its inflow enhancement.
INFLOW_MM_S = 300.0


@dataclass(frozen=True, eq=False)
class Spins:
    tissue: Floats  # flat image of what is at rest
    blood: Floats  # signal in each of the phantom's `voxels`
    velocity: Floats  # [voxels, RAS]
    aorta: Integers  # flat indices of the voxels whose centre is in the aorta


class Phantom:
    def __init__(
        self,
        chance: Chance,
        patient: Patient,
        grid: Grid,
        systole_ms: float,
        parameters: SimulationParameters,
    ) -> None:
        body, aorta = patient.body, patient.aorta
        self.contrast = draw_contrast(chance.fork(), parameters)
        self.organs, self.in_body = paint_organs(chance.fork(), grid, body, aorta, self.contrast)
        self._around = Surroundings(grid, self.organs.copy(), self.contrast, patient.beat)
        for group in draw_neighbours(chance.fork(), body, aorta):
            self._around.add(chance, group, chance.between(0.65, 1.2, 0.95))
        openings = self._around.add(chance, [*patient.branches, draw_mitral_inflow(body)], 1.0)
        self._lumen = Lumen(
            chance.fork(),
            grid,
            patient,
            self.contrast,
            systole_ms=systole_ms,
            dephasing=parameters.artefacts,
        )
        sleeve = self._lumen.sleeve.voxels
        self._walled = 1 - openings[sleeve]
        has_blood = self._around.blood > 0
        has_blood[sleeve] = True
        self.voxels = np.flatnonzero(has_blood)
        self._in_sleeve = np.searchsorted(self.voxels, sleeve)
        mottling = chance.between(0, 0.08, 0.02) * chance.field(grid, chance.between(6, 25))
        self._blood_texture = np.exp(mottling.reshape(-1)[self.voxels])

    def at(self, time_ms: float) -> Spins:
        moment, sleeve, near = self._lumen.at(time_ms), self._lumen.sleeve.voxels, self._in_sleeve
        tissue, blood = self._around.tissue.copy(), self._around.blood[self.voxels]
        velocity = self._around.velocity(self.voxels, time_ms)
        # The wall replaces whatever it covers, except where a branch or the mitral valve opens through it.
        wall = (moment.enclosed - moment.filled) * self._walled
        remaining = 1 - moment.filled - wall
        tissue[sleeve] = tissue[sleeve] * remaining + wall * moment.wall
        other, own = blood[near] * remaining, moment.filled * moment.signal
        blood[near] = other + own
        mine = own / np.maximum(other + own, 1e-6)
        theirs = np.where(moment.in_ventricle & (self._walled < 1), 1, 1 - mine)
        velocity[near] = velocity[near] * theirs[:, None] + moment.velocity * mine[:, None]
        speed = np.sqrt(np.einsum("mi,mi->m", velocity, velocity))
        inflow = 1 + self.contrast.inflow * (speed / (speed + INFLOW_MM_S) - 0.3)
        return Spins(tissue, blood * inflow * self._blood_texture, velocity, sleeve[moment.inside])
