"""Measure all real label maps as a batch."""

import csv
from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, print_table

import kneecart
from kneecart.image.volume import Array
from kneecart.io.tables import write_csv

REGIONS = ("MT", "LT", "cMF", "cLF", "P")
COLUMNS = ("VC_mm3", "tAB_cm2", "ThCtAB_mm", "dABp_percent")


def summarise(file: Path) -> None:
    """Print the mean (SD) of the main regions' measures in a batch's table."""
    with file.open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))

    def cell(values: Array) -> str:
        return f"{values.mean():.4g} ({values.std(ddof=1):.3g})"

    cells = (
        [r, *(cell(np.array([row[f"{r}_{c}"] for row in rows], float)) for c in COLUMNS)]
        for r in REGIONS
    )
    print_table(f"{file.name}: {len(rows)} rows", ["Region", *COLUMNS], cells)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.option("--work", type=Path, default="work", help="Folder for the batch.")
def main(data: Path, work: Path) -> None:
    """Print the table, with the femoral cut at 75 % as in the published values."""
    files = sorted(data.resolve().glob("labels/*.nii.gz"))
    write_csv(work / "labels.csv", ["labels"], ([str(file)] for file in files))
    result = kneecart.batch(
        work / "labels.csv", work / "measured", scheme="oai-uq", settings={"femoral_cut": 75}
    )
    print(result.describe(), result.failures)
    summarise(result.folder / "study.csv")


if __name__ == "__main__":
    main()
