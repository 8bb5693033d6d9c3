"""Accuracy of flow, diameter, regurgitant fraction and pulse wave velocity.

python Testing/benchmarks/measurements.py [flow diameter regurgitation wave simulated shared]
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam
from aortaflow.results.analysis import analyse
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import SegmentationParameters
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support import shared
from support.beats import PARABOLA, RR_MS, Oval, WaveTube, analysed, beat, frame_times
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law
from support.vessels import Accompanied

NOISE_MM_S = 50.0
SURROUNDINGS = {"lung": 0.05, "uneven": (0.25, 0.67), "as bright as blood": 1.0}


def flow():
    print("Net flow error in %, with the mask half a voxel in, exact and half a voxel out")
    grid = centred_grid((32, 28, 28), 2.0)
    cases = [(Tube, *each) for each in product((10, 15), (2, 8), SURROUNDINGS)] + [
        (Accompanied, 10, 2, "uneven")
    ]
    for kind, radius, power, surroundings in cases:
        tube = kind(radius_mm=radius, profile=power_law(1000, power, (1, 1)))
        exam = acquire(
            tube, grid, blur="k-space", background=SURROUNDINGS[surroundings], noise_mm_s=NOISE_MM_S
        )
        exact = np.pi * radius**2 * power / (power + 2) * RR_MS / 1000
        found = [
            analysed(exam, mask_of(tube, grid, grow_mm=mm)).regions["whole"].net_flow_ml for mm in (-1, 0, 1)
        ]
        errors = " ".join(f"{100 * (each / exact - 1):+6.1f}" for each in found)
        print(f"  {kind.__name__:12} radius {radius}, power {power}, {surroundings:19}{errors}")


def diameter():
    print(
        "Error in mm of the region's largest diameter, and of the middle plane's largest and area-equivalent"
    )
    for spacing, radius, flatness in product((2.0, 2.5), (10, 15, 25), (1.0, 0.75)):
        grid = centred_grid(np.rint(np.array([130, 110, 100]) / spacing).astype(int), spacing)
        tube = Oval(radius_mm=radius, flatness=flatness, length_mm=90)
        analysis = analysed(acquire(tube, grid), mask_of(tube, grid))
        middle = analysis.planes["middle"]
        errors = (
            analysis.regions["whole"].max_diameter_mm - 2 * radius,
            middle.max_diameter_mm - 2 * radius,
            middle.equivalent_diameter_mm - 2 * radius * np.sqrt(flatness),
        )
        print(
            f"  {spacing} mm voxels, {2 * radius} × {2 * radius * flatness:4.1f} mm:",
            *(f"{e:+.2f}" for e in errors),
        )


def regurgitation():
    print("Regurgitant fraction in %, from all 25 frames and from the first 20")
    grid = centred_grid((24, 24, 24), 2.0)
    for share in (0.0, 0.1, 0.3, 0.5):
        tube = Tube(radius_mm=12, profile=power_law(1000, 2, beat(frame_times(25), share)))
        exam = acquire(tube, grid, blur="k-space", background=SURROUNDINGS["uneven"], noise_mm_s=NOISE_MM_S)
        short = replace(
            exam, **{name: getattr(exam, name)[:20] for name in ("magnitude", "velocity", "times_ms")}
        )
        planes = [analysed(each, mask_of(tube, grid)).planes["middle"] for each in (exam, short)]
        found = " ".join(f"{plane.regurgitant_fraction_percent:5.1f}" for plane in planes)
        print(f"  {100 * share:2.0f}: {found}")


def wave():
    print("Pulse wave velocity in m/s over 300 mm, three draws of noise")
    grid = centred_grid((125, 22, 18), 2.4)
    for frames, speed in product((17, 25, 40), (4, 7, 10, 14)):
        tube = WaveTube(radius_mm=12, axis=(0.02, 0.05, 1), wave_m_s=speed, frames=frames)
        exams = (acquire(tube, grid, noise_mm_s=NOISE_MM_S, seed=seed) for seed in range(3))
        found = [analysed(exam, mask_of(tube, grid)).pulse_wave.velocity_m_s for exam in exams]
        print(
            f"  {RR_MS / frames:.0f} ms frames, {speed:2}:",
            *(f"{v:5.2f}" if v else "withheld" for v in found),
        )


def simulated():
    print("Simulated exams with the paper's protocol, measured on their truth: found / true")
    for seed in range(4):
        made = simulate(seed, SimulationParameters(protocol="paper"))
        analysis, facts = analyse(prepare(made.exam), made.truth, PARABOLA), made.facts
        ascending, plane = analysis.regions["ascending"], analysis.planes["mid_ascending"]
        pairs = {
            "flow": (ascending.net_flow_ml, facts["ascending_net_flow_ml"]),
            "regurgitation": (plane.regurgitant_fraction_percent, 100 * facts["regurgitant_fraction"]),
            "diameter": (ascending.max_diameter_mm, facts["ascending_max_diameter_mm"]),
            "wave": (analysis.pulse_wave.velocity_m_s or np.nan, facts["pulse_wave_velocity_m_s"]),
        }
        print(
            " ",
            *(f"{name} {found:5.1f} / {true:5.1f};" for name, (found, true) in pairs.items()),
            *doubts(analysis),
        )


def doubts(analysis):
    return [text for text in analysis.warnings if text.startswith(("Net flow", "Descending flow"))]


def shared_exams():
    print("Ascending net flow of the shared exams")
    for name in shared.EXAMS:
        facts = shared.facts(name)
        prepared = prepare(read_exam(shared.exam_path(name), ReadParameters(rr_ms=facts["rr_ms"])))
        masks = {"truth": read_mask(shared.truth_path(name))}
        masks |= {way: segment(prepared, SegmentationParameters(method=way)) for way in ("level-set", "unet")}
        for source, mask in masks.items():
            analysis = analyse(prepared, mask, PARABOLA)
            found, exact = analysis.regions["ascending"].net_flow_ml, facts["ascending_net_flow_ml"]
            print(
                f"  {name:18} {source:10} {found:5.1f} of {exact} ml, {100 * (found / exact - 1):+.1f}%",
                *doubts(analysis),
            )


PARTS = {
    "flow": flow,
    "diameter": diameter,
    "regurgitation": regurgitation,
    "wave": wave,
    "simulated": simulated,
    "shared": shared_exams,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or [name for name in PARTS if name != "shared" or shared.SHARED.exists()]:
        PARTS[part]()
