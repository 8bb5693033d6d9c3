"""`slicer.app` and the main window."""

import slicer
from PySide6 import QtCore, QtWidgets

from host.ctk_widgets import ctkCollapsibleButton
from host.hierarchy import watch_hierarchy
from host.layout import qSlicerLayoutManager
from host.modules import qSlicerModuleManager
from host.stand_in import StandIn

PANEL_WIDTH = 480
LOGICS = "Colors Cameras Volumes Models Segmentations Sequences Markups Tables Plots"


class qSlicerModuleSelectorToolBar(StandIn, QtWidgets.QScrollArea):
    """Also the place where the chosen module's panel is shown."""

    offers = "selectedModule selectModule(QString)"
    selectedModule = property(lambda self: self._selected)

    def __init__(self, manager):
        super().__init__(widgetResizable=True)
        self._manager, self._selected = manager, ""

    def selectModule(self, name):
        if name == self._selected:
            return
        former, self._selected = self._selected, name
        if former:
            self.takeWidget().set_entered(False)
        if name:
            self.setWidget(self._manager.modules[name].widgetRepresentation())
            self.widget().set_entered(True)


class qSlicerMainWindow(StandIn, QtWidgets.QWidget):
    offers = "moduleSelector()"

    def __init__(self, manager):
        super().__init__(objectName="qSlicerMainWindow")
        self._selector = qSlicerModuleSelectorToolBar(manager)
        layout = QtWidgets.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._selector)
        self.data_probe = ctkCollapsibleButton()
        self.data_probe.setObjectName("DataProbeCollapsibleWidget")
        layout.addWidget(self.data_probe)
        self.resize(PANEL_WIDTH, 900)
        self.show()

    def moduleSelector(self):
        return self._selector


class qSlicerApplication(StandIn, QtCore.QObject):
    offers = """defaultScenePath temporaryPath applicationLogic() layoutManager() moduleManager()
        processEvents() testingEnabled()"""
    signals = "startupCompleted()"
    defaultScenePath = temporaryPath = property(lambda self: self._temporary)

    def __init__(self, logic, temporary):
        super().__init__()
        self._logic, self._temporary = logic, str(temporary)
        self.manager = qSlicerModuleManager()
        self.layout_manager = qSlicerLayoutManager(logic)
        self.window = qSlicerMainWindow(self.manager)
        self.has_window = True

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self.layout_manager if self.has_window else None

    def moduleManager(self):
        return self.manager

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def testingEnabled(self):
        return False

    # What the real class has from QApplication.
    applicationName = "Slicer"

    def topLevelWidgets(self):
        return [self.window] if self.has_window else []


class Application(qSlicerApplication):
    """Adds the members that come from Qt itself, which Slicer's interface list leaves out."""

    offers = "applicationName topLevelWidgets()"


def start_mrml(temporary):
    """The scene and the module logics. Returns the application logic."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    logic = slicer.vtkSlicerApplicationLogic()
    logic.SetMRMLScene(scene)
    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(temporary))
    scene.SetDataIOManager(slicer.vtkDataIOManager())
    scene.GetDataIOManager().SetCacheManager(cache)
    kinds = {"Colors": "Color", "Segmentations": "SegmentationsModule", "Cameras": "CamerasModule"}
    for name in LOGICS.split():
        module = LoadableModule(getattr(slicer, f"vtkSlicer{kinds.get(name, name)}Logic")())
        module.logic().SetMRMLApplicationLogic(logic)
        module.logic().SetMRMLScene(scene)
        logic.SetModuleLogic(name, module.logic())
        setattr(slicer.modules, name.lower(), module)
    slicer.modules.sequences.in_toolbar = []
    slicer.modules.sequences.showSequenceBrowser = slicer.modules.sequences.in_toolbar.append
    # Slicer's own readers take a relative path from here, and not from the working folder.
    scene.SetRootDirectory(str(temporary))
    watch_hierarchy(scene)
    return logic


class LoadableModule:
    def __init__(self, logic):
        self.logic = lambda: logic
