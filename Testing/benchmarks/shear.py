"""Accuracy and speed of the estimators of wall shear stress on analytic flows. `cfd.py` has solved ones.

python Testing/benchmarks/shear.py [tubes shapes filters unblurred speed]
"""

import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))


from aortaflow.anatomy.regions import find_anatomy
from aortaflow.anatomy.wall_surface import build_wall
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.wss.estimate import wall_shear
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.phantoms import Tube, acquire, centred_grid, filtered, power_law, voxel_centres, womersley
from support.shear import GRID, scan, score
from support.vessels import Accompanied, Bend, HotSpot, Jet, Stenosis

ESTIMATORS = ("boundary-layer", "fit", "parabola")
BEAT = (1, 0.7, 0.2, -0.1, 0, 0, 0, 0, 0.1, 0.5)
SEED = 100  # other noise than the tests'


def summary(result):
    highest = result.found.max() / result.exact.max()
    return f"RMS {result.rms:4.0%}  bias {result.bias:+4.0%}  max/true {highest:.2f}"


def tubes():
    print("Oblique tubes; then the change of the mean with the mask half a voxel in and out")
    for seed, radius in enumerate((10, 15), SEED):
        profiles = {
            "parabolic": power_law(),
            "fourth power": power_law(power=4),
            "Womersley": womersley(radius),
        }
        for name, profile in profiles.items():
            tube = Tube(radius_mm=radius, profile=profile)
            exam = scan(tube, seed=seed)
            for estimator, shift in (
                ("boundary-layer", True),
                ("fit", True),
                ("fit", False),
                ("parabola", False),
            ):
                exact, *off = (
                    score(tube, exam, grow_mm=mm, estimator=estimator, shift_wall=shift) for mm in (0, -1, 1)
                )
                changes = " ".join(f"{each.found.mean() / exact.found.mean() - 1:+4.0%}" for each in off)
                print(f"  R {radius} {name:13} {estimator:14} shift {shift:d}  {summary(exact)}  {changes}")


def shapes():
    print("Other vessels, scanned the same way")
    slow, blunt = Tube(profile=power_law(400)), Tube(radius_mm=12, profile=power_law(power=4))
    vessels = {
        "curved tube": Bend(),
        "stenosis": Stenosis(radius_mm=12, profile=power_law(1200, 4)),
        "jet on the wall": Jet(radius_mm=15, profile=slow.profile),
        "10 mm hot spot": HotSpot(radius_mm=12, profile=power_law(800)),
        "ninth power": Tube(radius_mm=12, profile=power_law(power=9)),
    }
    cases = {name: (vessel, scan(vessel, seed=SEED), 0) for name, vessel in vessels.items()}
    cases["uneven contour"] = (
        blunt,
        scan(blunt, seed=SEED),
        1.5 * np.sin(voxel_centres(GRID) / 4).prod(axis=1),
    )
    cases["faster neighbour"] = slow, scan(Accompanied(profile=slow.profile), seed=SEED), 0
    cases["lung all round"] = slow, scan(slow, seed=SEED, background=0.0, venc_mm_s=3000), 0
    for (name, (vessel, exam, grow_mm)), estimator in product(cases.items(), ESTIMATORS[1:]):
        print(
            f"  {name:17} {estimator:14} {summary(score(vessel, exam, grow_mm=grow_mm, estimator=estimator))}"
        )


def filters():
    print("Tubes in ten frames, with a share of k-space acquired and a taper on it")
    for power in (2, 5):
        tube = Tube(radius_mm=12, profile=power_law(1000, power, BEAT))
        exam = scan(tube, seed=SEED)
        for (acquired, taper), estimator in product(((0.7, 0), (1, 0.6), (0.75, 0.4)), ESTIMATORS):
            result = score(tube, filtered(exam, acquired=acquired, taper=taper), estimator=estimator)
            print(f"  power {power}, share {acquired:4}, taper {taper:3}  {estimator:14} {summary(result)}")
    random, biases = np.random.default_rng(SEED), []
    for seed in range(SEED, SEED + 40):
        power, acquired, taper = random.uniform((2, 0.7, -0.2), (5, 1.05, 0.6))
        tube = Tube(radius_mm=12, profile=power_law(1000, power, BEAT))
        exam = filtered(scan(tube, seed=seed), acquired=min(acquired, 1), taper=max(taper, 0))
        biases.append(score(tube, exam, estimator="fit").bias)
    rms = np.sqrt(np.mean(np.square(biases)))
    print(f"  40 random filters: fit's bias {min(biases):+.0%} to {max(biases):+.0%}, RMS {rms:.0%}")


def unblurred():
    print("A parabolic tube without noise or k-space, on a black background")
    for (spacing, size), blur in product(((0.5, 64), (1, 36), (2, 24), (3, 18)), ("point", "box")):
        exam = acquire(Tube(), centred_grid((size,) * 3, spacing), blur=blur, background=0)
        for estimator in ESTIMATORS:
            result = score(Tube(), exam, half_length_mm=6, estimator=estimator)
            print(f"  {spacing:3} mm {blur:5} {estimator:14} {summary(result)}")


def speed():
    simulated = simulate(1, SimulationParameters(protocol="paper"))
    wall = build_wall(simulated.truth, find_anatomy(simulated.truth))
    print(f"Processor time for {simulated.exam.frames} frames and {len(wall.points)} points, with the range")
    masks = {"still": replace(simulated.truth, every_frame=None), "moving": simulated.truth}
    for (name, mask), estimator in product(masks.items(), ESTIMATORS):
        start = time.process_time()
        wall_shear(simulated.exam, wall, mask, ShearParameters(estimator=estimator))
        print(f"  {name:6} {estimator:14} {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tubes, shapes, filters, unblurred, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
