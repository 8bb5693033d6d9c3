"""One patient scanned with more and fewer frames: how far apart are each region's figures?

    python Testing/benchmarks/frames.py [SEED ...]

Each scan has its own noise, and is measured on our own contour.
"""

import sys

import numpy as np

import aortaflow as af
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate

FRAMES, TOO_FEW = (18, 24, 25, 30), 12
PATIENT = {
    "spacing_mm": 2.4,
    "coverage": "oblique",
    "snr": 20,
    "contrast_agent": True,
    "ascending_diameter_mm": 46,
    "jet_cm_s": 250,
    "regurgitant_fraction": 0.3,
    "pulse_wave_velocity_m_s": 8,
    "venc_cm_s": 300,
}


def main():
    print(f"Frames: {FRAMES}, their spread, and then {TOO_FEW}")
    for seed in map(int, sys.argv[1:] or (20, 21)):
        exams = (simulate(seed, SimulationParameters(frames=n, **PATIENT)).exam for n in (*FRAMES, TOO_FEW))
        results = [af.analyse(exam).regions for exam in exams]
        for key in ("wss_peak_pa", "wss_mean_pa", "net_flow_ml"):
            for name in results[0]:
                *values, few = (each[name][key] for each in results)
                spread = max(values) / min(values) - 1
                print(f"{seed} {key:12} {name:11} {np.round(values, 2)} {spread:6.1%} {few:6.2f}")


if __name__ == "__main__":
    main()
