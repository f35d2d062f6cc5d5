"""How many wrong regions `measure` withholds, and how many right ones, on scans of other makers.

The cohort's scans are set against their true labels. The real knee's other sequences and spoilt
copies are set against its own clean DESS.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import SimpleITK as sitk
from measuring import FOLDER, print_table
from real_scans import real_bench

import kneecart
from kneecart.morphometry.measures import COMPARTMENTS, MENISCUS_REGIONS, Values
from kneecart.morphometry.withholding import TRUSTED_TO, withhold

VALIDATION_SCANS = 6


def count_regions(scan: Path | sitk.Image, truth: dict[str, Values]) -> list[int]:
    """The wrong regions, those of them that are withheld, and the same for the right ones."""
    result = kneecart.segment(scan)
    measured = kneecart.measure(replace(result, doubts={}))
    given = {region: dict(values) for region, values in measured.values.items()}
    for plate, plate_map in measured.maps.items():
        # The knee was turned and mirrored, so the transpose is the inverse.
        withhold(given, plate, plate_map, result.doubts[plate].moved(measured.to_patient.T))
    counts = [0, 0, 0, 0]
    for region in truth.keys() - {*COMPARTMENTS, *MENISCUS_REGIONS}:
        found, true = measured.values[region]["ThCtAB"], truth[region]["ThCtAB"]
        if found is not None and true is not None:
            first = 0 if abs(found - true) > TRUSTED_TO else 2
            counts[first] += 1
            counts[first + 1] += given[region]["ThCtAB"] is None
    return counts


def real_scans(shared: Path) -> dict[str, sitk.Image]:
    """Those of the parts `sequences` and `degraded` of `bench/real.py`, with `dess` first."""
    with tempfile.TemporaryDirectory() as folder:
        command = Path(sys.executable).with_name("kneecart")
        bench = real_bench(shared).Bench(command, folder)
        scans = {"dess": bench.dess}
        bench.against = lambda _, name, image: scans.setdefault(name, image)
        bench.sequences()
        bench.degraded()
    return scans


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("cohort", type=FOLDER)
def main(shared: Path, cohort: Path) -> None:
    """Print the table."""
    rows: list[list[object]] = []
    for scan in sorted(cohort.glob("test/images/*"))[:VALIDATION_SCANS]:
        truth = kneecart.measure(cohort / "test" / "labels" / scan.name).values
        rows.append([scan.stem, *count_regions(scan, truth)])
    scans = real_scans(shared)
    clean = kneecart.measure(kneecart.segment(scans.pop("dess")).labels).values
    rows += [[name, *count_regions(image, clean)] for name, image in scans.items()]
    print_table("Regions", ["Scan", "Wrong", "Withheld", "Right", "Withheld"], rows)


if __name__ == "__main__":
    main()
