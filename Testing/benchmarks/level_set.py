"""Accuracy and speed of the level set.

python Testing/benchmarks/level_set.py [shared parameters simulated speed]
"""

import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.results.agreement import compare, dice
from aortaflow.segmentation.parameters import PAPER, SegmentationParameters
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.level_set import cleaned, diameter_error_mm, draft_of
from support.shared import EXAMS, SHARED, exam_path, truth_path

SEEDS = range(7000, 7040)  # no constant was set on these
CHANGES = {
    "delta_cm_s": (0, 40, 80),
    "edge_weight": (0, 4),
    "curvature_weight": (0, 4),
    "discontinuity_weight": (0, 2),
    "epsilon_cm_s": (50,),
    "sigma_mm": (8,),
    "gamma": (1,),
    "seed_threshold": (1,),
    "iterations": (0,),
    "opening_radius_mm": (10,),
    "grow_mm": (-1, 1),
}


@cache
def shared_draft(name):
    return draft_of(prepare(read_exam(exam_path(name))))


def shared():
    for name in EXAMS:
        for label, parameters in (("defaults", {}), ("paper", PAPER)):
            found = compare(cleaned(shared_draft(name), **parameters), read_mask(truth_path(name)))["whole"]
            print(f"{name:18} {label:8} Dice {found.dice:.3f}  Hausdorff {found.hausdorff_mm:5.1f} mm")
        error = diameter_error_mm(shared_draft(name), read_mask(truth_path(name)))
        print(f"{name:18} defaults largest diameter {error:+.1f} mm")


def parameters():
    draft = shared_draft(EXAMS[0])
    usual = cleaned(draft).voxels
    for name, values in CHANGES.items():
        for value in values:
            changed = np.count_nonzero(cleaned(draft, **{name: value}).voxels ^ usual) / usual.sum()
            print(f"{name} = {value}: {changed:.0%} of the volume changes")


def simulated():
    rows = []
    for seed in SEEDS:
        made = simulate(seed, SimulationParameters(frames=12))
        draft, facts = draft_of(prepare(made.exam)), made.facts
        mask = cleaned(draft).voxels
        found = compare(replace(made.truth, voxels=mask), made.truth)["whole"]
        point, _ = draft.fields.course.valve_plane or (np.full(3, np.nan), None)
        valve = abs((point - facts["valve_ras_mm"]) @ facts["valve_normal"])
        diastole = dice(cleaned(draft, frame=8).voxels, made.truth.every_frame[8])
        volume, diameter = mask.sum() / made.truth.voxels.sum(), diameter_error_mm(draft, made.truth)
        rows.append((found.dice, diastole, found.hausdorff_mm, valve, volume, diameter))
        scan = (facts[name] for name in ("coverage", "snr", "venc_cm_s", "contrast_agent"))
        print(seed, np.round(rows[-1], 3), *scan, flush=True)
    names = (
        "Dice",
        "Dice in diastole",
        "Hausdorff, mm",
        "valve's error, mm",
        "volume over the truth's",
        "diameter's error, mm",
    )
    for name, values in zip(names, np.transpose(rows), strict=True):
        low, tenth, median, ninetieth, high = np.percentile(values, [0, 10, 50, 90, 100])
        spread = f"{low:.3f} [{tenth:.3f} {median:.3f} {ninetieth:.3f}] {high:.3f}"
        print(f"{name:24} mean {values.mean():.3f}  {spread}")


def speed():
    prepared = prepare(simulate(SEEDS[0], SimulationParameters(protocol="paper", coverage="oblique")).exam)

    def timed(label, work):
        start = time.process_time()
        result = work()
        print(f"{label:28} {time.process_time() - start:.2f} s of CPU")
        return result

    draft = timed("tracing and fields", lambda: draft_of(prepared))
    timed("contour and clean-up", lambda: cleaned(draft))
    timed("another frame", lambda: cleaned(draft, frame=20))
    cleaned(draft)
    sliders = [{name: CHANGES[name][-1]} for name in ("delta_cm_s", "curvature_weight", "sigma_mm", "gamma")]
    for label, change in (
        *((next(iter(each)), each) for each in sliders),
        ("paper", PAPER),
        ("paper again", PAPER),
    ):
        timed(f"redraw: {label}", lambda change=change: draft.outline(SegmentationParameters(**change)))


if __name__ == "__main__":
    parts = (*(("shared", "parameters") if SHARED.exists() else ()), "simulated", "speed")
    for part in sys.argv[1:] or parts:
        globals()[part]()
