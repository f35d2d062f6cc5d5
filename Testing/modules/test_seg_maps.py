"""T2 and T1rho, the menisci and change in the panel, on a knee with known times."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from host.application import choose, click, fitPanel, pick
from host.scene import paint, segmentationOf

from kneecart import KneeCartError
from kneecart.labels.structures import FC, LTC, MTC, PC
from kneecart.report.palettes import RELAXATION
from KneeCartilageSeg import KneeCartilageSegLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.tables import readColumn
from KneeCommon.nodes.views import centreSlices

TIMES = np.array([120, 60, 27, 60, 36, 42, 60, 31, 12, 15], np.float32)  # ms, by label
ECHOES = (1, 10, 30, 60)
FLIP = np.array([-1, -1, 1])


@pytest.fixture
def labels(knee):
    return knee[1].downsample(1.2)


@pytest.fixture
def image(knee):
    return knee[0].downsample(1.2)


@pytest.fixture
def panel(window):
    return window.openPanel("KneeCartilageSeg")


def nodeOf(volume, name):
    return volumes.writeVolume(volume, volumes.addNode("vtkMRMLScalarVolumeNode", name))


def decayed(labels):
    return [labels.with_array(1000 * np.exp(-time / TIMES[labels.array])) for time in ECHOES]


def column(table, name, key="region"):
    return dict(zip(readColumn(table, key), readColumn(table, name), strict=True))


def shownTable():
    selection = slicer.app.applicationLogic().GetSelectionNode()
    return slicer.mrmlScene.GetNodeByID(selection.GetActiveTableID())


def sharesColour(picture, milliseconds):
    return (np.abs(picture - RELAXATION(np.array(milliseconds))).max(-1) < 6).mean()


def test_a_series_is_mapped_measured_and_shown(scene, window, panel, image, labels, tmp_path):
    ui, scan = panel.ui, nodeOf(image, "Scan")
    sitk.WriteImage(sitk.JoinSeries([v.to_sitk() for v in decayed(labels)]), tmp_path / "all.nii")
    choose(ui.measuredSelector, knee := segmentationOf(labels, scan))
    moved = volumes.addNode("vtkMRMLLinearTransformNode", "Moved")
    moved.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.eye(4) + np.eye(4, k=3) * 9))
    for node in (scan, knee):
        node.SetAndObserveTransformNodeID(moved.GetID())
    ui.relaxFilePath.currentPath = str(tmp_path / "all.nii")
    pick(ui.relaxKindSelector, "t1rho")
    ui.relaxTimesEdit.text = "1, 10, 30, 60"
    click(panel, ui.relaxButton)
    assert ui.kneeMapSelector.currentText == "T1rho: Scan T1rho"
    assert not ui.relaxTimesEdit.text  # or they would overrule the next series' header

    click(panel, ui.measureButton)
    table = ui.measureTableSelector.currentNode()
    assert "moved" not in ui.statusLabel.text
    times = column(table, "T1rho [ms]")
    assert [times[plate] for plate in ("FC", "MT", "LT", "P")] == pytest.approx(
        TIMES[[FC, MTC, LTC, PC]], abs=0.5
    )
    # One path, since each step needs the measurement.
    the_map_shows_everywhere(window, ui, labels)
    the_menisci_have_a_table_and_a_view(ui, labels)
    paint(knee, "PC", np.roll(labels.array == PC, 1, 0), scan)
    assert shownTable().GetName().endswith("(stale)")

    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert ui.kneeMapSelector.currentData == "T1rho"
    pick(ui.shownMapSelector, "T1rho_deep")
    display = panel.mapSection.table.GetNodeReference("KneeCartilage.FC").GetDisplayNode()
    assert (display.GetActiveScalarName(), display.GetScalarRange()) == ("T1rho_deep", (0, 80))


def the_map_shows_everywhere(window, ui, labels):
    sagittal = window.slices["Sagittal"]
    centreSlices(target := labels.points_of(MTC).mean(0) * FLIP + [9, 0, 0])
    assert sharesColour(sagittal.picture(), 36) == 0
    pick(ui.shownMapSelector, "T1rho")
    assert sharesColour(sagittal.picture(), 36) > 0.001
    assert sharesColour(sagittal.picture(), 60) == 0  # the bones' time
    window.threeD.lookFrom([0, 0.2, -1])
    window.clickInView(window.threeD, target)
    assert ui.tracedLabel.text.startswith(("cMT: T1rho 36.", "cMT: T1rho 35.9"))
    fitPanel(window.panel)
    window.clickOn(ui.flatMapPicture, 0.5 * ui.flatMapPicture.width, 0.2 * ui.flatMapPicture.height)
    assert ui.tracedLabel.text.startswith(("TrF: T1rho 27.", "TrF: T1rho 26.9"))
    pick(ui.shownMapSelector, "thickness")
    assert sagittal.logic.GetSliceCompositeNode().GetForegroundVolumeID() is None
    assert ui.measuredSelector.currentNode().GetDisplayNode().GetVisibility2DFill()


def the_menisci_have_a_table_and_a_view(ui, labels):
    pick(ui.shownTableSelector, "menisci")
    voxel = np.prod(labels.grid.spacing)
    expected = {"MM": (labels.array == 8).sum() * voxel, "LM": (labels.array == 9).sum() * voxel}
    assert column(shownTable(), "V [mm3]") == pytest.approx(expected, abs=0.1)
    assert column(shownTable(), "T1rho [ms]") == pytest.approx({"MM": 12, "LM": 15}, abs=0.5)
    pick(ui.flatMapSelector, "Menisci, from above")
    assert f"MM: {column(shownTable(), 'extrusion [mm]')['MM']:.1f} mm out" in ui.tracedLabel.text


def test_a_change_has_its_rates_scores_and_maps(panel, image, labels):
    ui, times = panel.ui, labels.with_array(TIMES[labels.array])
    hole = np.linalg.norm(labels.points_of(LTC) - labels.points_of(LTC).mean(0), axis=1) < 6
    worn = labels.with_array(labels.array.copy())
    worn.array[tuple(np.argwhere(labels.array == LTC)[hole].T)] = 0
    visits = [segmentationOf(one, nodeOf(image, "Scan")) for one in (labels, worn)]
    for visit, name, more in ((0, "T2", 0), (0, "gag", 0), (1, "T2", 4)):
        choose(ui.measuredSelector, visits[visit])
        choose(ui.readyMapSelector, nodeOf(times.with_array(times.array + more), name))
        ui.readyMapNameEdit.text = name
        ui.addMapButton.click()
    choose(ui.baselineSelector, visits[0])
    ui.baselineDateEdit.text, ui.followupDateEdit.text = "2020-01-01", "2024-01-01"
    click(panel, ui.measureButton)

    table = ui.measureTableSelector.currentNode()
    for part in ("4.00 years apart", "thinning score", "Only one visit has the map gag"):
        assert part in ui.statusLabel.text
    assert column(table, "T2 [ms]")["cMF"] == pytest.approx(4, abs=0.1)
    loss = column(table, "ThCtAB [mm]")["cLT"]
    pick(ui.shownTableSelector, "per_year")
    assert column(shownTable(), "ThCtAB [mm/year]")["cLT"] == pytest.approx(loss / 4, abs=0.001)
    pick(ui.shownTableSelector, "scores")
    assert column(shownTable(), "change [mm]", "score")["OV1"] == loss < -0.5
    assert table.GetNodeReference("KneeCartilage.tibia").GetDisplayNode().GetVisibility()
    pick(ui.shownMapSelector, "T2_change")
    femoral = table.GetNodeReference("KneeCartilage.FC")
    assert femoral.GetDisplayNode().GetActiveScalarName() == "T2_change"
    changes = slicer.util.arrayFromModelPointData(femoral, "T2_change")
    assert np.nanmedian(changes) == pytest.approx(4, abs=0.1)

    choose(ui.measuredSelector, visits[0])
    assert not ui.followupDateEdit.text


def test_volume_nodes_are_a_series_and_wrong_calls_name_their_cause(labels):
    logic, series = KneeCartilageSegLogic(), [nodeOf(one, "Echo") for one in decayed(labels)]
    mapNode = logic.relax(series, series[0], times=ECHOES)
    fitted = slicer.util.arrayFromVolume(mapNode)[labels.array == FC]
    assert fitted == pytest.approx(27, abs=0.3)
    knee = segmentationOf(labels, series[0])
    assert (logic.maps(knee), logic.maps(series[1])) == ({"T2": mapNode}, {})
    for call, cause in (
        (lambda: logic.relax(series), "times"),
        (lambda: logic.relax(None), "Choose the series"),
        (lambda: logic.addMap(knee, "T2; x", mapNode), "cannot be called"),
        (lambda: logic.addMap(knee, "T1", None), "Choose an input"),
        (lambda: logic.removeMap(knee, "T1"), "no map 'T1'"),
        (lambda: logic.measure(knee, maps={"T2": knee}), "scalar volume"),
        (lambda: logic.showMap(volumes.addNode("vtkMRMLTableNode", "New"), "T2"), "no map 'T2'"),
    ):
        with pytest.raises(KneeCartError, match=cause):
            call()
    logic.removeMap(knee, "T2")
    assert not logic.maps(knee)
