"""The U-Net in torch, its .onnx file, and the recipes that train it."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from aortaflow.core.output import working_file
from aortaflow.segmentation.unet.features import INPUTS, MAGNITUDES
from aortaflow.segmentation.unet.model import ANATOMY_ROWS, NAME_ROWS, SIZE_MULTIPLE, Description, Model
from aortaflow.training.parameters import TrainingParameters

# Velocities enter as v / (|v| + knee), so that slow blood at the wall counts beside a jet.
VELOCITY_KNEE = 0.4
AORTA_LOGIT = -3.0  # an untrained network starts from the aorta's share of a crop, about 5%
RARE_LOGIT = -4.5  # and the other vessels' and the valve's, about 1%


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The widths of each level's convolutions, in the order in which they run."""

    encoder: tuple[tuple[int, ...], ...]  # the last is the bottom
    decoder: tuple[tuple[int, ...], ...]
    # With 2 the first convolution halves the image, and the last answers for 2 × 2 × 2 voxels at once.
    stride: int
    interpolation: str
    anatomy_width: int = 0  # of the layer that finds the other vessels and the valve; it needs a stride of 2

    def stored(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder,
            "decoder": self.decoder,
            "stride": self.stride,
            "interpolation": self.interpolation,
            "anatomy_width": self.anatomy_width,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        encoder, decoder = (tuple(map(tuple, stored[key])) for key in ("encoder", "decoder"))
        return cls(
            encoder=encoder,
            decoder=decoder,
            stride=stored["stride"],
            interpolation=stored["interpolation"],
            anatomy_width=stored.get("anatomy_width", 0),
        )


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
WITH_ANATOMY = replace(SLIM, anatomy_width=32)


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
            joined = width + skip[-1]
            self.decoder.append(_block(joined, widths, stride=1))
            width = widths[-1]
        self.head = nn.Conv3d(width, 2 * architecture.stride**3, 1)
        with torch.no_grad():
            self.head.bias.view(2, -1).copy_(torch.tensor([[0.0], [AORTA_LOGIT]]))
        self.anatomy = (
            _AnatomyHead(joined, width, architecture.anatomy_width) if architecture.anatomy_width else None
        )

    def output_kernels(self) -> list[Tensor]:
        return [self.head.weight, *([self.anatomy.out.weight] if self.anatomy else [])]

    def forward(self, features: Tensor) -> Tensor:
        """The aorta's logit [batch, ...]. Its sigmoid is the softmax over the head's two classes."""
        return self.logits(features)[0]

    def logits(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """The aorta's, and the anatomy's [batch, row, cells...] if the network knows it."""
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
            x = block(joined := torch.cat([x.to(skip.dtype), skip], 1))
        background, aorta = self.head(x).float().chunk(2, 1)
        anatomy = self.anatomy(joined, x).float() if self.anatomy else None
        return _interleave(aorta - background, self.architecture.stride), anatomy


class _AnatomyHead(nn.Module):
    """It also reads what enters the last block, which leaves that block's few channels to the aorta."""

    def __init__(self, before: int, after: int, width: int) -> None:
        super().__init__()
        self.before, self.after = nn.Conv3d(before, width, 1), nn.Conv3d(after, width, 1, bias=False)
        self.out = nn.Conv3d(width, ANATOMY_ROWS, 1)
        # Silent at first, so that it does not upset a trained network that it is added to.
        with torch.no_grad():
            self.out.weight.zero_()
            self.out.bias.fill_(RARE_LOGIT)[NAME_ROWS] = 0

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return self.out((self.before(before) + self.after(after)).relu())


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


OPSET = 17
HALF_SUFFIX = ".half"


class _Exported(nn.Sequential):
    """A Sequential of one, because the weights' stored names begin with its "0."."""

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        (network,) = self
        assert isinstance(network, UNet)
        aorta, anatomy = network.logits(features)
        return (aorta.sigmoid(),) if anatomy is None else (aorta.sigmoid(), anatomy)


def export_model(network: UNet, description: Description, path: Path) -> None:
    """Write the network unfolded and under torch's names, so that training can go on from the file."""
    copy = UNet(network.architecture, network.channels)
    copy.load_state_dict(network.state_dict())
    sizes = {2: "right", 3: "anterior", 4: "superior"}
    outputs = {"aorta": {axis - 1: name for axis, name in sizes.items()}}
    if network.anatomy:
        outputs["anatomy"] = {axis: f"cells_{name}" for axis, name in sizes.items()}
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter renames the weights
        torch.onnx.export(
            _Exported(copy).eval(),
            (torch.zeros(1, len(network.channels), *[SIZE_MULTIPLE] * 3),),
            exported,
            input_names=["features"],
            output_names=list(outputs),
            dynamic_axes={"features": sizes, **outputs},
            opset_version=OPSET,
            dynamo=False,
            do_constant_folding=False,
        )
    model = onnx.load_from_string(exported.getvalue())
    _halve_kernels(model.graph)
    helper.set_model_props(model, description.to_metadata())
    with working_file(path) as scratch:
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
    network = UNet(Architecture.from_stored(model.description.architecture), model.description.channels)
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
    # The share of the crops that get patches of still, dim blood, which is lumen all the same.
    stagnant: float = 0.0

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


RECIPES = {"fine-tune": FINE_TUNING, "scratch": FROM_SCRATCH, "paper": AS_PUBLISHED}


def recipe_for(parameters: TrainingParameters) -> Recipe:
    recipe, crop = RECIPES[parameters.recipe], parameters.crop_shape()
    return replace(
        recipe,
        epochs=parameters.epochs or recipe.epochs,
        learning_rate=parameters.learning_rate or recipe.learning_rate,
        batch=parameters.batch or recipe.batch,
        crops=(crop,) if crop else recipe.crops,
        augment=parameters.augment,
    )


def first_network(parameters: TrainingParameters) -> tuple[UNet, Description]:
    if parameters.recipe == "fine-tune":
        return load_model(parameters.start)
    inputs = "paper" if parameters.recipe == "paper" else parameters.start
    channels = INPUTS[inputs] if inputs in INPUTS else Model(inputs).description.channels
    return new_network(RECIPES[parameters.recipe].architecture, channels, parameters.seed)


def new_network(architecture: Architecture, channels: tuple[str, ...], seed: int) -> tuple[UNet, Description]:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = UNet(architecture, channels)
    return network, Description(channels=channels, architecture=architecture.stored())
