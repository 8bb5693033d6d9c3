"""An exam in the scene: a velocity sequence (the flow), a magnitude sequence, and a browser that plays them.

The nodes follow SlicerHeart's conventions, so either extension can use the other's.
"""

from collections.abc import Hashable

import numpy as np
import slicer

from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from AortaFlowSegLib.scene.nodes import Node, attributes_of, nodes_of_class
from AortaFlowSegLib.scene.segments import grid_of
from AortaFlowSegLib.scene.sequences import browser_of, data_nodes, proxy_of, sequence_behind
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings, check_version

VECTORS, SCALARS = "vtkMRMLVectorVolumeNode", "vtkMRMLScalarVolumeNode"
SEQUENCE = "vtkMRMLSequenceNode"
MAGNITUDE_ROLE = "AortaFlow.magnitude"
PROXY_MAGNITUDE_ROLE = "magnitudeVolume"
FLOW_SUFFIX = " velocity"


def current_flow() -> Node:
    """The flow that AortaFlowSeg shows, or None."""
    return Settings(SEG_MODULE).node("flow")


def set_current_flow(flow: Node | None) -> None:
    Settings(SEG_MODULE).set_node("flow", flow)


def flow_from(node: Node) -> Node:
    """The velocity sequence, given itself or its proxy."""
    flow = (sequence_behind(node) or node) if isinstance(node, slicer.vtkMRMLNode) else None
    first = flow.GetNthDataNode(0) if flow and flow.IsA(SEQUENCE) and flow.GetNumberOfDataNodes() else None
    if first is None or not (first.IsA(VECTORS) or first.IsA("vtkMRMLTransformNode")):
        name = flow.GetName() if flow else repr(node)
        raise InputError(f"{name} is not a sequence of velocity vectors. Open an exam first.")
    return flow


def exam_name(flow: Node) -> str:
    return flow.GetName().removesuffix(FLOW_SUFFIX)


def magnitude_of(flow: Node) -> Node | None:
    """The magnitude sequence that the flow names, or else the only one that could be its own."""
    proxy = proxy_of(flow)
    named = flow.GetNodeReference(MAGNITUDE_ROLE) or (
        proxy and sequence_behind(proxy.GetNodeReference(PROXY_MAGNITUDE_ROLE))
    )
    if named:
        return named
    sequences = nodes_of_class(SEQUENCE)
    others = [each for each in sequences if each is not flow and each.GetDataNodeClassName() == VECTORS]
    taken = {each.GetNodeReference(MAGNITUDE_ROLE) for each in others}
    fitting = [each for each in sequences if each not in taken and _fits(each, flow)]
    browser = browser_of(flow)
    together = [each for each in fitting if browser and browser_of(each) is browser]
    # Two exams on one grid are told apart only by the browser that plays them.
    candidates = together or (
        [] if any(_fits(each, other) for each in fitting for other in others) else fitting
    )
    return candidates[0] if len(candidates) == 1 else None


def set_magnitude(flow: Node, magnitude: Node | None) -> None:
    if magnitude is not None:
        _check_fit(magnitude, flow)
    flow.SetNodeReferenceID(MAGNITUDE_ROLE, magnitude and magnitude.GetID())


def check_flow(flow: Node) -> Node:
    """Refuse a flow that cannot be used as it is shown. Returns its magnitude sequence."""
    check_version(flow_from(flow))
    magnitude = magnitude_of(flow)
    if magnitude is None:
        raise InputError(f"Choose the magnitude sequence that belongs to {flow.GetName()} in AortaFlowSeg.")
    _check_fit(magnitude, flow)
    for proxy in filter(None, map(proxy_of, (flow, magnitude))):
        if proxy.GetParentTransformNode():
            raise InputError(
                f"{proxy.GetName()} is under a transform, which does not turn its velocities. "
                "Take it out of the transform; a mask may be under one instead."
            )
    return magnitude


def grid_of_exam(flow: Node) -> Grid:
    return grid_of(check_flow(flow).GetNthDataNode(0))


def data_version(flow: Node) -> Hashable:
    """Changes whenever the images or their facts do. VTK's clock never repeats, even in a new scene."""
    frames = [frame for sequence in (flow, check_flow(flow)) for frame in data_nodes(sequence)]
    images = [frame.GetImageData() if frame.IsA(SCALARS) else frame for frame in frames]
    return (
        tuple(image.GetMTime() for image in images),
        tuple(attributes_of(flow).items()),
        tuple(flow.GetNthIndexValue(index) for index in range(flow.GetNumberOfDataNodes())),
        grid_of(frames[-1]).ijk_to_ras.tobytes(),
    )


def exam_checksum(flow: Node) -> int:
    """Tells exams apart. It is the same for one opened twice, or stored with its slices in another order."""
    first = slicer.util.arrayFromVolume(check_flow(flow).GetNthDataNode(0))
    return int(np.asarray(first, np.float32).view(np.uint32).sum(dtype=np.uint64))


def _fits(magnitude: Node, flow: Node) -> bool:
    count = flow.GetNumberOfDataNodes()
    if magnitude.GetDataNodeClassName() != SCALARS or magnitude.GetNumberOfDataNodes() != count:
        return False
    scalars, vectors = magnitude.GetNthDataNode(0), flow.GetNthDataNode(0)
    if scalars.GetImageData() is None or not vectors.IsA(VECTORS):
        return scalars.GetImageData() is not None
    return vectors.GetImageData() is not None and grid_of(scalars).matches(grid_of(vectors))


def _check_fit(magnitude: Node, flow: Node) -> None:
    if not _fits(magnitude, flow):
        raise InputError(
            f"{magnitude.GetName()} is not the magnitude of {flow.GetName()}: their grids or frames differ."
        )
