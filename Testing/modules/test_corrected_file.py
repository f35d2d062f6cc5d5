"""Slicer opens what `correct` makes of a file that Slicer saved."""

import numpy as np
import slicer

import kneecart
from kneecart.io.stored_labels import read_label_file
from kneecart.labels.structures import FC, FEMUR


def test_overlapping_segments_come_back_in_their_layers(scene, volumeNode, knee, tmp_path):
    labels = knee[1].array
    masks = {"Femur": labels == FEMUR, "Femoral cartilage": labels == FC, "My region": labels > 0}
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
    for name, mask in masks.items():
        node.GetSegmentation().AddEmptySegment(name, name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.view("u1"), node, name, volumeNode)
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "a.seg.nrrd"))
    assert storage.WriteData(node)
    assert len(read_label_file(tmp_path / "a.seg.nrrd").layers) > 1
    plate = knee[1].points_of(FC)
    point = plate[plate[:, 1].argmax()] + [0, 1.8, 0]

    result = kneecart.correct(
        tmp_path / "a.seg.nrrd", tmp_path / "b.seg.nrrd", image=knee[0], surface=[point]
    )

    back = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage.SetFileName(str(tmp_path / "b.seg.nrrd"))
    assert storage.ReadData(back)
    read = {n: slicer.util.arrayFromSegmentBinaryLabelmap(back, n, volumeNode) > 0 for n in masks}
    assert all(np.array_equal(read[name], masks[name]) for name in ("Femur", "My region"))
    gained = read["Femoral cartilage"].sum() - masks["Femoral cartilage"].sum()
    assert gained == round(result.changes["FC"][0] / knee[1].grid.voxel_volume) > 20
