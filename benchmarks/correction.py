"""Correct the results of `auto` by points, on the cohort's test knees and on the real slab.

A simulated reader puts each point at the worst remaining error. Then dents are cut into the true
labels, and each is given one point.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, print_table
from real_scans import real_slab
from simulated_reader import SimulatedReader

import kneecart
from kneecart.image.masks import dice
from kneecart.image.volume import Volume, mask_of
from kneecart.io.label_files import read_labels
from kneecart.labels.correction.correcting import Change, correct_at
from kneecart.labels.correction.points import Point
from kneecart.labels.structures import FC, LTC, MTC, PC, PLATES_OF

COUNTS = (0, 5, 10)
GROUPS = {"FC": (FC,), "TC": (MTC, LTC), "PC": (PC,)}
DENTS, DENT_RADIUS = 12, 4.0  # in each knee; mm


@dataclass(frozen=True)
class Case:
    """A scan and its result. `truth` holds for the `box` of their grid."""

    scan: Volume
    found: Volume
    truth: Volume
    box: tuple[slice, ...] = (slice(None),) * 3


def cohort_cases(cohort: Path, count: int, model: Path | None) -> Iterator[Case]:
    """The first test knees."""
    for image in sorted((cohort / "test" / "images").iterdir())[:count]:
        scan, truth = kneecart.read_scan(image), read_labels(cohort / "test/labels" / image.name)
        yield Case(scan.volume, kneecart.segment(scan, model=model).labels, truth.volume)


def slab_cases(shared: Path, model: Path | None) -> Iterator[Case]:
    """The slab, set into another knee and scored on its inner 12 slices, as in `real.py`."""
    image, scored, truth = real_slab(shared)
    scan, box = Volume.from_sitk(image), np.s_[scored, :, :]
    found = kneecart.segment(scan, model=model).labels
    yield Case(scan, found, scan.crop(box).with_array(truth.astype(np.uint8)), box)


def scores(case: Case, reader: SimulatedReader, labels: Volume) -> list[float]:
    """Each group's Dice, the mean local error of thickness, and the area in % off by over 1 mm."""
    found, errors = labels.crop(case.box), reader.thickness_errors(labels.crop(case.box))
    masks = [[mask_of(v.array, *plates) for v in (found, case.truth)] for plates in GROUPS.values()]
    overlaps = [dice(own, true) if true.any() else np.nan for own, true in masks]
    return [*overlaps, errors.mean(), 100 * (errors > 1).mean()]


def read_knee(case: Case, reader: SimulatedReader, clicks: list[list[float]]) -> list[list[float]]:
    """The `scores` after each of `COUNTS`. Each click's CPU time and reach go into `clicks`."""
    labels = case.found.with_array(case.found.array.copy())
    rows = [scores(case, reader, labels)]
    for number in range(1, max(COUNTS) + 1):
        point, start = reader.place_point(labels.crop(case.box)), time.process_time()
        with suppress(kneecart.KneeCartError):  # a refused point is spent too
            change = correct_at(labels, case.scan, point, reader.points[:-1])
            labels.array[change.box] = change.new
            clicks.append([time.process_time() - start, reach_of(change, labels, point)])
        if number in COUNTS:
            rows.append(scores(case, reader, labels))
    return rows


def reach_of(change: Change, labels: Volume, point: Point) -> float:
    """How far from its point a change goes, in mm."""
    places = labels.grid.crop(change.box).points(np.argwhere(change.old != change.new))
    return float(np.linalg.norm(places - point.position, axis=1).max(initial=0))


def mend_dents(case: Case, reader: SimulatedReader) -> Iterator[tuple[float, float]]:
    """For each dent, the share that one point mends, and the new error as a share of the dent.

    They lie at random where the cartilage is over 1.3 mm thick, 3 mm or more from its margin. In
    turn they are a ball, a pit through half the thickness, and a bowl through 70 % of it.
    """
    random, truth = np.random.default_rng(0), case.truth
    for number in range(DENTS):
        bone = reader.bones[number // 3 % len(reader.bones)]
        end, thickness = bone.faces
        inner = ~bone.mesh.grown(thickness < 0.8, 3)
        vertex = random.choice(np.flatnonzero(inner & (thickness > 1.3)))
        normal, depth = bone.normals[vertex], thickness[vertex]
        point = Point("surface", bone.mesh.vertices[vertex] + (end[vertex] + depth) * normal)
        box = truth.grid.box_around(point.position[None], 2 * DENT_RADIUS)
        voxels = np.argwhere(mask_of(truth.array[box], *PLATES_OF[bone.label]))
        offsets = truth.grid.crop(box).points(voxels) - point.position
        down = -offsets @ normal
        aside = ((offsets**2).sum(1) - down**2) / DENT_RADIUS**2
        floors = DENT_RADIUS * np.sqrt(np.abs(1 - aside)), depth / 2, 0.7 * depth * (1 - aside)
        dented = truth.with_array(truth.array.copy())
        dented.array[box][tuple(voxels[(aside < 1) & (down < floors[number % 3])].T)] = 0
        change = correct_at(dented, case.scan, point)
        before, after = (labels != truth.array[change.box] for labels in (change.old, change.new))
        yield (before & ~after).sum() / before.sum(), (after & ~before).sum() / before.sum()


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("cohort", type=FOLDER)
@click.option("--knees", default=6, help="How many of the cohort's test knees.")
@click.option("--model", type=click.Path(exists=True, path_type=Path), help="Default: built-in.")
def main(shared: Path, cohort: Path, knees: int, model: Path | None) -> None:
    """Print the tables of docs/correcting.md."""
    readings: list[list[object]] = []
    dents: list[list[object]] = []
    clicks: list[list[float]] = []
    sets = {"Cohort": cohort_cases(cohort, knees, model), "Slab": slab_cases(shared, model)}
    for name, cases in sets.items():
        rows, shares = [], list[tuple[float, float]]()
        for case in cases:
            reader = SimulatedReader(case.truth, case.found.crop(case.box))
            rows.append(read_knee(case, reader, clicks))
            shares += mend_dents(case, reader)
        if rows:
            readings += [[name, n, *row] for n, row in zip(COUNTS, np.mean(rows, 0), strict=True)]
            mended, spoilt = np.transpose(shares)
            enough = f"{(mended >= 0.75).sum()} of {len(mended)}"
            dents.append([name, enough, np.median(mended), mended.min(), np.median(spoilt)])
    header = ["Scans", "Points", *GROUPS, "Thickness error, mm", "Area off by over 1 mm, %"]
    print_table("Dice and thickness after so many points", header, readings)
    header = ["Scans", "Mended to 75 %", "Median mended", "Least", "Median new error"]
    print_table("One point in a dent 8 mm across", header, dents)
    header = ["Points", "Median CPU s", "Longest CPU s", "Furthest change, mm"]
    print_table("Clicks", header, [[len(clicks), np.median(clicks, 0)[0], *np.max(clicks, 0)]])


if __name__ == "__main__":
    main()
