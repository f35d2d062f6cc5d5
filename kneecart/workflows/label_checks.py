"""What the verbs do with a label map once it is read: settle its side, and tell its findings."""

import logging

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.labels.contradictions import side_by_compartments
from kneecart.labels.findings import Severity
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.localise.side import side_of_labels


def side_of_label_map(labels: LabelMap, stated: Side | None, otherwise: Side | None = None) -> Side:
    """As `side_of_labels`, but the segments' names and a lone plate or meniscus must agree too."""
    if stated and labels.side not in (None, stated):
        raise KneeCartError(
            f"The knee is {labels.side} by its segments' names, and {stated} by its name, header "
            "or `side`."
        )
    shown = side_by_compartments(labels.volume)
    side = side_of_labels(labels.volume, stated, labels.side or shown or otherwise)
    if labels.side not in (None, side):
        raise KneeCartError(
            f"The segments are misnamed: they say {labels.side}, but the anatomy is that of a "
            f"{side} knee. Correct the names, or check the file's orientation."
        )
    if shown not in (None, side):
        raise KneeCartError(
            f"The knee is a {side} one, but the tibial cartilage or the menisci are labelled as in "
            f"a {shown} one. Are medial and lateral swapped?"
        )
    return side


def check_against_bones(labels: LabelMap, name: str) -> None:
    """Refuse a side, or a medial and lateral, that the bones deny, where no side is needed."""
    has_bones = all((labels.volume.array == bone).any() for bone in (FEMUR, TIBIA))
    if has_bones and (labels.side or side_by_compartments(labels.volume)):
        try:
            side_of_label_map(labels, None)
        except KneeCartError as error:
            raise KneeCartError(f"{name}: {error}") from error


def log_findings(labels: LabelMap) -> LabelMap:
    """Warn of what was passed over in reading, for a verb whose result has no findings."""
    for finding in labels.findings:
        if finding.severity != Severity.NOTE:
            logging.getLogger("kneecart").warning(finding.message)
    return labels
