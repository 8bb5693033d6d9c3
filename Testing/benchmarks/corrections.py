"""How well offset, wraps, directions and systole are found, on simulated and on the shared exams.

Run from the repository root: python Testing/benchmarks/corrections.py [simulated|shared]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support import faults, shared

SEEDS = range(1000, 1010)  # no constant was set on these
PLAIN = PreparationParameters(offset_fit="plain", unwrap=False, check_directions=False)


def recovered(exam, prepared, lumen, mix_ups, axes):
    """How many of the mixed-up exams come back as the sound one does, within 2 cm/s in 99% of the lumen."""
    expected, count = prepared.exam.velocity[:, lumen], 0
    for mix_up in mix_ups:
        velocity = prepare(faults.mixed_up(exam, mix_up, axes)).exam.velocity[:, lumen]
        count += np.percentile(np.linalg.norm(velocity - expected, axis=-1), 99) < 20
    return count


def shared_exam(name):
    exam, facts = read_exam(shared.exam_path(name)), shared.facts(name)
    truth = read_mask(shared.truth_path(name)).on(exam.grid)
    prepared, lumen = prepare(exam), truth.voxels
    errors = [
        faults.ascending_net_flow_ml(each, truth, facts["rr_ms"]) / facts["ascending_net_flow_ml"] - 1
        for each in (exam, prepare(exam, PLAIN).exam, prepared.exam)
    ]
    print(name)
    print("  net flow error: raw {:+.1%}, plain fit {:+.1%}, corrected {:+.1%}".format(*errors))
    print(f"  systole {prepared.systolic_frame}, true {facts['systolic_frame']}")
    print(f"  {prepared.corrections.unwrap_text} Directions {prepared.corrections.direction_verdict}.")
    sound = prepare(exam, faults.ONLY_UNWRAP).exam
    for share in (1 / 2, 1 / 3):
        line = "  VENC {:.2f} of peak: {} wrapped, {:.2%} restored; changed {:.4%} of lumen, {:.4%} of all"
        print(line.format(share, *faults.unwrapping_scores(sound, lumen, share)))
    for label, axes in (("slab", faults.slab_axes(exam)), ("patient", np.eye(3))):
        print(f"  {recovered(exam, prepared, lumen, faults.MIX_UPS, axes)} of 48 along the {label}'s axes")


def simulated_exam(seed):
    parameters = SimulationParameters(frames=16, spacing_mm=2.8)
    simulated = simulate(seed, parameters)
    exam, lumen, facts = simulated.exam, simulated.truth.voxels, simulated.facts
    ideal = simulate(seed, replace(parameters, phase_offset=False, wraps=False)).exam.velocity[:, lumen]
    prepared = prepare(exam)

    def offset_mm_s(each):
        return np.sqrt(np.square(np.median(each.velocity[:, lumen] - ideal, axis=0)).sum(axis=1).mean())

    flow = np.array(facts["ascending_flow_ml_s"])
    mix_up = faults.MIX_UPS[1 + seed * 7 % 47]
    return {
        "offset, mm/s": offset_mm_s(exam),
        "after the plain fit": offset_mm_s(prepare(exam, PLAIN).exam),
        "after the robust fit": offset_mm_s(prepared.exam),
        "reliable": prepared.corrections.offset_reliable,
        "directions confirmed": prepared.corrections.direction_verdict == "confirmed",
        "directions changed": prepared.corrections.direction_verdict == "changed",
        "mix-up recovered": recovered(exam, prepared, lumen, [mix_up], exam.encoding),
        "frames called reversed": len(prepared.corrections.reversed_frames),
        "arch found": prepared.ascending_found,
        "systole right": prepared.systolic_frame == facts["systolic_frame"],
        "share of peak flow at that frame": flow[prepared.systolic_frame] / flow.max(),
    } | scanned_at_half_venc(seed, parameters, lumen, ideal)


def scanned_at_half_venc(seed, parameters, lumen, ideal):
    """Here the phase wraps before the voxel averages it, as in a scanner."""
    peak_cm_s = np.percentile(np.linalg.norm(ideal, axis=-1).max(axis=0), 99.9) / 10
    low = replace(parameters, venc_cm_s=max(float(peak_cm_s) / 2, 30.0), phase_offset=False)
    exam, ideal_exam = simulate(seed, low).exam, simulate(seed, replace(low, wraps=False)).exam
    wraps, wrong = (
        np.abs(each.velocity[:, lumen] - ideal_exam.velocity[:, lumen]).max(axis=-1) > 1
        for each in (exam, prepare(exam, faults.ONLY_UNWRAP).exam)
    )
    restored = 1 - wrong[wraps].mean() if wraps.any() else np.nan
    return {"wraps restored": restored, "other lumen voxels changed": wrong[~wraps].mean()}


def simulated_exams():
    rows = [simulated_exam(seed) for seed in SEEDS]
    print(f"{len(rows)} simulated exams: least, median, mean, most")
    for name in rows[0]:
        values = np.array([row[name] for row in rows], float)
        print(
            f"  {name:34}", *(f"{f(values):9.4f}" for f in (np.nanmin, np.nanmedian, np.nanmean, np.nanmax))
        )
    worst = max(row["after the robust fit"] for row in rows if row["reliable"])
    print(f"  largest offset left where it was called reliable: {worst:.1f} mm/s")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["simulated", "shared"]
    if "simulated" in parts:
        simulated_exams()
    if "shared" in parts and shared.SHARED.exists():
        for each in shared.EXAMS:
            shared_exam(each)
