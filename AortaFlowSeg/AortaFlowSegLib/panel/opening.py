"""Opening an exam, with a form for what its files do not say, or choosing one in the scene."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from aortaflow.core.errors import InputError, Question, WhichSeries
from aortaflow.core.exam import Exam
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import Source, read_exam_and_files
from AortaFlowSegLib.panel.controls import ParameterControls, choice_box
from AortaFlowSegLib.panel.messages import errors_shown, explain, on, say
from AortaFlowSegLib.panel.module_panel import show_node
from AortaFlowSegLib.panel.packages import ensure_pydicom
from AortaFlowSegLib.panel.section import Panel, Section, State
from AortaFlowSegLib.scene import flows, views
from AortaFlowSegLib.scene.exams import Origin, add_exam, add_read_exam, exam_frames, origin_of, remove_exam
from AortaFlowSegLib.scene.nodes import Node, set_visible
from AortaFlowSegLib.scene.segmentations import TRUTH_COLOUR, add_mask

Answered = Callable[[dict[str, Any]], object]
COMMAND_LINE_HINT = re.compile(r" \(--[^)]*\)")


class QuestionForm:
    """Nothing is filled in beforehand: a default that is clicked through would be a guess."""

    def __init__(self, ui: Any) -> None:
        self._ui = ui
        self._pending: tuple[Question, Answered] | None = None
        self.fields: list[Any] = []
        on(ui.answerButton, "clicked()", self._answer)
        on(ui.dismissButton, "clicked()", self.dismiss)
        self.dismiss()

    def ask(self, question: Question, answered: Answered) -> None:
        """`answered` gets the answer as a keyword of ReadParameters."""
        self.dismiss()
        self._pending = question, answered
        declared = ReadParameters.declarations()[question.parameter]
        choices = {key: f"{key}: {words}" for key, words in question.choices.items()}
        choices = choices or {each: each for each in declared.choices or ()}
        for label in _labels(question):
            field = choice_box({"": _("Choose"), **choices}) if choices else qt.QLineEdit()
            field.toolTip = _(declared.help)
            self._ui.answerArea.layout().addRow(label, field)
            self.fields.append(field)
        say(self._ui.questionLabel, COMMAND_LINE_HINT.sub("", question.args[0]))
        self._ui.questionBox.visible = True

    def dismiss(self) -> None:
        form = self._ui.answerArea.layout()
        self._pending, self.fields = None, []
        while form.rowCount():
            form.removeRow(0)
        self._ui.questionBox.visible = False

    def _answer(self) -> None:
        assert self._pending is not None
        question, answered = self._pending
        texts = [
            each.currentData if each.inherits("QComboBox") else each.text.strip() for each in self.fields
        ]
        if not all(texts):
            raise InputError(_("Fill in every field."))
        answer = {question.parameter: ReadParameters.declarations()[question.parameter].kind(",".join(texts))}
        ReadParameters(**answer)
        self.dismiss()
        answered(answer)


def _labels(question: Question) -> list[str]:
    if isinstance(question, WhichSeries):
        return [_("Magnitude:"), _("Right to left:"), _("Front to back:"), _("Feet to head:")]
    names = {
        "venc": _("VENC, cm/s:"),
        "acquisition": _("Acquisition:"),
        "velocity_unit": _("Unit:"),
        "velocity_axes": _("Axes:"),
        "frame_step_ms": _("Time between frames, ms:"),
        "orientation": _("Orientation:"),
        "voxel_size": _("Voxel size, mm:"),
    }
    return [names.get(question.parameter, question.parameter)]


class OpeningSection(Section):
    def __init__(self, panel: Panel) -> None:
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
        ensure_pydicom()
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

    def reopen(self, flow: Node, answer: dict[str, Any]) -> None:
        """In the place of an exam that lies wrongly, on which no work could be done."""
        if (origin := origin_of(flow)) is None or not all(path.exists() for path in origin.paths):
            raise InputError(_("Open the exam's files again."))
        self.panel.show(None)
        remove_exam(flow)
        self.open(origin.source, replace(origin.parameters, **answer))

    @errors_shown()
    def open_sample(self) -> None:
        from aortaflow.simulation.parameters import SimulationParameters
        from aortaflow.simulation.simulate import Simulated, simulate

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
        no_rr = exam is not None and (exam.rr_ms is None or exam.has_notice("rr_inferred"))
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
