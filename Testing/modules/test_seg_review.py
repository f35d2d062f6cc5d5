"""A reader's path through the panel, by its real buttons, keys and views."""

import numpy as np
import pytest
import qt
import slicer
from host.application import choose, click, pick
from host.scene import paint, saveSegmentation, segmentationOf, voxelsOf

from kneecart import KneeCartError
from kneecart.io.label_files import read_labels
from kneecart.labels.structures import FC, LTC, MTC, PC
from kneecart.labels.verdicts import plate_standings
from KneeCartilageSeg import KneeCartilageSegLogic
from KneeCommon.nodes.tables import readColumn
from KneeCommon.nodes.volumes import addNode

FLIP = np.array([-1, -1, 1])


@pytest.fixture
def panel(window, volumeNode):
    return window.openPanel("KneeCartilageSeg")


def distanceTo(labels, plate, position):
    return np.linalg.norm(labels.points_of(plate) - position * FLIP, axis=1).min()


def test_a_knee_is_reviewed_traced_edited_and_judged(window, panel, volumeNode, knee, tmp_path):
    ui, logic, labels = panel.ui, panel.logic, knee[1]
    stray = labels.array.copy()
    island = np.rint(labels.grid.indices(labels.points_of(PC).mean(0) + [0, 14, 0])).astype(int)
    stray[tuple(slice(index - 2, index + 2) for index in island)] = PC
    choose(ui.measuredSelector, node := segmentationOf(labels.with_array(stray), volumeNode))
    click(panel, ui.measureButton)
    table, places = ui.measureTableSelector.currentNode(), logic.places(node)
    assert min(np.linalg.norm(p.point - labels.grid.points(island)) for p in places) < 3

    # One path, since each step needs the measurement.
    keys_step_through_the_places(window, ui, places)
    maps_lead_to_the_scan(window, ui, table, labels)
    an_edit_makes_the_measures_stale(window, ui, table, node, labels, tmp_path)
    verdicts_reach_the_table_and_the_file(panel, ui, table, node, tmp_path)
    the_review_outlasts_the_scene(ui, logic, node, tmp_path)


def keys_step_through_the_places(window, ui, places):
    assert ui.placesList.count == len(places) > 1
    assert f", {places[0].region}: {places[0].reason}" in ui.placesList.item(0).text()
    for key, row in zip("jjkk", (0, 1, 0, 0), strict=True):
        window.key(key)
        centres = [view.centre() for view in window.slices.values()]
        centres.append(window.threeD.renderer.GetActiveCamera().GetFocalPoint())
        assert np.allclose(centres, places[row].point * FLIP)
    outlined = window.slices["Sagittal"].picture()
    window.key("h", "press")
    assert (window.slices["Sagittal"].picture() != outlined).any(-1).mean() > 0.05
    window.key("h", "release")
    assert np.array_equal(window.slices["Sagittal"].picture(), outlined)
    ui.noteEdit.setFocus()
    window.key("j")
    assert (ui.noteEdit.text, ui.placesList.currentRow) == ("j", 0)
    ui.placesList.setFocus()


def maps_lead_to_the_scan(window, ui, table, labels):
    window.threeD.lookFrom([0, 0.2, -1])
    target = labels.points_of(MTC).mean(0) * FLIP
    window.clickInView(window.threeD, target)
    assert np.linalg.norm(window.slices["Axial"].centre() - target) < 3
    region, thickness = ui.tracedLabel.text.removesuffix(" mm").split(": thickness ")
    means = dict(zip(readColumn(table, "region"), readColumn(table, "ThCtAB [mm]"), strict=True))
    assert (region, float(thickness)) == ("cMT", pytest.approx(means["cMT"], abs=0.6))
    window.clickInView(window.threeD, labels.points_of(LTC).mean(0) * FLIP, drag=20)
    assert ui.tracedLabel.text.startswith("cMT")
    pick(ui.flatMapSelector, "Tibia")
    for share, plate, name in ((0.22, LTC, "LT"), (0.78, MTC, "MT")):
        picture = ui.flatMapPicture
        window.clickOn(picture, share * picture.width, 0.5 * picture.height)
        assert distanceTo(labels, plate, window.slices["Coronal"].centre()) < 1
        assert f"{name}: thickness" in ui.tracedLabel.text


def an_edit_makes_the_measures_stale(window, ui, table, node, labels, tmp_path):
    volumeNode = ui.inputSelector.currentNode()
    pick(ui.plateSelector, "PC")
    ui.editButton.click()
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert (window.selectedModule, editor.GetSelectedSegmentID()) == ("SegmentEditor", "PC")
    assert (editor.GetSegmentationNode(), editor.GetSourceVolumeNode()) == (node, volumeNode)
    window.key("j")
    assert ui.placesList.currentRow == 0
    node.GetSegmentation().GetSegment("FC").SetColor(1, 0, 0)
    saveSegmentation(node, tmp_path / "unchanged.seg.nrrd")
    assert "stale" not in table.GetName()
    paint(node, "PC", labels.array == PC, volumeNode)
    assert table.GetName().endswith("(stale)")
    assert table.GetNodeReference("KneeCartilage.FC").GetDisplayNode().GetOpacity() < 1
    slicer.util.selectModule("KneeCartilageSeg")
    assert ui.staleLabel.visible
    assert "PC: corrected" in ui.reviewLabel.text


def verdicts_reach_the_table_and_the_file(panel, ui, table, node, tmp_path):
    pick(ui.plateSelector, "LTC")
    ui.noteEdit.text, ui.readerEdit.text = "blurred | <b>;", "Ada"
    ui.rejectButton.click()
    pick(ui.plateSelector, "")
    ui.acceptButton.click()
    assert "LTC: Rejected by Ada" in ui.reviewLabel.text
    assert ui.reviewLabel.textFormat == qt.Qt.PlainText
    click(panel, ui.measureButton)
    assert not ui.staleLabel.visible
    assert not any(
        "stale" in each.GetName() for each in slicer.mrmlScene.GetNodes() if each.GetName()
    )
    rows = zip(readColumn(table, "status"), readColumn(table, "ThCtAB [mm]"), strict=True)
    found = dict(zip(readColumn(table, "region"), rows, strict=True))
    assert [found[r][0] for r in ("FC", "LT", "P")] == ["accepted", "rejected", "corrected"]
    assert np.isnan(found["LT"][1])
    stored = plate_standings(read_labels(saveSegmentation(node, tmp_path / "knee.seg.nrrd")))
    assert (stored[FC].status, stored[LTC].verdict.note) == ("accepted", "blurred | <b>;")


def the_review_outlasts_the_scene(ui, logic, node, tmp_path):
    before = [str(place) for place in logic.places(node)]
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    table, node = ui.measureTableSelector.currentNode(), ui.measuredSelector.currentNode()
    assert [str(place) for place in logic.places(node)] == before
    assert not logic.isStale(table)
    pick(ui.plateSelector, "LTC")
    ui.withdrawButton.click()
    assert table.GetName().endswith("(stale)")


def test_apply_asks_before_it_replaces_verdicts(panel, volumeNode, knee, monkeypatch):
    choose(panel.ui.outputSelector, node := segmentationOf(knee[1], volumeNode))
    panel.logic.accept(node, "FC")
    asked = []
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text, **_: asked.append(text))
    panel.ui.applyButton.click()
    assert not panel.runner.busy
    assert "verdicts" in asked[0]
    assert np.array_equal(voxelsOf(node, "FC", volumeNode), knee[1].array == FC)


def test_wrong_calls_name_their_cause(volumeNode, knee):
    logic, node = KneeCartilageSegLogic(), segmentationOf(knee[1], volumeNode)
    for call, cause in (
        (lambda: logic.goToPlace(node, 0), "0 doubtful places"),
        (lambda: logic.edit(node, "femur"), "one of FC"),
        (lambda: logic.accept(node, "XC"), "none of"),
        (lambda: logic.accept(addNode("vtkMRMLSegmentationNode", "New")), "no segments"),
        (lambda: logic.accept(volumeNode), "Choose a segmentation"),
        (lambda: logic.addPoint(node, "edge", [0, 0, 0]), "`kind`"),
        (lambda: logic.addPoint(node, "bone", [0, np.nan, 0]), "`position`"),
        (lambda: logic.undoPoint(node), "no point"),
        (lambda: logic.feature(None, "H1_1.1"), "Choose an input"),
        (lambda: logic.evaluate(node, None), "Choose a segmentation"),
        (lambda: logic.saveKnee(node), "not opened from a worklist"),
    ):
        with pytest.raises(KneeCartError, match=cause):
            call()
