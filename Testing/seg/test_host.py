"""The host must refuse what PythonQt would get wrong, and offer nothing that Slicer lacks."""

import json

import numpy as np
import pytest

from support.shared import SHARED, needs_shared

# Inherited from Qt, whose classes the list of Slicer's interface leaves out.
FROM_QT = {"Application"}


def declared(classes, name, table):
    """A class's members of one kind, with those of its bases."""
    own = classes.get(name, {})
    members = {entry.partition("->")[0] for entry in own.get(table, ())}
    return members.union(*(declared(classes, base, table) for base in own.get("bases", ())))


def writable(classes, name, member):
    own = classes.get(name, {})
    if member in own.get("properties", {}):
        return own["properties"][member][1] == "rw"
    return any(writable(classes, base, member) for base in own.get("bases", ()))


@needs_shared
def test_stand_ins_offer_only_what_slicer_has(desktop):
    from host.stand_in import STAND_INS

    classes = json.loads((SHARED / "reference" / "widget-api.json").read_text())["classes"]
    for name, kind in STAND_INS.items():
        if name in FROM_QT:
            continue
        assert name in classes
        real = set().union(*(declared(classes, name, each) for each in ("properties", "slots", "invokables")))
        assert set(kind.declared("offers")) - real == set(), name
        assert set(kind.declared("signals")) - declared(classes, name, "signals") == set(), name
        for member in kind.declared("offers"):
            if "(" not in member and getattr(kind, member).fset:
                assert writable(classes, name, member), f"{name}.{member}"


MISTAKES = {
    "qt.QLabel().text()": TypeError,
    "bool(qt.QCheckBox().isChecked)": TypeError,
    "qt.QLabel(text='a')": TypeError,
    "qt.QtWidgets": AttributeError,
    "qt.QCheckBox().checkStateChanged": AttributeError,
    "ctk.ctkSliderWidget().setMinimum(1)": AttributeError,
    "setattr(qt.QLabel(), 'txet', 'a')": AttributeError,
    "setattr(qt.QComboBox(), 'count', 1)": AttributeError,
    "setattr(qt.QLabel(), 'text', None)": ValueError,
    "setattr(qt.QProgressBar(), 'value', 1.5)": ValueError,
    "setattr(ctk.ctkSliderWidget(), 'value', np.float64(1))": ValueError,
    "setattr(slicer.qMRMLNodeComboBox(), 'nodeTypes', 'vtkMRMLNode')": ValueError,
    "ctk.ctkSliderWidget().connect('valueChanged(int)', print)": ValueError,
    "qt.QPushButton().clicked.connect(print)": ValueError,
    "qt.Qt.Checked.value": AttributeError,
}


@pytest.mark.parametrize("code", MISTAKES)
def test_mistakes_are_refused(desktop, code):
    with pytest.raises(MISTAKES[code]):
        eval(code, {name: __import__(name) for name in ("qt", "ctk", "slicer")} | {"np": np})


def test_signals_fill_defaulted_parameters_and_drop_the_surplus(desktop):
    import qt

    button, heard = qt.QPushButton(), []
    button.connect("clicked(bool)", lambda name="kept": heard.append(name))
    button.connect("clicked(bool)", lambda: heard.append("none"))
    button.click()
    assert heard == [False, "none"]
    assert not isinstance(button, qt.QWidget)
    assert button.inherits("QWidget")


def test_an_exception_in_a_slot_fails_the_test(desktop):
    import qt

    button = qt.QPushButton()
    button.connect("clicked()", lambda: 1 / 0)
    button.click()
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        desktop.settle()


def test_a_misspelt_property_in_a_form_is_refused(desktop, tmp_path):
    import slicer

    form = tmp_path / "form.ui"
    form.write_text(
        '<ui version="4.0"><widget class="QLabel" name="label">'
        '<property name="wordWarp"><bool>true</bool></property></widget></ui>'
    )
    with pytest.raises(AssertionError, match="wordWarp"):
        slicer.util.loadUI(str(form))
