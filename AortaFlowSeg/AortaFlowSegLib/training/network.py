"""The U-Net."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from AortaFlowSegLib.segmentation.unet.features import MAGNITUDES

# Velocities enter as v / (|v| + knee), so that slow blood at the wall counts beside a jet.
VELOCITY_KNEE = 0.4
AORTA_LOGIT = -3.0  # an untrained network starts from the aorta's share of a crop, about 5%


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The widths of each level's convolutions, in the order in which they run."""

    encoder: tuple[tuple[int, ...], ...]  # the last is the bottom
    decoder: tuple[tuple[int, ...], ...]
    # With 2 the first convolution halves the image, and the last answers for 2 × 2 × 2 voxels at once.
    stride: int
    interpolation: str


PAPER = Architecture(
    encoder=((16, 32), (32, 64), (64, 128), (128, 256), (256, 512)),
    decoder=((256, 256), (128, 128), (64, 64), (32, 32)),
    stride=1,
    interpolation="trilinear",
)
SLIM = Architecture(
    encoder=((32, 32), (64, 64), (96, 96), (128, 96)),
    decoder=((96, 64), (64, 32), (32, 32)),
    stride=2,
    interpolation="nearest",
)


class UNet(nn.Module):
    def __init__(self, architecture: Architecture, channels: tuple[str, ...]) -> None:
        super().__init__()
        self.architecture = architecture
        self.channels = channels
        is_velocity = torch.tensor([float(name not in MAGNITUDES) for name in channels]).view(1, -1, 1, 1, 1)
        self.register_buffer("is_velocity", is_velocity, persistent=False)

        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        width = len(channels)
        for level, widths in enumerate(architecture.encoder):
            self.encoder.append(_block(width, widths, stride=1 if level else architecture.stride))
            width = widths[-1]
        for widths, skip in zip(architecture.decoder, architecture.encoder[-2::-1], strict=True):
            self.decoder.append(_block(width + skip[-1], widths, stride=1))
            width = widths[-1]
        self.head = nn.Conv3d(width, 2 * architecture.stride**3, 1)
        with torch.no_grad():
            self.head.bias.view(2, -1).copy_(torch.tensor([[0.0], [AORTA_LOGIT]]))

    def forward(self, features: Tensor) -> Tensor:
        """The aorta's logit [batch, ...]. Its sigmoid is the softmax over the head's two classes."""
        x = features / (1 + self.is_velocity * (features.abs() + (VELOCITY_KNEE - 1)))
        skips = []
        *upper, bottom = self.encoder
        for block in upper:
            skips.append(block(x))
            x = functional.max_pool3d(skips[-1], 2)
        # On a CPU, torch 2.13's bfloat16 gradients are garbage for an image two voxels deep.
        with torch.autocast("cpu", enabled=False):
            x = bottom(x.float())
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            x = functional.interpolate(x, scale_factor=2.0, mode=self.architecture.interpolation)
            x = block(torch.cat([x.to(skip.dtype), skip], 1))
        background, aorta = self.head(x).float().chunk(2, 1)
        return _interleave(aorta - background, self.architecture.stride)


def _block(width: int, widths: tuple[int, ...], *, stride: int) -> nn.Sequential:
    layers = []
    for next_width in widths:
        # An even kernel keeps a strided convolution centred on the voxels that it answers for.
        convolution = nn.Conv3d(width, next_width, 2 + stride, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm3d(next_width), nn.ReLU(inplace=True)]
        width, stride = next_width, 1
    return nn.Sequential(*layers)


def _interleave(cells: Tensor, stride: int) -> Tensor:
    """[batch, stride³, a, b, c] to [batch, stride a, stride b, stride c]."""
    batch, _, a, b, c = cells.shape
    voxels = cells.reshape(batch, stride, stride, stride, a, b, c).permute(0, 4, 1, 5, 2, 6, 3)
    return voxels.reshape(batch, a * stride, b * stride, c * stride)
