"""What a training run leaves beside its model: a loss plot, and its splits and scores."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from AortaFlowSegLib.output import staged_file
from AortaFlowSegLib.training.fold import Fold
from AortaFlowSegLib.training.parameters import TrainingParameters

RECORD_VERSION = 1
PLOTTED_POINTS = 100
NOTABLE_DICE = 0.005
USABLE_DICE = 0.8


@dataclass(frozen=True, kw_only=True)
class Trained:
    parameters: TrainingParameters
    final: Fold  # the model that left nobody out
    folds: list[Fold]

    @property
    def plot(self) -> Path:
        return self.final.model.with_suffix(".loss.png")

    @property
    def record(self) -> Path:
        return self.final.model.with_suffix(".training.json")

    @property
    def summary(self) -> list[str]:
        """Lines for the user."""
        final, lines = self.final, []
        if scores := final.history.validations:
            change = f"{scores[0][2]:.3f} before, {final.history.kept_dice:.3f} after"
            lines.append(f"Dice on {len(final.validation)} validation patient(s): {change}.")
        if self.folds:
            before = np.mean([dice for fold in self.folds for dice in fold.dice_before.values()])
            after = np.mean([dice for fold in self.folds for dice in fold.dice_after.values()])
            lines.append(f"Dice in {len(self.folds)} folds: {before:.3f} before, {after:.3f} after.")
        return [
            *lines,
            f"Model of {len(final.training)} patient(s): {final.model}",
            f"Loss plot: {self.plot}",
        ]

    @property
    def warnings(self) -> tuple[str, ...]:
        history = self.final.history
        if not history.validations:
            return () if self.folds else ("No patient was kept aside, so the model is untested.",)
        if history.kept_dice < USABLE_DICE:
            return ("The model is too poor to use. Train for longer or on more patients, or fine-tune.",)
        if history.kept_dice < history.validations[0][2] - NOTABLE_DICE:
            return ("Training made the model worse on the validation patients. Check the truths.",)
        return ()


def write_record(trained: Trained) -> None:
    with staged_file(trained.record) as path:
        path.write_text(json.dumps({"version": RECORD_VERSION, **asdict(trained)}, default=str, indent=1))
    with staged_file(trained.plot) as path:
        _figure(trained).savefig(path, dpi=120)


def _figure(trained: Trained) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, dice = figure.subplots(1, 2)
    for fold in [*trained.folds, trained.final]:
        final, history = fold is trained.final, fold.history
        alpha = 1 if final else 0.2
        steps = np.array_split(np.arange(len(history.losses)), min(len(history.losses), PLOTTED_POINTS))
        means = [np.mean(history.losses[each[0] : each[-1] + 1]) for each in steps]
        losses.plot([each[-1] + 1 for each in steps], means, "C0", alpha=alpha, label="Training" * final)
        if history.validations:
            at, loss, found = zip(*history.validations, strict=True)
            losses.plot(at, loss, "C1.-", alpha=alpha, label="Validation" * final)
            dice.plot(at, found, "C1.-", alpha=alpha)
    losses.set(xlabel="Step", ylabel="Loss", yscale="log")
    losses.legend(title="Faint lines are folds" if trained.folds else None)
    dice.set(xlabel="Step", ylabel="Validation Dice")
    dice.set_visible(bool(dice.lines))
    return figure
