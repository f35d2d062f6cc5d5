"""What measuring visits together takes and gives."""

from dataclasses import dataclass

from kneecart.image.volume import Volume
from kneecart.morphometry.knee import MeasurableKnee
from kneecart.morphometry.plates import PlateMap


@dataclass(frozen=True, eq=False)
class Visit:
    """One visit of an upright right knee."""

    knee: MeasurableKnee
    maps: dict[int, PlateMap]
    """Its plates, as `map_plates` finds them for this visit alone."""
    scan: Volume | None = None
    """In the space of the knee's labels, with a finite signal that starts at 0."""
    automatic: frozenset[int] = frozenset()
    """The plates that are as a method drew them. Only these may be followed in the scan."""


@dataclass(frozen=True)
class SharedVisits:
    """The visits on their shared areas, in the order in which they were given."""

    visits: list[Visit]
    followed: set[int]
    """The plates whose change was read from the scans, and not only from their outlines."""
    unlike_scans: set[int]
    """The bones about which the scans did not match, so that they were not used."""
