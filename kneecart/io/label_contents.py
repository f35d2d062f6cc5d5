"""What a label file holds, whatever its format."""

from dataclasses import dataclass, field

from kneecart.image.volume import Volume
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding
from kneecart.labels.review import Reviews


@dataclass(frozen=True)
class LabelFile:
    """Numbers and names as they are stored. Segments that overlap lie in different `layers`."""

    layers: list[Volume]
    segments: list[tuple[str, int, int]]
    """Each segment's name, layer and value."""
    method: str | None = None
    doubts: Doubts = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    reviews: Reviews = field(default_factory=dict)
    header: dict[str, str] = field(default_factory=dict)
    """All its fields, such as `Segment0_Color`. A DICOM SEG has none."""
