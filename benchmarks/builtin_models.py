"""Accuracy, time and memory of a built-in model, as whole processes, by the independent scorer."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
from measuring import FOLDER, print_table, timed_process

import kneecart
from kneecart.orientation import MIRROR
from kneecart.resample import resample
from kneecart.volume import Volume

VALIDATION_SCANS = 6


def segment(scan: Path, output: Path, method: str) -> tuple[str, float, float]:
    """The side that was found, the seconds and the GB."""
    seconds, memory = timed_process(
        "-m", "kneecart", "segment", scan, "-o", output, "--method", method
    )
    return "left" if b"^Left" in output.read_bytes()[:9000] else "right", seconds, memory


def stored_otherwise(scan: Path, method: str) -> list[list[object]]:
    """The least Dice of any structure between the scan's result and that of each variant."""
    volume = kneecart.read_scan(scan).volume
    plain = kneecart.segment(volume, method=method)
    variants = {
        "Another axis order": Volume(
            volume.array.transpose(2, 0, 1), volume.affine[:, [1, 2, 0, 3]]
        ),
        "Mirrored": Volume(volume.array, MIRROR @ volume.affine),
        "Intensities x 0.001": volume.with_array(volume.array * 0.001),
        "Intensities x 1000": volume.with_array(volume.array * 1000.0),
    }
    rows: list[list[object]] = []
    for name, variant in variants.items():
        labels = kneecart.segment(variant, method=method).labels
        back = labels if name == "Mirrored" else resample(labels, volume.grid, nearest=True)
        masks = [(back.array == label, plain.labels.array == label) for label in plain.structures]
        rows.append([name, min(float(2 * (a & b).sum() / (a.sum() + b.sum())) for a, b in masks)])
    return rows


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("cohort", type=FOLDER)
@click.option("--method", default="auto")
def main(shared: Path, cohort: Path, method: str) -> None:
    """Print the tables."""
    score, real = runpy.run_path(str(shared / "bench" / "score.py")), shared / "data" / "real"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "result.seg.nrrd")
        rows: list[list[Any]] = []
        for scan in sorted(cohort.glob("test/images/*"))[:VALIDATION_SCANS]:
            side, *cost = segment(scan, output, method)
            dice = score["dice"](output, cohort / "test" / "labels" / scan.name)
            rows.append([scan.stem, side, *dice.values(), *cost])
        rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0)])
        print_table("Simulated validation scans", ["Scan", "Side", *dice, "s", "GB"], rows)
        print(
            "\ndess:",
            segment(real / "dess", output, method),
            score["probes"](output, real / "dess_probes.csv"),
        )
        cost_pd = segment(real / "thick_pd.nii.gz", output, method)
        print("thick_pd:", cost_pd, score["dice"](output, real / "thick_pd_labels.nii.gz", True))
    print_table(
        "The real DESS, stored otherwise",
        ["Variant", "Least Dice"],
        stored_otherwise(real / "dess", method),
    )


if __name__ == "__main__":
    main()
