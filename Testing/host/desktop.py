"""What a user can do at the desktop."""

import gc
import sys
import time
import traceback
from pathlib import Path

import slicer
from PySide6 import QtCore, QtTest, QtWidgets

from host import dialogs, services
from host.ctk_widgets import ctkCollapsibleButton
from host.pythonqt import slot_errors, unwrap
from host.startup import start

ROOT = Path(__file__).resolve().parents[2]


def _record_error(*error):
    """VTK, like PythonQt, prints an observer's exception and goes on."""
    slot_errors.append("".join(traceback.format_exception(*error)))
    sys.__excepthook__(*error)


class Desktop:
    """One per process, as Slicer is. `reset` returns it to how it started."""

    def __init__(self, temporary, folders=(ROOT / "AortaFlowSeg", ROOT / "AortaFlowWSS")):
        self.application = start(folders, temporary)
        self.scene = slicer.mrmlScene
        self.messages, self.answers = dialogs.messages, dialogs.answers
        sys.excepthook = _record_error

    def open(self, name):
        """Switch to a module, or to none. Returns the Python widget of its entry file."""
        slicer.util.selectModule(name)
        self.settle()
        return name and slicer.util.getModuleWidget(name)

    @property
    def module(self):
        return self.application.window.moduleSelector().selectedModule

    def reach(self, control):
        """Unfold the sections around a control, which must then be visible and enabled."""
        widget = parent = unwrap(control)
        while parent := parent.parentWidget():
            if isinstance(parent, ctkCollapsibleButton):
                parent.collapsed = False
        self.settle()
        assert widget.isVisible(), f"{widget.objectName()} is hidden"
        assert widget.isEnabled(), f"{widget.objectName()} is disabled: {widget.toolTip()}"
        return widget

    def click(self, button, *answers):
        """`answers` are for the dialogs that follow: a path, or True or False for a question."""
        self.answers.extend(answers)
        self.reach(button).click()
        self.settle()

    def choose(self, selector, choice):
        """Pick a node in a node selector, or an item of a combo box by its data or text."""
        widget = self.reach(selector)
        if isinstance(widget, QtWidgets.QComboBox):
            index = max(widget.findData(choice), widget.findText(str(choice)))
            assert index >= 0, f"{choice} is not in the list"
            widget.setCurrentIndex(index)
            widget.activated.emit(index)
        else:
            widget.pick(choice)
        self.settle()

    def drag(self, slider, *values, watch=lambda: None):
        """Drag a slider through the values, calling `watch` at each, and release it."""
        for _ in self.reach(slider).drag(values):
            self.settle()
            watch()
        self.settle()

    def type(self, field, text):
        """Key by key in place of a line's or a slider's text, and then Enter."""
        widget = self.reach(field)
        box = widget.findChild(QtWidgets.QDoubleSpinBox) or widget
        box.selectAll()
        for key in text or [QtCore.Qt.Key_Delete]:
            QtTest.QTest.keyClick(box, key)
            self.settle()
        QtTest.QTest.keyClick(box, QtCore.Qt.Key_Return)
        self.settle()

    def click_in_view(self, point):
        """Place a point at a RAS position, as a click does while a markups node is being placed."""
        logic = self.application.applicationLogic()
        interaction = logic.GetInteractionNode()
        assert interaction.GetCurrentInteractionMode() == interaction.Place, "Nothing is being placed"
        self.scene.GetNodeByID(logic.GetSelectionNode().GetActivePlaceNodeID()).AddControlPointWorld(*point)
        if not interaction.GetPlaceModePersistence():
            interaction.SwitchToViewTransformMode()
        self.settle()

    def drop(self, module, *paths):
        """Drop files on the window and choose a module's reader. Returns whether it was on offer."""
        taken = self.application.manager.modules[module].dialog.drop(paths)
        self.settle()
        return taken

    def settle(self):
        """Handle the waiting events, and fail if a slot or an observer has raised."""
        for _ in range(3):
            QtWidgets.QApplication.processEvents()
        QtWidgets.QApplication.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
        errors, slot_errors[:] = "\n".join(slot_errors), []
        assert not errors, errors

    def wait(self, done, seconds=300):
        """Keep the window running until `done()`."""
        deadline = time.monotonic() + seconds
        self.settle()
        while not done():
            assert time.monotonic() < deadline, "Still waiting"
            time.sleep(0.02)
            self.settle()

    def node_ids(self):
        """What is in the scene, apart from the singletons that closing it keeps."""
        return {node.GetID() for node in self.scene.GetNodes() if not node.GetSingletonTag()}

    def save_close_and_reopen(self, path):
        assert self.scene.WriteToMRB(str(path))
        self.scene.Clear()
        self.settle()
        assert self.scene.ReadFromMRB(str(path), True)
        self.settle()

    def reset(self):
        self.application.has_window = True
        self.application.window.moduleSelector().selectModule("")
        self.scene.Clear()
        for module in self.application.manager.modules.values():
            module.discard_widget()
        for singleton in slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode"):
            self.scene.RemoveNode(singleton)
        self.application.layout_manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        for record in (self.messages, self.answers, services.missing_packages, services.installations):
            record.clear()
        services.network.reachable = True
        gc.collect()
        self.settle()
