"""Cut full-thickness defects into the validation knees, and see how much is painted over."""

import runpy
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import SimpleITK as sitk
from measuring import FOLDER, label_maps, print_table

import kneecart
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.structures import FC, MTC, PLATES
from kneecart.morphometry.regions import PLATE_REGION

RADIUS = 7.0  # mm


def holes_in(labels: Volume) -> Array:
    """One in the middle of each plate; in the femoral one, over the medial tibial plate's back."""
    holes = np.zeros(labels.array.shape, bool)
    for plate in PLATES:
        points = labels.points_of(plate)
        aim = (
            labels.points_of(MTC).mean(0) + np.array([0, 15, 8]) if plate == FC else points.mean(0)
        )
        centre = points[np.linalg.norm(points - aim, axis=1).argmin()]
        holes[labels.array == plate] = np.linalg.norm(points - centre, axis=1) < RADIUS
    return holes


def worn_scans(shared: Path, file: Path) -> Iterator[tuple[str, Volume, Volume, Array]]:
    """The cohort's scan of this knee with fluid in the place of some cartilage, and the truth."""
    render, source = runpy.run_path(str(shared / "bench" / "render.py")), sitk.ReadImage(file)
    original, spacing = Volume.from_sitk(source), source.GetSpacing()[::-1]
    labels = original.with_array(render["anatomy"](original.array, spacing))
    seed = int(file.name[:7])
    tissues, to_bone = render["tissues"](
        original.array, labels.array, spacing, np.random.default_rng(seed)
    )
    for name, gone in (("Holes", holes_in(labels)), ("No MTC", labels.array == MTC)):
        filled = np.where(gone, render["FLUID"], tissues)
        scan = render["scan"](filled, to_bone, spacing, np.random.default_rng(seed))
        yield name, labels.with_array(scan), labels.with_array(labels.array * ~gone), gone


def denuded(labels: Volume) -> Array:
    """Each plate's dABp."""
    values = kneecart.measure(labels).values
    return np.array([values[name]["dABp"] for name in PLATE_REGION.values()], float)


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("models", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(shared: Path, models: tuple[Path, ...]) -> None:
    """Print the table, of the built-in `auto` and of other models."""
    rows: list[list[object]] = []
    for file in label_maps(shared / "data", "test")[:6]:
        for name, scan, truth, gone in worn_scans(shared, file):
            fluid = np.median(scan.array[gone]) / np.median(scan.array[truth.array == FC])
            expected = denuded(truth)
            for model in (None, *models):
                result = kneecart.segment(scan, model=model, side="right")
                painted = mask_of(result.labels.array[gone], *PLATES).mean()
                codes = " ".join(finding.code for finding in result.findings)
                errors = denuded(result.labels) - expected
                rows.append(
                    [model or "built-in", name, file.name[:7], fluid, painted, *errors, codes]
                )
    header = [
        "Model",
        "Defect",
        "Knee",
        "Fluid's signal",
        "Painted",
        *PLATE_REGION.values(),
        "Findings",
    ]
    print_table(
        "Shares painted, and errors of dABp", header, sorted(rows, key=lambda r: str(r[:3]))
    )


if __name__ == "__main__":
    main()
