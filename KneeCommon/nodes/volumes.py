"""Volume nodes to the engine's volumes and back, and the basics of nodes and their spaces.

Slicer's coordinates are RAS and the engine's LPS, both in mm. A node's data lies in its local
space, which its parent transforms carry into the world. The engine is given the world; results go
back into their source's local space and under its transform, so that they move with it.
"""

from typing import Any

import numpy as np
import slicer
import vtk

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Grid, Volume

Node = Any
"""A MRML node, or `None` where a selector has none. VTK's classes have no type information."""
OUTPUT_MARK = "KneeCartilage.Output"
"""The attribute of volumes and tables that hold a result which can be made again."""
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


def toWorld(node: Node) -> Array:
    """The 4 x 4 matrix from a node's local space to the world, both in LPS.

    Under a warping transform this is the identity: the work is then done on the unwarped voxels,
    and its result is put under the same transform.
    """
    parent, matrix = node.GetParentTransformNode(), vtk.vtkMatrix4x4()
    if parent and parent.IsTransformToWorldLinear():
        parent.GetMatrixTransformToWorld(matrix)
    return RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix) @ RAS_TO_LPS


def checkOneSpace(*nodes: Node) -> None:
    """Refuse nodes that a warping transform sets apart, since `toWorld` does not apply it."""
    parents = {node.GetParentTransformNode() for node in nodes if node}
    if len(parents) > 1 and not all(
        parent.IsTransformToWorldLinear() for parent in parents if parent
    ):
        raise KneeCartError("A warping transform lies between the inputs. Harden it first.")


def localGrid(volumeNode: Node) -> Grid:
    """A scalar volume's grid in its local space. Refuses a missing, empty or vector volume."""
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
    """Read a scalar volume, placed in the world. The array is the node's own, not a copy."""
    grid = localGrid(volumeNode).moved(toWorld(volumeNode))
    return Volume(slicer.util.arrayFromVolume(volumeNode), grid.affine)


def addNode(className: str, name: str) -> Node:
    """Add a node to the scene, numbering its name if another node has it."""
    return slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))


def existingOrNew(node: Node, className: str, name: str) -> Node:
    """The chosen output node; a new one if none was chosen or it was deleted meanwhile."""
    return node if node is not None and node.GetScene() else addNode(className, name)


def referencedOrNew(owner: Node, role: str, className: str, name: str) -> Node:
    """The node that `owner` refers to under a role; a new one if an earlier run left none."""
    node = existingOrNew(owner.GetNodeReference(role), className, name)
    owner.SetNodeReferenceID(role, node.GetID())
    return node


def referencesOf(owner: Node, prefix: str) -> dict[str, Node]:
    """The nodes that `owner` refers to under roles with a prefix, by the rest of each role."""
    roles = map(owner.GetNthNodeReferenceRole, range(owner.GetNumberOfNodeReferenceRoles()))
    nodes = {role: owner.GetNodeReference(role) for role in roles if role.startswith(prefix)}
    return {role.removeprefix(prefix): node for role, node in nodes.items() if node}


def listedReferences(owner: Node, role: str) -> list[Node]:
    """The nodes that `owner` refers to under one role, without those that were deleted."""
    count = owner.GetNumberOfNodeReferences(role)
    return [node for n in range(count) if (node := owner.GetNthNodeReference(role, n))]


def removeReferenced(owner: Node, role: str) -> None:
    """Remove from the scene the node that `owner` refers to under a role, if there is one."""
    if node := owner.GetNodeReference(role):
        slicer.mrmlScene.RemoveNode(node)


def writeVolume(volume: Volume, volumeNode: Node, transformID: str | None = None) -> Node:
    """Fill a volume node with a volume in its local space, and set its parent transform."""
    volumeNode.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ volume.affine))
    slicer.util.updateVolumeFromArray(volumeNode, volume.array)
    volumeNode.SetAndObserveTransformNodeID(transformID)
    volumeNode.CreateDefaultDisplayNodes()
    return volumeNode


def writeResult(volume: Volume, volumeNode: Node, sourceNode: Node) -> Node:
    """Fill a volume node with a result that lies in `sourceNode`'s local space.

    The node is marked as an output, so that a panel replaces it without asking.
    """
    volumeNode.SetAttribute(OUTPUT_MARK, "true")
    return writeVolume(volume, volumeNode, sourceNode.GetTransformNodeID())


def scanOf(segmentationNode: Node) -> Node:
    """The volume that a segmentation was made on, if it is still in the scene."""
    return segmentationNode.GetNodeReference(
        segmentationNode.GetReferenceImageGeometryReferenceRole()
    )


def showScanOf(labelNode: Node) -> None:
    """Make the scan of a segmentation, if it has one, the background of the slice views."""
    if labelNode and labelNode.IsA("vtkMRMLSegmentationNode") and (scan := scanOf(labelNode)):
        slicer.util.setSliceViewerLayers(background=scan)
