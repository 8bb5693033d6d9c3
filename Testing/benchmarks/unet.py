"""Accuracy and speed of the shipped U-Nets.

python Testing/benchmarks/unet.py [shared simulated storage motion tuning export speed]
"""

import sys
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.errors import InputError
from aortaflow.core.morphology import grown
from aortaflow.core.notices import Notice
from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.results.agreement import compare, dice
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.features import Features
from aortaflow.segmentation.unet.inference import probabilities
from aortaflow.segmentation.unet.model import Model, pad
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.networks import restored, unet_masks, write_patient
from support.shared import EXAMS, SHARED, exam_path, truth_path

FIRST_SEED = 5000  # neither trained nor validated on
VALVE_MM = 20.0


@cache
def shared_patient(name):
    exam = read_exam(exam_path(name))
    return exam, prepare(exam), read_mask(truth_path(name)).on(exam.grid)


def scores(mask, truth):
    """Dice, Hausdorff distance, and the same without the voxels within VALVE_MM along the vessel."""
    anatomy = find_anatomy(truth)
    whole, away = compare(mask, truth, anatomy)["whole"], 0.0
    for one, other in ((mask, truth), (truth, mask)):
        stray = truth.grid.to_ras(np.argwhere(one.voxels & ~other.voxels))
        stray = stray[anatomy.centreline.station_of(stray) > VALVE_MM]
        away = KDTree(truth.grid.to_ras(np.argwhere(other.voxels))).query(stray)[0].max(initial=away)
    return whole.dice, whole.hausdorff_mm, away


def text(row):
    return "Dice {:.3f}  Hausdorff {:4.1f} mm  away from the valve {:4.1f} mm".format(*row)


def shared():
    for model in SHIPPED_MODELS if SHARED.exists() else ():
        rows = []
        for name in EXAMS:
            _, prepared, truth = shared_patient(name)
            rows.append(scores(unet_masks(prepared, model)[0], truth))
            print(f"{model:10}{name:20}{text(rows[-1])}")
        print(f"{model:10}{'mean':20}{text(np.mean(rows, 0))}")


def simulated(count=30):
    rows, pictures, warnings = {model: [] for model in SHIPPED_MODELS}, [], Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        made = simulate(seed)
        prepared = prepare(made.exam)
        truth = replace(made.truth, voxels=made.truth.every_frame[prepared.frame], every_frame=None)
        for model in reversed(SHIPPED_MODELS):
            try:
                mask = segment(prepared) if model == "flow" else unet_masks(prepared, model)[0]
                rows[model].append(scores(mask, truth))
            except InputError as error:
                mask = replace(
                    truth, voxels=np.zeros_like(truth.voxels), notices=(Notice("refused", str(error)),)
                )
                rows[model].append((0, np.nan, np.nan))
        found = [each.code for each in mask.notices if each.code != "model_scope"]
        warnings.update(found)
        facts = {name: made.facts[name] for name in ("snr", "venc_cm_s", "coverage", "truth_volume_ml")}
        print(
            seed,
            text(rows["flow"][-1]),
            f"magnitude {rows['magnitude'][-1][0]:.3f}",
            facts,
            found,
            flush=True,
        )
        pictures.append((rows["flow"][-1][0], seed, made.exam.magnitude[prepared.frame].copy(), mask, truth))
        pictures = sorted(pictures, key=lambda each: each[0])[:3]
    for model, table in rows.items():
        worst = np.min(table, 0)[0], *np.nanmax(table, 0)[1:]
        for name, row in (
            ("mean", np.nanmean(table, 0)),
            ("median", np.nanmedian(table, 0)),
            ("worst", worst),
        ):
            print(f"{model:10}{name:8}{text(row)}")
    print(dict(warnings))
    draw(pictures, Path(gettempdir()) / "aortaflow-worst.png")


def draw(pictures, path):
    figure = Figure(figsize=(18, 12), layout="constrained")
    for row, (score, seed, magnitude, mask, truth) in zip(figure.subplots(3, 5), pictures, strict=True):
        wrong = mask.voxels.astype(int) - truth.voxels
        row[0].imshow(wrong.sum(0), cmap="bwr", vmin=-4, vmax=4)
        row[0].set_title(f"Seed {seed}, Dice {score:.3f}; red is too much")
        slices = np.percentile(np.nonzero(wrong)[0], [15, 40, 60, 85]).astype(int)
        for axes, k in zip(row[1:], slices, strict=True):
            axes.imshow(magnitude[k], cmap="gray")
            for voxels, colour in ((truth.voxels, "lime"), (mask.voxels, "red")):
                axes.contour(voxels[k], [0.5], colors=colour, linewidths=0.6)
    figure.savefig(path, dpi=90)
    print("The worst three:", path)


def storage():
    ways = (((2, 0, 1), (1, 1, 1), 1), ((0, 1, 2), (-1, 1, -1), 1), ((1, 0, 2), (1, -1, 1), 0.003))
    for name in EXAMS if SHARED.exists() else ():
        exam, prepared, truth = shared_patient(name)
        stored = [prepared, *(prepare(restored(exam, *way)) for way in ways)]
        for model in SHIPPED_MODELS:
            found = [dice(unet_masks(each, model)[0].on(truth.grid).voxels, truth.voxels) for each in stored]
            print(f"{model:10}{name:20}Dice changes by {np.ptp(found):.5f}")


def motion(count=5):
    for seed in range(FIRST_SEED + 100, FIRST_SEED + 100 + count):
        made = simulate(seed, SimulationParameters(wall_motion=True, frames=10))
        prepared, truths = prepare(made.exam), made.truth.every_frame
        for model in SHIPPED_MODELS:
            masks = [mask.voxels for mask in unet_masks(prepared, model, range(len(truths)))]
            moving = np.mean([dice(*pair) for pair in zip(masks, truths, strict=True)])
            still = np.mean([dice(masks[prepared.frame], truth) for truth in truths])
            print(f"{seed} {model:10}mean Dice per frame {moving:.3f}, systole held still {still:.3f}")


def tuning():
    """A site whose raters draw one voxel outside the lumen."""
    from aortaflow.training.train import train

    patients = []
    for seed in range(FIRST_SEED + 200, FIRST_SEED + 210):
        made = simulate(seed, SimulationParameters(frames=12, spacing_mm=2.4, coverage="oblique"))
        wider = grown(made.truth.voxels, made.truth.grid, 2.4)
        patients.append((made.exam, replace(made.truth, voxels=wider, every_frame=None)))
    with TemporaryDirectory() as folder:
        for number, patient in enumerate(patients[:5]):
            write_patient(Path(folder) / "site" / str(number), *patient)
        model = train(Path(folder) / "site", Path(folder) / "site.onnx").final.model
        for exam, truth in patients[5:]:
            prepared = prepare(exam)
            found = (unet_masks(prepared, name, [truth.frame])[0] for name in ("flow", str(model)))
            print(
                "Dice before {:.3f}, after {:.3f}".format(
                    *(dice(each.voxels, truth.voxels) for each in found)
                )
            )


def export():
    import torch

    from aortaflow.training.network import load_model

    made = simulate(FIRST_SEED, SimulationParameters(protocol="small"))
    for name in SHIPPED_MODELS:
        network, description = load_model(name)
        frame = made.truth.frame
        features = Features(made.exam, frame, description.spacing_mm).channels(description.channels, frame)
        padded, inner = pad(features)
        with torch.no_grad():
            expected = network(torch.from_numpy(padded[None])).sigmoid()[0][inner].numpy()
        print(f"{name}: torch and onnxruntime differ by {np.abs(Model(name)(features) - expected).max():.1e}")


def speed():
    """Run it alone, so that the peak memory is this step's."""
    import resource

    prepared = prepare(simulate(FIRST_SEED, SimulationParameters(protocol="paper", coverage="oblique")).exam)
    for model in SHIPPED_MODELS * 2:
        wall, cpu = time.perf_counter(), time.process_time()
        probabilities(prepared, model, [prepared.frame])
        print(f"{model}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU")
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{prepared.exam.velocity.shape[:4]}: peak of {peak_gb:.2f} GB with the exam and its simulation")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, shared, simulated, storage, motion, tuning, export)}
    for name in sys.argv[1:] or parts:
        print(f"\n== {name}", flush=True)
        parts[name]()
