"""Redraw the icons and the docs' screenshots, with the modules themselves on a simulated knee."""

import numpy as np
import slicer
from host import application, views
from host.application import ROOT, choose, click, pick
from host.screenshots import screenshot
from PIL import Image, ImageDraw
from PyQt5.QtGui import QFont

SCREENSHOTS = ROOT / "Resources" / "Screenshots"


def icon(path, features, mesh=False):
    """A condyle on a tibia, drawn large and shrunk."""
    image = Image.new("RGBA", (512, 512))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((0, 0, 511, 511), 90, "#18222f")
    bone = "#5d6b7c" if features else "#f1d691"
    draw.pieslice((112, 60, 420, 330), -25, 185, "#ffd91a" if features else "#009ee6")
    draw.ellipse((138, 84, 394, 304), bone)
    draw.polygon([(176, 0), (300, 0), (350, 130), (142, 176)], bone)
    draw.rounded_rectangle((120, 342, 410, 400), 24, "#ffd91a" if features else "#00be78")
    draw.polygon([(120, 368), (410, 368), (330, 511), (190, 511)], bone)
    for x, y in [(122, 186), (400, 142), (128, 356), (402, 356)] if features else []:
        draw.ellipse((x - 28, y - 28, x + 28, y + 28), "#ff4040")
    for step in range(9) if mesh else []:
        angle = np.radians(-15 + 24 * step)
        x, y = 266 + 142 * np.cos(angle), 195 + 122 * np.sin(angle)
        draw.ellipse((x - 17, y - 17, x + 17, y + 17), "#30e040")
    image.resize((128, 128), Image.Resampling.LANCZOS).save(path)


def besideLegend(direction, zoom=1.0):
    return views.threeDView(direction, zoom=zoom, besideLegend=True)


def segmentation():
    slicer.mrmlScene.Clear()
    panel = application.openPanel("KneeCartilageSeg")
    panel.ui.readerEdit.text = "Ada"
    click(panel, panel.ui.sampleButton)
    click(panel, panel.ui.applyButton)
    scan, result = panel.ui.inputSelector.currentNode(), panel.ui.outputSelector.currentNode()
    planes = [("Sagittal", [20, 0, 0]), ("Coronal", [0, -10, 0]), ("Axial", [0, 0, 18])]
    pictures = [views.sliceView(scan, *plane) for plane in planes]
    screenshot(
        panel, [*pictures, views.threeDView([1, 0.7, -0.1])], SCREENSHOTS / "segmentation.png"
    )
    click(panel, panel.ui.measureButton)
    directions = [0, 0.25, -1], [0, 1, -0.2], [0, -1, 0.1], [1, 0.2, 0.1]
    screenshot(
        panel,
        [besideLegend(direction) for direction in directions],
        SCREENSHOTS / "thickness.png",
        panel.ui.measureSection,
    )
    panel.logic.hideMaps()
    result.GetDisplayNode().SetVisibility3D(True)
    application.closePanel(panel)
    return scan, result


def appearance():
    slicer.mrmlScene.Clear()
    panel, pictures = application.openPanel("KneeAAM"), []
    for button in ("samples", "atlases", "landmarks", "correspond"):
        click(panel, getattr(panel.ui, f"{button}Button"))
    for index in (1, 2):
        panel.training.show(index)
        pictures.append(views.threeDView([0.1, 0.2, -1], zoom=1.15))
    pick(panel.ui.modeKindSelector, "appearance")
    panel.modes.sliders[0].value = 15
    pictures.append(besideLegend([0.1, 0.2, -1], 0.9))
    click(panel, panel.ui.errorsButton)
    pictures.append(besideLegend([0, 0.25, -1]))
    panel.ui.fitSection.collapsed = True
    panel.ui.correspondSection.collapsed = panel.ui.modesSection.collapsed = False
    screenshot(panel, pictures, SCREENSHOTS / "appearance.png")
    application.closePanel(panel)


def features(scan, result):
    panel = application.openPanel("KneeFeatureDetect")
    display = result.GetDisplayNode()
    display.SetVisibility(False)
    panel.edgeForm.controls["threshold"].value = 1.5
    click(panel, panel.ui.edgesButton)
    edges = panel.ui.edgesSelector.currentNode()
    edges.GetDisplayNode().SetOpacity2DFill(0.8)
    planes = [("Sagittal", [20, 0, 0]), ("Coronal", [0, -10, 0])]
    pictures = [views.sliceView(scan, *plane, size=480) for plane in planes]
    display.SetVisibility(True)
    for key in result.GetSegmentation().GetSegmentIDs():
        display.SetSegmentVisibility(key, key == "FC")
    choose(panel.ui.volumeSelector, None)
    panel.ui.segmentSelector.setCurrentNode(result)
    panel.ui.segmentSelector.setCurrentSegmentID("FC")
    panel.cornerForm.controls["most_points"].value = 150
    for detector in ("log", "harris"):
        pick(panel.cornerForm.controls["detector"], detector)
        click(panel, panel.ui.cornersButton)
        pictures.insert(2, views.threeDView([0.3, 0.5, -1], size=480, zoom=1.1))
    screenshot(panel, pictures, SCREENSHOTS / "features.png")
    application.closePanel(panel)


if __name__ == "__main__":
    SCREENSHOTS.mkdir(exist_ok=True)
    application.start().setFont(QFont("DejaVu Sans", 9))  # about Slicer's own size
    icon(ROOT / "Resources" / "KneeCartilage.png", False)
    for name in ("KneeCartilageSeg", "KneeFeatureDetect", "KneeAAM"):
        path = ROOT / name / "Resources" / "Icons" / f"{name}.png"
        icon(path, name == "KneeFeatureDetect", name == "KneeAAM")
        application.loadModule(name)
    from tutorial_pictures import tutorial  # it imports what the modules have put on the path

    tutorial()
    features(*segmentation())
    appearance()
