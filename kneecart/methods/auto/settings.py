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


@dataclass(frozen=True)
class AutoTraining:
    """How `auto` is fine-tuned."""

    steps: int = setting(2400, "Of the fine network's training.", 0, 1_000_000)
    learning_rate: float = setting(0.001, "At its highest.", 0, 0.1)
    held_back: float = setting(0.2, "The share of scans kept out, to measure the gain on.", 0, 0.5)
