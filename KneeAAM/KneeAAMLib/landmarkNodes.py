"""An atlas's landmarks and their candidates, as point lists."""

import json
from collections.abc import Sequence

import numpy as np
import slicer

from KneeAAMLib.atlasNodes import POINTS, derivedNode, derivedOrNew
from kneecart.image.volume import Array
from kneecart.methods.aam.landmarks import snap_to_candidates
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.volumes import Node

PICKED = "KneeAAM.picked"
"""The attribute of a list of landmarks that holds the automatic ones, to tell a user's edits."""
GREEN, GREY = (0.1, 0.9, 0.2), (0.8, 0.8, 0.8)
CANDIDATE_SIZE, SAME_PLACE = 0.8, 0.01  # mm


def showCandidates(atlas: Node, plate: str, candidates: Array) -> None:
    """Write the corners `(n, 3)` in LPS mm that landmarks snap to, as a hidden, locked list."""
    node = derivedOrNew(atlas, "candidates", plate, POINTS)
    display = models.writePoints(node, candidates, GREY, locked=True).GetDisplayNode()
    display.SetPointLabelsVisibility(False)
    display.SetGlyphSize(CANDIDATE_SIZE)
    display.SetVisibility(False)


def showLandmarks(atlas: Node, plate: str, picked: Array) -> Node:
    """Write automatic landmarks `(n, 3)` in LPS mm as a list that can be edited, and return it."""
    node = derivedOrNew(atlas, "landmarks", plate, POINTS)
    node.SetAttribute(PICKED, json.dumps(picked.round(4).tolist()))
    return models.writePoints(node, picked, GREEN, locked=False)


def renew(atlas: Node, plate: str, picked: Sequence[tuple[Array, Array]]) -> None:
    """Replace a rebuilt atlas's candidates, and its landmarks unless a user has edited them.

    `picked` holds the new candidates and landmarks, or nothing if the plate is now empty.
    """
    edited = editedLandmarks(atlas, plate) is not None
    for candidates, landmarks in picked:
        showCandidates(atlas, plate, candidates)
        if not edited:
            showLandmarks(atlas, plate, landmarks)
    if not picked:
        for kind in ("candidates",) if edited else ("candidates", "landmarks"):
            volumes.removeReferenced(atlas, f"KneeAAM.{kind}.{plate}")


def editedLandmarks(atlas: Node, plate: str) -> Array | None:
    """A plate's landmarks `(n, 3)` in LPS mm if a user moved, added or removed any, else `None`."""
    if (node := derivedNode(atlas, "landmarks", plate)) is None:
        return None
    points = models.pointsFromNode(node)
    picked = np.array(json.loads(node.GetAttribute(PICKED) or "[]"))
    same = points.shape == picked.shape and np.allclose(points, picked, rtol=0, atol=SAME_PLACE)
    return None if same or not len(points) else points


def snap(atlas: Node, plate: str) -> None:
    """Move each of a plate's landmarks onto a candidate, if one is near."""
    node, corners = (derivedNode(atlas, kind, plate) for kind in ("landmarks", "candidates"))
    if not (node and corners and corners.GetNumberOfDefinedControlPoints()):
        return
    points = slicer.util.arrayFromMarkupsControlPoints(node, True).reshape(-1, 3)
    snapped = snap_to_candidates(points, slicer.util.arrayFromMarkupsControlPoints(corners, True))
    for index, point in enumerate(snapped.tolist()):
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined:
            node.SetNthControlPointPositionWorld(index, point)
