"""Loads a .ui file with Qt's own loader, and refuses what the desktop would silently ignore."""

from xml.etree import ElementTree

from PySide6 import QtCore, QtUiTools, QtWidgets

from host.pythonqt import offered, qt_property, wrap
from host.qt_members import QT_MEMBERS
from host.stand_in import STAND_INS

QT_MEMBERS["QUiLoader"] = {"load"}
READERS = {
    "bool": lambda element: element.text == "true",
    "double": lambda element: float(element.text),
    "number": lambda element: int(element.text),
    "string": lambda element: element.text or "",
    "stringlist": lambda element: [each.text for each in element],
}


class QUiLoader(QtUiTools.QUiLoader):
    def createWidget(self, kind, parent=None, name=""):
        if kind not in STAND_INS:
            return super().createWidget(kind, parent, name)
        widget = STAND_INS[kind](parent)
        widget.setObjectName(name)
        return widget

    def load(self, file):
        form = ElementTree.parse(file.fileName())
        _check_form(form)
        root = super().load(file)
        for element in form.iter("widget"):
            name = element.get("name")
            widget = root if name == root.objectName() else root.findChild(QtWidgets.QWidget, name)
            for setting in element.findall("property"):
                _apply(widget, setting.get("name"), setting[0])
        return root


def _check_form(form):
    custom = {each.text for each in form.iterfind("customwidgets/customwidget/class")}
    names = [element.get("name") for element in form.iter("widget")]
    assert len(names) == len(set(names)), "Two widgets share a name"
    assert form.find("connections/connection") is None, "Make connections in Python, where they are checked"
    for element in form.iter("widget"):
        kind = element.get("class")
        assert kind in QT_MEMBERS or kind in custom & set(STAND_INS), f"Unknown or undeclared class {kind}"
    for element in (*form.iter("enum"), *form.iter("set")):
        assert all(part.count("::") < 2 for part in element.text.split("|")), f"Qt 6 form: {element.text}"


def _apply(widget: QtCore.QObject, name, value):
    if offered(widget).get(name):
        setattr(wrap(widget), name, READERS[value.tag](value))
    else:
        assert qt_property(widget, name), f"{type(widget).__name__} has no property {name}"
