"""The default WSS against solved flows that its gains were not fitted to, from our own contour.

python Testing/benchmarks/cfd.py [--work build/cfd] [SEED...]

A case that is not in the folder is solved first, which needs OpenFOAM and about three minutes.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import aortaflow as af
from aortaflow.simulation.cfd.exams import scan_solution, usual_scan
from aortaflow.simulation.cfd.solution import Solution
from support.shared import SHARED, exam_path, facts
from support.true_shear import agreement, ranges_that_hold

UNSEEN, SCANS = range(13, 18), 3


def exams(seeds, work):
    if SHARED.exists():
        known, path = facts("cfd-jet"), exam_path("cfd-jet")
        yield "cfd-jet", af.read_exam(path, rr_ms=known["rr_ms"]), np.load(path.parent / "cfd.npz"), known
    for seed in seeds:
        solution = Solution.of(seed, work / "solutions")
        kinds = [name for name, present in vars(solution.case.design).items() if present]
        for scan in range(seed, seed + 100 * SCANS, 100):
            solved = scan_solution(solution, scan, usual_scan(solution, scan))
            yield f"{seed} {', '.join(kinds)}", solved.simulated.exam, solved.answers, solved.simulated.facts


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", nargs="*", type=int, default=UNSEEN)
    parser.add_argument("--work", type=Path, default="build/cfd")
    options, held = parser.parse_args(), defaultdict(list)
    print(f"{'':28} true Pa; bias, RMS error and correlation; the same by the parabola")
    for name, exam, answers, known in exams(options.seeds, options.work):
        analysis = af.analyse(exam, viscosity_cp=known.get("viscosity_cp", 3.2)).analysis
        both = [
            agreement(analysis, answers, known["systolic_frame"], parabola=each) for each in (False, True)
        ]
        scores = (f"{each.bias:+5.0%} {each.rms:.2f} {each.correlation:.2f}" for each in both)
        print(f"{name:28} {both[0].true_mean_pa:5.1f}", *scores, sep="  ", flush=True)
        for kind in ("regions", "subregions"):
            for statistic, results in ranges_that_hold(analysis, answers, getattr(analysis, kind)).items():
                held[kind, statistic] += results
    for (kind, statistic), results in held.items():
        print(f"{kind:10} {statistic:7}: {np.mean(results):.0%} of {len(results)} ranges hold the truth")


if __name__ == "__main__":
    main()
