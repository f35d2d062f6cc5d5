"""What Slicer's DICOMSegmentationPlugin asks of a node before it calls dcmqi, step by step."""

import pytest
import slicer
import vtk
from host import application

from kneecart.labels.structures import STRUCTURES
from KneeCommon.nodes import results, volumes


def tag(segment, name):
    text = vtk.reference("")
    return text.get() if segment.GetTag(name, text) else None


@pytest.mark.parametrize("fromFile", [False, True])
def test_slicers_seg_export_finds_all_it_needs(scene, volumeNode, segmented, tmp_path, fromFile):
    application.start().startupCompleted.emit()
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(scene)
    study = tree.CreateStudyItem(tree.CreateSubjectItem(tree.GetSceneItemID(), "Person"), "Visit")
    tree.CreateItem(study, volumeNode)
    if fromFile:
        segmented.save(path := tmp_path / "knee.seg.nrrd")
        node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    else:
        node = volumes.addNode("vtkMRMLSegmentationNode", "Result")
        tree.CreateItem(tree.GetSceneItemID(), node)  # the application does so for each new node
        results.writeSegmentation(segmented, segmented.labels.affine, node, volumeNode)
        assert tree.GetItemParent(tree.GetItemByDataNode(node)) == study
        assert volumes.scanOf(node) is volumeNode
    for structure in STRUCTURES.values():
        segment, entry = (
            node.GetSegmentation().GetSegment(structure.key),
            slicer.vtkSlicerTerminologyEntry(),
        )
        voxels = segment.GetRepresentation("Binary labelmap").GetPointData()
        assert voxels.GetArray("ImageScalars").GetValueRange() != (0, 0)
        assert tag(segment, "DICOM.SegmentAlgorithmType") == "AUTOMATIC"
        assert tag(segment, "DICOM.SegmentAlgorithmName") == "KneeCartilage"
        slicer.modules.terminologies.logic().DeserializeTerminologyEntry(
            tag(segment, "TerminologyEntry"), entry
        )
        assert all(t.GetCodeValue() for t in (entry.GetCategoryObject(), entry.GetTypeObject()))
