"""Stands in for Slicer's main window: its module selector, and a layout of four real views."""

import types

import slicer
import vtk
from PyQt5 import QtCore, QtTest, QtWidgets

from host import application, pythonqt, views


class qSlicerLayoutManager:
    """It keeps its four views, whatever the layout."""

    threeDViewCount = 1

    def __init__(self, slices, threeD):
        self._slices, self._threeD = slices, threeD
        self.layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView

    def setLayout(self, layout):
        self.layout = layout

    def threeDWidget(self, _index):
        return types.SimpleNamespace(threeDView=lambda: self._threeD)

    def resetThreeDViews(self):
        self._threeD.resetFocalPoint()

    def mrmlSliceLogics(self):
        logics = vtk.vtkCollection()
        for view in self._slices.values():
            logics.AddItem(view.logic)
        return logics


class qSlicerMainWindow(QtWidgets.QMainWindow):
    """While one is open, `slicer.util.mainWindow` and `slicer.app.layoutManager` give something."""

    def __init__(self, size=420):
        super().__init__(objectName="qSlicerMainWindow")
        self.slices = {o: views.SliceView(o, size) for o in ("Sagittal", "Coronal", "Axial")}
        self.threeD = views.ThreeDView(size)
        self.selectedModule, self.panel = "", None
        self._manager = application.start()._layoutManager = qSlicerLayoutManager(
            self.slices, self.threeD
        )
        slicer.app.applicationLogic().SetSliceLogics(self._manager.mrmlSliceLogics())

    def openPanel(self, name):
        self.selectedModule, self.panel = name, application.openPanel(name)
        widget = pythonqt.unwrap(self.panel.parent)
        widget.activateWindow()
        QtTest.QTest.qWaitForWindowActive(widget)
        return self.panel

    def moduleSelector(self):
        return types.SimpleNamespace(selectModule=self._selectModule)

    def _selectModule(self, name):
        """Other modules have no panel here; ours is told when it is left and entered."""
        before, self.selectedModule = self.selectedModule, name
        if before != name and self.panel.moduleName in (before, name):
            (self.panel.enter if name == self.panel.moduleName else self.panel.exit)()

    def key(self, letter, action="click"):
        """`click`, `press` or `release` a key, wherever the focus is."""
        target = application.start().focusWidget() or pythonqt.unwrap(self.panel.parent)
        getattr(QtTest.QTest, f"key{action.capitalize()}")(target, letter)

    def clickOn(self, widget, x, y):
        position = QtCore.QPoint(round(x), round(y))
        QtTest.QTest.mouseClick(pythonqt.unwrap(widget), QtCore.Qt.LeftButton, pos=position)

    def clickInView(self, view, position, **options):
        view.click(position, **options)
        application.start().processEvents()

    def shut(self):
        if self.panel:
            application.closePanel(self.panel)
        application.start()._layoutManager = None
        slicer.app.applicationLogic().SetSliceLogics(vtk.vtkCollection())
        for view in (*self.slices.values(), self.threeD):
            view.close()
            slicer.mrmlScene.RemoveNode(view.node)
        self.deleteLater()
        QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
