"""An analysis in the scene: its walls, its table, and the record that ties them together."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray, vtkUnsignedCharArray

from aortaflow.core.errors import InputError
from aortaflow.core.metrics import Metric
from aortaflow.core.notices import Notice
from aortaflow.haemodynamics.wall_maps import Surface
from aortaflow.results.archive import UNREADABLE, archived, restored
from aortaflow.results.measurements import Analysis
from aortaflow.results.meshes import wall_polydata, with_points
from aortaflow.results.notes import method_notes
from aortaflow.results.regions import RegionResult
from aortaflow.results.tables import Cell, tables
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.nodes import (
    FLOW_ROLE,
    HELPER,
    Node,
    add_node,
    all_or_nothing,
    attach,
    nodes_of_class,
    remove_node,
)
from AortaFlowSegLib.scene.sequences import add_sequence_like, browser_of, play_with, set_frame
from AortaFlowSegLib.scene.settings import check_version, stamp_version, to_json
from AortaFlowWSSLib.scene.markups import planes_of, prepared_for
from AortaFlowWSSLib.scene.request import Request, settings_of

# A model that the user deletes leaves its display node and its legend behind.
DISPLAY_ROLE = "AortaFlow.proxyDisplay"


def add_film(meshes: Iterable[Any], name: str, flow: Node, description: str = "") -> tuple[Node, Node]:
    """The sequence, and the model that shows its current frame, which is hidden at first.

    Both go when the flow is deleted, or the model would be seen over the next patient's images.
    """
    sequence = add_sequence_like(flow, name)
    sequence.SetAttribute(HELPER, "true")
    for index, mesh in enumerate(meshes):
        frame = slicer.vtkMRMLModelNode()
        frame.SetAndObserveMesh(mesh)
        frame.SetDescription(description)
        frame.SetAttribute(HELPER, "true")  # the proxy takes its attributes from each frame
        set_frame(sequence, flow.GetNthIndexValue(index), frame)
    model = play_with(sequence, flow)
    attach(model, flow)
    model.CreateDefaultDisplayNodes()
    model.SetDisplayVisibility(False)
    sequence.SetNodeReferenceID(DISPLAY_ROLE, model.GetDisplayNodeID())
    return sequence, model


def remove_film(sequence: Node | None, model: Node | None) -> None:
    display = sequence and sequence.GetNodeReference(DISPLAY_ROLE)
    legends = nodes_of_class("vtkMRMLColorLegendDisplayNode") if display else []
    parts = [display, *(each for each in legends if each.GetPrimaryDisplayNode() is display)]
    if browser := browser_of(sequence):
        assert sequence is not None
        # The browser makes a new proxy for one that was deleted.
        proxy = browser.GetProxyNode(sequence)
        browser.RemoveSynchronizedSequenceNode(sequence.GetID())
        remove_node(proxy)
    for node in (model, sequence, *parts):
        remove_node(node)


ARRAYS = ("AortaFlow.description", "AortaFlow.data")


def record_mesh(analysis: Analysis) -> Any:
    description, data = archived(analysis)
    mesh = with_points(np.zeros((1, 3)))
    for key, pieces in zip(ARRAYS, ([np.frombuffer(description.encode(), np.uint8)], data), strict=True):
        array = vtkUnsignedCharArray()
        array.SetName(key)
        array.SetNumberOfValues(sum(map(len, pieces)))
        np.concatenate(pieces, out=vtk_to_numpy(array))
        mesh.GetFieldData().AddArray(array)
    return mesh


def add_record(mesh: Any, name: str, flow: Node) -> Node:
    """It is not hidden from editors, which Slicer's Save dialog would leave out."""
    node = add_node("vtkMRMLModelNode", name, flow, helper=True, listed=False)
    node.SetAndObserveMesh(mesh)
    stamp_version(node)
    return node


def analysis_in(record: Node) -> Analysis:
    check_version(record)
    mesh = record.GetMesh()
    description, data = (mesh and mesh.GetFieldData().GetArray(key) for key in ARRAYS)
    if description is None or data is None:
        raise InputError(UNREADABLE)
    return restored(vtk_to_numpy(description).tobytes(), vtk_to_numpy(data))


def add_table(analysis: Analysis, name: str, flow: Node) -> Node:
    """Columns are named like the keys of results.json. What cannot be known is NaN."""
    node, found = add_node("vtkMRMLTableNode", name, flow), tables(analysis)
    cells: dict[Metric, tuple[Cell, ...]] = {}
    for table in filter(None, (found["regions"], found.get("comparison"))):
        cells |= dict(zip(table.columns, zip(*table.rows, strict=True), strict=True))
    for column, values in cells.items():
        if column.decimals is None:
            _add_texts(node, column.key, [cell.text for cell in values])
        else:
            array = numpy_to_vtk(np.array([cell.value for cell in values], float), deep=True)
            array.SetName(column.key)
            node.AddColumn(array)
            node.SetColumnUnitLabel(column.key, column.unit)
        node.SetColumnTitle(column.key, column.label)
    rows = list(zip(*cells.values(), strict=True))
    caveats = [dict.fromkeys(flag.text for cell in row for flag in cell.flags) for row in rows]
    _add_texts(node, "flags", [" ".join(each) for each in caveats])
    _add_texts(node, "notes", [" ".join(method_notes(analysis))] * len(rows))
    _add_texts(node, "warnings", [" ".join(analysis.warnings)] * len(rows))
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def _add_texts(node: Node, name: str, texts: list[str]) -> None:
    array = vtkStringArray()
    array.SetName(name)
    for text in texts:
        array.InsertNextValue(text)
    node.AddColumn(array)


WALL, TRUTH_WALL, ARROWS, STREAMLINES, PATHLINES = FILMS = (
    "wall",
    "truthWall",
    "arrows",
    "streamlines",
    "pathlines",
)
CURRENT_ROLE, TABLE_ROLE = "result", "table"
FACTS, LINES = "AortaFlow.result", "AortaFlow.lines"


class Result:
    """What `AortaFlowWSSLogic.compute` returns. It is read from the scene, and so outlasts saving."""

    def __init__(self, record: Node) -> None:
        self.record = record
        self._with_planes: tuple[tuple[Any, ...], Analysis] | None = None

    @property
    def flow(self) -> Node:
        return self.record.GetNodeReference(FLOW_ROLE)

    @property
    def model(self) -> Node:
        """The wall at the browser's frame, with a point array per map."""
        return self.film(WALL)

    @property
    def truth_model(self) -> Node | None:
        return self.film(TRUTH_WALL)

    @property
    def table(self) -> Node:
        return self.record.GetNodeReference(TABLE_ROLE)

    @property
    def segments(self) -> dict[str, RegionResult]:
        return self.stored.segments

    @property
    def regions(self) -> dict[str, RegionResult]:
        return self.stored.regions

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self.analysis.notices

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.analysis.warnings

    @cached_property
    def stored(self) -> Analysis:
        return analysis_in(self.record)

    @property
    def analysis(self) -> Analysis:
        """Everything measured, with the planes that are now placed on the exam."""
        planes = planes_of(self.flow)
        if self._with_planes is None or self._with_planes[0] != planes:
            placed: Any = planes
            prepared = partial(prepared_for, self.flow, self.stored)
            self._with_planes = planes, self.stored.with_planes(placed, prepared) if planes else self.stored
        return self._with_planes[1]

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The request's `signature` and `history`, and whether a later result may take this one's place."""
        return json.loads(self.record.GetAttribute(FACTS))

    @property
    def lines(self) -> str:
        """Which are drawn: "" for none, `STREAMLINES`, `PATHLINES`, or the plane that pathlines start at."""
        if self.film(PATHLINES) is not None:
            return self.record.GetAttribute(LINES) or PATHLINES
        return STREAMLINES if self.film(STREAMLINES) is not None else ""

    def film(self, role: str) -> Node | None:
        return self.record.GetNodeReference(role)

    def add_film(self, role: str, meshes: Iterable[Any], title: str) -> Node:
        name, notes = f"{flows.exam_name(self.flow)} {title}", " ".join(method_notes(self.stored))
        self.remove_film(role)
        with all_or_nothing():
            sequence, model = add_film(meshes, name, self.flow, notes)
        self.record.SetNodeReferenceID(role + "Sequence", sequence.GetID())
        self.record.SetNodeReferenceID(role, model.GetID())
        return model

    def remove_film(self, role: str) -> None:
        remove_film(self._sequence(role), self.film(role))

    def drop_remains(self) -> None:
        """A model whose sequence was deleted would show one frame for all. A result goes with its wall."""
        for role in FILMS:
            if (self.film(role) is None) != (self._sequence(role) is None):
                self.remove_film(role)
        if self.model is None:
            self.remove()

    def remove(self) -> None:
        for role in FILMS:
            self.remove_film(role)
        remove_node(self.table)
        remove_node(self.record)

    def _sequence(self, role: str) -> Node | None:
        return self.record.GetNodeReference(role + "Sequence")


def current_record(flow: Node) -> Node | None:
    return settings_of(flow).node(CURRENT_ROLE)


def result_meshes(analysis: Analysis) -> Iterator[Any]:
    """The slow part of storing: the record's mesh, each frame of the wall, and those of any truth's."""
    yield record_mesh(analysis)
    for measured in filter(None, (analysis.measured, analysis.truth)):
        yield from _frames(measured.surface)


def store_result(analysis: Analysis, request: Request, *, keep: bool, meshes: Iterable[Any] = ()) -> Result:
    """Make this the exam's current result. The former one goes, unless it was stored to `keep`."""
    record, *walls = meshes or result_meshes(analysis)
    flow, former = request.flow, current_record(request.flow)
    name = flows.exam_name(flow)
    if former is not None and not Result(former).facts["keep"]:
        Result(former).remove()
    with all_or_nothing():
        result = Result(add_record(record, f"{name} WSS data", flow))
        facts = {"signature": request.signature, "history": request.history, "keep": keep}
        result.record.SetAttribute(FACTS, to_json(facts))
        result.record.SetNodeReferenceID(TABLE_ROLE, add_table(analysis, f"{name} regions", flow).GetID())
        result.add_film(WALL, walls[: analysis.cycle.frames], "WSS")
        if analysis.truth:
            result.add_film(TRUTH_WALL, walls[analysis.cycle.frames :], "truth WSS")
    settings_of(flow).set_node(CURRENT_ROLE, result.record)
    return result


def _frames(surface: Surface) -> Iterator[Any]:
    """They share their triangles, which are the larger part of a mesh."""
    triangles = None
    for frame in range(len(surface.vectors_pa)):
        mesh = wall_polydata(surface, frame)
        triangles = triangles or mesh.GetPolys()
        mesh.SetPolys(triangles)
        yield mesh
