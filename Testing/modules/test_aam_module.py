import numpy as np
import pytest
import slicer
from host.application import choose, click, pick
from scipy.spatial import KDTree

import kneecart
from KneeAAM import KneeAAMTest  # noqa: F401 - pytest runs it
from kneecart.io.model_file import read_model
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.tables import readColumn


@pytest.fixture
def panel(openPanel):
    return openPanel("KneeAAM")


def test_the_steps_from_knees_of_both_sides_to_a_model(panel, study, tmp_path):
    ui = panel.ui
    for number in range(3):
        for selector, className, name in (
            (ui.pairScanSelector, "vtkMRMLScalarVolumeNode", f"images/knee {number}.nii.gz"),
            (ui.pairLabelsSelector, "vtkMRMLLabelMapVolumeNode", f"labels/knee {number}_seg.nrrd"),
        ):
            choose(
                selector,
                volumes.writeVolume(
                    kneecart.read_scan(study / name).volume, volumes.addNode(className, "K")
                ),
            )
        ui.addPairButton.click()
    assert not ui.correspondButton.enabled
    pick(ui.plateSelector, "LTC")
    click(panel, ui.atlasesButton)
    click(panel, ui.landmarksButton)
    atlases = panel.training.atlases()
    choose(ui.referenceSelector, atlases[1])
    click(panel, ui.correspondButton)
    table = ui.tableSelector.currentNode()
    assert max(readColumn(table, "surface_distance_mm")) < 0.4
    assert max(readColumn(table, "landmark_distance_mm")) < 6
    assert [
        atlas.GetNodeReference("KneeAAM.surface.LTC").GetDisplayVisibility() for atlas in atlases
    ] == [1, 0, 0]

    # The reference is a left knee. Under the transform its landmarks reach those propagated.
    marks = atlases[1].GetNodeReference("KneeAAM.landmarks.LTC")
    marks.SetAndObserveTransformNodeID(atlases[0].GetNodeReference("KneeAAM.warp.LTC").GetID())
    propagated = models.pointsFromNode(atlases[0].GetNodeReference("KneeAAM.propagated.LTC"))
    assert np.abs(models.pointsFromNode(marks) - propagated).max() < 0.5
    marks.SetAndObserveTransformNodeID(None)

    marks.RemoveNthControlPoint(0)
    click(panel, ui.correspondButton)
    assert "needs the reference's 7 landmarks" in ui.statusLabel.text
    pick(ui.trainMethodSelector, "aam")
    ui.trainOutputPath.currentPath = str(tmp_path / "m.kcmodel")
    click(panel, ui.trainButton)
    assert ui.modelPath.currentPath == str(tmp_path / "m.kcmodel")
    assert len(read_model(tmp_path / "m.kcmodel").arrays["LTC_landmarks"]) == 7


def test_sliders_move_the_shape_at_once(scene, panel):
    panel.ui.meanButton.click()
    node = scene.GetFirstNodeByName("Shape modes")
    shapes = []
    for value in (0, 10, -20):
        panel.sliders[1].value = value
        shapes.append(slicer.util.arrayFromModelPoints(node).copy())
    assert np.abs(shapes[1] - shapes[0]).max() > 1
    assert np.allclose(shapes[2] - shapes[0], -2 * (shapes[1] - shapes[0]), atol=1e-3)


def test_fit_fuse_and_error_maps(scene, volumeNode, knee, panel):
    ui = panel.ui
    choose(ui.inputSelector, volumeNode)
    click(panel, ui.fitButton)
    click(panel, ui.fuseButton)
    fitted, fused = ui.fittedSelector.currentNode(), ui.fusedSelector.currentNode()
    assert [panel.logic.summary(node)["method"] for node in (fitted, fused)] == ["aam", "hybrid"]
    surface = slicer.util.arrayFromModelPoints(fitted.GetNodeReference("KneeCartilage.surface_PC"))
    assert np.median(KDTree(knee[1].points_of(7)).query(surface * [-1, -1, 1])[0]) < 1
    click(panel, ui.errorsButton)
    errors = scene.GetFirstNodeByName("FC errors")
    assert slicer.util.arrayFromModelPointData(errors, "false_negative").max() > 0.1
    choose(ui.resultSelector, fused)
    choose(ui.truthSelector, fused)
    click(panel, ui.errorsButton)
    assert not slicer.util.arrayFromModelPointData(errors, "combined").any()
