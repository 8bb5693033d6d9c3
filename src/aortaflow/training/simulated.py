"""The simulated exams that the shipped models learn from, as examples."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.vessels import LABELS, OTHER_VESSELS
from aortaflow.segmentation.unet.features import INPUTS, Features, WorkingGrid
from aortaflow.simulation.cfd.exams import scan_solution, usual_scan
from aortaflow.simulation.cfd.solution import Solution
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.reconstruction import with_doubled_frames, zero_filled
from aortaflow.simulation.simulate import Simulated, simulate
from aortaflow.training.patients import Example, read_example, write_example

# The features pool the frames, so more would only cost time. Few are interpolated to twice as many.
FRAMES, FEW_FRAMES, INTERPOLATED_SHARE = (10, 12), (6, 9), 0.4
ZERO_FILLED_SHARE, ACQUIRED = 0.25, (0.5, 0.8)  # of the exams with fine voxels; of their k-space
UNCORRECTED_SHARE = 0.15  # corrections may fail or be switched off
# More often than by chance: the slow blood beside a jet is hard, and the finest walls need little noise.
ANEURYSM_SHARE, ANEURYSM_MM, JET_CM_S = 0.2, (42, 62), (150, 400)
CLEAR_SHARE, CLEAR_SNR = 0.4, (20, 70)
LESION_SHARE, SAC_SHARE, COARCTATION_SHARE = 0.75, 0.3, 0.1  # the last two beside the simulator's own odds
# An exam costs by its voxels, so most are slabs, and wide ones are coarse.
COVERAGES = {"oblique": 0.72, "sagittal": 0.14, "coronal": 0.05, "axial": 0.04, "whole-heart": 0.05}
ANY_SPACING_SHARE, SLAB_MM, WIDE_MM, FINE_MM = 0.45, (2.0, 2.8), (2.4, 3.0), 2.4
VALVE_SIGMA_MM = 7.0
LESIONS = ("sac", "ulcer", "coarctation", "thrombus")


def simulated_example(folder: Path, seed: int, spacing_mm: float) -> Example:
    """A random exam, from the folder if it is there already."""
    stem = folder / f"simulated-{seed}"
    if stored := read_example(stem):
        return stored
    rng = np.random.default_rng([seed, 1])
    return _example(stem, simulate(seed, _random_parameters(rng)), rng, spacing_mm)


def solved_example(folder: Path, solutions: Path, case: int, seed: int, spacing_mm: float) -> Example:
    """A random scan of one CFD case, which is solved first unless it is among the solutions."""
    stem = folder / f"solved-{case}-{seed}"
    if stored := read_example(stem):
        return stored
    rng, solution = np.random.default_rng([seed, 1]), Solution.of(case, solutions)
    parameters = replace(
        usual_scan(solution, seed), frames=FRAMES[0], phase_offset=False, wraps=False, contrast_agent=None
    )
    return _example(stem, scan_solution(solution, seed, parameters).simulated, rng, spacing_mm)


def _random_parameters(rng: np.random.Generator) -> SimulationParameters:
    offset, wraps = (rng.random(2) < UNCORRECTED_SHARE).tolist()
    aneurysm, lesions = (rng.random(2) < (ANEURYSM_SHARE, LESION_SHARE)).tolist()
    coverage = str(rng.choice(list(COVERAGES), p=list(COVERAGES.values())))
    slab = coverage in ("oblique", "sagittal")
    spacing_mm = rng.uniform(*SLAB_MM if slab else WIDE_MM)
    return SimulationParameters(
        frames=int(rng.integers(*FEW_FRAMES if rng.random() < INTERPOLATED_SHARE else FRAMES)),
        coverage=coverage,
        spacing_mm=None if slab and rng.random() < ANY_SPACING_SHARE else spacing_mm,
        phase_offset=offset,
        wraps=wraps,
        snr=rng.uniform(*CLEAR_SNR) if rng.random() < CLEAR_SHARE else None,
        ascending_diameter_mm=rng.uniform(*ANEURYSM_MM) if aneurysm else None,
        jet_cm_s=rng.uniform(*JET_CM_S) if aneurysm else None,
        lesions=lesions,
        sac=True if lesions and rng.random() < SAC_SHARE else None,
        coarctation=True if lesions and rng.random() < COARCTATION_SHARE else None,
    )


def _example(stem: Path, made: Simulated, rng: np.random.Generator, spacing_mm: float) -> Example:
    """Of the systolic frame and one other."""
    exam, systole, moving = made.exam, made.facts["systolic_frame"], made.truth.every_frame
    assert moving is not None
    other = int(systole + rng.integers(1, exam.frames)) % exam.frames
    if exam.grid.spacing_mm.min() < FINE_MM and rng.random() < ZERO_FILLED_SHARE:
        share = rng.uniform(*ACQUIRED)
        exam = zero_filled(exam, (share if rng.random() < 0.3 else 1.0, share, share))
    step = 2 if exam.frames < FRAMES[0] else 1
    features = Features(with_doubled_frames(exam) if step == 2 else exam, step * systole, spacing_mm)
    labels = {step * frame: moving[frame] for frame in (systole, other)}
    anatomy = _anatomy(made, features.grid)
    focus = _focus(made, features.grid, anatomy)
    return write_example(stem, features, INPUTS["flow"], labels, anatomy=anatomy, focus=focus)


def _anatomy(made: Simulated, grid: WorkingGrid) -> dict[str, Floats]:
    """Each other vessel's share of a voxel, and a blob at the valve's centre in systole."""
    images = {name: grid.from_exam(made.vessels == LABELS[name]).clip(0, 1) for name in OTHER_VESSELS}
    valve = grid.to_index(np.array(made.facts["valve_ras_mm"]))
    squares = sum(
        (index - at) ** 2 for index, at in zip(np.ogrid[tuple(map(slice, grid.shape))], valve, strict=True)
    )
    return images | {"valve": np.exp(-0.5 * squares * (grid.spacing_mm / VALVE_SIGMA_MM) ** 2)}


def _focus(made: Simulated, grid: WorkingGrid, anatomy: dict[str, Floats]) -> list[Floats]:
    """Crops go to the root and arch, which hold most of what is to be named, and to the lesions."""
    valve = grid.to_index(np.array([made.facts["valve_ras_mm"]]))
    branch = np.argwhere(anatomy["left_carotid"] > 0.5)
    root_and_arch = np.vstack([valve, branch[np.argsort(branch[:, 2])[:1]]])
    lesions = [made.facts[key] for name in LESIONS if (key := f"{name}_ras_mm") in made.facts]
    return [root_and_arch, *([grid.to_index(np.array(lesions))] if lesions else [])]
