"""Both methods and their notices on simulated exams with random lesions.

python Testing/benchmarks/aneurysms.py [COUNT]
"""

import sys
from dataclasses import replace

import numpy as np

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.anatomy.sections import Sections
from aortaflow.corrections.prepare import prepare
from aortaflow.results.agreement import compare
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import METHODS, SegmentationParameters
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate

FIRST_SEED = 8000  # no constant was set on these
SCAN = SimulationParameters(lesions=True, frames=10, spacing_mm=2.4, coverage="oblique")
ROOT_MM, GOOD_DICE, GOOD_MM = 30, 0.93, 3


def largest_diameter_mm(mask, line):
    """In the truth's planes, 3 mm apart, and averaged over three."""
    sections = map(Sections(mask).at, *line.at(np.arange(3, line.length_mm - 1, 3)))
    return np.convolve([each.max_diameter_mm if each else 0 for each in sections], np.ones(3) / 3).max()


def past_root(mask, line):
    voxels = mask.voxels.copy()
    voxels[mask.voxels] = line.station_of(mask.grid.to_ras(np.argwhere(mask.voxels))) > ROOT_MM
    return replace(mask, voxels=voxels)


def scores(seed):
    made = simulate(seed, SCAN)
    prepared = prepare(made.exam)
    truth = replace(made.truth, voxels=made.truth.every_frame[prepared.frame], every_frame=None)
    line = find_anatomy(truth).centreline
    diameter, distal = largest_diameter_mm(truth, line), past_root(truth, line)
    for method in METHODS:
        mask = segment(prepared, SegmentationParameters(method=method))
        found = compare(past_root(mask, line), distal)["whole"]
        error = largest_diameter_mm(mask, line) - diameter
        codes = sorted({each.code for each in mask.notices if "max_diameter_mm" in each.figures})
        print(
            seed,
            method,
            f"{found.dice:.3f} {found.hausdorff_mm:.1f} {error:+.1f}",
            codes,
            made.facts["findings"],
        )
        # A notice of a lesion that is there is no false alarm.
        true = {
            "thrombus": "mural thrombus",
            "signal_void": "sternal wires",
            "sharp_narrowing": "coarctation",
        }
        alarms = [code for code in codes if true.get(code) not in made.facts["findings"]]
        yield found.dice, found.hausdorff_mm, abs(error), bool(codes), bool(alarms)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    rows = np.array([list(scores(seed)) for seed in range(FIRST_SEED, FIRST_SEED + count)])
    for method, (dice, hausdorff, error, flagged, alarmed) in zip(
        METHODS, rows.transpose(1, 2, 0), strict=True
    ):
        wrong, good = error > GOOD_MM, (error <= GOOD_MM) & (dice >= GOOD_DICE)
        print(
            f"{method}: Dice {dice.mean():.3f}, lowest {dice.min():.3f}; "
            f"Hausdorff up to {hausdorff.max():.0f} mm; "
            f"{wrong.sum()} diameters off by over {GOOD_MM} mm, {flagged[wrong].sum():.0f} of them flagged; "
            f"false alarms on {alarmed[good].sum():.0f} of {good.sum()} good contours"
        )
