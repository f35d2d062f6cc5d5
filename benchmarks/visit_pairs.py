"""Compare the real label maps' two visits, and see that the shared area invents no bare bone."""

from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, print_table

import kneecart
from kneecart.morphometry.measures import COMPARTMENTS, REGIONS
from kneecart.morphometry.scores import SCORED
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent
from kneecart.workflows.compare.visits import PreparedVisit, compare_visits
from kneecart.workflows.measure.labelled_knee import LabelledKnee

SETTINGS = MeasureSettings()
MAIN = [name for name in REGIONS if name not in (*SCORED, *COMPARTMENTS)]
SHOWN = ("MT", "LT", "cMF", "cLF", "P", "MFTC", "LFTC")


def prepared(file: Path) -> PreparedVisit:
    """One of the label maps, as `compare` has it before it looks at the other visit."""
    knee = LabelledKnee.read(file, None, None, "oai-uq", None, silent)
    return PreparedVisit.of(knee, {}, SETTINGS, silent)


def compared(first: PreparedVisit, later: PreparedVisit) -> kneecart.Comparison:
    """Their comparison. None of these pairs is refused."""
    (result,) = compare_visits([first, later], SETTINGS, silent)
    if isinstance(result, kneecart.KneeCartError):
        raise result
    return result


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
def main(data: Path) -> None:
    """Print the tables, of the 17 people who have a second visit."""
    bare, changes, unswapped = [], [], []
    for file in sorted(set(data.glob("labels/*.nii.gz")) - set(data.glob("labels/*_00m.nii.gz"))):
        first, later = prepared(file.with_name(f"{file.name[:7]}_00m.nii.gz")), prepared(file)
        result, swapped = compared(first, later), compared(later, first)
        own, shared = first.measured(SETTINGS).values, result.baseline.values
        bare.append([[v[name]["dABp"] for name in (*MAIN, *SCORED)] for v in (own, shared)])
        changes.append([*(result.changes[n]["ThCtAB"] for n in SHOWN), *result.scores.values()])
        unswapped.append(swapped.baseline.values != result.followup.values)
    errors = np.abs(np.diff(np.array(bare, float), axis=1))[:, 0]
    rows = [
        [name, float(np.nanmax(part)), f"{np.sum(np.nanmax(part, 1) <= 1.5)} of {len(part)}"]
        for name, part in (
            ("Main regions", errors[:, : len(MAIN)]),
            ("Subregions", errors[:, len(MAIN) :]),
        )
    ]
    header = ["", "Largest difference, points", "Pairs within 1.5"]
    print_table("The baseline's dABp, against its own", header, rows)
    print(f"\nPairs whose values change when they are swapped: {sum(unswapped)}")
    values = np.array(changes, float)
    cells = [
        f"{np.nanmean(v):+.2f} ({np.nanstd(v, ddof=1):.2f})" for v in values.T[: len(SHOWN) + 3]
    ]
    print_table("Change of ThCtAB, mm (SD)", [*SHOWN, "Thinning", "Thickening", "OV1"], [cells])


if __name__ == "__main__":
    main()
