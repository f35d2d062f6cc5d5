"""The panels fit 450 x 700 pixels, in a font that is larger than Slicer's."""

import pytest
import qt
import slicer
from host.application import fitPanel
from host.scene import segmentationOf

LONG = "a_name_or_path_without_any_space_" * 5
ON_THE_FIRST_SCREEN = {
    "KneeCartilageSeg": ("applyButton", "statusLabel", "placesList", "acceptButton"),
    "KneeFeatureDetect": ("edgesButton", "cornersButton", "statusLabel"),
    "KneeAAM": ("fitButton", "statusLabel"),
}
COLLAPSED = {
    "KneeCartilageSeg": (
        "relaxSection",
        "groupSection",
        "trainSection",
        "evaluateSection",
        "featureSection",
    ),
    "KneeFeatureDetect": ("compareSection",),
    "KneeAAM": (
        "kneesSection",
        "atlasesSection",
        "correspondSection",
        "trainSection",
        "modesSection",
    ),
}


@pytest.mark.parametrize("name", ON_THE_FIRST_SCREEN)
def test_the_main_controls_come_first_and_nothing_is_too_wide(openPanel, volumeNode, knee, name):
    for node in (volumeNode, segmentationOf(knee[1], volumeNode)):
        node.SetName(LONG)
    panel = openPanel(name)
    panel.ui.statusLabel.text = f"{LONG}\nA second line."
    fitPanel(panel)
    for widget in (getattr(panel.ui, key) for key in ON_THE_FIRST_SCREEN[name]):
        assert widget.visible
        assert widget.mapTo(panel.parent, qt.QPoint(0, widget.height)).y() <= 700, widget.name
    assert all(getattr(panel.ui, key).collapsed for key in COLLAPSED[name])

    for section in slicer.util.findChildren(panel.parent, className="ctkCollapsibleButton"):
        section.collapsed = False
    for selector in ("methodSelector", "trainMethodSelector", "trainSourceSelector"):
        box = getattr(panel.ui, selector, None)
        for index in range(box.count if box else 1):
            box and box.setCurrentIndex(index)
            assert fitPanel(panel)[0] == 450, selector
