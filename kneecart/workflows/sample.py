"""Sample knees for trying the product without data."""

from pathlib import Path

import numpy as np

from kneecart.anatomy.joint_model import draw_random_knee
from kneecart.errors import UsageError
from kneecart.image.orientation import Side, upright
from kneecart.image.volume import Volume
from kneecart.io.images import write_volume
from kneecart.io.segmentations import write_labels
from kneecart.progress import Progress, silent
from kneecart.simulate.contrast import SEQUENCES
from kneecart.simulate.scans import Protocol, simulate_scan


def sample_knee(
    seed: int = 0, side: Side = "right", sequence: str = "dess", progress: Progress = silent
) -> tuple[Volume, Volume]:
    """Simulate a scan of a knee drawn from the built-in shape model, and give it and its labels."""
    if sequence not in SEQUENCES:
        raise UsageError(f"The sequence is one of {', '.join(SEQUENCES)}; not '{sequence}'.")
    progress(0.1, "Simulating a knee")
    image, labels = simulate_scan(
        draw_random_knee(np.random.default_rng(seed)),
        seed,
        Protocol(sequence, wear=0, oddities=False),
        side,
    )
    return upright(image), upright(labels)


def sample(
    folder: Path | str, count: int = 1, *, seed: int = 0, sequence: str = "dess",
    progress: Progress = silent,
) -> list[Path]:  # fmt: skip
    """Write `count` simulated scans to `folder/images`, and their labels to `folder/labels`.

    Every third is a left knee, and another `seed` gives other knees. `sequence` is the contrast to
    imitate. Returns the scans' paths.
    """
    written = []
    for index in range(count):
        progress(index / count, f"Simulating knee {index + 1} of {count}")
        number = 1000 * seed + index
        side: Side = "left" if index % 3 == 2 else "right"
        image, labels = sample_knee(number, side, sequence)
        name = f"sample{number + 1:02}_{side}"
        written.append(Path(folder, "images", f"{name}.nrrd"))
        write_volume(image, written[-1])
        write_labels(labels, Path(folder, "labels", f"{name}.seg.nrrd"), side)
    return written
