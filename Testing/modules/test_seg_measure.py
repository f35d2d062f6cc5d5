import numpy as np
import pytest
import slicer
from host.application import choose, click, pick
from host.scene import segmentationOf
from support import positions

import kneecart
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import LTC, MTC
from KneeCartilageSeg import KneeCartilageSegLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.tables import readColumn


@pytest.fixture
def panel(volumeNode, openPanel):
    return openPanel("KneeCartilageSeg")


@pytest.fixture(scope="module")
def worn(knee):
    hole = np.linalg.norm(positions(knee[1].grid) - knee[1].points_of(LTC).mean(0), axis=-1) < 6
    return knee[1].with_array(knee[1].array * ~(hole & (knee[1].array == LTC)))


def test_one_click_gives_the_table_and_maps_with_a_legend_and_they_survive_saving(
    scene, panel, volumeNode, worn, tmp_path
):
    ui = panel.ui
    choose(ui.measuredSelector, segmentationOf(worn, volumeNode))
    ui.reportPath.currentPath = str(tmp_path / "out")
    click(panel, ui.measureButton)
    table, expected = ui.measureTableSelector.currentNode(), kneecart.measure(worn).values
    menisci = panel.logic.resultTables(table)["menisci"]
    assert readColumn(table, "region") + readColumn(menisci, "region") == list(expected)
    assert readColumn(menisci, "extrusion [mm]") == pytest.approx(
        [expected.pop(name)["extrusion"] for name in ("MM", "LM")], abs=0.02
    )
    assert readColumn(table, "ThCtAB [mm]") == pytest.approx(
        [region["ThCtAB"] for region in expected.values()], abs=0.02
    )
    assert ui.openReportButton.enabled
    medial = slicer.util.arrayFromModelPoints(table.GetNodeReference("KneeCartilage.MT")).mean(0)
    assert np.linalg.norm(medial * [-1, -1, 1] - worn.points_of(MTC).mean(0)) < 3
    assert table.GetNodeReference("KneeCartilage.LT.denuded").GetPolyData().GetNumberOfPolys() > 100
    count = scene.GetNumberOfNodesByClass("vtkMRMLModelNode")
    panel.logic.measure(ui.measuredSelector.currentNode(), table)
    assert scene.GetNumberOfNodesByClass("vtkMRMLModelNode") == count

    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    display = (
        ui.measureTableSelector.currentNode().GetNodeReference("KneeCartilage.FC").GetDisplayNode()
    )
    assert (display.GetActiveScalarName(), display.GetScalarRange()) == ("thickness", (0, 5))
    assert display.GetColorNode().GetNumberOfColors() == 256
    assert (
        slicer.modules.colors.logic().GetColorLegendDisplayNode(display).GetTitleText()
        == "Thickness (mm)"
    )


def test_a_baseline_gives_the_change(panel, volumeNode, knee, worn):
    ui = panel.ui
    choose(ui.baselineSelector, segmentationOf(knee[1], volumeNode))
    choose(ui.measuredSelector, segmentationOf(worn, volumeNode))
    click(panel, ui.measureButton)
    table = ui.measureTableSelector.currentNode()
    changes = dict(zip(readColumn(table, "region"), readColumn(table, "dABp [%]"), strict=True))
    assert (changes["cLT"] > 30, abs(changes["MT"]) < 0.5) == (True, True)
    assert (
        table.GetNodeReference("KneeCartilage.LT").GetDisplayNode().GetActiveScalarName()
        == "change"
    )


def test_a_batch_runs_from_the_panel_and_names_failures(panel, knee, tmp_path):
    write_labels(knee[1].crop(np.s_[:, :, ::2]), tmp_path / "in" / "a.seg.nrrd", "right")
    (tmp_path / "in" / "b.nrrd").touch()
    ui = panel.ui
    ui.batchFolderPath.currentPath, ui.batchOutputPath.currentPath = (
        str(tmp_path / "in"),
        str(tmp_path / "out"),
    )
    ui.batchLabelsCheckBox.click()
    click(panel, ui.batchButton)
    assert ui.statusLabel.text.startswith("1 measured, 0 kept from before, 1 failed.\nb.nrrd: ")
    assert ui.openGalleryButton.enabled


def test_markups_correct_logismos_without_classifying_again(panel, volumeNode, knee):
    ui, messages = panel.ui, []
    pick(ui.methodSelector, "logismos")
    ui.show3DCheckBox.click()
    click(panel, ui.applyButton)
    result, back = ui.outputSelector.currentNode(), knee[1].points_of(2)
    inside = back[back[:, 1].argmax()] + [0, 0.8, 0]
    voxel = tuple(knee[1].grid.indices(inside).round().astype(int))
    assert not slicer.util.arrayFromSegmentBinaryLabelmap(result, "FC", volumeNode)[voxel]
    points = volumes.addNode("vtkMRMLMarkupsFiducialNode", "Points")
    points.AddControlPoint(((inside + [0, 1, 0]) * [-1, -1, 1]).tolist())
    choose(panel.settingsForms["logismos"].controls["cartilage_points"], points)
    panel.runner._progress = lambda _share, message: messages.append(message)
    click(panel, ui.applyButton)
    assert slicer.util.arrayFromSegmentBinaryLabelmap(result, "FC", volumeNode)[voxel]
    assert "Solving the graph" in messages
    assert "Locating the bones" not in messages


def test_an_atlas_may_be_nodes(volumeNode, knee):
    settings = {
        "atlas_scan": volumeNode,
        "atlas_labels": segmentationOf(knee[1], volumeNode),
        "finest_grid": 20,
    }
    result = KneeCartilageSegLogic().segment(
        volumeNode, method="atlas", side="right", settings=settings
    )
    found = slicer.util.arrayFromSegmentBinaryLabelmap(result, "MTC", volumeNode) > 0
    assert (found != (knee[1].array == MTC)).sum() < 0.1 * found.sum()
