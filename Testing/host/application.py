"""Start a scene with Slicer's module logics, and load scripted modules into it."""

import functools
import importlib.util
import os
import sys
import tempfile
import time
import types
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")

import slicer
import vtk
from PyQt5 import QtCore, QtWidgets

from host import pythonqt, scripted, widgets

ROOT = Path(__file__).parents[2]
LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
}
sampleSources = []
modulePanels = {}
"""The panels that `slicer.util.getModuleWidget` has made, by the module's name."""


class Application(QtWidgets.QApplication):
    """`slicer.app`, started with --no-main-window and --testing."""

    _layoutManager = None  # until a `desktop.qSlicerMainWindow` is opened
    startupCompleted = QtCore.pyqtSignal()
    majorVersion = QtCore.pyqtProperty(int, lambda self: 5)
    minorVersion = QtCore.pyqtProperty(int, lambda self: 12)

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layoutManager

    def testingEnabled(self):
        return True

    def moduleManager(self):
        return types.SimpleNamespace(module=Module)


class Module:
    """What the module manager gives. As in the application, its panel is made when first asked."""

    def __init__(self, name):
        self.name = name

    def widgetRepresentation(self):
        if self.name not in modulePanels:
            modulePanels[self.name] = openPanel(self.name)
        return qSlicerScriptedLoadableModuleWidget(modulePanels[self.name])


class qSlicerScriptedLoadableModuleWidget:
    def __init__(self, panel):
        self.self = lambda: panel


class ModuleInfo:
    """The `parent` of a scripted module, which takes only these attributes."""

    __slots__ = (
        "acknowledgementText",
        "categories",
        "contributors",
        "dependencies",
        "helpText",
        "path",
        "title",
    )


@functools.cache
def start():
    """Set up `qt`, `slicer.app`, `slicer.mrmlScene` and `slicer.modules`, once."""
    pythonqt.install()
    widgets.install()
    application = Application(["Slicer"])
    application._home = tempfile.TemporaryDirectory()
    home = Path(application._home.name)
    (home / "share" / "ColorFiles").mkdir(parents=True)

    scene, logic = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    logic.SetTemporaryPath(str(home))
    logic.SetHomeDirectory(str(home))
    logic.SetShareDirectory("share")
    logic.SetSliceLogics(vtk.vtkCollection())
    logic.SetViewLogics(vtk.vtkCollection())
    logic.SetMRMLScene(scene)
    application._io = slicer.vtkMRMLRemoteIOLogic()
    application._io.SetMRMLScene(scene)
    application._io.GetCacheManager().SetRemoteCacheDirectory(str(home / "cache"))
    application._io.AddDataIOToScene()
    application._logic = logic

    slicer.app, slicer.mrmlScene = pythonqt.wrap(application), scene
    slicer.qMRMLNodeComboBox = pythonqt.Class(widgets.qMRMLNodeComboBox)
    slicer.qSlicerScriptedLoadableModuleWidget = qSlicerScriptedLoadableModuleWidget
    slicer.modules = types.SimpleNamespace()
    for name, className in LOGICS.items():
        moduleLogic = getattr(slicer, className)()
        moduleLogic.SetMRMLApplicationLogic(logic)
        logic.SetModuleLogic(name, moduleLogic)
        moduleLogic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda m=moduleLogic: m))
    sys.modules["slicer.ScriptedLoadableModule"] = scripted
    register = types.SimpleNamespace(
        registerCustomSampleDataSource=lambda **source: sampleSources.append(source)
    )
    sys.modules["SampleData"] = types.SimpleNamespace(SampleDataLogic=register)
    # These work on the wheel but not in the application.
    for name in dir(slicer):
        leaked = getattr(getattr(slicer, name), "__module__", None) == "slicer.util"
        if leaked or name.startswith(("vtkTeem", "vtkITK")):
            delattr(slicer, name)
    return application


@functools.cache
def loadModule(name, folder=None):
    """Load a scripted module as Slicer does, with only its own folder added to the path."""
    start()
    path = Path(folder or ROOT / name) / f"{name}.py"
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    info = ModuleInfo()
    info.path = str(path)
    setattr(slicer.modules, name.lower(), info)
    setattr(slicer.modules, f"{name}Instance", getattr(module, name)(info))
    return module


def openPanel(name):
    """A new panel of a loaded module, set up and entered."""
    parent = widgets.qMRMLWidget()
    QtWidgets.QVBoxLayout(parent)
    panel = getattr(sys.modules[name], f"{name}Widget")(pythonqt.wrap(parent))
    panel.setup()
    parent.show()
    if hasattr(panel, "enter"):
        panel.enter()
    return panel


def fitPanel(panel, width=450):
    """Give a panel the height that Slicer's scroll area would at this width. Returns its size."""
    widget = pythonqt.unwrap(panel.parent)
    for _ in range(3):  # each round settles one more level of layouts
        start().processEvents()
        widget.resize(width, max(widget.heightForWidth(width), widget.minimumSizeHint().height()))
    return widget.width(), widget.height()


def closePanel(panel):
    panel.cleanup()
    panel.parent.deleteLater()
    QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)


def choose(selector, node):
    """Pick a node from a selector's list, as a user does."""
    target = pythonqt.unwrap(selector)
    target._activate(target._entries().index(node))


def pick(comboBox, data):
    """Choose a combo box's entry by its data, as a user does."""
    target = pythonqt.unwrap(comboBox)
    assert target.findData(data) >= 0
    target.setCurrentIndex(target.findData(data))
    target.activated.emit(target.currentIndex())


def waitUntil(condition, seconds=300):
    """Run the event loop until something holds."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        start().processEvents()
        time.sleep(0.02)


def click(panel, button):
    """Press a button, and wait for the action that it starts."""
    assert button.enabled
    button.click()
    waitUntil(lambda: not panel.runner.busy)
