"""Slice and 3D views, with Slicer's own displayable managers. Nothing is drawn."""

import slicer
import vtk
from PySide6 import QtWidgets

from host.stand_in import StandIn

SLICE_MANAGERS = "ModelSlice{} Segmentations{}2D Markups{} ColorLegend{}"
THREE_D_MANAGERS = "Camera{} View{} Model{} Segmentations{}3D Markups{} ColorLegend{} OrientationMarker{}"


class View:
    def __init__(self, factory, managers, node, application_logic):
        self.node = node
        self.renderer = vtk.vtkRenderer()
        self.window = vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(1)
        self.window.SetMultiSamples(0)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.EnableRenderOff()
        factory.SetMRMLApplicationLogic(application_logic)
        for manager in managers.split():
            name = "vtkMRML" + manager.format("DisplayableManager")
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self.group = slicer.vtkMRMLDisplayableManagerGroup()
        self.group.Initialize(factory, self.renderer)
        self.group.SetMRMLDisplayableNode(node)

    def resize(self, width, height):
        self.window.SetSize(width, height)


class ThreeDView(View):
    def __init__(self, name, application_logic):
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLScene(slicer.mrmlScene)
        node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLViewNode") or self.logic.AddViewNode(name)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(factory, THREE_D_MANAGERS, node, application_logic)
        self.widget = qMRMLThreeDWidget(self)

    def resize(self, width, height):
        self.widget.threeDView().resize(width, height)
        super().resize(width, height)

    def draws(self, legend):
        manager = self.group.GetDisplayableManagerByClassName("vtkMRMLColorLegendDisplayableManager")
        actor = manager.GetColorLegendActor(legend)
        return bool(actor and actor.GetVisibility())


class qMRMLThreeDView(StandIn, QtWidgets.QWidget):
    offers = "renderWindow()"

    def renderWindow(self):
        return self.parent().view.window


class qMRMLThreeDWidget(StandIn, QtWidgets.QWidget):
    offers = "mrmlViewNode() threeDView()"

    def __init__(self, view):
        super().__init__()
        self.view, self._drawn = view, qMRMLThreeDView(self)

    def mrmlViewNode(self):
        return self.view.node

    def threeDView(self):
        return self._drawn


class SliceView(View):
    def __init__(self, name, orientation, application_logic):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        node = self.logic.AddSliceNode(name)
        node.SetDefaultOrientation(orientation)
        node.SetOrientation(orientation)
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        super().__init__(factory, SLICE_MANAGERS, node, application_logic)

    def resize(self, width, height):
        super().resize(width, height)
        self.logic.ResizeSliceNode(width, height)
