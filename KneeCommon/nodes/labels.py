"""Read segments and label maps from the scene."""

from dataclasses import replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.label_files import read_labels
from kneecart.labels.doubt import DOUBT_TAG, Doubts, doubts_from_texts
from kneecart.labels.naming import from_names, segment_labels
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import numbering_of
from KneeCommon.nodes.layers import layersOf, segmentsOf
from KneeCommon.nodes.reviews import readReviews, segmentTags
from KneeCommon.nodes.volumes import Node, localGrid, scanOf, toWorld, volumeFromNode


def segmentMask(segmentationNode: Node, segmentID: str) -> Volume | None:
    """Read one segment as a boolean volume in the world, or `None` if it is empty.

    The grid is the one that Slicer stores the segment on, which may be cropped to its voxels.
    """
    layer = next((each for each in layersOf(segmentationNode) if segmentID in each.values), None)
    if layer is None:
        raise KneeCartError(f"'{segmentationNode.GetName()}' has no segment '{segmentID}'.")
    if (volume := layer.volume()) is None:
        return None
    mask = volume.with_array(volume.array == layer.values[segmentID])
    return mask.moved(toWorld(segmentationNode)) if mask.array.any() else None


def enclosingGrid(*labelNodes: Node) -> Grid:
    """The first node's voxel grid, widened to hold all nodes' labels and their scans.

    The nodes are segmentations or label maps. A segmentation's scan counts because the edge of the
    field of view is where a structure may be cut off.
    """
    if None in labelNodes:
        raise KneeCartError("Choose a segmentation or a label map.")
    grids = []
    for node in labelNodes:
        if node.IsA("vtkMRMLVolumeNode"):
            grids.append(volumeFromNode(node).grid)
            continue
        stored = (layer.volume() for layer in layersOf(node))
        grids += [each.grid.moved(toWorld(node)) for each in stored if each and each.array.any()]
        if scan := scanOf(node):
            grids.append(localGrid(scan).moved(toWorld(scan)))
    if not grids:
        raise KneeCartError(f"'{labelNodes[0].GetName()}' is empty.")
    indices = grids[0].indices(np.vstack([grid.corners for grid in grids])).round()
    affine = grids[0].affine.copy()
    affine[:3, 3] = grids[0].points(indices.min(0))
    return Grid(tuple(int(n) + 1 for n in np.ptp(indices, axis=0)), affine)


def labelsFromNode(node: Node, scheme: str | None, grid: Grid) -> LabelMap:
    """Read a segmentation or label map volume as a knee's labels, on a grid in the world.

    Segments are recognised by their names. Failing that, and in a label map, the label values are
    read by the numbering `scheme`. The doubts and reviews in the segments' tags come along.
    """
    if node.IsA("vtkMRMLVolumeNode"):
        return read_labels(
            resample(volumeFromNode(node), grid, nearest=True), scheme, name=f"'{node.GetName()}'"
        )
    inLocalSpace = grid.moved(np.linalg.inv(toWorld(node)))
    arrays: dict[str, Array] = {}
    for layer in layersOf(node):
        arrays |= dict.fromkeys(layer.values, layer.onGrid(inLocalSpace).array)
    segments = segmentsOf(node)
    layers = [(segment.GetName(), arrays[key]) for key, segment in segments.items()]
    numbers = [segment.GetLabelValue() for segment in segments.values()]
    name = f"'{node.GetName()}'"
    if (labels := from_names(layers, grid.affine, name, scheme, numbers)) is None:
        values = np.zeros(grid.shape, np.uint16)
        for (_, array), number in zip(layers, numbers, strict=True):
            values[array == number] = number
        labels = read_labels(Volume(values, grid.affine), scheme, name=name)
    return replace(labels, doubts=_readDoubts(node), reviews=readReviews(node))


def segmentLabels(segmentationNode: Node, scheme: str | None) -> dict[str, int]:
    """The label that `labelsFromNode` gives each of a knee's segments, by ID, but unchecked."""
    segments = segmentsOf(segmentationNode)
    numbers = [segment.GetLabelValue() for segment in segments.values()]
    labels = segment_labels([segment.GetName() for segment in segments.values()], scheme, numbers)
    if not any(labels):
        labels = [numbering_of(scheme or "kneecart").get(number) for number in numbers]
    return {key: label for key, label in zip(segments, labels, strict=True) if label}


def _readDoubts(segmentationNode: Node) -> Doubts:
    """Read the plates' doubts from the segments' tags, and place them in the world."""
    texts = segmentTags(segmentationNode, DOUBT_TAG)
    doubts = doubts_from_texts(texts, f"'{segmentationNode.GetName()}'")
    return {plate: doubt.moved(toWorld(segmentationNode)) for plate, doubt in doubts.items()}
