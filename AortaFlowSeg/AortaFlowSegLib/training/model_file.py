"""A torch network to and from its .onnx file."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from AortaFlowSegLib.output import staged_file
from AortaFlowSegLib.segmentation.unet.model import SIZE_MULTIPLE, Description, Model
from AortaFlowSegLib.training.network import Architecture, UNet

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
