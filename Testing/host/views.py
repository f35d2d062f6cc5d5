"""Slicer's slice and 3-D views, rendered offscreen, with their real handling of the mouse."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support


class View:
    """Has what scripts use of `qMRMLSliceView` and `qMRMLThreeDView`, and a user's hand and eye."""

    MANAGERS = ()

    def __init__(self, node, factory, size, renderer):
        self.node, self.size, self.renderer = node, size, renderer
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetSize(size, size)
        self._window.AddRenderer(self.renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._interactor.Enable()
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in self.MANAGERS:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self._group = slicer.vtkMRMLDisplayableManagerGroup()
        self._group.Initialize(factory, self.renderer)
        self._group.SetMRMLDisplayableNode(node)

    def interactor(self):
        return self._interactor

    def displayableManagerByClassName(self, name):
        return self._group.GetDisplayableManagerByClassName(name)

    def picture(self):
        """RGB, `(rows, columns, 3)`."""
        self._window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self._window)
        grab.ReadFrontBufferOff()
        grab.Update()
        pixels = numpy_support.vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
        return np.ascontiguousarray(pixels.reshape(self.size, self.size, 3)[::-1])

    def click(self, position, button="Left", drag=0):
        """Move the mouse to a point in RAS, press a button, move by `drag` pixels, and let go."""
        self._window.Render()
        x, y = (round(value) for value in self.pixelOf(position))
        steps = [("MouseMove", 0), (f"{button}ButtonPress", 0)]
        steps += [("MouseMove", drag)] * bool(drag) + [(f"{button}ButtonRelease", drag)]
        for event, shift in steps:
            self._interactor.SetEventInformation(x + shift, y)
            self._interactor.InvokeEvent(f"{event}Event")

    def close(self):
        self._style.SetInteractor(None)
        self._group.SetMRMLDisplayableNode(None)

    def _handleMouse(self, style):
        self._style = style
        style.SetInteractor(self._interactor)
        style.SetDisplayableManagers(self._group)


class SliceView(View):
    MANAGERS = (
        "vtkMRMLCrosshairDisplayableManager",
        "vtkMRMLSegmentationsDisplayableManager2D",
        "vtkMRMLMarkupsDisplayableManager",
    )

    def __init__(self, orientation, size=420, millimetres=125):
        scene = slicer.mrmlScene
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        if not scene.GetFirstNodeByClass("vtkMRMLCrosshairNode"):
            scene.AddNode(slicer.vtkMRMLCrosshairNode())
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self.logic.SetMRMLScene(scene)
        node = self.logic.AddSliceNode(scene.GenerateUniqueName(orientation))
        node.SetOrientation(orientation)
        node.SetDimensions(size, size, 1)
        node.SetFieldOfView(millimetres, millimetres, 1)
        node.SetMappedInLayout(True)
        self._mapper = vtk.vtkImageMapper()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._image = vtk.vtkActor2D(mapper=self._mapper, visibility=False)
        renderer = vtk.vtkRenderer()
        renderer.AddViewProp(self._image)  # first, so that it lies under the managers' actors
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        super().__init__(node, factory, size, renderer)
        style = slicer.vtkMRMLSliceViewInteractorStyle()
        style.SetSliceLogic(self.logic)
        self._handleMouse(style)

    def picture(self):
        self._mapper.SetInputConnection(self.logic.GetImageDataConnection())
        self._image.SetVisibility(self.logic.GetImageDataConnection() is not None)
        return super().picture()

    def centre(self):
        """In RAS."""
        return slicer.util.arrayFromVTKMatrix(self.node.GetSliceToRAS())[:3, 3]

    def pixelOf(self, position):
        toRAS = slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())
        return np.linalg.solve(toRAS, [*position, 1])[:2]

    def close(self):
        super().close()
        self._image.SetVisibility(False)
        self.logic.SetMRMLScene(None)


class ThreeDView(View):
    MANAGERS = (
        "vtkMRMLCameraDisplayableManager",
        "vtkMRMLModelDisplayableManager",
        "vtkMRMLColorLegendDisplayableManager",
        "vtkMRMLSegmentationsDisplayableManager3D",
        "vtkMRMLMarkupsDisplayableManager",
    )

    def __init__(self, size=420):
        node = slicer.vtkMRMLViewNode()
        node.SetLayoutName(slicer.mrmlScene.GenerateUniqueName("3D"))
        node.SetMappedInLayout(True)
        node = slicer.mrmlScene.AddNode(node)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(node, factory, size, vtk.vtkRenderer())
        self.renderer.SetBackground(0.45, 0.47, 0.72)
        # A view learns of legends only as they are added; the application's are there by then.
        for legend in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):
            slicer.mrmlScene.InvokeEvent(slicer.vtkMRMLScene.NodeAddedEvent, legend)
        self._handleMouse(slicer.vtkMRMLThreeDViewInteractorStyle())

    def resetFocalPoint(self):
        self.renderer.ResetCamera()

    def lookFrom(self, direction, zoom=1.3, besideLegend=False):
        """Turn the camera to look from a direction in RAS at all that is shown."""
        self._window.Render()
        camera = self.renderer.GetActiveCamera()
        camera.SetFocalPoint(0, 0, 0)
        camera.SetPosition(direction)
        camera.SetViewUp(0, 0, 1)
        camera.SetViewAngle(30)
        self.renderer.ResetCamera()
        camera.Zoom(zoom)
        camera.SetWindowCenter(0.25 * besideLegend, 0.1 * besideLegend)

    def pixelOf(self, position):
        self.renderer.SetWorldPoint(*position, 1)
        self.renderer.WorldToDisplay()
        return self.renderer.GetDisplayPoint()[:2]


def sliceView(volumeNode, orientation, centre, size=420, millimetres=125):
    """An RGB picture of a slice view through a point in RAS."""
    view = SliceView(orientation, size, millimetres)
    view.logic.GetSliceCompositeNode().SetBackgroundVolumeID(volumeNode.GetID())
    view.node.JumpSliceByCentering(*centre)
    picture = view.picture()
    view.close()
    return picture


def threeDView(towardsCamera, size=420, zoom=1.3, besideLegend=False):
    """An RGB picture of the 3-D view from a direction in RAS."""
    view = ThreeDView(size)
    view.lookFrom(towardsCamera, zoom, besideLegend)
    picture = view.picture()
    view.close()
    return picture
