"""Opening an exam, or choosing one in the scene."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.questions import Question
from AortaFlowSegLib.formats.reading import Source, read_exam_and_files
from AortaFlowSegLib.formats.timing import RR_INFERRED
from AortaFlowSegLib.panel.controls import ParameterControls
from AortaFlowSegLib.panel.messages import errors_shown, explain, on, say
from AortaFlowSegLib.panel.module_panel import show_node
from AortaFlowSegLib.panel.questions import QuestionForm
from AortaFlowSegLib.panel.section import Section, State
from AortaFlowSegLib.scene import flows, views
from AortaFlowSegLib.scene.exams import add_exam, exam_frames
from AortaFlowSegLib.scene.nodes import Node, set_visible
from AortaFlowSegLib.scene.segmentations import TRUTH_COLOUR, add_mask
from AortaFlowSegLib.scene.sources import Origin, add_read_exam

if TYPE_CHECKING:
    from AortaFlowSegLib.panel.segmentation_panel import SegmentationPanel


class OpeningSection(Section):
    def __init__(self, panel: "SegmentationPanel") -> None:
        super().__init__(panel)
        ui = self.ui
        self.questions = QuestionForm(ui)
        self.facts = ParameterControls(ReadParameters, self._add_fact)
        self.facts.add(ui.rrArea.layout(), "rr_ms", _("Heartbeat (RR), ms:"), typed=True)
        self.facts.add(ui.vencArea.layout(), "venc", _("VENC, cm/s:"))
        self.facts["venc"].placeholderText = _("Needed for unwrapping")
        ui.flowSelector.addAttribute(flows.SEQUENCE, "DataNodeClassName", flows.VECTORS)
        ui.magnitudeSelector.addAttribute(flows.SEQUENCE, "DataNodeClassName", flows.SCALARS)
        on(ui.openFolderButton, "clicked()", lambda: self._browse(qt.QFileDialog.getExistingDirectory))
        on(ui.openFileButton, "clicked()", lambda: self._browse(qt.QFileDialog.getOpenFileName))
        on(ui.sampleButton, "clicked()", self.open_sample)
        on(ui.flowSelector, "nodeActivated(vtkMRMLNode*)", panel.show)
        on(ui.magnitudeSelector, "nodeActivated(vtkMRMLNode*)", self._choose_magnitude)

    @errors_shown()
    def open(self, source: Source, parameters: ReadParameters = ReadParameters()) -> None:
        """Read an exam in a child process, asking for whatever its files lack."""
        origin = Origin.of(source, parameters)

        def read(result: tuple[Exam, list[Path]]) -> None:
            self._add(result[0], lambda frames: add_read_exam(*result, origin, frames))

        def refused(error: InputError) -> None:
            if not isinstance(error, Question):
                raise error
            self.questions.ask(error, lambda answer: self.open(source, replace(parameters, **answer)))

        self.questions.dismiss()
        self.panel.runner.start(read_exam_and_files, origin.source, parameters, then=read, refused=refused)
        self.panel.runner.expect_job()  # the corrections

    @errors_shown()
    def open_sample(self) -> None:
        from AortaFlowSegLib.simulation.parameters import SimulationParameters
        from AortaFlowSegLib.simulation.simulate import Simulated, simulate

        def add(sample: Simulated, frames: list[Any]) -> Node:
            flow = add_exam(sample.exam, _("Simulated aorta"), frames)
            truth = replace(sample.truth, every_frame=None)
            set_visible(add_mask(truth, flow, name=_("truth"), colour=TRUTH_COLOUR), False)
            return flow

        self.panel.runner.start(
            simulate,
            0,
            SimulationParameters(protocol="demo"),
            then=lambda sample: self._add(sample.exam, partial(add, sample)),
        )

    def _add(self, exam: Exam, add: Callable[[list[Any]], Node]) -> None:
        self.panel.runner.collect(
            "Adding the exam to the scene",
            exam_frames(exam),
            exam.frames,
            then=lambda frames: self.panel.show(add(frames), just_read=exam),
        )

    def refresh(self, state: State) -> None:
        ui, flow = self.ui, state.flow
        waiting = _("Wait for the running step, or cancel it.") if self.panel.runner.busy else ""
        for control in (ui.openFolderButton, ui.openFileButton, ui.flowSelector, ui.magnitudeSelector):
            explain(control, waiting)
        explain(ui.sampleButton, waiting)
        ui.sampleButton.visible = flow is None
        show_node(ui.flowSelector, flow)
        show_node(ui.magnitudeSelector, flow and flows.magnitude_of(flow))
        # For an exam opened here there is nothing to choose.
        foreign = flow is not None and (bool(state.problem) or not self.panel.settings.value("format"))
        ui.magnitudeLabel.visible = ui.magnitudeSelector.visible = foreign
        exam = state.prepared.exam if state.prepared else None
        say(ui.examWarnings, state.problem, *(state.prepared.warnings if state.prepared else ()))
        if exam or flow is None:
            say(ui.examSummary, *((_patient(exam), _summary(exam)) if exam else ()))
        self._show_facts(state, exam)

    def forget(self) -> None:
        self.questions.dismiss()
        say(self.ui.examSummary)

    def _show_facts(self, state: State, exam: Exam | None) -> None:
        usable = state.flow is not None and not state.problem
        given = self.panel.settings.read(ReadParameters) if usable else ReadParameters()
        self.facts.show(given)
        no_rr = exam is not None and (
            exam.rr_ms is None or any(RR_INFERRED in each for each in exam.warnings)
        )
        assumed = exam.rr_ms if exam else None
        self.facts["rr_ms"].placeholderText = (
            _("{rr:.0f} is assumed").format(rr=assumed) if assumed else _("Needed for flow per beat")
        )
        self.ui.rrArea.visible = no_rr or given.rr_ms is not None
        self.ui.vencArea.visible = (exam is not None and exam.venc_mm_s is None) or given.venc is not None

    def _add_fact(self, name: str, value: Any) -> None:
        present = self.panel.settings.read(ReadParameters)
        if replace(present, **{name: value}) != present:
            self.panel.runner.cancel()
            self.panel.contour.drop_preview()
            self.panel.settings.write({name: value})

    def _browse(self, dialog: Any) -> None:
        if path := dialog(self.panel.form, _("Open a 4D flow exam")):
            self.open(path)

    def _choose_magnitude(self, magnitude: Node | None) -> None:
        self.panel.refresh_soon()
        flow = self.panel.flow
        if flow is not None and magnitude is not flows.magnitude_of(flow):
            flows.set_magnitude(flow, magnitude)
            views.show_exam(flow)


def _patient(exam: Exam) -> str:
    """On screen only. The nodes' names say nothing of the patient, so this tells two exams apart."""
    return ", ".join(filter(None, exam.identity.readable)) if exam.identity else ""


def _summary(exam: Exam) -> str:
    facts = [
        "{} × {} × {}".format(*exam.grid.shape[::-1]),
        _("{sizes} mm").format(
            sizes=" × ".join(dict.fromkeys(f"{s:.2g}" for s in exam.grid.spacing_mm[::-1]))
        ),
        _("{count} frames").format(count=exam.frames),
    ]
    if exam.venc_mm_s is not None:
        vencs = "/".join(dict.fromkeys(f"{venc / 10:.0f}" for venc in exam.venc_mm_s))
        facts.append(_("VENC {vencs} cm/s").format(vencs=vencs))
    if exam.rr_ms is not None:
        facts.append(_("RR {rr:.0f} ms").format(rr=exam.rr_ms))
    return ", ".join(facts)
