"""Follow docs/tutorial.md with the real buttons, and draw its pictures."""

import re

import numpy as np
import slicer
from host.application import ROOT, click, fitPanel
from host.desktop import qSlicerMainWindow
from host.screenshots import screenshot

from KneeCommon.nodes.labels import segmentMask
from KneeCommon.nodes.models import TO_RAS
from KneeCommon.nodes.views import centreSlices

SIZE = 330
BARE = re.compile("FC, p[ML]F: The bone is outlined as bare")


def tutorial():
    window = qSlicerMainWindow(SIZE)
    panel = window.openPanel("KneeCartilageSeg")
    ui, sagittal = panel.ui, window.slices["Sagittal"]
    ui.readerEdit.text = "Ada"

    def draw(step, pictures=None, scrollTo=None):
        pictures = pictures or [view.picture() for view in (*window.slices.values(), window.threeD)]
        screenshot(panel, pictures, ROOT / "docs" / "pictures" / f"tutorial-{step}.jpg", scrollTo)

    def zoom(millimetres):
        for view in window.slices.values():
            view.node.SetFieldOfView(millimetres, millimetres, 1)

    click(panel, ui.sampleButton)
    zoom(125)
    for view in window.slices.values():
        view.node.JumpSliceByOffsetting(20, -10, 8)
    draw(1)
    click(panel, ui.applyButton)
    window.threeD.lookFrom([1, 0.7, -0.1])
    draw(2)

    centreSlices(target := backOfACondyle(ui.outputSelector.currentNode()))
    ui.bareButton.click()
    window.clickInView(sagittal, target + [0, 1, 0])
    click(panel, ui.findPlacesButton)
    lines = [ui.placesList.item(row).text() for row in range(ui.placesList.count)]
    for _ in range(1 + next(n for n, line in enumerate(lines) if BARE.match(line))):
        window.key("j")
    assert np.linalg.norm(sagittal.centre() - target) < 6
    zoom(45)
    draw(3, scrollTo=ui.reviewSection)

    centreSlices(target)
    zoom(30)
    slicer.util.getNodesByClass("vtkMRMLCrosshairNode")[0].SetCrosshairMode(0)
    bare = sagittal.picture()
    ui.surfaceButton.click()
    window.clickInView(sagittal, target)
    draw(4, [bare, sagittal.picture()], ui.reviewSection)

    ui.acceptButton.click()
    click(panel, ui.measureButton)
    fitPanel(panel)
    window.clickOn(ui.flatMapPicture, 0.2 * ui.flatMapPicture.width, 0.6 * ui.flatMapPicture.height)
    window.threeD.lookFrom([0, 0.25, -1], zoom=1, besideLegend=True)
    zoom(70)
    draw(5, scrollTo=ui.measureSection)
    window.shut()


def backOfACondyle(result):
    """The hindmost point of the femoral cartilage's surface, in RAS."""
    points = segmentMask(result, "FC").points_of(True) * TO_RAS
    hindmost = points[points[:, 1] < points[:, 1].min() + 0.5]
    return hindmost[np.linalg.norm(hindmost - hindmost[0], axis=1) < 12].mean(0)
