"""Volume nodes to the engine's volumes and back. Slicer's space is RAS, the engine's LPS."""

from typing import Any

import numpy as np
import slicer
import vtk

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Grid, Volume

Node = Any
OUTPUT_MARK = "KneeCartilage.Output"
"""The attribute of volumes and tables that hold a result which can be made again."""
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


def toWorld(node: Node) -> Array:
    """From a node's own space to the world, in LPS.

    Under a warping transform this is the identity: the work is then done on the unwarped
    voxels, and its result is put under the same transform.
    """
    parent, matrix = node.GetParentTransformNode(), vtk.vtkMatrix4x4()
    if parent and parent.IsTransformToWorldLinear():
        parent.GetMatrixTransformToWorld(matrix)
    return RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix) @ RAS_TO_LPS


def checkOneSpace(*given: Node) -> None:
    """Refuse nodes that a warping transform sets apart, since `toWorld` does not apply it."""
    parents = {node.GetParentTransformNode() for node in given if node}
    if len(parents) > 1 and not all(
        parent.IsTransformToWorldLinear() for parent in parents if parent
    ):
        raise KneeCartError("A warping transform lies between the inputs. Harden it first.")


def localGrid(volumeNode: Node) -> Grid:
    """A scalar volume's grid in its own space, before any parent transform."""
    if volumeNode is None:
        raise KneeCartError("Choose an input volume.")
    image = volumeNode.GetImageData()
    if image is None or image.GetNumberOfPoints() == 0:
        raise KneeCartError(f"The volume '{volumeNode.GetName()}' is empty.")
    if image.GetNumberOfScalarComponents() > 1 or image.GetPointData().GetScalars() is None:
        raise KneeCartError(f"'{volumeNode.GetName()}' is a vector volume; a scalar one is needed.")
    matrix = vtk.vtkMatrix4x4()
    volumeNode.GetIJKToRASMatrix(matrix)
    affine = RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix)
    affine[:, 3] = affine @ [*image.GetExtent()[::2], 1]
    return Grid(image.GetDimensions()[::-1], affine)


def volumeFromNode(volumeNode: Node) -> Volume:
    """A view of a scalar volume's voxels, placed where its parent transforms put them."""
    grid = localGrid(volumeNode).moved(toWorld(volumeNode))
    return Volume(slicer.util.arrayFromVolume(volumeNode), grid.affine)


def addNode(className: str, name: str) -> Node:
    """A new node in the scene, with a name that no other has."""
    return slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))


def existingOrNew(node: Node, className: str, name: str) -> Node:
    """The chosen output node, unless there is none or it was deleted meanwhile."""
    return node if node is not None and node.GetScene() else addNode(className, name)


def writeVolume(volume: Volume, volumeNode: Node, transformID: str | None = None) -> Node:
    """Fill a volume node with a volume in the node's own space, under a parent transform."""
    volumeNode.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ volume.affine))
    slicer.util.updateVolumeFromArray(volumeNode, volume.array)
    volumeNode.SetAndObserveTransformNodeID(transformID)
    volumeNode.CreateDefaultDisplayNodes()
    return volumeNode


def writeResult(volume: Volume, volumeNode: Node, sourceNode: Node) -> Node:
    """`writeVolume` for a result in its source node's own space."""
    volumeNode.SetAttribute(OUTPUT_MARK, "true")
    return writeVolume(volume, volumeNode, sourceNode.GetTransformNodeID())


def scanOf(segmentationNode: Node) -> Node:
    """The volume that a segmentation was made on, if it is still in the scene."""
    return segmentationNode.GetNodeReference(
        segmentationNode.GetReferenceImageGeometryReferenceRole()
    )
