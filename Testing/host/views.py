"""Slice and 3D views, drawn off screen by Slicer's own displayable managers when a picture is wanted."""

import slicer
import vtk
from PySide6 import QtGui
from vtk.util.numpy_support import vtk_to_numpy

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

    def picture(self):
        # After a scene is loaded, the managers catch up only at their next request to render.
        self.node.Modified()
        self.window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self.window)
        grab.ReadFrontBufferOff()
        grab.ShouldRerenderOff()
        grab.Update()
        width, height = self.window.GetSize()
        pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(height, width, 3)
        return QtGui.QImage(
            pixels[::-1].tobytes(), width, height, 3 * width, QtGui.QImage.Format_RGB888
        ).copy()


class ThreeDView(View):
    def __init__(self, name, application_logic):
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLScene(slicer.mrmlScene)
        node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLViewNode") or self.logic.AddViewNode(name)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(factory, THREE_D_MANAGERS, node, application_logic)

    def picture(self):
        self.renderer.ResetCameraClippingRange()
        return super().picture()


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
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self._mapper = vtk.vtkImageMapper(color_window=255, color_level=127.5)
        self._actor = vtk.vtkActor2D(mapper=self._mapper)
        self._actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self._actor)

    def resize(self, width, height):
        super().resize(width, height)
        self.logic.ResizeSliceNode(width, height)

    def picture(self):
        self._mapper.SetInputConnection(self.logic.GetImageDataConnection())
        self._actor.SetVisibility(self.logic.GetImageDataConnection() is not None)
        return super().picture()
