"""Follow docs/tutorial.md with the real buttons, and draw its pictures."""

import numpy as np
import qt
import slicer
from host.application import ROOT, click, fitPanel
from host.desktop import qSlicerMainWindow
from host.scene import voxelsOf
from host.screenshots import screenshot
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.image.volume import mask_of
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.workflows.sample import sample_knee
from KneeCommon.nodes.models import TO_RAS
from KneeCommon.nodes.views import centreSlices

SIZE = 330


def tutorial():
    window = qSlicerMainWindow(SIZE)
    panel = window.openPanel("KneeCartilageSeg")
    ui, sagittal = panel.ui, window.slices["Sagittal"]
    ui.readerEdit.text = "Ada"

    def draw(step, pictures=None, scrollTo=None):
        fitPanel(panel)
        top = scrollTo.mapTo(panel.parent, qt.QPoint(0, 0)).y() if scrollTo else 0
        pictures = pictures or [view.picture() for view in (*window.slices.values(), window.threeD)]
        screenshot(panel, pictures, ROOT / "docs" / "pictures" / f"tutorial-{step}.jpg", top)

    def zoom(millimetres):
        for view in window.slices.values():
            view.node.SetFieldOfView(millimetres, millimetres, 1)

    click(panel, ui.sampleButton)
    centreSlices([20, -10, 18])
    zoom(125)
    draw(1)
    click(panel, ui.applyButton)
    window.threeD.lookFrom([1, 0.7, -0.1])
    draw(2)

    result = ui.outputSelector.currentNode()
    row, target = worstPlace(panel.logic.places(result), result, ui.inputSelector.currentNode())
    for _ in range(row + 1):
        window.key("j")
    zoom(45)
    draw(3, scrollTo=ui.reviewSection)

    centreSlices(target)
    zoom(25)
    slicer.util.getNodesByClass("vtkMRMLCrosshairNode")[0].SetCrosshairMode(0)
    before = sagittal.picture()
    ui.surfaceButton.click()
    window.clickInView(sagittal, target)
    draw(4, [before, sagittal.picture()], ui.reviewSection)

    ui.acceptButton.click()
    click(panel, ui.measureButton)
    fitPanel(panel)
    window.clickOn(ui.flatMapPicture, 0.2 * ui.flatMapPicture.width, 0.6 * ui.flatMapPicture.height)
    window.threeD.lookFrom([0, 0.25, -1], zoom=1.1)
    zoom(70)
    draw(5, scrollTo=ui.verdictBox)
    window.shut()


def worstPlace(places, result, scan):
    """The place at which the surface is furthest off, and where it truly is there, in RAS."""
    truth = sample_knee(seed=0)[1]
    beside_bone = ndimage.binary_dilation(mask_of(truth.array, *BONES))

    def surface(mask):
        return truth.grid.points(np.argwhere(mask & ~ndimage.binary_erosion(mask) & ~beside_bone))

    best = []
    for row, place in enumerate(places):
        true = surface(truth.array == place.plate)
        true = true[np.linalg.norm(true - place.point, axis=1) < 3]
        away = KDTree(surface(voxelsOf(result, STRUCTURES[place.plate].key, scan))).query(true)[0]
        best += [(away.max(), row, true[away.argmax()] * TO_RAS)] if len(true) else []
    return max(best, key=lambda entry: entry[0])[1:]
