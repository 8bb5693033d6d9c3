"""A U-Net on exams with lesions and without: the aorta, its diameter, the other vessels and the valve.

python Testing/benchmarks/unet_anatomy.py [--count N] [MODEL ...]
"""

import sys
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.anatomy.sections import Sections
from aortaflow.core.mask import Mask
from aortaflow.core.vessels import LABELS, OTHER_VESSELS
from aortaflow.corrections.prepare import prepare
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import plane_flow
from aortaflow.haemodynamics.lumen import find_lumen
from aortaflow.results.agreement import dice
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.networks import unet_masks

FIRST_SEEDS = {"lesions": 6000, "ordinary": 7000}  # neither trained nor validated on
ROOT_MM, BRANCH_MM, STEP_MM = 30.0, 20.0, 3.0


def patient(group, number):
    parameters = SimulationParameters(lesions=group == "lesions", frames=12)
    made = simulate(FIRST_SEEDS[group] + number, parameters)
    prepared = prepare(made.exam)
    truth = replace(made.truth, voxels=made.truth.every_frame[prepared.frame], every_frame=None)
    return prepared, truth, made.vessels, made.facts


def widths_mm(mask, line):
    """The longest chord of each section along a line, averaged over three."""
    sections = Sections(mask)
    found = map(sections.at, *line.at(np.arange(STEP_MM, line.length_mm - STEP_MM, STEP_MM)))
    return ndimage.uniform_filter1d([float(each.max_diameter_mm) if each else 0.0 for each in found], 3)


def aorta_scores(mask, truth, anatomy, true_widths):
    """Past the root; and on the truth's planes, the largest diameter overall and past the arch's top."""
    grid, line = truth.grid, anatomy.centreline
    either = mask.voxels | truth.voxels
    points = grid.to_ras(np.argwhere(either))
    past, ours, theirs = line.station_of(points) > ROOT_MM, mask.voxels[either], truth.voxels[either]
    away = [KDTree(points[b]).query(points[a & ~b & past])[0] for a, b in ((ours, theirs), (theirs, ours))]
    widths, top = widths_mm(mask, line), int((anatomy.apex_mm or 0) / STEP_MM)
    return {
        "dice": dice(ours[past], theirs[past]),
        "hausdorff_mm": np.concatenate(away).max(initial=0),
        "diameter_mm": widths.max() - true_widths.max(),
        "distal_diameter_mm": widths[top:].max() - true_widths[top:].max(),
    }


def vessel_scores(vessels, prepared, labels, facts):
    grid, scores = vessels.grid, {}
    aorta = KDTree(grid.to_ras(np.argwhere(labels == LABELS["aorta"])))
    for name in OTHER_VESSELS:
        ours, theirs = vessels.voxels(name), labels == LABELS[name]
        either = ours | theirs
        near = aorta.query(grid.to_ras(np.argwhere(either)))[0] < (
            np.inf if name == "pulmonary" else BRANCH_MM
        )
        if theirs[either][near].any():
            scores[name] = dice(ours[either][near], theirs[either][near])
    if vessels.valve_ras_mm is not None:
        scores["valve_mm"] = np.linalg.norm(vessels.valve_ras_mm - facts["valve_ras_mm"])
        scores["valve_degrees"] = np.degrees(np.arccos(min(vessels.valve_normal @ facts["valve_normal"], 1)))
    true_ml = pulmonary_ml(labels == LABELS["pulmonary"], prepared, facts)
    if true_ml is not None:
        found_ml = pulmonary_ml(vessels.voxels("pulmonary"), prepared, facts) or 0
        scores["pulmonary_flow_percent"] = 100 * (found_ml / facts["pulmonary_net_flow_ml"] - 1)
        scores["over_true_label_percent"] = 100 * (found_ml / true_ml - 1)
    return scores


def pulmonary_ml(voxels, prepared, facts):
    """Through the simulator's own plane, if the image holds that whole."""
    exam = prepared.exam
    mask = Mask(grid=exam.grid, voxels=voxels)
    plane = (np.array(facts[key]) for key in ("pulmonary_ras_mm", "pulmonary_normal"))
    section = Sections(mask).at(*plane) if voxels.any() else None
    if section is None or not section.complete:
        return None
    flow = plane_flow(find_lumen(exam, mask, prepared.frame, "artery"), section, prepared.frame)
    return flow and Cycle.of(exam).volume_ml(flow.flow_ml_s)


def scores_of(models, prepared, truth, labels, facts):
    anatomy = find_anatomy(truth)
    true_widths = widths_mm(truth, anatomy.centreline)
    for model in models:
        (mask,) = unet_masks(prepared, model)
        scores = aorta_scores(mask, truth, anatomy, true_widths)
        named = mask.vessels and labels is not None
        yield scores | (vessel_scores(mask.vessels, prepared, labels, facts) if named else {})


def summarise(title, rows):
    print(f"\n{title}: {'n':>4}{'mean':>9}{'least':>9}{'most':>9}{'median |x|':>12}{'|x|>2':>7}{'|x|>3':>7}")
    for key in dict.fromkeys(key for row in rows for key in row):
        values = np.array([row[key] for row in rows if key in row])
        sizes = np.abs(values)
        print(
            f"{key:24}{len(values):4}{values.mean():9.3f}{values.min():9.3f}{values.max():9.3f}"
            f"{np.median(sizes):12.3f}{np.sum(sizes > 2):7}{np.sum(sizes > 3):7}"
        )


@click.command()
@click.argument("models", nargs=-1)
@click.option("--count", default=30, help="Exams in each group.")
def main(models, count):
    models = models or ("flow",)
    for group in FIRST_SEEDS:
        table = [list(scores_of(models, *patient(group, number))) for number in range(count)]
        for model, rows in zip(models, zip(*table, strict=True), strict=True):
            summarise(f"{group}, {model}", rows)


if __name__ == "__main__":
    main()
