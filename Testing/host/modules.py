"""Scripted modules: found, loaded, shown and unloaded in the desktop's order."""

import importlib
import sys
import types

import slicer
from PySide6 import QtCore, QtWidgets

from host.dropping import qSlicerScriptedFileDialog
from host.mrml_widgets import qMRMLSegmentEditorWidget
from host.pythonqt import unwrap, wrap
from host.stand_in import StandIn, stored


class qSlicerScriptedLoadableModuleWidget(StandIn, QtWidgets.QWidget):
    offers = "isEntered self()"
    isEntered = property(lambda self: self._entered)

    def __init__(self, make):
        super().__init__()
        self._entered = False
        QtWidgets.QVBoxLayout(self)
        self._python = make(wrap(self))
        self._python.setup()

    def self(self):
        return self._python

    def set_entered(self, entered):
        self._entered = entered
        getattr(self._python, "enter" if entered else "exit", lambda: None)()


class qSlicerScriptedLoadableModule(StandIn, QtCore.QObject):
    offers = """acknowledgementText categories contributors dependencies helpText name path title
        widgetRepresentation()"""
    acknowledgementText = stored("")
    categories = stored(())
    contributors = stored(())
    dependencies = stored(())
    helpText = stored("")
    title = stored("")
    name = property(lambda self: self._name)
    path = property(lambda self: self.source.__file__)

    def __init__(self, name, source):
        super().__init__()
        self._name, self.source, self.widget = name, source, None

    def widgetRepresentation(self):
        if not self.widget:
            self.widget = qSlicerScriptedLoadableModuleWidget(getattr(self.source, f"{self.name}Widget"))
            setattr(slicer.modules, f"{self.name}Widget", self.widget.self())
        return self.widget

    def discard_widget(self):
        if self.widget:
            self.widget.self().cleanup()
            delattr(slicer.modules, f"{self.name}Widget")
            self.widget.deleteLater()
            self.widget = None


class SegmentEditorWidget:
    def __init__(self, parent):
        self.layout = parent.layout()
        self.editor = wrap(qMRMLSegmentEditorWidget())

    def setup(self):
        self.layout.addWidget(self.editor)

    def enter(self):
        assert unwrap(self.editor).segmentation, "The editor would take the scene's first segmentation"

    def cleanup(self):
        """It observes nothing."""


class qSlicerModuleManager(StandIn, QtCore.QObject):
    offers = "module(QString)"

    def __init__(self):
        super().__init__()
        source = types.SimpleNamespace(SegmentEditorWidget=SegmentEditorWidget)
        names = ("DICOM", "SampleData", "SegmentEditor")
        self.modules = {name: qSlicerScriptedLoadableModule(name, source) for name in names}

    def module(self, name):
        return self.modules.get(name)

    def load(self, folders):
        """Every .py directly in a module folder is run as a module. All are made before any is set up."""
        sys.path[:0] = map(str, folders)
        for name in self.modules:
            setattr(slicer.modules, f"{name}Instance", object())
        paths = [path for folder in folders for path in sorted(folder.glob("*.py"))]
        for path in paths:
            path.read_text(encoding="ascii")
            source = importlib.import_module(path.stem)
            module = self.modules[path.stem] = qSlicerScriptedLoadableModule(path.stem, source)
            setattr(slicer.modules, f"{path.stem}Instance", getattr(source, path.stem)(wrap(module)))
        for name in (path.stem for path in paths):
            module = self.modules[name]
            # The desktop would load its own out of turn, and the first file reader registered wins a tie.
            assert set(module.dependencies) <= {path.stem for path in paths}, module.dependencies
            setattr(slicer.modules, name.lower(), wrap(module))
            if make := getattr(module.source, f"{name}FileDialog", None):
                module.dialog = qSlicerScriptedFileDialog(make)
            getattr(getattr(slicer.modules, f"{name}Instance"), "setup", lambda: None)()
