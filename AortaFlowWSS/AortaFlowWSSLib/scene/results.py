"""An analysis in the scene: its walls, its table, and the record that ties them together."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, all_or_nothing, remove_node
from AortaFlowSegLib.scene.settings import to_json
from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.export.meshes import wall_polydata
from AortaFlowWSSLib.export.notes import method_notes
from AortaFlowWSSLib.measurements.regions import RegionResult
from AortaFlowWSSLib.measurements.surface import Surface
from AortaFlowWSSLib.scene.choices import settings_of
from AortaFlowWSSLib.scene.films import add_film, remove_film
from AortaFlowWSSLib.scene.markups import planes_of
from AortaFlowWSSLib.scene.records import add_record, analysis_in, record_mesh
from AortaFlowWSSLib.scene.request import Request
from AortaFlowWSSLib.scene.table_node import add_table

WALL, TRUTH_WALL, ARROWS, STREAMLINES = FILMS = ("wall", "truthWall", "arrows", "streamlines")
CURRENT_ROLE, TABLE_ROLE = "result", "table"
FACTS = "AortaFlow.result"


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
    def regions(self) -> dict[str, RegionResult]:
        return self.stored.regions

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
            self._with_planes = planes, self.stored.with_planes(placed) if planes else self.stored
        return self._with_planes[1]

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The request's `signature` and `history`, and whether a later result may take this one's place."""
        return json.loads(self.record.GetAttribute(FACTS))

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
