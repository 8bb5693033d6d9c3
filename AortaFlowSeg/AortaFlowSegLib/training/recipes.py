"""Sets of training settings that belong together."""

from dataclasses import dataclass

from AortaFlowSegLib.training.network import PAPER, SLIM, Architecture


@dataclass(frozen=True, kw_only=True)
class Recipe:
    architecture: Architecture = SLIM
    # Voxels along right, anterior and superior. Steps take them in turn, so no one edge is learnt.
    crops: tuple[tuple[int, int, int], ...] = ((32, 64, 96), (48, 64, 64), (32, 80, 80))
    batch: int = 2
    steps: int = 0
    epochs: int | None = None  # of one crop per patient; if given, it decides the steps
    learning_rate: float
    # The paper's way: Adam, the rate divided by 10 on a stall, and the best epoch kept. Otherwise Muon,
    # with a rate that falls to 0, which leaves the last step the best.
    on_plateau: bool = False
    # The share of the steps after which batch normalisation keeps its statistics, as at inference.
    frozen_from: float = 0.8
    augment: bool = True

    def steps_for(self, patients: int) -> int:
        return self.steps if self.epochs is None else self.epochs * self.steps_per_epoch(patients)

    def steps_per_epoch(self, patients: int) -> int:
        return -(-patients // self.batch)


FROM_SCRATCH = Recipe(steps=6000, learning_rate=3e-3)
FINE_TUNING = Recipe(steps=200, learning_rate=4e-4, frozen_from=0.0)
AS_PUBLISHED = Recipe(
    architecture=PAPER,
    crops=((48, 160, 176),),  # 44 × 146 × 176, padded for four poolings
    batch=1,
    epochs=850,
    learning_rate=0.01,
    on_plateau=True,
    frozen_from=1.0,
)
