"""Accuracy, time and memory of the built-in `auto`, as commands, by the independent scorer."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
from measuring import FOLDER, print_table, timed_process
from scipy.spatial.transform import Rotation

import kneecart
from kneecart.image.masks import dice as overlap
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Volume
from kneecart.io.label_files import read_labels
from kneecart.morphometry.regions import PLATE_REGION

VALIDATION_SCANS, POSES = 6, 5
PLATES = ["", *PLATE_REGION.values()]


def segment(scan: Path, output: Path) -> tuple[str, float, float]:
    """The side that was found, the seconds and the GB."""
    seconds, memory = timed_process("-m", "kneecart", "segment", scan, "-o", output)
    return "left" if b"^Left" in output.read_bytes()[:9000] else "right", seconds, memory


def stored_otherwise(scan: Path) -> list[list[object]]:
    """The least Dice of any structure between the scan's result and that of each variant."""
    volume = kneecart.read_scan(scan).volume
    plain = kneecart.segment(volume)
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
        labels = kneecart.segment(variant).labels
        back = labels if name == "Mirrored" else resample(labels, volume.grid, nearest=True)
        masks = [(back.array == label, plain.labels.array == label) for label in plain.structures]
        rows.append([name, min(overlap(*pair) for pair in masks)])
    return rows


def plate_measures(labels: Path | Volume) -> Array:
    """ThCtAB and dABp, of each plate."""
    values = kneecart.measure(labels).values
    return np.array(
        [[values[n][m] for n in PLATE_REGION.values()] for m in ("ThCtAB", "dABp")], float
    )


def in_other_poses(scan: Path) -> list[list[object]]:
    """Each plate's ThCtAB after the scan is turned, shifted and sampled again on its own voxels."""
    volume, rng = kneecart.read_scan(scan).volume, np.random.default_rng(0)
    middle, thicknesses = volume.grid.corners.mean(0), []
    for _ in range(POSES):
        turn, motion = Rotation.from_rotvec(rng.normal(0, 5, 3), degrees=True), np.eye(4)
        motion[:3] = np.c_[turn.as_matrix(), middle - turn.apply(middle) + rng.normal(0, 2, 3)]
        moved = resample(Volume(volume.array, motion @ volume.affine), volume.grid)
        thicknesses.append(plate_measures(kneecart.segment(moved).labels)[0])
    mean = np.mean(thicknesses, 0)
    return [
        ["As scanned, mm", *plate_measures(kneecart.segment(volume).labels)[0]],
        ["Mean of the poses, mm", *mean],
        ["SD, %", *100 * np.std(thicknesses, 0, ddof=1) / mean],
        ["Farthest from the mean, %", *100 * np.abs(thicknesses / mean - 1).max(0)],
    ]


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("cohort", type=FOLDER)
def main(shared: Path, cohort: Path) -> None:
    """Print the tables."""
    score, real = runpy.run_path(str(shared / "bench" / "score.py")), shared / "data" / "real"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "result.seg.nrrd")
        rows: list[list[Any]] = []
        errors = []
        for scan in sorted(cohort.glob("test/images/*"))[:VALIDATION_SCANS]:
            side, *cost = segment(scan, output)
            truth = cohort / "test" / "labels" / scan.name
            dice = score["dice"](output, truth)
            errors.append(plate_measures(read_labels(output).volume) - plate_measures(truth))
            rows.append([scan.stem, side, *dice.values(), *cost])
        rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0)])
        print_table("Simulated validation scans", ["Scan", "Side", *dice, "s", "GB"], rows)
        summaries = {
            "ThCtAB, mean absolute": np.abs(errors).mean(0)[0],
            "ThCtAB, bias": np.mean(errors, 0)[0],
            "dABp, mean absolute": np.abs(errors).mean(0)[1],
            "dABp, largest": np.abs(errors).max(0)[1],
        }
        print_table("Their errors", PLATES, [[name, *own] for name, own in summaries.items()])
        menisci = []
        for scan in sorted(cohort.glob("menisci/images/*")):
            segment(scan, output)
            dice = score["dice"](output, cohort / "menisci" / "labels" / scan.name)
            menisci.append([scan.stem, dice["MM"], dice["LM"]])
        print_table("Simulated scans with menisci", ["Scan", "MM", "LM"], menisci)
        print(
            "\ndess:",
            segment(real / "dess", output),
            score["probes"](output, real / "dess_probes.csv"),
        )
        cost_pd = segment(real / "thick_pd.nii.gz", output)
        print("thick_pd:", cost_pd, score["dice"](output, real / "thick_pd_labels.nii.gz", True))
    print_table(
        "The real DESS, stored otherwise",
        ["Variant", "Least Dice"],
        stored_otherwise(real / "dess"),
    )
    print_table("The real DESS in other poses", PLATES, in_other_poses(real / "dess"))


if __name__ == "__main__":
    main()
