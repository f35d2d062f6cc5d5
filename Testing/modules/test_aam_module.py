"""KneeAAM's steps from training knees to a model."""

import numpy as np
import pytest
import slicer
from host.application import choose, click, pick, waitUntil
from scipy.spatial.distance import cdist

import kneecart
from KneeAAM import KneeAAMTest  # noqa: F401 - pytest runs it
from kneecart.io.model_file import read_model
from kneecart.labels.structures import LTC, PC
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.tables import readColumn


@pytest.fixture
def panel(openPanel, study):
    """With the study's three knees listed, of which the second is a left one."""
    panel = openPanel("KneeAAM")
    ui = panel.ui
    for number in range(3):
        for selector, className, name in (
            (ui.pairScanSelector, "vtkMRMLScalarVolumeNode", f"images/knee {number}.nii.gz"),
            (ui.pairLabelsSelector, "vtkMRMLLabelMapVolumeNode", f"labels/knee {number}_seg.nrrd"),
        ):
            volume = kneecart.read_scan(study / name).volume
            choose(selector, volumes.writeVolume(volume, volumes.addNode(className, f"K{number}")))
        ui.addPairButton.click()
    pick(ui.plateSelector, "LTC")
    return panel


def derived(atlases, kind, plate="LTC"):
    return [atlas.GetNodeReference(f"KneeAAM.{kind}.{plate}") for atlas in atlases]


def test_the_steps_from_knees_of_both_sides_to_a_model(panel, tmp_path):
    ui = panel.ui
    assert not ui.correspondButton.enabled
    click(panel, ui.atlasesButton)
    click(panel, ui.landmarksButton)
    atlases = panel.training.atlases()
    choose(ui.referenceSelector, atlases[1])
    click(panel, ui.correspondButton)
    table = ui.tableSelector.currentNode()
    assert max(readColumn(table, "surface_distance_mm")) < 0.4
    assert max(readColumn(table, "landmark_distance_mm")) < 6
    assert [node.GetDisplayVisibility() for node in derived(atlases, "surface")] == [1, 0, 0]

    # The reference is a left knee. Under the transform its landmarks reach those propagated.
    marks = atlases[1].GetNodeReference("KneeAAM.landmarks.LTC")
    marks.SetAndObserveTransformNodeID(atlases[0].GetNodeReference("KneeAAM.warp.LTC").GetID())
    propagated = models.pointsFromNode(atlases[0].GetNodeReference("KneeAAM.propagated.LTC"))
    assert np.abs(models.pointsFromNode(marks) - propagated).max() < 0.5
    marks.SetAndObserveTransformNodeID(None)

    marks.RemoveNthControlPoint(0)
    click(panel, ui.correspondButton)
    assert "needs the reference's 7 landmarks" in ui.statusLabel.text

    # The edits are on two knees, and neither is named as the reference.
    pick(ui.plateSelector, "FC")
    click(panel, ui.landmarksButton)
    derived(atlases, "landmarks", "FC")[2].RemoveNthControlPoint(0)
    choose(ui.referenceSelector, None)
    pick(ui.trainMethodSelector, "aam")
    pick(ui.trainPresetSelector, "thesis")
    assert panel.train.forms[1].values()["flexibility"] == "0.0"
    pick(ui.trainPresetSelector, "")
    panel.train.forms[0].controls["most_samples"].value = 20_000
    panel.train.forms[1].controls["k"].value = 30
    ui.trainOutputPath.currentPath = str(tmp_path / "m.kcmodel")
    click(panel, ui.trainButton)
    assert "with your landmarks on FC, LTC" in ui.statusLabel.text
    assert ui.modelPath.currentPath == str(tmp_path / "m.kcmodel")
    assert panel.model.settings("aam")["k"] == "30"
    model = read_model(tmp_path / "m.kcmodel")
    assert model.settings["most_samples"] == 20_000
    counts = [len(model.arrays[f"{plate}_landmarks"]) for plate in ("FC", "MTC", "LTC", "PC")]
    assert counts == [12, 8, 7, 8]
    # The left knee's points were mirrored: they ring the mean shape as they did their own plate.
    mean = slicer.util.arrayFromModelPoints(panel.logic.showMode([], "LTC", model=panel.model.path))
    learned, placed = mean[model.arrays["LTC_landmarks"]], models.pointsFromNode(marks)
    assert np.abs(cdist(learned, learned) - cdist(placed, placed)).max() < 4


def test_a_dragged_landmark_snaps_to_the_candidates_that_are_shown(panel):
    click(panel, panel.ui.atlasesButton)
    click(panel, panel.ui.landmarksButton)
    atlases = panel.training.atlases()
    marks, candidates = derived(atlases, "landmarks")[0], derived(atlases, "candidates")
    assert not any(node.GetDisplayVisibility() for node in candidates)
    panel.ui.candidatesCheckBox.click()
    assert [node.GetDisplayVisibility() for node in candidates] == [1, 0, 0]

    corners = slicer.util.arrayFromMarkupsControlPoints(candidates[0])
    top = corners[corners[:, 2].argmax()]
    marks.SetNthControlPointPosition(0, top + [0, 0, 1.5])
    marks.SetNthControlPointPosition(1, top + [0, 0, 2.5])
    marks.InvokeEvent(marks.PointEndInteractionEvent)
    points = slicer.util.arrayFromMarkupsControlPoints
    waitUntil(lambda: cdist(points(marks)[:1], corners).min() < 1e-6, 5)
    assert np.allclose(points(marks)[1], top + [0, 0, 2.5])


def test_rebuilt_atlases_lose_what_was_made_of_their_old_shape(scene, panel):
    ui, pairs = panel.ui, panel.training.pairList.pairs()
    for button in (ui.atlasesButton, ui.landmarksButton, ui.correspondButton):
        click(panel, button)
    atlases, table = panel.training.atlases(), ui.tableSelector.currentNode()
    lists = derived(atlases, "landmarks")
    lists[0].RemoveNthControlPoint(0)
    old = [models.pointsFromNode(node) for node in lists]
    stale = [n for kind in ("surface", "warp", "propagated") for n in derived(atlases, kind)]

    # Only the reference is built again, but the others' surfaces were warped from it.
    index = atlases.index(panel.logic.referenceOf(table))
    panel.logic.buildAtlases([pairs[index]])
    assert not any(scene.IsNodePresent(node) for node in stale)
    assert table.GetNumberOfRows() == 0

    for _, labelNode in pairs:
        labels = slicer.util.arrayFromVolume(labelNode)
        front = np.arange(labels.shape[1])[:, None] < np.median(np.nonzero(labels == LTC)[1])
        labels[(labels == LTC) & front] = 0
    click(panel, ui.atlasesButton)
    assert np.array_equal(models.pointsFromNode(lists[0]), old[0])
    assert np.abs(models.pointsFromNode(lists[1]) - old[1]).max() > 3


def test_a_knee_with_an_empty_plate_is_left_out_of_that_plate_only(panel):
    ui = panel.ui
    labels = slicer.util.arrayFromVolume(panel.training.pairList.pairs()[1][1])
    labels[labels == PC] = 0
    pick(ui.plateSelector, "PC")
    click(panel, ui.atlasesButton)
    atlases = panel.training.atlases()
    assert len(atlases) == 3
    for button in (ui.landmarksButton, ui.correspondButton):
        click(panel, button)
        assert ui.statusLabel.text.endswith(": 'K1 atlas'.")
    assert readColumn(ui.tableSelector.currentNode(), "atlas") == ["K0 atlas", "K2 atlas"]
    choose(ui.referenceSelector, atlases[1])
    click(panel, ui.correspondButton)
    assert ui.statusLabel.text == "The reference 'K1 atlas' has no PC."

    atlases[0].GetSegmentation().ClearSegment("LTC")
    pick(ui.plateSelector, "LTC")
    click(panel, ui.landmarksButton)
    assert [node is not None for node in derived(atlases, "landmarks")] == [False, True, True]
