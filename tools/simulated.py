"""The simulated scans that the built-in models of the publications' methods learn from."""

from functools import partial
from pathlib import Path

from cohort import SOURCE, anatomy_of, first_visits

import kneecart
from kneecart.image.volume import Volume
from kneecart.io.images import write_volume
from kneecart.labels.structures import BONES_AND_PLATES
from kneecart.methods.base import TrainingCase
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.simulate.scans import Protocol, simulate_scan

SEQUENCES = ("dess", "dess", "spgr", "dess")
SLICES = (0.7, 1.0, 1.5)  # mm
PIXEL, FIELD_OF_VIEW = 0.45, (112, 116, 104)  # mm
SIMULATION = {
    "sequences": SEQUENCES, "slices": SLICES, "pixel": PIXEL, "field_of_view": FIELD_OF_VIEW,
}  # fmt: skip
"""For a model's record of what it was made from."""


def simulated_cases(data: Path, work: Path) -> tuple[list[TrainingCase], str]:
    """One simulated scan of each person, and the sentence for a model's `trained_on`.

    The people take turns at the `SEQUENCES` and at the thicknesses in `SLICES`.
    """
    files = first_visits(data)
    cases = [
        TrainingCase(file.name, BONES_AND_PLATES, partial(_simulated, file, number, work))
        for number, file in enumerate(files)
    ]
    return cases, f"Simulated scans of {len(files)} {SOURCE}"


def _simulated(file: Path, number: int, work: Path) -> tuple[Volume, Volume]:
    """One label map's scan and labels, kept in the work folder."""
    paths = [work / "knn" / f"{number}_{kind}.nrrd" for kind in ("image", "labels")]
    if not paths[1].exists():
        voxel = (PIXEL, PIXEL, SLICES[number % len(SLICES)])
        protocol = Protocol(SEQUENCES[number % len(SEQUENCES)], voxel, FIELD_OF_VIEW)
        for volume, path in zip(
            simulate_scan(anatomy_of(file, work), number, protocol), paths, strict=True
        ):
            write_volume(volume, path)
    image, labels = (kneecart.read_scan(path).volume for path in paths)
    return image.with_array(preprocess_signal(image)[0]), labels
