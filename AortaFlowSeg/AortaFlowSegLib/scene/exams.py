"""An Exam to and from its sequences."""

from dataclasses import asdict, replace

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam, Identity
from AortaFlowSegLib.formats.attributes import sequence_index
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.sequences import UNIT, exam_attributes, exam_from_sequences
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.images import fill_volume, grid_of, set_window
from AortaFlowSegLib.scene.nodes import Node, all_or_nothing, attach, attributes_of, put_in_folder
from AortaFlowSegLib.scene.sequences import add_sequence_like, browser_of, data_nodes, play_with, proxy_of
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings

MS_PER_UNIT = {"ms": 1.0, "s": 1000.0}
NO_AXES = "The velocity sequence does not state the axes of its vectors; they are taken as RAS."


def add_exam(exam: Exam, name: str) -> Node:
    """Put an exam in the scene as it is, in a folder of its own. Returns its flow."""
    scene, hierarchy = slicer.mrmlScene, slicer.mrmlScene.GetSubjectHierarchyNode()
    name = hierarchy.GenerateUniqueItemName(name)
    index_name, unit, times = sequence_index(exam.frames, exam.times_ms)
    with all_or_nothing():
        flow = scene.AddNewNodeByClass(flows.SEQUENCE, name + flows.FLOW_SUFFIX)
        put_in_folder(flow, hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), name))
        flow.SetIndexName(index_name)
        flow.SetIndexUnit(unit)
        magnitude = add_sequence_like(flow, f"{name} magnitude")
        for time, scalars, vectors in zip(times, exam.magnitude, exam.velocity, strict=True):
            # A sequence copies what it is given, so the frames go in empty.
            fill_volume(
                magnitude.SetDataNodeAtValue(slicer.vtkMRMLScalarVolumeNode(), time), scalars, exam.grid
            )
            frame = fill_volume(
                flow.SetDataNodeAtValue(slicer.vtkMRMLVectorVolumeNode(), time), vectors, exam.grid
            )
            frame.SetVoxelVectorType(frame.VoxelVectorTypeSpatial)
            frame.SetAttribute("SlicerHeart.Type", "FlowField")
        for key, text in exam_attributes(exam).items():
            flow.SetAttribute(key, text)
        flows.set_magnitude(flow, magnitude)
        _play(flow, magnitude)
        # Not among the attributes, which Slicer writes into every export of the sequence.
        identity = exam.identity and asdict(exam.identity)
        Settings(SEG_MODULE, flow).write({"identity": identity, "format": exam.format})
    return flow


def exam_of(flow: Node, *, arrays_from: Exam | None = None) -> Exam:
    """The uncorrected exam, with what the user has added to it. `arrays_from` spares gathering the frames."""
    magnitude, settings = flows.check_flow(flow), Settings(SEG_MODULE, flow)
    first, grid = flow.GetNthDataNode(0), grid_of(magnitude.GetNthDataNode(0))
    attributes = attributes_of(magnitude) | attributes_of(flow)
    if unit := _stated_unit(flow):
        attributes[UNIT] = unit
    exam = exam_from_sequences(
        grid,
        arrays_from.magnitude if arrays_from else _gathered(magnitude, grid, ()),
        arrays_from.velocity if arrays_from else _gathered(flow, grid, (3,)),
        times_ms_of(flow),
        attributes,
        settings.read(ReadParameters),
        name=flow.GetName(),
        in_place=arrays_from is None,
    )
    unmarked = first.IsA(flows.VECTORS) and first.GetVoxelVectorType() != first.VoxelVectorTypeSpatial
    identity = settings.value("identity")
    return replace(
        exam,
        format=settings.value("format") or exam.format,
        identity=identity and Identity(**identity),
        warnings=exam.warnings + (NO_AXES,) * unmarked,
    )


def _play(flow: Node, magnitude: Node) -> None:
    vectors, scalars = play_with(flow, flow), play_with(magnitude, flow)
    vectors.SetNodeReferenceID(flows.PROXY_MAGNITUDE_ROLE, scalars.GetID())
    attach(vectors, flow, helper=True)
    attach(scalars, flow)
    set_window(scalars)
    # About a beat in a second.
    browser_of(flow).SetPlaybackRateFps(flow.GetNumberOfDataNodes())


def _gathered(sequence: Node, grid: Grid, components: tuple[int, ...]) -> Floats:
    frames = data_nodes(sequence)
    gathered = np.empty((len(frames), *grid.shape, *components), np.float32)
    for index, frame in enumerate(frames):
        image = _image(frame)
        usable = image is not None and image.GetDimensions()[::-1] == grid.shape
        if not usable or (frame.IsA(flows.SCALARS) and not grid_of(frame).matches(grid)):
            raise InputError(f"Frame {index} of {sequence.GetName()} is empty or on another grid.")
        values = vtk_to_numpy(image.GetPointData().GetScalars())
        if values.shape[1:] != components:
            count = image.GetNumberOfScalarComponents()
            raise InputError(f"A velocity direction is missing: {sequence.GetName()} has {count} components.")
        gathered[index] = values.reshape(gathered.shape[1:])
    return gathered


def _image(frame: Node) -> Node:
    """Older SlicerHeart scenes hold velocity as displacement grids."""
    if frame.IsA("vtkMRMLVolumeNode"):
        return frame.GetImageData()
    transform = frame.GetTransformToParentAs("vtkOrientedGridTransform", False)
    return transform and transform.GetDisplacementGrid()


def _stated_unit(flow: Node) -> str | None:
    first = flow.GetNthDataNode(0)
    if not first.IsA(flows.VECTORS):
        return flow.GetAttribute(UNIT) or "m/s"
    units = [node.GetVoxelValueUnits() for node in (first, proxy_of(flow)) if node]
    return next((each.GetCodeValue() for each in units if each and "/s" in (each.GetCodeValue() or "")), None)


def times_ms_of(flow: Node) -> Floats | None:
    factor = MS_PER_UNIT.get(flow.GetIndexUnit())
    if factor is None or flow.GetIndexType() != flow.NumericIndex:
        return None
    times = factor * np.array([flow.GetNthIndexValue(n) for n in range(flow.GetNumberOfDataNodes())], float)
    # A new sequence counts its frames 0, 1, 2 in "s" unless it is told otherwise.
    return None if np.array_equal(times, factor * np.arange(len(times))) else times
