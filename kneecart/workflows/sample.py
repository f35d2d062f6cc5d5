"""Sample knees for trying the product without data."""

from pathlib import Path

import numpy as np

from kneecart.anatomy.joint_model import draw_random_knee
from kneecart.errors import UsageError
from kneecart.image.orientation import Side, upright
from kneecart.image.volume import Volume
from kneecart.io.images import write_volume
from kneecart.io.overwriting import check_outputs
from kneecart.io.segmentations import write_labels
from kneecart.progress import Progress, silent
from kneecart.simulate.contrast import SEQUENCES
from kneecart.simulate.scans import Protocol, simulate_scan

MOST_KNEES = 1000  # for each seed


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
    overwrite: bool = False, progress: Progress = silent,
) -> list[Path]:  # fmt: skip
    """Write `count` simulated scans to `folder/images`, and their labels to `folder/labels`.

    Every third is a left knee, and another `seed` gives other knees. `sequence` is the contrast to
    imitate. Files that were edited, or are not ours, are replaced only with `overwrite`. Returns
    the scans' paths.
    """
    if not 1 <= count <= MOST_KNEES or seed < 0:
        raise UsageError(f"`count` lies between 1 and {MOST_KNEES}, and `seed` is 0 or more.")
    sides: list[Side] = ["left" if index % 3 == 2 else "right" for index in range(count)]
    names = [
        f"sample{number:02}_{side}" for number, side in enumerate(sides, MOST_KNEES * seed + 1)
    ]
    scans = [Path(folder, "images", f"{name}.nrrd") for name in names]
    label_maps = [Path(folder, "labels", f"{name}.seg.nrrd") for name in names]
    check_outputs(*scans, *label_maps, overwrite=overwrite)
    for index, side in enumerate(sides):
        progress(index / count, f"Simulating knee {index + 1} of {count}")
        image, labels = sample_knee(MOST_KNEES * seed + index, side, sequence)
        check_outputs(scans[index], label_maps[index], overwrite=overwrite)
        write_volume(image, scans[index])
        write_labels(labels, label_maps[index], side)
    return scans
