import sys

import numpy as np
import pytest
import slicer
from host import views
from host.application import choose, click, pick
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from support import box_phantom, run

import kneecart
from kneecart import KneeCartError, Volume
from kneecart.io.images import write_volume
from KneeCommon.nodes import segments, volumes
from KneeCommon.nodes.labels import segmentMask
from KneeFeatureDetect import KneeFeatureDetectLogic, Source

BOX, CORNERS = box_phantom((0.7, 0.36, 0.36), True)
MOTION = np.eye(4)
MOTION[:3] = np.c_[Rotation.from_euler("zx", [35, -50], degrees=True).as_matrix(), [7, 20, -9]]
WORLD_CORNERS = CORNERS * [-1, -1, 1] @ MOTION[:3, :3].T + MOTION[:3, 3]


@pytest.fixture
def boxNode(scene):
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, MOTION)
    return volumes.writeVolume(
        BOX, volumes.addNode("vtkMRMLScalarVolumeNode", "Box"), transform.GetID()
    )


@pytest.fixture
def boxSegmentation(boxNode):
    node = volumes.addNode("vtkMRMLSegmentationNode", "Shapes")
    listed = [
        segments.Segment(2, "void", "void", (9, 9, 9)),
        segments.Segment(1, "box", "box", (200, 200, 200)),
    ]
    segments.writeSegments(BOX, listed, node, boxNode)
    return node


@pytest.fixture
def panel(boxNode, openPanel):
    return openPanel("KneeFeatureDetect")


def worldPoints(tableNode):
    lists = [
        node
        for node in KneeFeatureDetectLogic().pointLists(tableNode)
        if node.GetNumberOfControlPoints()
    ]
    return np.vstack([slicer.util.arrayFromMarkupsControlPoints(node, True) for node in lists])


def test_the_self_test_passes():
    sys.modules["KneeFeatureDetect"].KneeFeatureDetectTest().runTest()


def test_the_self_test_fails_if_ras_is_taken_for_lps(monkeypatch):
    monkeypatch.setattr("KneeFeatureDetectLib.points.transform_points", lambda _, points: points)
    with pytest.raises(AssertionError, match="not less than 1"):
        sys.modules["KneeFeatureDetect"].KneeFeatureDetectTest().runTest()


def test_markups_land_on_the_corners_under_a_transform_and_a_row_jumps_there(scene, panel):
    click(panel, panel.ui.cornersButton)
    assert panel.ui.statusLabel.text == "Found 8 points."
    table = panel.ui.tableSelector.currentNode()
    points = worldPoints(table)
    assert cdist(WORLD_CORNERS, points).min(1).max() < 1
    listed = [
        [float(panel.ui.cornersTable.item(row, column).text()) for column in (2, 3, 4)]
        for row in range(8)
    ]
    assert np.allclose(listed, points, atol=0.01)
    assert (
        len({node.GetDisplayNode().GetSelectedColor() for node in panel.logic.pointLists(table)})
        == 4
    )
    sliceNode = scene.AddNewNodeByClass("vtkMRMLSliceNode")
    panel.ui.cornersTable.setCurrentCell(5, 0)
    assert np.allclose(
        slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS())[:3, 3], points[5], atol=1e-3
    )


def test_thresholds_redraw_without_filtering_again(panel, boxNode, monkeypatch):
    choose(panel.ui.responseSelector, response := volumes.addNode("vtkMRMLScalarVolumeNode", "LoG"))
    click(panel, panel.ui.edgesButton)
    click(panel, panel.ui.cornersButton)
    assert np.allclose(
        slicer.util.arrayFromVolume(response), kneecart.edges(BOX).response.array, atol=1e-4
    )
    monkeypatch.setattr(panel.runner, "start", pytest.fail)
    panel.edgeForm.controls["threshold"].value = 8
    edges = segmentMask(panel.ui.edgesSelector.currentNode(), "edges")
    assert edges.grid.matches(volumes.volumeFromNode(boxNode).grid)
    assert np.array_equal(edges.array, kneecart.edges(BOX, settings={"threshold": 8}).mask.array)
    panel.cornerForm.controls["most_points"].value = 3
    assert panel.ui.statusLabel.text == "Kept the strongest 3 points and left out 5."
    assert (
        len(worldPoints(panel.ui.tableSelector.currentNode()))
        == panel.ui.cornersTable.rowCount
        == 3
    )


def test_a_segments_shape_in_an_roi_gives_corners_that_show_on_its_surface(
    scene, boxSegmentation, panel
):
    choose(panel.ui.volumeSelector, None)
    panel.ui.segmentSelector.setCurrentNode(boxSegmentation)
    click(panel, panel.ui.cornersButton)
    assert "segment is empty" in panel.ui.statusLabel.text
    panel.ui.segmentSelector.setCurrentSegmentID("box")
    roi = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    roi.SetCenter(WORLD_CORNERS[2])
    roi.SetSize(7, 7, 7)
    choose(panel.ui.roiSelector, roi)
    click(panel, panel.ui.cornersButton)
    offsets = np.abs(worldPoints(panel.ui.tableSelector.currentNode()) - WORLD_CORNERS[2])
    assert np.linalg.norm(offsets[0]) < 1
    assert offsets.max() < 4.5
    choose(panel.ui.roiSelector, None)
    scene.RemoveNode(roi)
    click(panel, panel.ui.cornersButton)
    red, green, _ = np.moveaxis(views.threeDView([0, 1, 0], zoom=1).astype(int), -1, 0)
    assert (red > green + 80).sum() > 40


def test_compare_reports_the_overlap_of_two_variants(scene, panel):
    pick(panel.ui.variantSelector, "Edges: slice-wise 2-D")
    click(panel, panel.ui.compareButton)
    first, second = (
        kneecart.edges(BOX, settings={"form": form}).mask.array
        for form in ("separable", "slicewise")
    )
    assert (
        f"Dice {2 * (first & second).sum() / (first.sum() + second.sum()):.3f}"
        in panel.ui.statusLabel.text
    )
    assert np.array_equal(
        segmentMask(scene.GetFirstNodeByName("Box edges compared"), "otherEdges").array, second
    )
    pick(panel.ui.variantSelector, "Corners: standard Harris")
    click(panel, panel.ui.compareButton)
    assert panel.ui.statusLabel.text.startswith("Dice 1.000")


def test_a_masked_volume_goes_to_a_label_map_and_bad_input_is_named(
    scene, boxNode, boxSegmentation
):
    logic, labelMap = KneeFeatureDetectLogic(), scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    slicer.util.arrayFromVolume(boxNode)[:] = 9
    logic.findEdges(Source(boxNode, boxSegmentation, "box"), labelMap)
    assert np.array_equal(
        slicer.util.arrayFromVolume(labelMap), kneecart.edges(BOX, segment=1).mask.array
    )
    colours = volumes.writeVolume(
        Volume(np.zeros((9, 9, 9, 3)), np.eye(4)), volumes.addNode("vtkMRMLVectorVolumeNode", "RGB")
    )
    with pytest.raises(KneeCartError, match="vector volume"):
        logic.findCorners(colours)
    with pytest.raises(KneeCartError, match="cannot also be an output"):
        logic.findEdges(boxNode, responseNode=boxNode)


def test_slicer_and_the_command_line_read_each_others_markups(scene, tmp_path):
    write_volume(BOX, tmp_path / "box.nrrd")
    roi = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    pose = np.eye(4)
    along = (CORNERS[1] - CORNERS[0]) * [-1, -1, 1]
    pose[:3, :3] = Rotation.align_vectors(along, [1, 0, 0])[0].as_matrix()
    pose[:3, 3] = CORNERS[:2].mean(0) * [-1, -1, 1]
    roi.SetAndObserveObjectToNodeMatrix(slicer.util.vtkMatrixFromArray(pose))
    roi.SetSize(22, 5, 5)
    storage = roi.CreateDefaultStorageNode()
    storage.UnRegister(None)
    storage.SetFileName(str(tmp_path / "roi.mrk.json"))
    assert storage.WriteData(roi)
    run(
        "corners",
        tmp_path / "box.nrrd",
        "--roi",
        tmp_path / "roi.mrk.json",
        "-o",
        tmp_path / "c.mrk.json",
    )
    node = scene.GetNodeByID(
        slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "c.mrk.json"))
    )
    assert (
        cdist(CORNERS[:2] * [-1, -1, 1], slicer.util.arrayFromMarkupsControlPoints(node))
        .min(0)
        .max()
        < 1
    )
    assert node.GetNumberOfControlPoints() == 2
    assert node.GetNthControlPointDescription(0).startswith("scale 0.5, strength")


def test_a_loaded_volume_is_not_overwritten_unasked(panel, monkeypatch):
    other = volumes.writeVolume(BOX, volumes.addNode("vtkMRMLScalarVolumeNode", "Other scan"))
    choose(panel.ui.responseSelector, other)
    questions = []
    monkeypatch.setattr(
        slicer.util, "confirmOkCancelDisplay", lambda text, **_: questions.append(text)
    )
    click(panel, panel.ui.edgesButton)
    assert questions == ["'Other scan' holds other data. Replace?"]
    assert np.array_equal(slicer.util.arrayFromVolume(other), BOX.array)


def test_a_second_input_gets_results_of_its_own(panel, boxNode, boxSegmentation, monkeypatch):
    ui, questions = panel.ui, []
    selectors = ui.edgesSelector, ui.responseSelector, ui.tableSelector
    choose(ui.responseSelector, volumes.addNode("vtkMRMLScalarVolumeNode", "LoG"))
    click(panel, ui.edgesButton)
    click(panel, ui.cornersButton)
    first = [selector.currentNode() for selector in selectors]
    edges, points = segmentMask(first[0], "edges"), worldPoints(first[2])

    half = BOX.crop((slice(22), slice(None), slice(None)))
    choose(
        ui.volumeSelector,
        volumes.writeVolume(half, volumes.addNode("vtkMRMLScalarVolumeNode", "Half")),
    )
    click(panel, ui.edgesButton)
    click(panel, ui.cornersButton)
    names = [node and node.GetName() for node in (s.currentNode() for s in selectors)]
    assert names == ["Half edges", None, "Half corners"]

    monkeypatch.setattr(
        slicer.util, "confirmOkCancelDisplay", lambda text, **_: questions.append(text)
    )
    choose(ui.tableSelector, first[2])
    click(panel, ui.cornersButton)
    assert questions == ["'Box corners' may be the result for another input. Replace?"]
    assert np.array_equal(segmentMask(first[0], "edges").array, edges.array)
    assert slicer.util.arrayFromVolume(first[1]).shape == BOX.array.shape
    assert np.array_equal(worldPoints(first[2]), points)

    choose(ui.volumeSelector, boxNode)
    assert [selector.currentNode() for selector in selectors] == first
    ui.segmentSelector.setCurrentNode(boxSegmentation)
    assert [selector.currentNode() for selector in selectors] == [None] * 3


def test_edges_written_into_the_input_segmentation_stay_the_output(panel, boxSegmentation):
    ui = panel.ui
    ui.segmentSelector.setCurrentNode(boxSegmentation)
    ui.segmentSelector.setCurrentSegmentID("box")
    choose(ui.edgesSelector, boxSegmentation)
    click(panel, ui.edgesButton)
    before = segmentMask(boxSegmentation, "edges").array.sum()
    panel.edgeForm.controls["threshold"].value = 4
    assert ui.edgesSelector.currentNode() is boxSegmentation
    assert ui.segmentSelector.currentSegmentID() == "box"
    assert 0 < segmentMask(boxSegmentation, "edges").array.sum() < before


def test_compare_refuses_settings_that_mean_the_same(scene, panel, boxNode):
    count = scene.GetNumberOfNodes()
    for variant in ("Edges: separable 3-D", "Corners: Harris"):
        pick(panel.ui.variantSelector, variant)
        click(panel, panel.ui.compareButton)
        assert "nothing to compare" in panel.ui.statusLabel.text
    with pytest.raises(KneeCartError, match="nothing to compare"):
        panel.logic.compareEdges(boxNode, None, {"sigma": "1.1", "slices": "axial"})
    with pytest.raises(KneeCartError, match="nothing to compare"):
        panel.logic.compareCorners(boxNode, {"margin": "auto"}, {"margin": 0.01})
    assert scene.GetNumberOfNodes() == count


@pytest.mark.parametrize(
    "variants",
    [("Corners: standard Harris", "Corners: LoG points"), ("Edges: slice-wise 2-D",) * 2],
)
def test_a_second_comparison_replaces_the_first(scene, panel, variants):
    counts = []
    for variant in variants:
        pick(panel.ui.variantSelector, variant)
        click(panel, panel.ui.compareButton)
        assert panel.ui.statusLabel.text.startswith("Dice")
        counts.append(scene.GetNumberOfNodes())
    assert counts[0] == counts[1]
