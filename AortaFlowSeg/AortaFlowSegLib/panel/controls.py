"""Controls made from the declarations of parameters, and lists whose items follow the scene."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.core.parameters import Declaration, Parameters
from AortaFlowSegLib.panel.messages import on

Changed = Callable[[str, Any], object]


class ParameterControls:
    """`changed(name, value)` hears the user's changes, and `dragged` a slider's before it is released.

    `controls[name]` is a parameter's widget, and `controls.automatic[name]` an optional number's Auto box.
    """

    def __init__(self, kind: type[Parameters], changed: Changed, dragged: Changed | None = None) -> None:
        self._declarations = kind.declarations()
        self._changed, self._dragged = changed, dragged
        self._widgets: dict[str, Any] = {}
        self._showing = False
        self.automatic: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self._widgets[name]

    def __contains__(self, name: str) -> bool:
        return name in self._widgets

    def add(
        self,
        form: Any,
        name: str,
        label: str,
        choices: Mapping[str, str] | None = None,
        *,
        typed: bool = False,
    ) -> None:
        """Add a row to a QFormLayout. `choices` gives the text for each value of a list.

        A number has a slider unless it is to be `typed`.
        """
        declared = self._declarations[name]
        if declared.kind is bool:
            widget = qt.QCheckBox(label)
            on(widget, "toggled(bool)", lambda checked: self._report(name, checked))
            form.addRow(widget)
        elif declared.kind is not str and not typed:
            widget = self._slider(declared)
            form.addRow(label, self._with_auto(name, widget) if declared.optional else widget)
        elif choices or declared.choices:
            widget = self._list(name, choices or {each: each for each in declared.choices or ()})
            form.addRow(label, widget)
        else:
            widget = self._line(declared)
            form.addRow(label, widget)
        widget.objectName, widget.toolTip = name, _(declared.help)
        self._widgets[name] = widget

    def show(self, parameters: Parameters, found: Mapping[str, float] | None = None) -> None:
        """Set the controls without reporting. A slider on Auto rests at the value that was `found`."""
        self._showing = True
        try:
            for name, widget in self._widgets.items():
                value = getattr(parameters, name)
                if name in self.automatic:
                    self.automatic[name].checked = value is None
                    value = (found or {}).get(name, widget.minimum) if value is None else value
                _set(widget, value)
        finally:
            self._showing = False

    def _report(self, name: str, value: Any, hear: Changed | None = None) -> None:
        if not self._showing:
            (hear or self._changed)(name, value)

    def _slider(self, declared: Declaration) -> Any:
        if declared.limits is None:
            raise ValueError(f"{declared.name} needs limits to have a slider")
        low, high = declared.limits
        # At least 50 steps, each a power of ten.
        decimals = 0 if declared.kind is int else max(0, math.ceil(math.log10(50 / (high - low))))
        while round(low, decimals) != low or round(declared.default or 0, decimals) != (
            declared.default or 0
        ):
            decimals += 1
        slider = ctk.ctkSliderWidget()
        slider.decimals = decimals
        slider.maximum, slider.minimum = float(high), float(low)
        slider.singleStep, slider.pageStep = 10.0**-decimals, 10.0 ** (1 - decimals)
        slider.suffix = f" {declared.unit}" if declared.unit else ""
        slider.tracking = False
        wait_for_whole_number(slider)

        def number(value: float) -> float:
            return declared.kind(round(value, decimals))

        on(slider, "valueChanged(double)", lambda value: self._report(declared.name, number(value)))
        if self._dragged:
            on(
                slider,
                "valueIsChanging(double)",
                lambda v: self._report(declared.name, number(v), self._dragged),
            )
        return slider

    def _with_auto(self, name: str, slider: Any) -> Any:
        box = self.automatic[name] = qt.QCheckBox(_("Auto"))
        box.toolTip = _("Find the value from the exam. Moving the slider turns this off.")
        kind = self._declarations[name].kind
        on(box, "toggled(bool)", lambda auto: self._report(name, None if auto else kind(slider.value)))
        row = qt.QWidget()
        layout = qt.QHBoxLayout(row)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(slider)
        layout.addWidget(box)
        return row

    def _list(self, name: str, choices: Mapping[str, str]) -> Any:
        box = choice_box(choices)
        on(box, "activated(int)", lambda index: self._report(name, box.itemData(index)))
        return box

    def _line(self, declared: Declaration) -> Any:
        line = qt.QLineEdit()

        def finished() -> None:
            # A message takes the focus, which would finish the same text again.
            if line.modified:
                line.modified = False
                self._report(declared.name, _parsed(line.text.strip(), declared))

        on(line, "editingFinished()", finished)
        return line


def wait_for_whole_number(slider: Any) -> None:
    """Or each key would refresh the panel, which reformats the half-typed number."""
    slider.findChild("QDoubleSpinBox").keyboardTracking = False


def choice_box(choices: Mapping[str, str]) -> Any:
    """A list of texts with their values as data. Long texts do not widen the panel."""
    box = qt.QComboBox()
    box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
    box.minimumContentsLength = 12
    box.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
    for value, text in choices.items():
        box.addItem(text, value)
    return box


def _parsed(text: str, declared: Declaration) -> Any:
    if not text and declared.optional:
        return None
    try:
        return text if declared.kind is str else declared.kind(text.replace(",", "."))
    except ValueError:
        raise InputError(_("{text} is not a number.").format(text=text)) from None


def _set(widget: Any, value: Any) -> None:
    kind = widget.className()
    if kind == "QCheckBox":
        widget.checked = value
    elif kind == "QComboBox":
        if widget.findData(value) < 0:
            widget.addItem(value, value)
        widget.currentIndex = widget.findData(value)
    elif kind == "QLineEdit":
        if not widget.modified:
            widget.text = "" if value is None else str(value).removesuffix(".0")
    elif widget.value != value:  # so that a handle being dragged, or a number being typed, is left alone
        widget.value = float(value)


def fill_list(box: Any, items: Mapping[str, str], wanted: str | None = None) -> str:
    """Select `wanted`, or else what was selected, or else the first. Returns the selected item's key.

    Items that are already there are left alone, so that an open list does not close.
    """
    wanted = box.currentData if wanted is None else wanted
    if [(box.itemData(index), box.itemText(index)) for index in range(box.count)] != list(items.items()):
        box.clear()
        for key, text in items.items():
            box.addItem(text, key)
    box.currentIndex = list(items).index(wanted) if wanted in items else 0
    return box.currentData or ""
