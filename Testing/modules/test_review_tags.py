"""Verdicts survive Slicer's own saving and loading, of a file and of a scene."""

import slicer
from scipy.spatial.transform import Rotation

import kneecart
from kneecart.io.label_files import read_labels
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import MTC, PC
from kneecart.labels.verdicts import judge, plate_standings
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.reviews import writeReviews

NOTE = 'a|b:"c" \\n & <é膝>\nnext'


def readNode(node):
    return labelsFromNode(node, None, enclosingGrid(node))


def test_verdicts_of_the_command_and_of_the_scene_survive_together(scene, knee, tmp_path):
    write_labels(knee[1].downsample(1.4), path := tmp_path / "knee.seg.nrrd", "right", method="knn")
    kneecart.review(path, "rejected", plates=["PC"], note=NOTE)
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    matrix = slicer.util.arrayFromTransformMatrix(transform)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("z", 0.2).as_matrix(), (9, -40, 5)
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())
    writeReviews(node, judge(readNode(node), "accepted", [MTC]))
    assert node.GetModifiedSinceRead()

    assert node.GetStorageNode().WriteData(node)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    for labels in (
        read_labels(path),
        readNode(scene.GetFirstNodeByClass("vtkMRMLSegmentationNode")),
    ):
        standings = plate_standings(labels)
        assert [s.status for s in standings.values()] == [
            "automatic",
            "accepted",
            "automatic",
            "rejected",
        ]
        assert (standings[PC].verdict.note, standings[PC].edited_since) == (NOTE, False)
    assert read_labels(path).method == "knn"
