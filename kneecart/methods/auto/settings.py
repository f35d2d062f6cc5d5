"""Settings of the `auto` method."""

from dataclasses import dataclass

from kneecart.settings import setting


@dataclass(frozen=True)
class AutoSettings:
    """How `auto` segments."""

    smallest_piece: float = setting(
        10.0, "Pieces of cartilage below this volume in mm3 are dropped.", 0, 1000
    )
    probabilities: bool = setting(False, "Also give each structure's probability map.")
