"""What the plates' statuses mean for the regions that lie on them."""

from kneecart.labels.review import Status, joint_status
from kneecart.labels.verdicts import Standings, knee_status
from kneecart.morphometry.measures import COMPARTMENTS, Values
from kneecart.morphometry.regions import PLATE_REGION, SUBREGIONS

_PLATE_OF = {
    region: plate for plate, name in PLATE_REGION.items() for region in (name, *SUBREGIONS[plate])
}
PLATES_UNDER = {region: (plate,) for region, plate in _PLATE_OF.items()} | {
    name: tuple(_PLATE_OF[region] for region in regions) for name, regions in COMPARTMENTS.items()
}
"""The plates on which each region of cartilage rests."""


def region_status(region: str, standings: Standings) -> Status | None:
    """That of its plates. What rests on none, as a meniscus, falls only with the whole knee."""
    if region not in PLATES_UNDER:
        return Status.REJECTED if knee_status(standings) == Status.REJECTED else None
    return joint_status(standings[p].status for p in PLATES_UNDER[region] if p in standings)


def without_rejected(values: dict[str, Values], standings: Standings) -> dict[str, Values]:
    """The values by region, with those of rejected regions left empty."""
    return {
        region: dict.fromkeys(row) if region_status(region, standings) == Status.REJECTED else row
        for region, row in values.items()
    }
