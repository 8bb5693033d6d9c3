"""Training examples straight from the simulator."""

from pathlib import Path

import numpy as np

from AortaFlowSegLib.segmentation.unet.features import INPUTS, Features
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.simulate import simulate
from AortaFlowSegLib.training.examples import Example, read_example, write_example

FRAMES = (10, 14)  # the features pool the frames, so more would only cost time
UNCORRECTED_SHARE = 0.15  # corrections may fail or be switched off
# More often than by chance: the slow blood beside a jet is hard, and the finest walls need little noise.
ANEURYSM_SHARE, ANEURYSM_MM, JET_CM_S = 0.2, (42, 62), (150, 400)
CLEAR_SHARE, CLEAR_SNR = 0.4, (20, 70)


def simulated_example(folder: Path, seed: int, spacing_mm: float) -> Example:
    """The systolic frame and one other of a random exam, from the folder if it is there already."""
    stem = folder / str(seed)
    if stored := read_example(stem):
        return stored
    rng = np.random.default_rng([seed, 1])
    frames = int(rng.integers(*FRAMES))
    offset, wraps = (rng.random(2) < UNCORRECTED_SHARE).tolist()
    aneurysm = rng.random() < ANEURYSM_SHARE
    parameters = SimulationParameters(
        frames=frames,
        phase_offset=offset,
        wraps=wraps,
        snr=rng.uniform(*CLEAR_SNR) if rng.random() < CLEAR_SHARE else None,
        ascending_diameter_mm=rng.uniform(*ANEURYSM_MM) if aneurysm else None,
        jet_cm_s=rng.uniform(*JET_CM_S) if aneurysm else None,
    )
    made = simulate(seed, parameters)
    systole, moving = made.facts["systolic_frame"], made.truth.every_frame
    assert moving is not None
    labels = {frame: moving[frame] for frame in (systole, int(systole + rng.integers(1, frames)) % frames)}
    return write_example(stem, Features(made.exam, systole, spacing_mm), INPUTS["flow"], labels)
