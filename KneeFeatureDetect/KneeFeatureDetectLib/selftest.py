"""KneeFeatureDetect's self-test, which needs no download and no main window."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from kneecart.image.volume import Grid, Volume
from KneeCommon.nodes import volumes
from KneeFeatureDetectLib.logic import KneeFeatureDetectLogic


class KneeFeatureDetectTest(ScriptedLoadableModuleTest):
    """Find the faces and corners of a cube of 12 mm."""

    def setUp(self) -> None:
        """Start from an empty scene."""
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        """Called by the Reload and Test button."""
        self.setUp()
        self.test_findsACubesFacesAndCorners()

    def test_findsACubesFacesAndCorners(self) -> None:
        """Edges lie on its surface, and there are eight corners."""
        cube = Volume(
            np.pad(np.ones((24, 24, 24), np.float32), 14),
            Grid.around([0, 0, 0], (52,) * 3, 0.5).affine,
        )
        volumeNode = volumes.writeVolume(cube, volumes.addNode("vtkMRMLScalarVolumeNode", "Cube"))
        logic = KneeFeatureDetectLogic()
        edges = slicer.util.arrayFromSegmentBinaryLabelmap(
            logic.findEdges(volumeNode), "edges", volumeNode
        )
        reach = np.abs(cube.grid.points(np.argwhere(edges))).max(1)
        self.assertGreater(len(reach), 2500)
        self.assertLess(np.abs(reach - 6).max(), 1)
        lists = logic.pointLists(logic.findCorners(volumeNode))
        corners = np.vstack([slicer.util.arrayFromMarkupsControlPoints(node) for node in lists])
        self.assertEqual(len(corners), 8)
        self.assertLess(np.abs(np.abs(corners) - 6).max(), 0.5)
        self.delayDisplay("Test passed")
