"""Ask before a panel replaces what a user made or loaded. A selector is easily left on it.

This is about nodes. Files follow the engine's rule, about which `Panel.runWriting` asks.
"""

from collections.abc import Collection

import qt
import slicer

from KneeCommon.nodes.reviews import verdictTexts
from KneeCommon.nodes.volumes import OUTPUT_MARK, Node, scanOf


def confirm(question: str) -> bool:
    """Ask in plain text, whatever the names in the question."""
    return slicer.util.confirmOkCancelDisplay(question, textFormat=qt.Qt.PlainText)


def mayOverwrite(*outputs: Node, segmentIDs: Collection[str] = (), sourceNode: Node = None) -> bool:
    """Whether output nodes may be written, asking the user about each that holds their work.

    That is a volume or table which is not one of our results, or a segmentation whose `segmentIDs`
    were edited or judged, or belong to another scan than `sourceNode`.
    """
    reasons = ((node, _objection(node, segmentIDs, sourceNode)) for node in outputs if node)
    return all(confirm(f"'{node.GetName()}' {why}. Replace?") for node, why in reasons if why)


def _objection(node: Node, segmentIDs: Collection[str], sourceNode: Node) -> str | None:
    """What would be lost by writing into a node, to follow its name in the question."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        filled = node.GetNumberOfColumns() if node.IsA("vtkMRMLTableNode") else node.GetImageData()
        return "holds other data" if filled and not node.GetAttribute(OUTPUT_MARK) else None
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    replaced = [s for key in segmentIDs if (s := node.GetSegmentation().GetSegment(key))]
    if edited := [s.GetName() for s in replaced if logic.GetSegmentStatus(s) != logic.NotStarted]:
        return f"has edits in {', '.join(edited)}"
    if any(key in segmentIDs for key, _ in verdictTexts(node)):
        return "has a reader's verdicts"
    if replaced and sourceNode and scanOf(node) is not sourceNode:
        return "is the result for another scan"
    return None
