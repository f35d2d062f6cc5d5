import os

import numpy as np
import pytest
import qt
import slicer
from host import views
from host.application import choose, click, waitUntil
from support import REAL, needs_shared, scorer

import kneecart
from KneeCommon.nodes import volumes


@pytest.fixture
def panel(volumeNode, openPanel):
    return openPanel("KneeCartilageSeg")


def nodeIDs(scene):
    return [node.GetID() for node in scene.GetNodes()]


def test_apply_segments_the_first_scan_and_the_views_show_it(panel, volumeNode, knee):
    click(panel, panel.ui.applyButton)
    segmentation = panel.ui.outputSelector.currentNode().GetSegmentation()
    assert " ".join(segmentation.GetSegmentIDs()) == "femur FC tibia MTC LTC patella PC MM LM"
    assert segmentation.GetSegment("MM").GetName() == "medial meniscus"
    assert panel.ui.controls.enabled
    assert not panel.ui.cancelButton.visible
    for picture in (
        views.sliceView(volumeNode, "Sagittal", [20, 0, 0]),
        views.threeDView([0, 1, 0]),
    ):
        red, _, blue = np.moveaxis(picture.astype(int), -1, 0)
        assert ((blue > red + 80) & (red < 90)).sum() > 300
    panel.ui.show3DCheckBox.click()
    assert not segmentation.ContainsRepresentation("Closed surface")
    assert panel.ui.statusLabel.text == "Side: right, by its anatomy."
    assert panel.ui.placesList.count == len(
        panel.logic.places(panel.ui.outputSelector.currentNode())
    )
    assert panel.ui.placesLabel.text.startswith(("Keys", "No place stands out"))


def test_the_outlines_and_the_search_for_places_do_not_wait_for_the_surfaces(panel):
    panel.ui.applyButton.click()
    waitUntil(panel.ui.outputSelector.currentNode)
    segmentation = panel.ui.outputSelector.currentNode().GetSegmentation()
    assert panel.runner.busy
    assert not segmentation.ContainsRepresentation("Closed surface")
    panel.ui.cancelButton.click()
    waitUntil(lambda: segmentation.ContainsRepresentation("Closed surface"), 30)


def test_cancel_ends_the_child_and_changes_nothing(scene, panel):
    before = nodeIDs(scene)
    panel.ui.applyButton.click()
    assert not panel.ui.applyButton.enabled
    waitUntil(lambda: panel.ui.progressBar.value > 0)
    child, folder = panel.runner._process.processId(), panel.runner._job.folder
    panel.ui.cancelButton.click()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
    assert not folder.exists()
    assert nodeIDs(scene) == before
    assert panel.ui.applyButton.enabled
    assert panel.ui.statusLabel.text.startswith("Cancelled")


def test_a_refusal_shows_its_cause_and_leaves_the_output_as_it_was(scene, panel, volumeNode):
    output = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    output.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
    output.GetSegmentation().AddEmptySegment("femur", "mine")
    choose(panel.ui.outputSelector, output)
    slicer.util.arrayFromVolume(volumeNode)[:] = 3
    before = nodeIDs(scene)
    click(panel, panel.ui.applyButton)
    assert "constant" in panel.ui.statusLabel.text
    assert nodeIDs(scene) == before
    assert output.GetSegmentation().GetSegment("femur").GetName() == "mine"


def test_a_child_that_is_killed_is_reported(panel):
    panel.ui.applyButton.click()
    os.kill(panel.runner._process.processId(), 9)
    waitUntil(lambda: not panel.runner.busy)
    assert "out of memory" in panel.ui.statusLabel.text


def test_closing_the_scene_cancels_the_run(scene, panel):
    panel.ui.applyButton.click()
    scene.Clear()
    assert not panel.runner.busy
    assert not panel.ui.applyButton.enabled


def test_corrections_and_other_scans_results_are_not_overwritten_unasked(
    scene, panel, volumeNode, knee, monkeypatch
):
    output = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    output.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
    output.GetSegmentation().AddEmptySegment("FC", "femoral cartilage")
    segments = slicer.vtkSlicerSegmentationsModuleLogic
    segments.SetSegmentStatus(output.GetSegmentation().GetSegment("FC"), segments.InProgress)
    choose(panel.ui.outputSelector, output)
    questions = []
    monkeypatch.setattr(
        slicer.util, "confirmOkCancelDisplay", lambda text, **_: questions.append(text)
    )
    panel.ui.applyButton.click()
    assert not panel.runner.busy
    assert "edits in femoral cartilage" in questions[0]
    choose(
        panel.ui.inputSelector,
        volumes.writeVolume(knee[0], volumes.addNode("vtkMRMLScalarVolumeNode", "B")),
    )
    assert panel.ui.outputSelector.currentNode() is None


def test_settings_survive_saving_and_reopening_the_scene(scene, panel, knee, tmp_path):
    ui, form = panel.ui, panel.settingsForms["auto"]
    choose(
        ui.inputSelector,
        volumes.writeVolume(knee[0], volumes.addNode("vtkMRMLScalarVolumeNode", "B")),
    )
    ui.sideSelector.setCurrentIndex(1)
    ui.modelPath.currentPath = 'C:/my models/ö; 100% <"a">.kcmodel'
    form.controls["smallest_piece"].value = 25
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    assert (ui.sideSelector.currentText, form.values()["smallest_piece"]) == (
        "From the anatomy",
        "10.0",
    )
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert ui.inputSelector.currentNode().GetName() == "B"
    assert ui.modelPath.currentPath == 'C:/my models/ö; 100% <"a">.kcmodel'
    assert (ui.sideSelector.currentText, form.values()["smallest_piece"]) == ("Left", "25.0")
    assert ui.statusLabel.textFormat == qt.Qt.PlainText


@needs_shared
def test_apply_segments_the_real_dess(scene, openPanel, tmp_path):
    first = min((REAL / "dess" / "echo1").iterdir())
    volumeNode = slicer.modules.volumes.logic().AddArchetypeScalarVolume(
        str(first), "dess", 0, None
    )
    panel = openPanel("KneeCartilageSeg")
    panel.ui.show3DCheckBox.click()
    click(panel, panel.ui.applyButton)
    assert panel.ui.statusLabel.text == "Side: right, by its anatomy."
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(tmp_path / "out.seg.nrrd"))
    assert storage.WriteData(panel.ui.outputSelector.currentNode())
    assert kneecart.read_scan(tmp_path / "out.seg.nrrd").volume.grid.matches(
        volumes.localGrid(volumeNode)
    )
    assert (
        min(scorer().probes(tmp_path / "out.seg.nrrd", REAL / "dess_probes.csv").values()) >= 0.95
    )


def test_actions_share_one_child_and_get_another_if_it_dies_between_them(panel):
    click(panel, panel.ui.featureButton)
    child = panel.runner._process.processId()
    click(panel, panel.ui.featureButton)
    assert panel.runner._process.processId() == child > 0
    os.kill(child, 9)
    waitUntil(lambda: panel.runner._job is None)
    click(panel, panel.ui.featureButton)
    assert panel.ui.statusLabel.text.startswith("Showing")
