"""A small form for what an exam's files do not say."""

import re
from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.questions import Question, WhichSeries
from AortaFlowSegLib.panel.controls import choice_box
from AortaFlowSegLib.panel.messages import on, say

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
    }
    return [names.get(question.parameter, question.parameter)]
