"""The CFD set-up against Womersley's solution. It needs OpenFOAM on the path, and about a minute.

python Testing/benchmarks/solver.py
"""

import numpy as np

from aortaflow.simulation.cfd.mesh import swept_mesh
from aortaflow.simulation.cfd.openfoam import Drive, Stretch, solve
from aortaflow.simulation.cfd.solution import wall_shear_pa
from aortaflow.simulation.tube import Tube
from aortaflow.simulation.womersley import Womersley

RADIUS_MM, LENGTH_MM, RR_MS, VISCOSITY_CP, SNAPSHOTS, BEATS = 12.0, 240.0, 800.0, 3.2, 40, 2


def main():
    # Without a mean flow, no blood from the inlet reaches the middle.
    exact = Womersley(RADIUS_MM, RR_MS, VISCOSITY_CP, np.array([0, -150j, -100j, -50j]))
    tube = Tube.through(np.array([(0, 0, 0), (0, 0, LENGTH_MM + 1.0)]), np.full(2, RADIUS_MM))
    mesh = swept_mesh(tube, np.arange(0, LENGTH_MM + 1, 12))
    times = np.linspace(0, BEATS * RR_MS, 801)
    inlet = np.tile([0, 0, 1.0], (len(mesh.openings["inlet"]), 1))
    drive = Drive(inlet, {}, times, exact.at(exact.mean_mm_s, times))
    velocity, _ = solve(mesh, drive, VISCOSITY_CP, RR_MS / SNAPSHOTS, [Stretch(BEATS * SNAPSHOTS, 10)])
    stations = mesh.stations[mesh.faces.owner[mesh.faces.patches["wall"]]]
    middle = np.abs(stations - LENGTH_MM / 2) < 12
    found = wall_shear_pa(mesh, velocity[-SNAPSHOTS - 1 : -1], VISCOSITY_CP)[:, middle, 2].mean(axis=1)
    expected = exact.shear_pa(np.arange(SNAPSHOTS) * RR_MS / SNAPSHOTS)
    print(f"Peak WSS {found.max():.3f} Pa against {expected.max():.3f}")
    print(f"Largest error over the beat: {np.abs(found - expected).max() / expected.max():.1%} of the peak")


if __name__ == "__main__":
    main()
