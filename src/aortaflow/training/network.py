"""The U-Net in torch, to and from its .onnx file."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from aortaflow.core.output import staged_file
from aortaflow.segmentation.unet.features import MAGNITUDES
from aortaflow.segmentation.unet.model import SIZE_MULTIPLE, Description, Model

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


# A torch network to and from its .onnx file.

OPSET = 17
HALF_SUFFIX = ".half"


def export_model(network: UNet, description: Description, path: Path) -> None:
    """Write the network unfolded and under torch's names, so that training can go on from the file."""
    copy = UNet(network.architecture, network.channels)
    copy.load_state_dict(network.state_dict())
    sizes = {2: "right", 3: "anterior", 4: "superior"}
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter renames the weights
        torch.onnx.export(
            nn.Sequential(copy, nn.Sigmoid()).eval(),
            (torch.zeros(1, len(network.channels), *[SIZE_MULTIPLE] * 3),),
            exported,
            input_names=["features"],
            output_names=["aorta"],
            dynamic_axes={"features": sizes, "aorta": {axis - 1: name for axis, name in sizes.items()}},
            opset_version=OPSET,
            dynamo=False,
            do_constant_folding=False,
        )
    model = onnx.load_from_string(exported.getvalue())
    _halve_kernels(model.graph)
    helper.set_model_props(model, description.to_metadata())
    with staged_file(path) as scratch:
        scratch.write_bytes(model.SerializeToString())


def load_model(name: str) -> tuple[UNet, Description]:
    """A shipped model, or a model's file."""
    model = Model(name)
    graph = onnx.load_from_string(model.path.read_bytes()).graph
    stored = {each.name.removesuffix(HALF_SUFFIX): numpy_helper.to_array(each) for each in graph.initializer}
    # The exporter stores equal tensors once.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    network = UNet(Architecture(**model.description.architecture), model.description.channels)
    for key, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.tensor(stored[f"0.{key}"]))
    return network.eval(), model.description


def _halve_kernels(graph: onnx.GraphProto) -> None:
    """Store convolution kernels as float16, which halves the file. They still run as float32."""
    for stored in graph.initializer:
        if len(stored.dims) == 5:
            name = stored.name
            half = numpy_helper.to_array(stored).astype(np.float16)
            stored.CopyFrom(numpy_helper.from_array(half, name + HALF_SUFFIX))
            graph.node.insert(0, helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT))
