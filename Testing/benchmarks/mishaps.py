"""Wrong masks and mishaps: is each headline figure right, or else flagged? And is a clean exam left alone?

    python Testing/benchmarks/mishaps.py [--cases WORD] [SEED or shared exam's name ...]

The right value is that of the true mask on the sound exam. A line gives each notice that flags a headline
figure, then the figures that are out of tolerance without a flag.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import aortaflow as af
from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.errors import InputError
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support import shared
from support.mishaps import cropped, distances_mm, layered, mirrored, moved, scaled, thinned, with_void

TOLERANCES = {"wss_mean_pa": 0.15, "wss_peak_pa": 0.15, "net_flow_ml": 0.07, "max_diameter_mm": 0.05}
SCAN = {"frames": 20, "coverage": "oblique", "spacing_mm": 2.4, "snr": 20}
PATIENTS = (
    {"contrast_agent": True},
    {"contrast_agent": False, "snr": 12},
    {"contrast_agent": False, "ascending_diameter_mm": 55, "jet_cm_s": 350, "venc_cm_s": 400},
    {"contrast_agent": False, "ascending_diameter_mm": 18, "spacing_mm": 1.8},
    {"contrast_agent": True, "ascending_diameter_mm": 45, "jet_cm_s": 380, "venc_cm_s": 400},
)


def patient(name):
    if name.isdigit():
        made = simulate(int(name), SimulationParameters(**SCAN | PATIENTS[int(name) % len(PATIENTS)]))
        return made.exam, replace(made.truth, every_frame=None)
    exam = af.read_exam(shared.exam_path(name), rr_ms=shared.facts(name)["rr_ms"])
    return exam, af.read_mask(shared.truth_path(name))


def cases(exam, prepared, truth, other):
    """By name, a function that gives an exam and a mask; None for our own contour."""
    anatomy, grid = find_anatomy(truth), truth.grid
    line = anatomy.centreline

    def near(station_mm, radius_mm):
        return distances_mm(grid, line.at(station_mm)[0]) < radius_mm

    root, tangent = line.at(25.0)
    forward = np.array([0, 1, 0]) - tangent[1] * tangent
    radius = np.interp(25, line.distance_mm, line.radius_mm)
    wire = root + forward / np.linalg.norm(forward) * (radius + 5)
    side = grid.box_around(truth.voxels)[0]
    slab = (slice(side.start + 4, grid.shape[0]), slice(0, grid.shape[1]), slice(0, grid.shape[2]))
    descending = np.mean(anatomy.spans_mm["descending"])
    masks = {
        "clean, own contour": lambda: None,
        "eroded 1": lambda: layered(truth, -1),
        "eroded 2": lambda: layered(truth, -2),
        "dilated 1": lambda: layered(truth, 1),
        "dilated 2": lambda: layered(truth, 2),
        "moved 3 right": lambda: moved(truth, (3, 0, 0)),
        "moved 3 up": lambda: moved(truth, (0, 0, 3)),
        "moved 5 forward": lambda: moved(truth, (0, 5, 0)),
        "moved 10 down": lambda: moved(truth, (0, 0, -10)),
        "mirrored slices": lambda: mirrored(truth, 0),
        "mirrored columns": lambda: mirrored(truth, 2),
        "earlier visit": lambda: layered(truth, -1, near(40.0, 40)),
        "later visit": lambda: layered(truth, 1, near(40.0, 40)),
        "pinched": lambda: layered(truth, -2, near(descending, 18)),
        "another patient": lambda: replace(other, grid=replace(grid, shape=other.grid.shape)),
    }
    exams = {
        "void": lambda: with_void(exam, wire, 15),
        "clipped": lambda: cropped(exam, slab),
    }
    sound = {
        "10 times too fast": lambda: scaled(exam, 10),
        "10 times too slow": lambda: scaled(exam, 0.1),
        "half the frames": lambda: thinned(exam, 2),
        "a third of the frames": lambda: thinned(exam, 3),
    }
    return (
        {name: lambda make=make: (prepared, make()) for name, make in masks.items()}
        | {name: lambda make=make: (make(), truth) for name, make in (exams | sound).items()}
        | {f"{name}, own contour": lambda make=make: (make(), None) for name, make in exams.items()}
    )


def judged(result, right):
    """The figures that are out of tolerance and not flagged, and the notices on any headline figure."""
    # A flag that the sound exam has too would excuse any fault.
    usual = {each.text for each in right.notices if result is not right}

    def flags(region, key):
        return set(region.flags.get(key, ())) - usual

    silent = [
        f"{name}.{key} {region[key] / right.regions[name][key] - 1:+.0%}"
        for name, region in result.regions.items()
        for key, tolerance in TOLERANCES.items()
        if region[key] is not None and right.regions.get(name, {}).get(key) and not flags(region, key)
        if abs(region[key] / right.regions[name][key] - 1) > tolerance
    ]
    return silent, [
        f"{each.code}@{each.place}" for each in result.notices if TOLERANCES.keys() & set(each.figures)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patients", nargs="*", default=[str(seed) for seed in range(100, 105)])
    parser.add_argument("--cases", nargs="*", default=[""], help="only those with one of these words")
    arguments = parser.parse_args()
    other, tally = patient("99")[1], Counter()
    for name in arguments.patients:
        exam, truth = patient(name)
        prepared = af.prepare(exam)
        right = af.analyse(prepared, truth)
        print(f"{name:18}{'clean, truth':24}", *judged(right, right)[1], flush=True)
        for case, make in cases(exam, prepared, truth, other).items():
            if not any(word in case for word in arguments.cases):
                continue
            try:
                silent, flags = judged(af.analyse(*make()), right)
            except InputError as error:
                silent, flags = [], [f"refused: {error}"]
            tally["silent" if silent else "right or flagged"] += 1
            print(f"{name:18}{case:24}", *flags, *["SILENT:", *silent] * bool(silent), flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main()
