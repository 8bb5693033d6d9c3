"""Solved flows through the simulator's scanner: python -m aortaflow.simulation.cfd.exams SEED..."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click
import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.simulation.cfd.cases import LAST_KNOT
from aortaflow.simulation.cfd.solution import Solution
from aortaflow.simulation.chance import Chance
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.scanner import draw_protocol
from aortaflow.simulation.simulate import Simulated, scan, write_simulated

# The image ends this far before the solution does.
SPARE_MM = 30.0
RIGID_M_S = 1e6
# The simulator's own flow gave these, and the solution has others.
NOT_SOLVED = ("pulse_wave_velocity_m_s", "descending_net_flow_ml")


@dataclass(frozen=True, eq=False)
class SolvedExam:
    simulated: Simulated
    answers: dict[str, Floats]
    clean_velocity: Floats  # [t, k, j, i, RAS]: the mean of each voxel's blood in the aorta, and 0 outside


def scan_solution(solution: Solution, seed: int, parameters: SimulationParameters) -> SolvedExam:
    chance, case = Chance(np.random.default_rng([seed, 2]), 1.0), solution.case
    aorta = case.patient.aorta
    patient = replace(
        case.patient,
        beat=replace(case.patient.beat, pulse_wave_velocity_m_s=RIGID_M_S),
        flow=replace(case.patient.flow, peak_mm_s=solution.peak_mm_s),
    )
    knots = np.minimum(aorta.tube.knots, aorta.station(LAST_KNOT) - SPARE_MM)
    imaged = replace(patient, aorta=replace(aorta, tube=replace(aorta.tube, knots=knots)))
    protocol = replace(draw_protocol(chance.fork(), imaged, parameters), sharp=True)
    times = protocol.times_ms

    volumes = solution.volumes_in_voxels(protocol.grid)
    blood = volumes.sum(axis=1)
    clean = np.stack(
        [
            volumes @ frame / np.maximum(blood, 1e-9)[:, None]
            for frame in solution.in_frames(solution.velocity, times)
        ],
        dtype=np.float32,
    )

    def solved(voxels: Integers, modelled: Floats, time_ms: float) -> Floats:
        # A voxel that holds no cell is in the ventricle, or else a sliver at the wall.
        points = protocol.grid.to_ras(
            np.stack(np.unravel_index(voxels[blood[voxels] == 0], protocol.grid.shape), 1)
        )
        station = aorta.tube.coordinates(points)[0]
        velocity = clean[np.abs(times - time_ms).argmin(), voxels]
        beyond = (station < 0) | (station > aorta.station(LAST_KNOT) - 5)
        velocity[blood[voxels] == 0] = modelled[blood[voxels] == 0] * beyond[:, None]
        return velocity

    simulated, answers = scan(chance, patient, protocol, parameters, solved=solved), solution.answers(times)
    facts = {name: value for name, value in simulated.facts.items() if name not in NOT_SOLVED} | {
        "design": asdict(case.design),
        "viscosity_cp": round(case.viscosity_cp, 3),
        "kinetic_energy_mj": answers["kinetic_energy_mj"].round(2).tolist(),
    }
    return SolvedExam(replace(simulated, facts=facts), answers, clean.reshape(simulated.exam.velocity.shape))


def usual_scan(solution: Solution, seed: int) -> SimulationParameters:
    """A clinic's scan: 2 to 2.8 mm, and 18 to 30 frames."""
    chance = Chance(np.random.default_rng([seed, 3]), 1.0)
    return SimulationParameters(
        frames=round(chance.between(17.5, 30.5)),
        spacing_mm=round(chance.between(2.0, 2.8), 1),
        coverage="oblique",
        snr=chance.ratio(12, 40),
        venc_cm_s=max(round(solution.peak_mm_s / 10 * chance.between(0.95, 1.4), -1), 120),
    )


@click.command()
@click.argument("seeds", nargs=-1, type=click.IntRange(0), required=True)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
def main(seeds: tuple[int, ...], out: Path) -> None:
    """Solve each seed's case, which takes minutes, and write a scan of it with its known answers."""
    for seed in seeds:
        solution, folder = Solution.of(seed, out / "solutions"), out / f"case-{seed:02}"
        solved = scan_solution(solution, seed, usual_scan(solution, seed))
        write_simulated(folder, solved.simulated)
        np.savez(folder / "cfd.npz", allow_pickle=False, **solved.answers)
        np.save(folder / "clean_velocity.npy", solved.clean_velocity)
        click.echo(folder)


if __name__ == "__main__":
    main()
