"""The patients of the CFD cohort: shape, valve, branches and beat, and their solved flow."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.geometry import dots
from aortaflow.simulation.aorta import Knot, bump
from aortaflow.simulation.cfd.mesh import Mesh, swept_mesh
from aortaflow.simulation.cfd.openfoam import Drive, Stretch, solve
from aortaflow.simulation.chance import Chance
from aortaflow.simulation.flow import draw_haemodynamics
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.patient import Patient, draw_patient
from aortaflow.simulation.tube import Tube

SNAPSHOTS = 80  # in the beat
LAST_KNOT = 14.5
# Swept sections cross each other where the wall reaches the centre of a bend.
TIGHTEST_BEND = 0.8
FASTEST_MM_S = 4200.0
# The fastest blood moves this far in a time step: a little more than a cell.
TRAVEL_MM = 2.2
LONGEST_STEPS_MS = (2.0, 5.0)  # in systole and in diastole


@dataclass(frozen=True)
class Design:
    aneurysm: bool
    jet: bool
    coarctation: bool
    branches: bool


# Consecutive cases take these in turn, so that even a small cohort has each kind.
DESIGNS = tuple(
    Design(*map(bool, row))
    for row in (
        (1, 1, 0, 0),
        (0, 0, 0, 0),
        (0, 1, 1, 0),
        (1, 0, 0, 1),
        (1, 1, 1, 0),
        (0, 0, 0, 1),
        (0, 1, 0, 1),
        (0, 0, 1, 0),
    )
)


@dataclass(frozen=True)
class Valve:
    """An elliptic orifice. Directions across the root are complex numbers."""

    area_mm2: float
    elongation: float
    long_axis: complex
    centre_mm: complex
    tilt: complex  # the jet's speed across the root over its speed along it


@dataclass(frozen=True, eq=False)
class Case:
    design: Design
    patient: Patient
    valve: Valve
    viscosity_cp: float

    @cached_property
    def mesh(self) -> Mesh:
        tube, end = self.patient.aorta.tube, self.patient.aorta.station(LAST_KNOT)
        # Short cells where the flow separates, and longer ones down the descending aorta.
        coarsening = np.interp(
            tube.stations, [*tube.knots[[Knot.ASCENDING, Knot.DESCENDING]], end], [1, 1.2, 2]
        )
        cells = np.cumsum(np.gradient(tube.stations) / (1.6 * self.patient.body.size * coarsening))
        first, last = np.interp([0, end], tube.stations, cells)
        stations = np.interp(np.arange(first, last), cells, tube.stations)
        return swept_mesh(tube, stations, [branch.tube for branch in self.patient.branches])

    @property
    def times_ms(self) -> Floats:
        """Of the snapshots, with both ends of the beat."""
        return np.linspace(0, self.patient.beat.rr_ms, SNAPSHOTS + 1)

    @property
    def fastest_mm_s(self) -> float:
        patient, tube = self.patient, self.patient.aorta.tube
        rows = slice(*tube.row(np.array([0, patient.aorta.station(LAST_KNOT)])))
        narrowest = np.min(np.pi * tube.radius[rows] ** 2 / patient.flow.share[rows])
        return patient.beat.peak_flow / min(float(narrowest), self.valve.area_mm2)


def draw_case(seed: int) -> Case:
    design, chance = DESIGNS[seed % len(DESIGNS)], Chance(np.random.default_rng([seed, 1]), 1.0)
    while True:
        case = _candidate(chance.fork(), design)
        aorta, tube = case.patient.aorta, case.patient.aorta.tube
        rows = slice(*tube.row(np.array([0, aorta.station(LAST_KNOT)])))
        suits = ("ascending aneurysm" in aorta.findings, "coarctation" in aorta.findings)
        if (
            suits == (design.aneurysm, design.coarctation)
            and np.max((tube.radius * np.abs(tube.bend))[rows]) < TIGHTEST_BEND
            and case.fastest_mm_s < FASTEST_MM_S
        ):
            return case


def _candidate(chance: Chance, design: Design) -> Case:
    jet_cm_s = chance.ratio(190, 380) if design.jet else chance.between(85, 150)
    parameters = SimulationParameters(wall_motion=False, jet_cm_s=jet_cm_s)
    patient = draw_patient(chance.fork(), parameters)
    # Blood that leaves through a fixed profile makes the solver unstable there, so the valve never leaks.
    flows = patient.beat.flows | {"aortic": np.maximum(patient.beat.flows["aortic"], 0)}
    patient = replace(patient, beat=replace(patient.beat, flows=flows))
    aorta, tube = patient.aorta, patient.aorta.tube
    arch = aorta.station(Knot.ASCENDING), aorta.station(Knot.DESCENDING)
    branches = [each for each in patient.branches if design.branches and arch[0] < each.origin_mm < arch[1]]
    flow = draw_haemodynamics(chance.fork(), aorta, branches, patient.beat, parameters)
    annulus = float(tube.radius[tube.row(0.0)])
    area = min(patient.beat.peak_flow / (10 * jet_cm_s), 0.95 * np.pi * annulus**2)
    room = annulus - np.sqrt(area / np.pi)
    valve = Valve(
        area_mm2=area,
        elongation=1 + chance.between(0, 0.5) * room / annulus,
        long_axis=chance.turn(),
        centre_mm=chance.between(0, 0.7) * room * chance.turn(),
        tilt=(chance.between(0.1, 0.55) if design.jet else chance.between(0, 0.15)) * chance.turn(),
    )
    return Case(design, replace(patient, branches=branches, flow=flow), valve, chance.between(2.8, 4.4))


def solve_case(case: Case) -> tuple[Floats, Floats]:
    """Velocity and pressure in each cell at `case.times_ms`: one beat from rest."""
    beat, interval_ms = case.patient.beat, float(case.times_ms[1])
    times = np.linspace(0, beat.rr_ms, 401)
    waveform = beat.at(beat.flows["aortic"], times) / beat.peak_flow
    # Jets outlive the ejection a little.
    systole = int((times[waveform > 0.05].max() + 40) / interval_ms)
    brisk_ms = min(TRAVEL_MM * case.patient.body.size / case.fastest_mm_s * 1000, LONGEST_STEPS_MS[0])
    stretches = [
        Stretch(snapshots, int(np.ceil(interval_ms / step_ms)))
        for snapshots, step_ms in ((systole, brisk_ms), (SNAPSHOTS - systole, LONGEST_STEPS_MS[1]))
    ]
    mesh, peak = case.mesh, beat.peak_flow
    inlet = mesh.faces.corners[mesh.faces.patches["inlet"]]
    jet = _jet(case.patient.aorta.tube, case.valve, mesh.points[inlet].mean(axis=1))
    branches = {
        f"branch{number}": each.share * peak / 1000 for number, each in enumerate(case.patient.branches)
    }
    drive = Drive(jet * peak / -dots(jet, mesh.areas(inlet)).sum(), branches, times, waveform)
    return solve(mesh, drive, case.viscosity_cp, interval_ms, stretches)


def _jet(tube: Tube, valve: Valve, points: Floats) -> Floats:
    row = tube.row(np.zeros(len(points)))
    offset = ((points - tube.points[row]) @ tube.across[row[0]] - valve.centre_mm) / valve.long_axis
    reach = np.hypot(offset.real / valve.elongation, offset.imag * valve.elongation)
    # Flat inside the orifice, with an edge about a cell wide.
    speed = bump(np.maximum(reach - np.sqrt(valve.area_mm2 / np.pi) + 0.9, 0), 0, 1.0)
    return tube.to_ras(row, speed, speed * valve.tilt)
