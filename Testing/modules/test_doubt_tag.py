"""A plate's doubt travels in its segment's tag, and holds until the plate is edited."""

import numpy as np
import pytest
import slicer
from host.scene import saveSegmentation
from scipy.spatial.transform import Rotation
from support import is_as_drawn

from kneecart import Volume
from kneecart.io.label_files import read_labels
from kneecart.labels.doubt import PlateDoubt
from kneecart.labels.structures import FC, STRUCTURES
from KneeCommon.nodes import segments, volumes
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode


def rigid(degrees, shift):
    matrix = np.eye(4)
    matrix[:3] = np.c_[Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), shift]
    return matrix


OBLIQUE = rigid([7, -5, 11], [61.3, -48.7, 102.9])
PARENT = rigid([10, 5, -15], [9, -40, 5])  # in RAS


@pytest.fixture
def labels(knee):
    return Volume(knee[1].array, OBLIQUE @ knee[1].affine)


@pytest.fixture
def doubt(labels):
    points = labels.points_of(FC)
    cells = points[::100].round(1)
    errors = np.arange(4 * len(cells)).reshape(-1, 4) / 1000
    holes = np.array([[*cells[2], 2.5, 1.25]])
    return PlateDoubt(cells, np.full(len(cells), 9.0), errors, holes, len(points), points.mean(0))


def readNode(node):
    return labelsFromNode(node, None, enclosingGrid(node))


def test_a_doubt_survives_saving_and_transforms_but_not_an_edit(scene, labels, doubt, tmp_path):
    scan = volumes.writeVolume(labels, volumes.addNode("vtkMRMLScalarVolumeNode", "Scan"))
    node = volumes.addNode("vtkMRMLSegmentationNode", "Knee")
    styles = segments.kneeSegments(list(STRUCTURES), "right", {FC: doubt})
    segments.writeSegments(labels, styles, node, scan)
    path = saveSegmentation(node, tmp_path / "knee.seg.nrrd")
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    for read in (read_labels(path), readNode(loaded)):
        assert list(read.doubts) == [FC]
        assert is_as_drawn(read, FC)
        for name in ("points", "areas", "errors", "holes"):
            assert np.allclose(getattr(read.doubts[FC], name), getattr(doubt, name))

    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, PARENT)
    loaded.SetAndObserveTransformNodeID(transform.GetID())
    moved, flip = readNode(loaded), np.array([-1, -1, 1])
    assert is_as_drawn(moved, FC)
    expected = (doubt.points * flip @ PARENT[:3, :3].T + PARENT[:3, 3]) * flip
    assert np.allclose(moved.doubts[FC].points, expected)

    loaded.SetAndObserveTransformNodeID(None)
    plate = slicer.util.arrayFromSegmentBinaryLabelmap(loaded, "FC", scan)
    plate[tuple(np.argwhere(plate)[500])] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(plate, loaded, "FC", scan)
    for read in (
        readNode(loaded),
        read_labels(saveSegmentation(loaded, tmp_path / "edited.seg.nrrd")),
    ):
        assert np.count_nonzero(read.volume.array == FC) == doubt.voxels - 1
        assert not is_as_drawn(read, FC)
