import os

import pytest

try:
    from host import application, pythonqt
except ImportError as error:
    if os.environ.get("CI"):
        raise
    pytest.skip(
        f"Qt or Slicer's libraries do not load here ({error}); see .ci/run", allow_module_level=True
    )

application.start()
for name in ("KneeFeatureDetect", "KneeAAM", "KneeCartilageSeg"):
    application.loadModule(name)


@pytest.fixture(autouse=True)
def scene():
    import slicer

    slicer.mrmlScene.Clear()
    yield slicer.mrmlScene
    while application.modulePanels:
        application.closePanel(application.modulePanels.popitem()[1])
    faults, pythonqt.faults[:] = list(pythonqt.faults), []
    if faults:
        raise faults[0]


@pytest.fixture
def volumeNode(scene, knee):
    from KneeCommon.nodes import volumes

    return volumes.writeVolume(knee[0], volumes.addNode("vtkMRMLScalarVolumeNode", "Knee <b>"))


@pytest.fixture
def openPanel():
    panels = []
    yield lambda name: panels.append(application.openPanel(name)) or panels[-1]
    for panel in panels:
        application.closePanel(panel)


@pytest.fixture
def window(scene):
    """A main window with four views."""
    from host.desktop import qSlicerMainWindow

    window = qSlicerMainWindow(size=300)
    yield window
    window.shut()
