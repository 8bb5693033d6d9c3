"""Muon (Jordan et al., 2024), which needs fewer steps than Adam. torch's own takes no convolutions."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ADAM_STEP_RMS = 0.2  # steps are scaled to Adam's usual size, so that one learning rate serves both


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step has all its singular values near 1."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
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
