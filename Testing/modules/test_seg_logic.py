import sys

import numpy as np
import pytest
import slicer
from host import application
from scipy.spatial.transform import Rotation
from support import dice_by_label

from kneecart import Cancelled, KneeCartError, Volume
from kneecart.labels.structures import STRUCTURES
from KneeCartilageSeg import KneeCartilageSegLogic
from KneeCommon.nodes import volumes


def labelsOf(segmentationNode, volumeNode):
    return sum(
        s.label
        * (slicer.util.arrayFromSegmentBinaryLabelmap(segmentationNode, s.key, volumeNode) > 0)
        for s in STRUCTURES.values()
    )


def test_the_self_test_passes():
    sys.modules["KneeCartilageSeg"].KneeCartilageSegTest().runTest()


def test_a_parent_transform_that_stands_the_knee_up_is_honoured(scene, knee, segmented):
    lying = np.eye(4)
    lying[:3] = np.c_[Rotation.from_euler("xy", [100, 170], degrees=True).as_matrix(), [9, -40, 5]]
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    standing = volumes.RAS_TO_LPS @ np.linalg.inv(lying) @ volumes.RAS_TO_LPS
    slicer.util.updateTransformMatrixFromArray(transform, standing)
    volumeNode = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    volumes.writeVolume(
        Volume(knee[0].array, lying @ knee[0].affine), volumeNode, transform.GetID()
    )

    result = KneeCartilageSegLogic().segment(volumeNode, settings={"probabilities": True})
    assert result.GetParentTransformNode() is transform
    assert dice_by_label(labelsOf(result, volumeNode), segmented.labels.array).min() > 0.99
    probability = volumes.volumeFromNode(result.GetNodeReference("KneeCartilage.probability_FC"))
    assert probability.grid.matches(knee[0].grid)


def test_a_users_other_segments_stay_and_are_never_moved(scene, volumeNode):
    output = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    cyst = np.zeros(slicer.util.arrayFromVolume(volumeNode).shape, np.uint8)
    cyst[100:110, 70:80, 40:45] = 1
    for key in ("cyst", "femur"):
        output.GetSegmentation().AddEmptySegment(key)
        slicer.util.updateSegmentBinaryLabelmapFromArray(cyst, output, key, volumeNode)
    assert KneeCartilageSegLogic().segment(volumeNode, output) is output
    assert output.GetSegmentation().GetNumberOfSegments() == 10
    assert np.array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(output, "cyst", volumeNode) > 0, cyst
    )
    volumeNode.SetAndObserveTransformNodeID(scene.AddNewNodeByClass("vtkMRMLTransformNode").GetID())
    with pytest.raises(KneeCartError, match="another parent transform"):
        KneeCartilageSegLogic().segment(volumeNode, output)


def test_slicer_reads_our_file_with_names_colours_and_known_terms(tmp_path, volumeNode, segmented):
    application.start().startupCompleted.emit()
    segmented.save(tmp_path / "knee.seg.nrrd")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(
        str(tmp_path / "knee.seg.nrrd")
    )
    assert np.array_equal(labelsOf(node, volumeNode), segmented.labels.array)
    for structure in STRUCTURES.values():
        segment, entry = (
            node.GetSegmentation().GetSegment(structure.key),
            slicer.vtkSlicerTerminologyEntry(),
        )
        assert segment.GetName() == structure.name
        assert np.allclose(np.multiply(segment.GetColor(), 255), structure.colour, atol=0.01)
        assert slicer.modules.terminologies.logic().DeserializeTerminologyEntry(
            segment.GetTerminology(), entry
        )
        isBone = structure.label == structure.bone
        modifier = entry.GetTypeModifierObject() if isBone else entry.GetRegionModifierObject()
        assert modifier.GetCodeMeaning() == "Right"
    assert {"uris", "fileNames", "nodeNames", "customDownloader"} < set(
        application.sampleSources[0]
    )


def test_a_script_can_cancel(scene, volumeNode):
    def cancel(share, message):
        raise Cancelled

    logic, count = KneeCartilageSegLogic(), scene.GetNumberOfNodes()
    logic.progress = cancel
    with pytest.raises(Cancelled):
        logic.segment(volumeNode)
    assert scene.GetNumberOfNodes() == count
