"""The plates, under the keys by which the logic takes them."""

from kneecart.errors import KneeCartError
from kneecart.labels.structures import PLATES, STRUCTURES

PLATE_LABELS = {STRUCTURES[plate].key: plate for plate in PLATES}
PLATE_TITLES = {key: STRUCTURES[plate].name.capitalize() for key, plate in PLATE_LABELS.items()}


def plateLabel(plate: str) -> int:
    """The label value of FC, MTC, LTC or PC."""
    if plate not in PLATE_LABELS:
        raise KneeCartError(f"The `plate` is one of {', '.join(PLATE_LABELS)}; not '{plate}'.")
    return PLATE_LABELS[plate]
