"""Pressure, energy and pathlines against CFD and an analytic helix, from the product's own contour.

python Testing/benchmarks/workup.py [--method level-set] [--solutions FOLDER SEED...]

Without seeds, it scores `cfd-jet` of the validation data. A seed is a case of `aortaflow.simulation.cfd`,
which is solved first if the folder lacks it. Seeds 0 to 7 chose the design.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import aortaflow as af
from aortaflow.haemodynamics.blood import DENSITY_KG_M3, Blood
from aortaflow.haemodynamics.energy import densities
from aortaflow.haemodynamics.lumen import find_lumen
from aortaflow.haemodynamics.pathlines import seeds_in_lumen, trace_pathlines
from aortaflow.simulation.cfd.exams import scan_solution, usual_scan
from aortaflow.simulation.cfd.solution import Solution
from support.fields import Helix, blood_of
from support.shared import SHARED, exam_path, facts

END_MM, ACROSS_MM = 15.0, 40.0


def pressure_errors(analysis, answers, span_mm):
    """The RMS error without each frame's mean, the true peak drop over a span, and the error in that."""
    line, distance, truth = analysis.anatomy.centreline, answers["distance_mm"], answers["pressure_mmhg"]
    stations = line.station_of(answers["centreline_ras_mm"])
    found = np.array(
        [np.interp(stations, line.distance_mm, row) for row in analysis.workup.pressure.sections_mmhg]
    )
    kept = (
        (distance > END_MM)
        & (distance < distance[-1] - END_MM)
        & (stations > 0)
        & (stations < line.length_mm)
    )
    errors = (found - truth)[:, kept & np.isfinite(found[0])]
    first, second = (np.abs(distance - each).argmin() for each in span_mm)
    ours, theirs = ((each[:, first] - each[:, second]).max() for each in (found, truth))
    rms = np.sqrt(errors.var(axis=1).mean())
    return f"pressure RMS {rms:.2f} mmHg; peak drop {theirs:.1f}, off by {ours - theirs:+.1f}"


def energy_error(analysis, true_mj):
    return f"peak kinetic energy {analysis.regions['whole'].kinetic_energy_peak_mj / max(true_mj) - 1:+.1%}"


def plain_loss_mw(exam, mask, analysis):
    """Summed over the frames, by centred differences in the mask, with nothing taken off or weighted."""
    blood = Blood(find_lumen(exam, mask, 0, "mask"), analysis.cycle, analysis.anatomy.centreline)
    strain = densities(blood, np.ascontiguousarray(blood.lumen.velocity.T / 1000))[1]
    return analysis.parameters.viscosity_cp * strain[blood.lumen.inside].sum() * exam.grid.voxel_ml / 1e6


def shared(method):
    analysis = af.analyse(exam_path("cfd-jet"), rr_ms=850, method=method, estimator="parabola").analysis
    pressure = pressure_errors(analysis, np.load(SHARED / "exams" / "cfd-jet" / "cfd.npz"), (130, 210))
    print(f"cfd-jet: {pressure}; {energy_error(analysis, facts('cfd-jet')['kinetic_energy_mj'])}")


def solved(seed, folder, method):
    solution = Solution.of(seed, folder)
    scan = usual_scan(solution, seed)
    noisy, quiet = (
        scan_solution(solution, seed, each)
        for each in (scan, replace(scan, snr=10_000, phase_offset=False, wraps=False))
    )
    exam, truth, answers = (
        noisy.simulated.exam,
        replace(noisy.simulated.truth, every_frame=None),
        noisy.answers,
    )
    prepared, case = af.prepare(exam), solution.case
    analysis = af.analyse(
        prepared, method=method, estimator="parabola", viscosity_cp=case.viscosity_cp
    ).analysis
    middle_mm = 170.0
    if case.design.coarctation and "narrowest" in analysis.planes:
        nearest = np.linalg.norm(
            answers["centreline_ras_mm"] - analysis.planes["narrowest"].centre, axis=1
        ).argmin()
        middle_mm = answers["distance_mm"][nearest]
    # The solution runs on past the image.
    cells = np.isfinite(case.mesh.stations) & exam.grid.contains(case.mesh.centres)
    squares = (solution.in_frames(solution.velocity[:, cells], exam.times_ms) ** 2).sum(axis=-1)
    loss = analysis.workup.energy["whole"].viscous_loss_mw.sum()
    free, box, raw = (
        plain_loss_mw(each, truth, analysis)
        for each in (quiet.simulated.exam, replace(exam, velocity=noisy.clean_velocity), prepared.exam)
    )
    print(
        f"case {seed} ({', '.join(name for name, has in vars(case.design).items() if has)}; "
        f"{scan.spacing_mm} mm, {scan.frames} frames, noise {prepared.noise_mm_s / 10:.0f} cm/s): "
        f"{pressure_errors(analysis, answers, (middle_mm - ACROSS_MM, middle_mm + ACROSS_MM))}; "
        f"{energy_error(analysis, DENSITY_KG_M3 / 2e12 * squares @ case.mesh.volumes[cells])}; "
        f"loss {loss / free - 1:+.0%} of a scan without noise ({raw / free - 1:+.0%} uncorrected), "
        f"{loss / box - 1:+.0%} of the voxels' means",
        flush=True,
    )


def helix():
    flow = Helix(length_mm=60, radius_mm=14, advance_mm_s=25, waveform=(0, 1, 4, 3, 1, 0, 0.2, 0.3, 0.3, 0.2))
    blood = blood_of(flow, background=0.05)
    seeds = seeds_in_lumen(blood, 2000)
    lines = trace_pathlines(blood, seeds)
    exact = Rotation.from_rotvec(flow.direction * 20 * 0.85).apply(seeds) + flow.direction * 25 * 0.85
    errors = np.linalg.norm(lines.points[lines.offsets[1:] - 1] - exact, axis=1) / 2
    for depth_mm in (0, 3):
        found = errors[(exact @ flow.direction < 27) & (flow.depth(seeds) > depth_mm)]
        spread = f"median {np.median(found):.3f} voxel, largest {found.max():.2f}"
        print(f"helix, over {depth_mm} mm from the wall: {spread}, {np.mean(found < 0.5):.0%} within half")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", nargs="*", type=int)
    parser.add_argument("--solutions", type=Path, default=Path("build/solutions"))
    parser.add_argument("--method", default="unet")
    options = parser.parse_args()
    for seed in options.seeds:
        solved(seed, options.solutions, options.method)
    if not options.seeds:
        shared(options.method)
        helix()
