"""Drag and drop, in the order of Slicer's IO manager."""

import ast
import enum

from PySide6 import QtCore, QtGui

from host.pythonqt import wrap
from host.stand_in import StandIn, stored


class qSlicerFileDialog(StandIn, QtCore.QObject):
    Read = enum.Enum("IOAction", {"Read": 0}).Read


class qSlicerScriptedFileDialog(qSlicerFileDialog):
    offers = "action description fileType acceptMimeData(bool) dropEvent() mimeData()"
    action = stored(qSlicerFileDialog.Read)
    description = stored("")
    fileType = stored("NoFile")

    def __init__(self, make):
        super().__init__()
        self._python = make(wrap(self))

    def acceptMimeData(self, accepted):
        self._accepted = accepted

    def mimeData(self):
        return self._data

    def dropEvent(self):
        return self._event

    def drop(self, paths):
        self._data, self._accepted = QtCore.QMimeData(), False
        self._data.setUrls([QtCore.QUrl.fromLocalFile(str(path)) for path in paths])
        self._python.isMimeDataAccepted()
        if not self._accepted:
            return False
        keys = (QtCore.Qt.LeftButton, QtCore.Qt.NoModifier)
        self._event = QtGui.QDropEvent(QtCore.QPointF(), QtCore.Qt.CopyAction, self._data, *keys)
        self._python.dropEvent()
        return self._event.isAccepted() and self._python.execDialog() is True


def modules_in(folder):
    """The entry files that Slicer finds in a dropped folder and one level down."""
    folders = [each for each in (folder, *folder.iterdir()) if not (each / "__init__.py").exists()]
    return [path for each in folders for path in each.glob("*.py") if _is_entry_file(path)]


def _is_entry_file(path):
    """Slicer reads it in the computer's own encoding, and knows the base class by its bare name."""
    source = path.read_bytes()
    return source.isascii() and any(
        isinstance(node, ast.ClassDef)
        and node.name == path.stem
        and "ScriptedLoadableModule" in map(ast.unparse, node.bases)
        for node in ast.parse(source).body
    )
