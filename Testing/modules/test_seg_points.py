"""Correction by points, from clicks in a real slice view and from the logic."""

import numpy as np
import pytest
import slicer
from host.application import choose
from host.scene import paint, segmentationOf, voxelsOf
from scipy.spatial.transform import Rotation
from support import positions

from kneecart.labels.correction.correcting import correct_labels
from kneecart.labels.correction.points import Point
from kneecart.labels.structures import FC, FEMUR, STRUCTURES
from KneeCartilageSeg import KneeCartilageSegLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.models import pointsFromNode
from KneeCommon.nodes.results import writeSegmentation

FLIP = np.array([-1, -1, 1])


@pytest.fixture(scope="module")
def dent(knee):
    """The point on the true surface at the back of a condyle in RAS, and the voxels taken there."""
    cartilage = knee[1].points_of(FC)
    tip = cartilage[cartilage[:, 1] > cartilage[:, 1].max() - 0.8]
    tip = tip[np.linalg.norm(tip - tip[0], axis=1) < 12].mean(0)
    away = positions(knee[1].grid) - tip
    taken = (
        (knee[1].array == FC) & (np.hypot(away[..., 0], away[..., 2]) < 4) & (away[..., 1] > -1.2)
    )
    return (tip + [0, 0.4, 0]) * FLIP, taken


@pytest.fixture
def dented(knee, dent, volumeNode):
    return segmentationOf(knee[1].with_array(knee[1].array * ~dent[1]), volumeNode)


def test_clicks_mend_a_dent_and_lay_bone_bare_and_undo_restores_both(
    window, volumeNode, dented, dent, knee
):
    panel, view, (tip, taken) = window.openPanel("KneeCartilageSeg"), window.slices["Axial"], dent
    ui, before = panel.ui, voxelsOf(dented, "FC", volumeNode)
    choose(ui.measuredSelector, dented)
    slicer.util.setSliceViewerLayers(background=volumeNode)
    view.node.JumpSliceByCentering(*tip)
    ui.surfaceButton.click()
    window.clickInView(view, tip + [0, -15, 0])
    assert "out of reach" in ui.reviewLabel.text
    assert not ui.undoButton.enabled
    window.clickInView(view, tip)
    mended = voxelsOf(dented, "FC", volumeNode)
    clicked = pointsFromNode(dented.GetNodeReference("KneeCartilage.points.surface"))[0]
    assert np.linalg.norm(clicked * FLIP - tip) < 0.5
    start = knee[1].with_array(knee[1].array * ~taken)
    expected = correct_labels(start, knee[0], [Point("surface", clicked)])[0]
    assert np.array_equal(mended, expected.array == FC)
    assert mended[taken].mean() > 0.5
    assert ui.reviewLabel.text == "Corrected femoral cartilage."

    ui.bareButton.click()
    assert not ui.surfaceButton.checked
    window.clickInView(view, tip + [0, 1.5, 0])
    assert not voxelsOf(dented, "FC", volumeNode)[taken].all()
    assert dented.GetNodeReference("KneeCartilage.points.bare").GetNumberOfControlPoints() == 1
    ui.undoButton.click()
    assert np.array_equal(voxelsOf(dented, "FC", volumeNode), mended)
    window.clickInView(view, tip, button="Right")
    assert not ui.bareButton.checked
    assert ui.reviewLabel.text.startswith("FC: corrected. MTC, LTC, PC: external")
    ui.undoButton.click()
    assert np.array_equal(voxelsOf(dented, "FC", volumeNode), before)
    assert ui.reviewLabel.text.startswith("FC, MTC, LTC, PC: external")

    ui.boneButton.click()
    slicer.util.selectModule("Data")
    mode = slicer.app.applicationLogic().GetInteractionNode()
    assert (ui.boneButton.checked, mode.GetCurrentInteractionMode()) == (False, mode.ViewTransform)


def test_undo_spares_later_hand_edits(volumeNode, dented, dent, knee):
    logic = KneeCartilageSegLogic()
    expected = voxelsOf(dented, "FC", volumeNode)
    logic.addPoint(dented, "surface", dent[0])
    erased = np.linalg.norm(positions(knee[1].grid) - (dent[0] * FLIP - [0, 2, 6]), axis=-1) < 2.5
    assert (expected & erased).any()
    paint(dented, "FC", voxelsOf(dented, "FC", volumeNode) & ~erased, volumeNode)
    assert logic.undoPoint(dented) == ["FC"]
    assert np.array_equal(voxelsOf(dented, "FC", volumeNode), expected & ~erased)


def test_anyones_mask_in_cropped_layers_under_a_transform(scene, volumeNode, dent, knee):
    node = volumes.addNode("vtkMRMLSegmentationNode", "Theirs")
    cyst = np.linalg.norm(positions(knee[1].grid) - (dent[0] * FLIP + [3, 0, 0]), axis=-1) < 1.3
    masks = {"Femur": knee[1].array == FEMUR, "FemCart": (knee[1].array == FC) & ~dent[1]}
    for name, mask in (masks | {"cyst": cyst}).items():
        node.GetSegmentation().AddEmptySegment(f"id {name}", name)
        paint(node, f"id {name}", mask, volumeNode)
    transform, matrix = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
    matrix[:3] = np.c_[Rotation.from_euler("xz", [20, 30], degrees=True).as_matrix(), [9, -4, 5]]
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    for each in (node, volumeNode):
        each.SetAndObserveTransformNodeID(transform.GetID())
    position = (matrix @ [*dent[0], 1])[:3]
    changed = KneeCartilageSegLogic().addPoint(node, "surface", position, volumeNode=volumeNode)
    assert changed == ["id FemCart"]
    shown = node.GetNodeReference("KneeCartilage.points.surface").GetNthControlPointPositionWorld(0)
    assert np.allclose(tuple(shown), position)
    for each in (node, volumeNode):
        each.SetAndObserveTransformNodeID(None)
    assert voxelsOf(node, "id FemCart", volumeNode)[dent[1] & ~cyst].mean() > 0.5
    assert np.array_equal(voxelsOf(node, "id cyst", volumeNode), cyst)
    assert np.array_equal(voxelsOf(node, "id Femur", volumeNode), masks["Femur"])


def test_a_new_result_forgets_the_points(volumeNode, dented, dent, segmented):
    logic = KneeCartilageSegLogic()
    logic.addPoint(dented, "surface", dent[0])
    writeSegmentation(segmented, segmented.labels.affine, dented, volumeNode)
    assert logic.pointCount(dented) == 0
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")
    assert {s.status for s in logic.standings(dented).values()} == {"automatic"}
    assert len(STRUCTURES) == dented.GetSegmentation().GetNumberOfSegments()
