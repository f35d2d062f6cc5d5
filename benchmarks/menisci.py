"""The figures of docs/menisci.md, all from real label maps.

python benchmarks/menisci.py ../shared/data
"""

from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, label_maps, print_table, read_upright
from scipy.spatial.transform import Rotation

import kneecart
from kneecart.image.masks import crop_to_mask
from kneecart.image.resample import resample
from kneecart.image.volume import Grid, Volume, mask_of
from kneecart.io.label_files import read_labels
from kneecart.labels.structures import LM, LTC, MM, MTC, TIBIA
from kneecart.morphometry.knee import MeasurableKnee, map_plates
from kneecart.morphometry.measures import MENISCUS_MEASURES, MENISCUS_REGIONS, Values
from kneecart.morphometry.menisci.plateau import tibial_plate
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent
from kneecart.shape.pose import transform_points

PYMSKT = {"MM": (3.89, 39.9), "LM": (-0.47, 59.4)}
"""Its extrusion and coverage for its own example."""
LOST = 6.0  # mm of cartilage, from each plate's outer margin


def plateau(labels: Volume) -> Volume:
    """Only the tibia and what lies on it, since the rest has no part in these measures."""
    kept = mask_of(labels.array, TIBIA, MTC, LTC, MM, LM)
    return crop_to_mask(labels.with_array(labels.array * kept), 8)


def turned(labels: Volume, rng: np.random.Generator) -> Volume:
    """Turned by 10 to 60 degrees about a random axis, and resampled to the same voxel size."""
    axis, turn = rng.normal(size=3), np.eye(4)
    vector = axis / np.linalg.norm(axis) * rng.uniform(10, 60)
    turn[:3, :3] = Rotation.from_rotvec(vector, degrees=True).as_matrix()
    moved = labels.moved(turn)
    points = moved.downsample(2).points_of(TIBIA, MM, LM)
    grid = Grid.covering(points, labels.grid.spacing, labels.grid.axes, margin=8)
    return resample(moved, grid, nearest=True)


def worn(labels: Volume) -> Volume:
    """Without the outer `LOST` mm of both tibial plates' cartilage."""
    array, x = labels.array.copy(), labels.points_of(MTC, LTC)[:, 0]
    plates = mask_of(array, MTC, LTC)
    array[plates] *= (x > x.min() + LOST) & (x < x.max() - LOST)
    return labels.with_array(array)


def changes(before: dict[str, Values], after: dict[str, Values], name: str) -> list[float]:
    """The sizes of the changes in a measure, for the menisci that have it both times."""
    pairs = [(before[region][name], after[region][name]) for region in MENISCUS_REGIONS]
    return [abs(b - a) for a, b in pairs if a is not None and b is not None]


def margin_offsets(labels: Volume) -> list[float]:
    """How far each plate's margin lies beyond the edge of its tAB, in the middle fifth."""
    knee, offsets = MeasurableKnee.of(labels, silent), []
    for label, measured in map_plates(knee, MeasureSettings(), silent).items():
        plate, area = tibial_plate(knee.bones[TIBIA], label, None), measured.subchondral
        points = transform_points(np.linalg.inv(plate.frame), area.mesh.vertices[area.extent > 0.5])
        edge = points[np.abs(points[:, 1]) <= plate.rows.max(), 0].max()
        offsets.append(float(np.nanmax(plate.margin) - edge))
    return offsets


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.option("--knees", default=60, help="How many of labels_menisci to measure.")
@click.option("--changed", default=8, help="How many of those to turn and to wear too.")
def main(data: Path, knees: int, changed: int) -> None:
    """Print the tables."""
    scheme = "2=MTC,3=LTC,6=tibia,9=LM,10=MM"
    example = plateau(read_labels(data / "real" / "pymskt_labels.nrrd", scheme).volume)
    files = sorted((data / "labels_menisci").iterdir())[:knees]
    cohort = [example, *(plateau(read_labels(file).volume) for file in files)]
    values = [kneecart.measure(labels).values for labels in cohort]
    print_table(
        "pymskt's example",
        ["", "Extrusion", "pymskt's", "Coverage", "pymskt's"],
        [
            [region, values[0][region]["extrusion"], mm, values[0][region]["coverage"], percent]
            for region, (mm, percent) in PYMSKT.items()
        ],
    )

    rng, rows = np.random.default_rng(0), []
    for title, change, numbers in (
        ("The example, turned", lambda labels: turned(labels, rng), [0] * changed),
        ("The others, turned", lambda labels: turned(labels, rng), range(1, changed + 1)),
        (f"{LOST:g} mm of cartilage lost", worn, range(changed + 1)),
    ):
        pairs = [(values[n], kneecart.measure(change(cohort[n])).values) for n in numbers]
        for name in ("extrusion", "coverage", "height_body"):
            sizes = [size for pair in pairs for size in changes(*pair, name)]
            rows.append([title, name, len(sizes), float(np.median(sizes)), max(sizes)])
    print_table("Changes", ["Label maps", "Measure", "Menisci", "Median", "Largest"], rows)

    rows = []
    for region in MENISCUS_REGIONS:
        for name in MENISCUS_MEASURES:
            found = [v for knee in values[1:] if (v := knee[region][name]) is not None]
            rows.append([region, name, len(found), *np.percentile(found, [5, 50, 95]).tolist()])
    print_table("labels_menisci", ["", "Measure", "Knees", "5 %", "Median", "95 %"], rows)

    manual = label_maps(data, "train")
    offsets = [mm for file in manual for mm in margin_offsets(plateau(read_upright(file)))]
    spread = [len(offsets), float(np.mean(offsets)), float(np.std(offsets, ddof=1))]
    print_table("The margin less the edge of tAB", ["Plates", "Mean", "SD"], [spread])


if __name__ == "__main__":
    main()
