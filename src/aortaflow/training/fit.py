"""The training loop, which goes on from its checkpoint."""

import io
import time
import zipfile
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aortaflow.core.errors import InputError
from aortaflow.core.output import check_format_version, working_file
from aortaflow.core.progress import Progress, silent
from aortaflow.segmentation.unet.model import pad
from aortaflow.training.crops import draw_crop
from aortaflow.training.losses import anatomy_loss, loss_of, targets_from_labels, targets_from_logits
from aortaflow.training.network import Recipe, UNet
from aortaflow.training.patients import ANATOMY, Example

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ADAM_STEP_RMS = 0.2  # steps are scaled to Adam's usual size, so that one learning rate serves both


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step has all its singular values near 1 (Jordan et al., 2024).

    It needs fewer steps than Adam. torch's own takes no convolutions.
    """

    def __init__(self, kernels: Iterable[dict[str, Any]], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - MOMENTUM)
                ahead = kernel.grad.lerp(momentum, MOMENTUM).movedim(1, -1)
                direction = _orthogonalised(ahead.flatten(1))
                size = group["lr"] * ADAM_STEP_RMS * max(direction.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(direction.view(ahead.shape).movedim(-1, 1), alpha=size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()


@torch.no_grad()
def score(network: UNet, example: Example) -> tuple[float, float]:
    """The loss and the Dice of an example's main frame, on the working grid and before any clean-up."""
    columns = np.moveaxis(example.voxels()[..., example.columns(network.channels)], -1, 0).astype(np.float32)
    features, inner = pad(columns[:-1])
    batch = torch.from_numpy(features[None]).to(
        network.head.weight.device, memory_format=torch.channels_last_3d
    )
    logits, label = network.eval()(batch)[0][inner].cpu(), torch.from_numpy(columns[-1])
    found, wanted = logits >= 0, label >= 0.5
    dice = 2 * (found & wanted).sum() / (found.sum() + wanted.sum()).clamp(min=1)
    return float(loss_of(logits, label, torch.ones_like(label))), float(dice)


def mean_score(network: UNet, examples: Sequence[Example]) -> tuple[float, float]:
    loss, dice = np.mean([score(network, example) for example in examples], 0).tolist()
    return loss, dice


WARM_UP_SHARE, DECAY_SHARE = 0.02, 0.7
WEIGHT_DECAY = 0.1
ANATOMY_PACE = 4.0  # of the learning rate: that head is small, and may be new on a trained network
MAX_GRADIENT = 2.0  # a crop with a surprise must not undo many good steps
SETTLING_STEPS = 100  # before these, a new network's batch statistics are too raw to keep
STALL_EPOCHS = 25
VALIDATIONS = 10
CHECKPOINT_EVERY_S = 60.0
CHECKPOINT_VERSION = 1


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # per step
    validations: list[tuple[int, float, float]] = field(default_factory=list)  # steps done, loss, Dice
    kept: int = -1  # the validation whose weights the model has

    @property
    def kept_dice(self) -> float:
        return self.validations[self.kept][2]

    def stored(self) -> dict[str, Any]:
        return {"losses": self.losses, "validations": self.validations, "kept": self.kept}


@dataclass(frozen=True, kw_only=True)
class Run:
    training: Sequence[Example]
    validation: Sequence[Example]
    recipe: Recipe
    checkpoint: Path
    seed: int = 0
    device: str = "auto"


def fit(network: UNet, run: Run, *, progress: Progress = silent) -> History:
    """Train the network in place. Each step's crops follow from the seed, so a resumed run ends the same."""
    trainer = _Trainer(network, run)
    steps, history = trainer.steps, trainer.history
    between = run.recipe.steps_per_epoch(len(run.training)) if run.recipe.on_plateau else steps // VALIDATIONS
    if not history.validations:
        trainer.validate()
    saved = time.monotonic()
    while (done := len(history.losses)) < steps:
        dice = f", validation Dice {history.validations[-1][2]:.3f}" if history.validations else ""
        progress(f"Training{dice}", done / steps)
        trainer.step()
        last = done + 1 == steps
        due = last or (done + 1) % max(between, 1) == 0
        if due:
            trainer.validate()
        if last or time.monotonic() - saved > CHECKPOINT_EVERY_S or (due and not run.recipe.on_plateau):
            trainer.save()
            saved = time.monotonic()
    if trainer.best is not None:
        network.load_state_dict(trainer.best)
    network.cpu().eval()
    return history


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device. Install its CUDA build, or train with --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


class _Trainer:
    def __init__(self, network: UNet, run: Run) -> None:
        self.run, self.device = run, choose_device(run.device)
        self.network = network.to(self.device, memory_format=torch.channels_last_3d)
        self.steps = run.recipe.steps_for(len(run.training))
        self.optimizers = _optimizers(network, run.recipe)
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(self.optimizers[0], patience=STALL_EPOCHS)
        self.history, self.best = History(), None
        labelled = all(example.has_anatomy for example in run.training)
        self.targets = ANATOMY if network.anatomy and labelled else ()
        self.teacher = deepcopy(network).eval() if network.anatomy and not labelled else None
        if zipfile.is_zipfile(run.checkpoint):  # one that is cut short is started afresh
            state = torch.load(run.checkpoint, self.device, weights_only=True)
            check_format_version(state.get("version", 1), CHECKPOINT_VERSION, run.checkpoint)
            for part, stored in zip(self._parts(), state["parts"], strict=True):
                part.load_state_dict(stored)
            history, self.best = state["history"], state["best"]
            self.history = History(history["losses"], history["validations"], history["kept"])

    def step(self) -> None:
        recipe, done = self.run.recipe, len(self.history.losses)
        settled = done >= SETTLING_STEPS or recipe.frozen_from == 0
        frozen = settled and done >= recipe.frozen_from * self.steps
        for module in self.network.modules():
            module.training = not (frozen and isinstance(module, nn.BatchNorm3d))
        if not recipe.on_plateau:
            share = (done + 0.5) / self.steps
            for group in (group for each in self.optimizers for group in each.param_groups):
                peak = recipe.learning_rate * group.get("pace", 1)
                group["lr"] = peak * min(share / WARM_UP_SHARE, 1, (1 - share) / DECAY_SHARE)

        loss = self._loss(*self._batch(done))
        if not loss.isfinite():
            raise InputError("Training diverged. Start again with a lower --learning-rate.")
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT)
        with self._fast_floats():
            for optimizer in self.optimizers:
                optimizer.step()
        self.history.losses.append(loss.item())

    def validate(self) -> None:
        if not self.run.validation:
            return
        with self._fast_floats():
            loss, dice = mean_score(self.network, self.run.validation)
        if self.run.recipe.on_plateau and self.history.losses:
            if loss < self.plateau.best:
                self.best = deepcopy(self.network.state_dict())
                self.history.kept = len(self.history.validations)
            self.plateau.step(loss)
        self.history.validations.append((len(self.history.losses), loss, dice))

    def save(self) -> None:
        parts = [part.state_dict() for part in self._parts()]
        state = {
            "version": CHECKPOINT_VERSION,
            "parts": parts,
            "history": self.history.stored(),
            "best": self.best,
        }
        packed = io.BytesIO()  # torch's own writer does not say that the disk is full
        torch.save(state, packed)
        with working_file(self.run.checkpoint) as path:
            path.write_bytes(packed.getbuffer())

    def _loss(self, features: Tensor, labels: Tensor, inside: Tensor) -> Tensor:
        features = features.contiguous(memory_format=torch.channels_last_3d)
        with self._fast_floats():
            aorta, anatomy = self.network.logits(features)
            with torch.no_grad():
                taught = self.teacher.logits(features)[1] if self.teacher else None
        loss = loss_of(aorta, labels[:, 0], inside)
        if anatomy is None:
            return loss
        targets = targets_from_labels(labels[:, 1:]) if taught is None else targets_from_logits(taught)
        return loss + anatomy_loss(anatomy.contiguous(), targets, inside)

    def _parts(self) -> list[Any]:
        return [self.network, self.plateau, *self.optimizers]

    def _batch(self, step: int) -> list[Tensor]:
        run, recipe = self.run, self.run.recipe
        rng = np.random.default_rng([run.seed, 0, step])
        shape = recipe.crops[step % len(recipe.crops)]
        crops = []
        for drawn in range(step * recipe.batch, (step + 1) * recipe.batch):
            epoch, place = divmod(drawn, patients := len(run.training))
            example = run.training[np.random.default_rng([run.seed, 1, epoch]).permutation(patients)[place]]
            crops.append(
                draw_crop(
                    example,
                    self.network.channels,
                    shape,
                    rng,
                    augment=recipe.augment,
                    stagnant=recipe.stagnant,
                    targets=self.targets,
                )
            )
        return [torch.stack(each).to(self.device) for each in zip(*crops, strict=True)]

    def _fast_floats(self) -> torch.autocast:
        """bfloat16 where the hardware has it; emulated, it is slower than float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(self.device.type, torch.bfloat16, enabled=native)


def _optimizers(network: UNet, recipe: Recipe) -> list[torch.optim.Optimizer]:
    if recipe.on_plateau:
        return [torch.optim.Adam(network.parameters(), recipe.learning_rate)]
    last = {id(each) for each in network.output_kernels()}
    kernels = [each for each in network.parameters() if each.ndim == 5 and id(each) not in last]
    others = [each for each in network.parameters() if all(each is not kernel for kernel in kernels)]
    head = {id(each) for each in network.anatomy.parameters()} if network.anatomy else set()

    def groups(parameters: list[nn.Parameter]) -> list[dict[str, Any]]:
        slow = [{"params": [each for each in parameters if id(each) not in head]}]
        fast = [each for each in parameters if id(each) in head]
        return [*slow, {"params": fast, "pace": ANATOMY_PACE}] if fast else slow

    return [
        Muon(groups(kernels), recipe.learning_rate, WEIGHT_DECAY),
        torch.optim.Adam(groups(others), recipe.learning_rate, betas=(0.9, 0.99)),
    ]
