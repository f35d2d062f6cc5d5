import numpy as np
import pytest
import slicer
from host.application import choose, click, pick
from host.scene import segmentationOf
from PyQt5.QtGui import QDesktopServices

import kneecart
from kneecart.io.model_file import read_model
from kneecart.labels.structures import PLATES
from KneeCartilageSeg import KneeCartilageSegLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.tables import readColumn


@pytest.fixture
def panel(volumeNode, openPanel):
    return openPanel("KneeCartilageSeg")


OF_PLATES = ["total", "cMF", "cLF", "cMT", "cLT"]


def test_train_on_pairs_in_the_scene_then_segment_and_evaluate(
    scene, panel, study, volumeNode, knee, tmp_path
):
    ui = panel.ui
    pick(ui.trainMethodSelector, "knn")
    pick(ui.trainSourceSelector, "scene")
    for number in (0, 1, 2):
        image, labels = (
            kneecart.read_scan(study / n).volume
            for n in (f"images/knee {number}.nii.gz", f"labels/knee {number}_seg.nrrd")
        )
        scan = volumes.writeVolume(image, volumes.addNode("vtkMRMLScalarVolumeNode", "Scan"))
        asLabelMap = number == 1
        truth = (
            volumes.writeVolume(labels, volumes.addNode("vtkMRMLLabelMapVolumeNode", "L"))
            if asLabelMap
            else segmentationOf(labels, scan, PLATES)
        )
        choose(ui.pairScanSelector, scan)
        choose(ui.pairLabelsSelector, truth)
        ui.addPairButton.click()
    ui.pairsList.currentRow = 2
    ui.removePairButton.click()
    assert (ui.pairsList.count, ui.trainButton.enabled) == (2, False)
    ui.trainOutputPath.currentPath = str(tmp_path / "mödel.kcmodel")
    click(panel, ui.trainButton)
    assert read_model(tmp_path / "mödel.kcmodel").trained_on == "2 labelled scans"
    assert ui.methodSelector.currentData == "knn"

    ui.show3DCheckBox.click()
    for name in ("probabilities", "before_alignment"):
        panel.settingsForms["knn"].controls[name].click()
    click(panel, ui.applyButton)
    result = ui.outputSelector.currentNode()
    assert (
        result.GetNodeReference("KneeCartilage.before_alignment")
        .GetSegmentation()
        .GetNumberOfSegments()
        == 4
    )
    assert (
        slicer.util.arrayFromVolume(result.GetNodeReference("KneeCartilage.probability_PC")).max()
        > 0.8
    )

    choose(ui.referenceSelector, segmentationOf(knee[1], volumeNode))
    click(panel, ui.evaluateButton)
    table = ui.tableSelector.currentNode()
    assert readColumn(table, "structure") == ["FC", "MTC", "LTC", "TC", "PC", *OF_PLATES]
    found = slicer.util.arrayFromSegmentBinaryLabelmap(result, "FC", volumeNode) > 0
    expected = kneecart.evaluate(knee[1].with_array(found * np.uint8(2)), knee[1]).rows()[0]
    assert [readColumn(table, n)[0] for n in ("dice", "sensitivity", "specificity")] == expected[
        2:5
    ]
    assert expected[2] > 0.55


def test_train_on_folders_names_the_fault(panel, study, tmp_path):
    ui = panel.ui
    ui.imagesPath.currentPath, ui.labelsPath.currentPath = (
        str(study / "images"),
        str(study / "labels"),
    )
    ui.trainOutputPath.currentPath = str(tmp_path / "m.kcmodel")
    ui.trainSchemeEdit.text = "oai-uq"
    click(panel, ui.trainButton)
    assert "fits `scheme` kneecart" in ui.statusLabel.text
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("agrees", [False, True])
def test_a_users_file_is_asked_about_before_the_work(panel, tmp_path, monkeypatch, agrees):
    questions, ui = [], panel.ui
    monkeypatch.setattr(
        slicer.util, "confirmOkCancelDisplay", lambda text, **_: questions.append(text) or agrees
    )
    (model := tmp_path / "m.kcmodel").write_text("mine")
    ui.imagesPath.currentPath = ui.labelsPath.currentPath = str(tmp_path)
    ui.trainOutputPath.currentPath = str(model)
    click(panel, ui.trainButton)
    assert len(questions) == 1
    assert questions[0].startswith(f"{model} was edited")
    assert ("holds no NRRD" if agrees else "Nothing was replaced") in ui.statusLabel.text
    assert model.read_text() == "mine"


def test_the_forms_show_what_a_preset_or_a_model_sets(panel, knn_model):
    pick(panel.ui.trainMethodSelector, "knn")
    pick(panel.ui.presetSelector, "thesis")
    assert panel.sections[0].forms["knn"].values()["scaling"] == "per-image"
    panel.ui.modelPath.currentPath = str(knn_model)
    assert panel.settingsForms["knn"].values()["k"] == "30"
    assert panel.settingsForms["knn"].widget.visible
    pick(panel.ui.methodSelector, "auto")
    assert (panel.ui.modelPath.currentPath, panel.ui.methodSelector.currentData) == ("", "auto")


def test_a_feature_is_shown_as_a_volume(scene, panel, knee):
    click(panel, panel.ui.featureButton)
    feature = volumes.volumeFromNode(scene.GetFirstNodeByName("Knee <b> H1_1.1"))
    assert feature.grid.matches(knee[0].grid)
    assert np.median(feature.array[knee[1].array == 2]) < np.percentile(feature.array, 10)


def test_evaluation_follows_parent_transforms(scene, volumeNode, knee):
    result, reference = (segmentationOf(knee[1], volumeNode) for _ in range(2))
    transform, matrix = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
    matrix[2, 3] = 0.7
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    reference.SetAndObserveTransformNodeID(transform.GetID())
    table = KneeCartilageSegLogic().evaluate(result, reference)
    distances = dict(zip(readColumn(table, "structure"), readColumn(table, "mssd_mm"), strict=True))
    structures = ["femur", "FC", "tibia", "MTC", "LTC", "TC", "patella", "PC", "MM", "LM"]
    assert distances == dict.fromkeys([*structures, *OF_PLATES], 0.7)


def test_a_report_opens_once_it_exists_and_an_impossible_folder_breaks_nothing(
    panel, tmp_path, monkeypatch
):
    ui, opened = panel.ui, []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()))
    for edit in (ui.reportPath, ui.batchOutputPath, ui.groupOutputPath, ui.crossvalPath):
        edit.currentPath = "x" * 300
    assert not ui.openReportButton.enabled
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.html").touch()
    ui.reportPath.currentPath = "."
    ui.openReportButton.click()
    assert opened == [str(tmp_path / "report.html")]
