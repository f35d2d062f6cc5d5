import os

import numpy as np
import pytest
import slicer
from host import views
from host.application import waitUntil

import kneecart
from kneecart.image.masks import dice
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import resample
from kneecart.labels.structures import FEMUR, LTC, MTC, TIBIA


def previews():
    return [node for node in slicer.mrmlScene.GetNodes() if node.GetName() == "Preview"]


@pytest.fixture
def previewing(volumeNode, openPanel):
    panel = openPanel("KneeCartilageSeg")
    before = [node.GetID() for node in slicer.mrmlScene.GetNodes()]
    panel.ui.applyButton.click()
    waitUntil(lambda: previews() or not panel.runner.busy)
    assert panel.runner.busy
    return panel, before


def test_outlines_show_during_apply_and_are_no_result(scene, previewing, volumeNode, tmp_path):
    panel, _ = previewing
    picture = views.sliceView(volumeNode, "Sagittal", [20, 0, 0])
    assert (np.ptp(picture[..., :3], axis=-1) > 40).sum() > 300
    node = next(node for node in previews() if node.IsA("vtkMRMLSegmentationNode"))
    for selector in panel.ui.measuredSelector, panel.ui.outputSelector:
        assert selector.nodeCount() == 0
    with pytest.raises(kneecart.KneeCartError):
        panel.logic.measure(node)
    assert scene.Commit(str(tmp_path / "scene.mrml"))
    assert "Preview" not in (tmp_path / "scene.mrml").read_text()
    waitUntil(lambda: not panel.runner.busy)
    assert not previews()
    assert panel.ui.outputSelector.currentNode().GetSegmentation().GetSegment("FC")


@pytest.mark.parametrize("end", ["Cancelled", "out of memory"])
def test_the_preview_vanishes_on_cancel_and_on_failure(scene, previewing, end):
    panel, before = previewing
    if end == "Cancelled":
        panel.ui.cancelButton.click()
    else:
        os.kill(panel.runner._process.processId(), 9)
        waitUntil(lambda: not panel.runner.busy)
    assert end in panel.ui.statusLabel.text
    assert [node.GetID() for node in scene.GetNodes()] == before


def test_the_preview_of_a_left_knee_lies_on_it(knee):
    image, truth = (volume.moved(MIRROR) for volume in knee[:2])

    def compare(labels):
        shown = resample(labels, truth.grid, nearest=True).array
        for label, least in {FEMUR: 0.85, TIBIA: 0.85, MTC: 0.3, LTC: 0.3}.items():
            assert dice(shown == label, truth.array == label) > least
        raise kneecart.Cancelled("Seen.")

    with pytest.raises(kneecart.Cancelled):
        kneecart.segment(image, preview=compare)
