"""The AortaFlowWSS panel: its sections, and the result that they share."""

from functools import partial
from typing import Any

import qt
import slicer

from aortaflow.core.errors import InputError
from aortaflow.corrections.prepared import Prepared
from aortaflow.results.analysis import analyse
from aortaflow.results.measurements import Analysis
from AortaFlowSegLib.panel.messages import errors_shown, on
from AortaFlowSegLib.panel.module_panel import MODIFIED
from AortaFlowSegLib.panel.runner import with_prepared
from AortaFlowSegLib.scene import flows, placing, views
from AortaFlowSegLib.scene.nodes import Node, in_scene, set_visible
from AortaFlowSegLib.scene.sequences import browser_of
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowWSSLib.panel.curves import CurvesSection
from AortaFlowWSSLib.panel.exporting import ExportingSection
from AortaFlowWSSLib.panel.figures import FiguresSection
from AortaFlowWSSLib.panel.inputs import InputsSection
from AortaFlowWSSLib.panel.maps import MapsSection
from AortaFlowWSSLib.panel.markups import LandmarksSection, PlanesSection
from AortaFlowWSSLib.panel.section import Panel, State
from AortaFlowWSSLib.panel.tasks import result_files
from AortaFlowWSSLib.scene import display
from AortaFlowWSSLib.scene.markups import PLANE, markups_for
from AortaFlowWSSLib.scene.request import (
    CONTOUR,
    Choice,
    Request,
    changed_inputs,
    choose,
    chosen,
    chosen_nodes,
    forget_signatures,
    settings_of,
    signature_now,
)
from AortaFlowWSSLib.scene.results import Result, current_record, result_meshes, store_result

# A dragged plane is measured, and a painted contour compared, once it has rested this long.
REST_MS = 250


class ShearPanel(Panel):
    def __init__(self, form_path: str, layout: Any) -> None:
        self._restless: set[Node] = set()
        self._browser: Node | None = None
        super().__init__(form_path, layout, [analyse, result_files])
        self.state = State()
        self._is_new = False  # the result has yet to be brought into the views
        self._presented: Node | None = None  # the flow whose images and result the views were set to
        self._rest_timer = qt.QTimer()
        self._rest_timer.setSingleShot(True)
        on(self._rest_timer, "timeout()", self.refresh_soon)
        self.inputs, self.curves, self.maps = InputsSection(self), CurvesSection(self), MapsSection(self)
        others = (FiguresSection, PlanesSection, LandmarksSection, ExportingSection)
        self._sections = [self.inputs, self.curves, self.maps, *(section(self) for section in others)]

    @property
    def idle(self) -> bool:
        return super().idle and not self._rest_timer.isActive()

    @property
    def paired(self) -> bool:
        return self.state.result is not None and display.WallDisplay.of(self.state.result).side_by_side

    def exit(self) -> None:
        """The wall stays in the views; the handles go."""
        super().exit()
        self._presented = None
        self._put_handles_away()

    def fit_views(self) -> None:
        views.fit_slices(self.flow)
        if self.state.result:
            display.look_at(self.state.result)

    @errors_shown()
    def take(self, flow: Node, segmentation: Node) -> None:
        """Show an exam with its contour, and compute unless the result is already there."""
        flows.set_current_flow(flows.flow_from(flow))
        if segmentation is not chosen(self.flow, CONTOUR).node:
            choose(self.flow, CONTOUR, Choice(segmentation))
        self.refresh()
        if self.state.result is None or self.state.stale:
            self.compute()

    def compute(self) -> None:
        flow = self.flow
        request = Request.as_set(flow)

        def store(analysis: Analysis, meshes: list[Any]) -> None:
            display.paint(store_result(analysis, request, keep=False, meshes=meshes))
            self._is_new = self.entered

        def analysed(analysis: Analysis) -> None:
            count = 1 + analysis.cycle.frames * (2 if analysis.truth else 1)
            meshes, then = result_meshes(analysis), partial(store, analysis)
            self.runner.collect("Drawing the wall", meshes, count, then=then, needs=needs)

        def start(prepared: Prepared) -> None:
            inputs: dict[str, Any] = {"truth": request.truth, "landmarks": request.landmarks}
            arguments = prepared, request.mask, request.parameters
            self.runner.start(analyse, *arguments, then=analysed, needs=needs, **inputs)

        needs = [flow, *chosen_nodes(flow)]
        with_prepared(self.runner, flow, request.preparation, start)

    def refresh_soon(self, *event: object) -> None:
        caller = event[0] if event else None
        if caller is not None and caller is self._browser:
            self.curves.follow_frame()
        elif caller in self._restless:
            self._rest_timer.start(REST_MS)
        else:
            super().refresh_soon()

    def refresh(self) -> None:
        super().refresh()
        if self.flow is not self.state.flow:
            self._hide_masks()
            self._let_go()
        state = self.state = self._read_state()
        if self.entered and state.flow is not self._presented:
            self._present(state)
        if self._is_new and self.entered and state.result:
            display.present(state.result)
        self._is_new = False
        if state.result:
            display.mark_stale(state.result, state.stale)
        for section in self._sections:
            section.refresh(state)
        self._watch(state)

    def _let_go(self) -> None:
        self.runner.cancel()
        self._rest_timer.stop()
        self._put_handles_away()
        self.state, self._presented, self._browser, self._restless = State(), None, None, set()
        forget_signatures()
        super()._let_go()

    def _hide_masks(self) -> None:
        """One that was loaded by other means belongs to no exam, so nothing else would hide it."""
        if in_scene(self.state.flow):
            for node in chosen_nodes(self.state.flow):
                set_visible(node, False)

    def _put_handles_away(self) -> None:
        handles = markups_for(self.state.flow) if self.state.flow else []
        if placing.being_placed() in handles:
            placing.stop_placing()
        for node in handles:
            set_visible(node, False)

    def _present(self, state: State) -> None:
        flow = self._presented = state.flow
        if flow is None:
            return
        for node in (*markups_for(flow), *chosen_nodes(flow)):
            set_visible(node, True)
        if views.shows_exam(flow):
            # A stale wall would cover the contour that has replaced it.
            if state.result and CONTOUR not in state.changed:
                display.reveal(state.result)
        elif state.result:
            display.present(state.result)
        else:
            views.show_exam(flow)

    def _read_state(self) -> State:
        flow = self.flow
        if flow is None:
            return State()
        result, unreadable = None, ""
        try:
            result = self._read_result(flow)
        except InputError as error:
            unreadable = str(error)
        try:
            now = signature_now(flow)
        except InputError as error:
            return State(flow=flow, result=result, unreadable=unreadable, problem=error.args[0])
        changed = changed_inputs(result.facts["signature"], now) if result else []
        return State(flow=flow, result=result, unreadable=unreadable, changed=changed)

    def _read_result(self, flow: Node) -> Result | None:
        record, known = current_record(flow), self.state.result
        if record is None:
            return None
        result = known if known and known.record is record else Result(record)
        result.drop_remains()
        return result if result.model and result.stored else None

    def _watch(self, state: State) -> None:
        flow, kind = state.flow, slicer.vtkMRMLMarkupsNode
        events: list[tuple[Node, Any]] = [(Settings(SEG_MODULE).parameter_node, MODIFIED)]
        if flow is not None:
            masks = chosen_nodes(flow)
            edited = (
                slicer.vtkSegmentation.SourceRepresentationModified,
                slicer.vtkSegmentation.SegmentAdded,
                slicer.vtkSegmentation.SegmentRemoved,
                slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
                slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
            )
            moved = (
                MODIFIED,
                kind.PointModifiedEvent,
                kind.PointPositionDefinedEvent,
                kind.PointRemovedEvent,
            )
            settings = (Settings(SEG_MODULE, flow).parameter_node, settings_of(flow).parameter_node)
            self._browser = browser_of(flow)
            self._restless = {*masks, *markups_for(flow, PLANE)}
            events += [(node, MODIFIED) for node in (flow, self._browser, placing.interaction(), *settings)]
            events += [(node, event) for node in masks for event in edited]
            events += [(node, event) for node in markups_for(flow) for event in moved]
        self.watch(events)
