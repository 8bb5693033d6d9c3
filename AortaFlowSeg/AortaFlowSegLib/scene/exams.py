"""An Exam to and from its sequences, and the files that it came from."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam, Identity
from aortaflow.core.grid import Grid
from aortaflow.core.notices import Notice
from aortaflow.io.attributes import sequence_index
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import Source
from aortaflow.io.sequences import UNIT, StoredExam, exam_attributes
from aortaflow.io.volume import is_volume
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.nodes import (
    Node,
    all_or_nothing,
    attach,
    attributes_of,
    new_node,
    put_in_folder,
    remove_node,
    unused_name,
)
from AortaFlowSegLib.scene.segments import fill_volume, grid_of, set_window
from AortaFlowSegLib.scene.sequences import add_sequence_like, browser_of, play_with, proxy_of, set_frame
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings

MS_PER_UNIT = {"ms": 1.0, "s": 1000.0}
NO_AXES = Notice(
    "axes_assumed", "The velocity sequence does not state the axes of its vectors; they are taken as RAS."
)


def exam_frames(exam: Exam) -> Iterator[tuple[Node, Node]]:
    """Each frame's magnitude and velocity as volumes, outside the scene: the slow part of adding it."""
    for scalars, vectors in zip(exam.magnitude, exam.velocity, strict=True):
        frame = fill_volume(slicer.vtkMRMLVectorVolumeNode(), vectors, exam.grid)
        frame.SetVoxelVectorType(frame.VoxelVectorTypeSpatial)
        frame.SetAttribute("SlicerHeart.Type", "FlowField")
        yield fill_volume(slicer.vtkMRMLScalarVolumeNode(), scalars, exam.grid), frame


def add_exam(exam: Exam, name: str, frames: Iterable[tuple[Node, Node]] | None = None) -> Node:
    """Put an exam in the scene as it is, in a folder of its own. Returns its flow."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    name = unused_name(name, flows.FLOW_SUFFIX)
    index_name, unit, times = sequence_index(exam.frames, exam.times_ms)
    with all_or_nothing():
        flow = new_node(flows.SEQUENCE, name + flows.FLOW_SUFFIX, listed=False)
        put_in_folder(flow, hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), name))
        flow.SetIndexName(index_name)
        flow.SetIndexUnit(unit)
        magnitude = add_sequence_like(flow, f"{name} magnitude")
        for time, volumes in zip(times, frames or exam_frames(exam), strict=True):
            for sequence, volume in zip((magnitude, flow), volumes, strict=True):
                set_frame(sequence, time, volume)
        for key, text in exam_attributes(exam).items():
            flow.SetAttribute(key, text)
        flows.set_magnitude(flow, magnitude)
        _play(flow, magnitude)
        # Not among the attributes, which Slicer writes into every export of the sequence.
        identity = exam.identity and asdict(exam.identity)
        Settings(SEG_MODULE, flow).write({"identity": identity, "format": exam.format})
    return flow


def remove_exam(flow: Node) -> None:
    """The reverse of `add_exam`. Whatever else has been put in its folder stays."""
    hierarchy, magnitude = slicer.mrmlScene.GetSubjectHierarchyNode(), flows.magnitude_of(flow)
    folder = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(flow))
    for node in (browser_of(flow), proxy_of(flow), proxy_of(magnitude), magnitude, flow):
        remove_node(node)
    if folder != hierarchy.GetSceneItemID() and not hierarchy.GetNumberOfItemChildren(folder):
        hierarchy.RemoveItem(folder)


def exam_of(flow: Node) -> Exam:
    """The uncorrected exam, with what the user has added to it."""
    magnitude, velocity = (np.empty(shape, np.float32) for shape in array_shapes(flow))
    for index, arrays in enumerate(frame_arrays(flow)):
        magnitude[index], velocity[index] = arrays
    return stored_exam(flow, magnitude, velocity).exam(in_place=True)


def stored_exam(flow: Node, magnitude: Floats, velocity: Floats) -> StoredExam:
    """Given all of its `frame_arrays`."""
    scalars, settings, first = flows.check_flow(flow), Settings(SEG_MODULE, flow), flow.GetNthDataNode(0)
    attributes = attributes_of(scalars) | attributes_of(flow)
    if unit := _stated_unit(flow):
        attributes[UNIT] = unit
    unmarked = first.IsA(flows.VECTORS) and first.GetVoxelVectorType() != first.VoxelVectorTypeSpatial
    identity = settings.value("identity")
    return StoredExam(
        name=flow.GetName(),
        grid=flows.grid_of_exam(flow),
        magnitude=magnitude,
        velocity=velocity,
        times_ms=times_ms_of(flow),
        attributes=attributes,
        parameters=settings.read(ReadParameters),
        format=settings.value("format"),
        identity=identity and Identity(**identity),
        notices=(NO_AXES,) * unmarked,
    )


def array_shapes(flow: Node) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of the whole magnitude and the whole velocity."""
    shape = flow.GetNumberOfDataNodes(), *flows.grid_of_exam(flow).shape
    return shape, (*shape, 3)


def frame_arrays(flow: Node) -> Iterator[tuple[Floats, Floats]]:
    """Each frame's magnitude and velocity, as views of the scene's images."""
    magnitude, grid = flows.check_flow(flow), flows.grid_of_exam(flow)
    for index in range(flow.GetNumberOfDataNodes()):
        yield _array(magnitude, index, grid, ()), _array(flow, index, grid, (3,))


def _play(flow: Node, magnitude: Node) -> None:
    vectors, scalars = play_with(flow, flow), play_with(magnitude, flow)
    vectors.SetNodeReferenceID(flows.PROXY_MAGNITUDE_ROLE, scalars.GetID())
    attach(vectors, flow, helper=True)
    attach(scalars, flow)
    set_window(scalars)
    # About a beat in a second.
    browser_of(flow).SetPlaybackRateFps(flow.GetNumberOfDataNodes())


def _array(sequence: Node, index: int, grid: Grid, components: tuple[int, ...]) -> Floats:
    frame = sequence.GetNthDataNode(index)
    image = _image(frame)
    usable = image is not None and image.GetDimensions()[::-1] == grid.shape
    if not usable or (frame.IsA(flows.SCALARS) and not grid_of(frame).matches(grid)):
        raise InputError(f"Frame {index} of {sequence.GetName()} is empty or on another grid.")
    values = vtk_to_numpy(image.GetPointData().GetScalars())
    if values.shape[1:] != components:
        count = image.GetNumberOfScalarComponents()
        raise InputError(f"A velocity direction is missing: {sequence.GetName()} has {count} components.")
    return values.reshape(*grid.shape, *components)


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


@dataclass(frozen=True)
class Origin:
    paths: list[Path]
    parameters: ReadParameters

    @classmethod
    def of(cls, source: Source, parameters: ReadParameters) -> "Origin":
        paths = [source] if isinstance(source, str | Path) else source
        return cls([Path(each).expanduser().absolute() for each in paths], parameters)

    @property
    def source(self) -> Source:
        return self.paths[0] if len(self.paths) == 1 else self.paths

    @property
    def name(self) -> str:
        """That of the zip or the folder; in a cohort, where each is called "exam", that of the patient's."""
        if len(self.paths) != 1:
            return "4D flow"
        path = self.paths[0]
        named = path if path.is_dir() or path.suffix.lower() == ".zip" else path.parent
        name = named.name if named.is_dir() else named.stem
        return (named.parent.name if name.lower() == "exam" else name) or "4D flow"


def add_read_exam(
    exam: Exam, files: list[Path], origin: Origin, frames: Iterable[tuple[Node, Node]] | None = None
) -> Node:
    flow = add_exam(exam, origin.name, frames)
    Settings(SEG_MODULE, flow).write(
        {
            "origin": {"paths": list(map(str, origin.paths)), "parameters": asdict(origin.parameters)},
            "volume_files": [str(file) for file in files if is_volume(file.name)],
        }
    )
    return flow


def origin_of(flow: Node) -> Origin | None:
    stored = Settings(SEG_MODULE, flow).value("origin")
    return stored and Origin.of(stored["paths"], ReadParameters.picked_from(stored["parameters"]))


def input_files(flow: Node) -> list[Path]:
    """The exam's files that an export could be named like."""
    return [Path(each) for each in Settings(SEG_MODULE, flow).value("volume_files", [])]
