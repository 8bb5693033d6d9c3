"""The AortaFlowSeg panel: its sections, and the exam that they share."""

from contextlib import suppress
from functools import partial
from typing import Any

import slicer

from aortaflow.core.errors import InputError, Question, WhichOrientation
from aortaflow.core.exam import Exam
from aortaflow.corrections.prepared import Prepared
from aortaflow.io.reading import read_exam_and_files
from AortaFlowSegLib.panel.contour import Contour
from AortaFlowSegLib.panel.correcting import CorrectingSection
from AortaFlowSegLib.panel.corrections import CorrectionsSection
from AortaFlowSegLib.panel.exporting import ExportingSection
from AortaFlowSegLib.panel.frames import FramesSection
from AortaFlowSegLib.panel.leaving import LeavingSection
from AortaFlowSegLib.panel.messages import errors_shown
from AortaFlowSegLib.panel.module_panel import MODIFIED
from AortaFlowSegLib.panel.opening import OpeningSection
from AortaFlowSegLib.panel.runner import with_prepared
from AortaFlowSegLib.panel.section import Panel, State
from AortaFlowSegLib.panel.segmenting import ComparingSection, SegmentingSection
from AortaFlowSegLib.panel.tasks import draft_and_mask, prepare_stored
from AortaFlowSegLib.scene import flows, placing, provenance, views
from AortaFlowSegLib.scene.nodes import Node, set_visible
from AortaFlowSegLib.scene.preparations import Preparation, forget_prepared
from AortaFlowSegLib.scene.recipes import Recipe, markups_of
from AortaFlowSegLib.scene.segmentations import current_segmentation
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowSegLib.scene.vessels import vessels_node


class SegmentationPanel(Panel):
    def __init__(self, form_path: str, layout: Any) -> None:
        super().__init__(form_path, layout, [read_exam_and_files, prepare_stored, draft_and_mask])
        self._presented = False
        self._shown: Node | None = None
        self._tried: Preparation | None = None
        self.contour = Contour(self.runner, self.side_runner, self.refresh_soon)
        self.opening = OpeningSection(self)
        self.corrections = CorrectionsSection(self)
        self.segmenting = SegmentingSection(self)
        self.leaving = LeavingSection(self)
        others = (FramesSection, CorrectingSection, ComparingSection, ExportingSection)
        self._sections = [self.opening, self.corrections, self.segmenting, self.leaving]
        self._sections += [section(self) for section in others]

    @property
    def idle(self) -> bool:
        return super().idle and not self.contour.waiting

    def enter(self) -> None:
        super().enter()
        self.leaving.returned()

    def exit(self) -> None:
        """Other modules see the stored contour, and none of this panel's aids."""
        self._presented = False
        self.contour.drop_preview()
        super().exit()

    def show(self, flow: Node | None, *, just_read: Exam | None = None) -> None:
        flows.set_current_flow(flow)
        self._follow_flow()
        if flow is not None and just_read is not None:
            self.settings.write(self.segmenting.habits)
            self.prepare(just_read=just_read)
        self.refresh_soon()

    def prepare(self, *, just_read: Exam | None = None) -> None:
        flow = self.flow
        self._tried = Preparation.of(flow)

        def show_frame(prepared: Prepared) -> None:
            views.show_frame(flow, prepared.frame)
            if just_read is not None and self.entered:
                views.cut_through(prepared.ascending_point, prepared.exam.grid)

        def refused(error: InputError) -> None:
            if not isinstance(error, Question):
                raise error
            # The orientation places the voxels, so the files must be read again.
            again = isinstance(error, WhichOrientation)
            self.opening.questions.ask(
                error, partial(self.opening.reopen, flow) if again else self.settings.write
            )

        with_prepared(self.runner, flow, self._tried, show_frame, refused=refused, just_read=just_read)

    def fit_views(self) -> None:
        views.fit_slices(self.flow)
        # Without a usable exam or contour the whole image stays in view, and the panel says why.
        with suppress(InputError):
            prepared = Preparation.of(self.flow).cached
            if current_segmentation(self.flow):
                views.look_at(self.contour.shown(), prepared.ascending_point if prepared else None)

    def refresh(self) -> None:
        super().refresh()
        self._follow_flow()
        state = self._read_state()
        self._watch(state)
        # After a refusal or a Cancel, the same work is not started again unasked.
        wanted = self.entered and state.prepared is None and not self.obstacle(state)
        if wanted and Preparation.of(state.flow) != self._tried:
            with errors_shown():
                self.prepare()
        for section in self._sections:
            section.refresh(state)

    def _follow_flow(self) -> None:
        """The current flow also changes through the console, a loaded scene or a deletion."""
        flow = self.flow
        if flow is not self._shown:
            self._let_go()
            self._shown = flow
            if flow is None:
                forget_prepared()
        if flow is not None and self.entered and not self._presented:
            self._presented = True
            aorta = current_segmentation(flow)
            for node in (aorta, vessels_node(aorta), *markups_of(flow).values()):
                set_visible(node, True)
            if not views.shows_exam(flow):
                views.show_exam(flow)

    def _let_go(self) -> None:
        self._shown = self._tried = None
        self._presented = False
        self.contour.forget()
        super()._let_go()

    def _read_state(self) -> State:
        flow = self.flow
        if flow is None:
            return State(recipe=Recipe())
        try:
            flows.check_flow(flow)
            node = current_segmentation(flow)
            made = provenance.provenance_of(node)
            return State(
                recipe=Recipe.of(flow),
                flow=flow,
                prepared=Preparation.of(flow).cached,
                segmentation=node,
                made=made,
                edited=made is not None and not provenance.is_untouched(node),
            )
        except InputError as error:
            return State(recipe=Recipe(), flow=flow, problem=str(error))

    def _watch(self, state: State) -> None:
        node, markups = state.segmentation, markups_of(state.flow).values() if state.flow else ()
        moved = (
            MODIFIED,
            slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
            slicer.vtkMRMLMarkupsNode.PointRemovedEvent,
        )
        self.watch(
            [
                (Settings(SEG_MODULE).parameter_node, MODIFIED),
                (self.settings.parameter_node, MODIFIED),
                (state.flow, MODIFIED),
                (node, slicer.vtkSegmentation.SourceRepresentationModified),
                (node, slicer.vtkMRMLTransformableNode.TransformModifiedEvent),
                (placing.interaction(), MODIFIED),
                *((each, event) for each in markups for event in moved),
            ]
        )
