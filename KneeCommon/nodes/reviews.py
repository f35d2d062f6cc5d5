"""The plates' reviews in a segmentation's tags, which Slicer saves with files and scenes."""

import numpy as np
import vtk

from kneecart.labels.review import REVIEW_TAGS, Reviews, carrier_of, reviews_from_texts
from KneeCommon.nodes.layers import segmentsOf
from KneeCommon.nodes.volumes import Node, toWorld


def segmentTags(segmentationNode: Node, tag: str) -> dict[str, str]:
    """The text of one tag, by the ID of each segment that has it, in the segments' order."""
    texts = {}
    for key, segment in segmentsOf(segmentationNode).items():
        if segment.GetTag(tag, text := vtk.reference("")):
            texts[key] = text.get()
    return texts


def readReviews(segmentationNode: Node) -> Reviews:
    """Read the plates' records, and place them in the world. A segment counts before its copy."""
    found = {tag: segmentTags(segmentationNode, tag) for tag in REVIEW_TAGS.values()}
    texts = {tag: next(iter(bySegment.values())) for tag, bySegment in found.items() if bySegment}
    reviews = reviews_from_texts(texts, f"'{segmentationNode.GetName()}'")
    return {plate: review.moved(toWorld(segmentationNode)) for plate, review in reviews.items()}


def writeReviews(segmentationNode: Node, reviews: Reviews) -> None:
    """Store records that lie in the world, such as `judge` gives for `labelsFromNode`."""
    segments = segmentsOf(segmentationNode)
    names = {key: segment.GetName() for key, segment in segments.items()}
    toLocal = np.linalg.inv(toWorld(segmentationNode))
    for plate, review in reviews.items():
        for segment in segments.values():
            segment.RemoveTag(REVIEW_TAGS[plate])
        segments[carrier_of(plate, names)].SetTag(
            REVIEW_TAGS[plate], review.moved(toLocal).to_text()
        )
    # A tag does not count as a change of the data, and the Save dialog would pass the file over.
    segmentationNode.StorableModified()


def verdictTexts(segmentationNode: Node) -> list[tuple[str, str]]:
    """The records that hold a verdict, unread, each with the ID of the segment that carries it."""
    found = (segmentTags(segmentationNode, tag).items() for tag in REVIEW_TAGS.values())
    return [(key, text) for texts in found for key, text in texts if '"verdict"' in text]
