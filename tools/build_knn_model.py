"""Rebuild the built-in `knn` model from simulated scans."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click
from cohort import SOURCE, anatomy_of, label_files

import kneecart
from kneecart.cli.common import progress_bar
from kneecart.io.images import write_volume
from kneecart.methods.base import Example
from kneecart.methods.intake import clean_signal
from kneecart.methods.knn.classifier import as_arrays, sample_sets
from kneecart.methods.table import METHODS
from kneecart.methods.training import train_on
from kneecart.simulate.scans import Protocol, simulate_scan
from kneecart.structures import STRUCTURES
from kneecart.volume import Volume

SEQUENCES = ("dess", "dess", "spgr", "dess")
SLICES = (0.7, 1.0, 1.5)
SETTINGS = {"centring": "bones", "most_samples": 220_000}


def simulated(file: Path, number: int, work: Path) -> tuple[Volume, Volume]:
    """One label map's scan and labels, kept in the work folder."""
    paths = [work / "knn" / f"{number}_{kind}.nrrd" for kind in ("image", "labels")]
    if not paths[1].exists():
        voxel = (0.45, 0.45, SLICES[number % len(SLICES)])
        protocol = Protocol(SEQUENCES[number % len(SEQUENCES)], voxel, (112, 116, 104))
        for volume, path in zip(
            simulate_scan(anatomy_of(file, work), number, protocol), paths, strict=True
        ):
            write_volume(volume, path)
    image, labels = (kneecart.read_scan(path).volume for path in paths)
    return image.with_array(clean_signal(image)[0]), labels


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", type=Path, default="work", help="Folder for the simulated scans.")
def main(data: Path, work: Path) -> None:
    """Train on one scan of each person, and store the samples in one byte a value."""
    files = [file for file in label_files(data) if "_00m" in file.name]
    examples = [
        Example(f.name, tuple(STRUCTURES), partial(simulated, f, n, work))
        for n, f in enumerate(files)
    ]
    with progress_bar() as progress:
        model = train_on(examples, METHODS["knn"], SETTINGS, progress)
    for key in model.values["plates"]:
        model.arrays.update(
            as_arrays(key, [one.quantised() for one in sample_sets(key, model.arrays)])
        )
    source = f"Simulated scans of {len(files)} {SOURCE}"
    replace(model, trained_on=source).save(METHODS["knn"].builtin_model)


if __name__ == "__main__":
    main()
