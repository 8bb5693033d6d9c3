"""The layout manager: it places views as Slicer's own layout descriptions say."""

from xml.etree import ElementTree

import slicer
import vtk
from PySide6 import QtCore

from host.stand_in import StandIn
from host.views import SliceView, ThreeDView

AREA = QtCore.QSize(900, 560)
# For a view node's class, what makes its view from (singleton tag, orientation, application logic).
VIEW_MAKERS = {
    "vtkMRMLSliceNode": SliceView,
    "vtkMRMLViewNode": lambda name, orientation, logic: ThreeDView(name, logic),
}


class qSlicerLayoutManager(StandIn, QtCore.QObject):
    offers = """layout threeDViewCount layoutLogic() mrmlSliceLogics() setLayout(int) threeDWidget(int)
        viewWidget(vtkMRMLNode*)"""

    def __init__(self, application_logic):
        super().__init__()
        self._application_logic = application_logic
        self._slice_logics = vtk.vtkCollection()
        application_logic.SetSliceLogics(self._slice_logics)
        self.views = {}
        # A colour legend reaches only the views that are older than it, so the usual ones are made first.
        for name, orientation in (("Red", "Axial"), ("Green", "Coronal"), ("Yellow", "Sagittal")):
            self._slice_logics.AddItem(self._view("vtkMRMLSliceNode", name, orientation).logic)
        self._view("vtkMRMLViewNode", "1")
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self._logic.GetLayoutNode().AddObserver(vtk.vtkCommand.ModifiedEvent, lambda *_: self._arrange())
        self.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)

    def layoutLogic(self):
        return self._logic

    def mrmlSliceLogics(self):
        return self._slice_logics

    def setLayout(self, number):
        self._logic.GetLayoutNode().SetViewArrangement(number)

    layout = property(lambda self: self._logic.GetLayoutNode().GetViewArrangement(), setLayout)

    threeDViewCount = property(lambda self: len(self._three_d()))

    def threeDWidget(self, index):
        return self._three_d()[index]

    def viewWidget(self, node):
        return next((each for each in self._three_d() if each.view.node is node), None)

    def _three_d(self):
        return [view.widget for view in self.views.values() if isinstance(view, ThreeDView)]

    def _view(self, kind, name, orientation=None):
        if (kind, name) not in self.views:
            self.views[kind, name] = VIEW_MAKERS[kind](name, orientation, self._application_logic)
        return self.views[kind, name]

    def _arrange(self):
        if description := self._logic.GetLayoutNode().GetCurrentLayoutDescription():
            self._place(ElementTree.fromstring(description), AREA)

    def _place(self, element, area):
        if element.tag == "view" and element.get("class") in VIEW_MAKERS:
            orientation = element.findtext("property[@name='orientation']")
            view = self._view(element.get("class"), element.get("singletontag"), orientation)
            view.resize(area.width() - 2, area.height() - 2)
        items = element.findall("item")
        sizes = [int(item.get("splitSize", 1)) for item in items]
        for item, size in zip(items, sizes, strict=True):
            share = size / sum(sizes)
            across, down = (share, 1) if element.get("type") == "horizontal" else (1, share)
            self._place(item[0], QtCore.QSize(round(across * area.width()), round(down * area.height())))
