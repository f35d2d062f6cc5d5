"""One image of a series with several echo or spin-lock times, and what its header says."""

from dataclasses import dataclass

from kneecart.image.volume import Volume


@dataclass(frozen=True)
class Acquisition:
    """How an image was taken. What the header does not state is `None` or empty."""

    echo_time: float | None = None
    """In ms. Many scanners keep a spin-lock time here too."""
    repetition_time: float | None = None
    """In ms."""
    flip_angle: float | None = None
    """In degrees."""
    description: str = ""
    """The names of the series, the protocol and the pulse sequence."""
    scanning_sequence: frozenset[str] = frozenset()
    """DICOM's codes, such as `SE` for a spin echo and `GR` for a gradient echo."""
    spoiler_area: float | None = None
    """In G/cm x µs. Like `spoiler_time` in µs, it means this only for a DESS."""
    spoiler_time: float | None = None
    series: str = ""
    """What the images of one series share."""
    echo_number: int = 0


@dataclass(frozen=True)
class TimedImage:
    """The magnitude image at one echo or spin-lock time."""

    volume: Volume
    acquisition: Acquisition
