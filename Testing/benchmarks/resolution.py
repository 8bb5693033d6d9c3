"""One patient, one answer: how figures change when an exam is zero-filled or its frames are interpolated.

No header tells of it, and each copy is segmented anew. Run from the repository root:
python Testing/benchmarks/resolution.py [a shared exam's name | a seed]...
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import aortaflow as af
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support import shared
from support.interpolation import rounded, with_frames, zero_filled

EXAMS = ("dilated-siemens", "aliased-sequences", "cfd-jet", "1000", "1001", "1002")
SIMULATED = SimulationParameters(frames=16, spacing_mm=2.6, coverage="oblique")
COPIES = {
    "zero-filled 1 × 2 × 2": partial(zero_filled, factors=(1, 2, 2)),
    "zero-filled 2 × 1.3 × 1.5": partial(zero_filled, factors=(2, 1.3, 1.5), averaged=True),
    "twice the frames, linear": lambda exam: with_frames(exam, 2 * exam.frames),
    "30 frames, linear, complex": partial(with_frames, frames=30, complex_images=True),
    "25 frames, Fourier, complex": partial(with_frames, frames=25, kernel="fourier", complex_images=True),
}


def exam_of(name):
    if name.isdigit():
        return simulate(int(name), SIMULATED).exam
    return replace(af.read_exam(shared.exam_path(name)), rr_ms=shared.facts(name)["rr_ms"])


def figures(exam):
    regions = af.analyse(exam).regions
    values = {f"mean WSS, {name}": region.wss_mean_pa for name, region in regions.items()}
    values["peak WSS, whole"] = regions["whole"].wss_peak_pa
    return values | {f"net flow, {name}": regions[name].net_flow_ml for name in ("ascending", "descending")}


def main(names):
    changes = []
    for name in names:
        exam = exam_of(name)
        plain = figures(exam)
        print(name, "·", "; ".join(plain))
        for label, copy in COPIES.items():
            found = figures(rounded(copy(exam)))
            change = (
                np.array([found.get(key) for key in plain], float) / np.array([*plain.values()], float) - 1
            )
            changes.append(dict(zip(plain, change, strict=True)))
            print(f"  {label:28}", *(f"{each:+6.1%}" for each in change), flush=True)
    for key in changes[0]:
        sizes = np.abs([each.get(key, np.nan) for each in changes])
        print(f"{key:24} median {np.nanmedian(sizes):.1%}, largest {np.nanmax(sizes):.1%}")


if __name__ == "__main__":
    main(sys.argv[1:] or EXAMS)
