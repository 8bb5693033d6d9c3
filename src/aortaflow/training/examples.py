"""Exams as training reads them: features and labels on disk."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.output import staged_file
from aortaflow.segmentation.unet.features import INPUTS, PER_FRAME, Features
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate

# Exams as training reads them: features and labels on the working grid, in memory-mapped files.

LABEL = "label"
CENTRES = 256  # points of the aorta that crops are drawn around


@dataclass(frozen=True)
class Example:
    path: Path  # float16 [right, anterior, superior, column]
    frames: list[dict[str, int]]  # per frame, the column of each channel and of the label; the main one first
    centres: list[list[int]]
    digest: str = ""  # of a site's exam

    def voxels(self) -> Floats:
        # Copy-on-write only because torch wants a writable array.
        return np.load(self.path, mmap_mode="c")

    def columns(self, channels: Sequence[str], frame: int = 0) -> list[int]:
        """Those of the channels, then the label's."""
        return [self.frames[frame][name] for name in (*channels, LABEL)]


def read_example(stem: Path) -> Example | None:
    """The example stored under a name, if it was written to its end."""
    index = stem.with_suffix(".json")
    return Example(stem.with_suffix(".npy"), **json.loads(index.read_text())) if index.exists() else None


def write_example(
    stem: Path,
    features: Features,
    channels: Sequence[str],
    labels: Mapping[int, np.ndarray],
    digest: str = "",
) -> Example:
    """`labels` gives, per frame, the share of each of the exam's voxels that is aorta."""
    shared = [name for name in channels if name not in PER_FRAME]
    own = [name for name in channels if name in PER_FRAME]
    images = [features.channel(name, 0) for name in shared]
    frames = []
    for frame, label in labels.items():
        columns = {name: len(images) + column for column, name in enumerate([*own, LABEL])}
        frames.append({name: column for column, name in enumerate(shared)} | columns)
        images += [features.channel(name, frame) for name in own]
        images.append(features.grid.from_exam(label).clip(0, 1))
    main_label = images[frames[0][LABEL]]
    aorta = np.argwhere(main_label >= main_label.max() / 2)
    centres = np.random.default_rng(0).choice(aorta, CENTRES).tolist()

    with staged_file(stem.with_suffix(".npy")) as path:
        np.save(path, np.ascontiguousarray(np.stack(images, -1, dtype=np.float16)))
    with staged_file(stem.with_suffix(".json")) as path:
        path.write_text(json.dumps({"frames": frames, "centres": centres, "digest": digest}))
    return Example(stem.with_suffix(".npy"), frames, centres, digest)


# Training examples straight from the simulator.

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
