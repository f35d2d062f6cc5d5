"""Whether a vertex of the common mesh is the same place: in another pose, side and person."""

from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, label_maps, print_table, read_upright

import kneecart
from kneecart.anatomy.common_mesh import common_mesh, vertex_ranges
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.shape.pose import motion_about, transform_points

UNSEEN = 6  # the first test people, whom the common mesh was not learned from
TURN, SHIFT = 12.0, 10.0  # degrees and mm


def as_left_knee(labels: Volume, rng: np.random.Generator) -> tuple[Volume, Array]:
    """The labels mirrored, turned and shifted, on new voxels; and that 4 x 4 transform."""
    axis, way = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
    matrix = motion_about(np.zeros(3), np.r_[np.radians(TURN) * axis, SHIFT * way]) @ MIRROR
    moved = labels.moved(matrix)
    centre = moved.grid.corners.mean(0)
    grid = Grid.around(centre, labels.grid.shape, labels.grid.spacing, labels.grid.axes)
    return resample(moved, grid, nearest=True), matrix


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
def main(data: Path) -> None:
    """Measure each unseen knee as it is, and as a left knee in another pose."""
    rng, apart, differences, regions, errors = np.random.default_rng(0), [], [], [], []
    areas = np.concatenate([common_mesh(bone).areas for bone in vertex_ranges()])
    for file in label_maps(data, "test")[:UNSEEN]:
        labels = read_upright(file)
        left, matrix = as_left_knee(labels, rng)
        result = kneecart.measure(labels)
        first, second = result.common_maps(), kneecart.measure(left).common_maps()
        moved = transform_points(matrix, first["position"])
        apart.append(np.linalg.norm(second["position"] - moved, axis=1))
        differences.append(second["thickness"] - first["thickness"])
        regions.append(first["region"])
        errors += [
            np.average(np.nan_to_num(first["thickness"]), weights=areas * (first["region"] == n))
            - table
            for n, name in enumerate(UNDIVIDED_REGIONS, 1)
            if (table := result.values[name]["ThCtAB"]) is not None
        ]
    rows = []
    for bone, vertices in vertex_ranges().items():
        numbers = np.array(regions)[:, vertices]
        both = (numbers[:, None] > 0) & (numbers > 0) & ~np.eye(len(numbers), dtype=bool)[..., None]
        rows.append([
            STRUCTURES[bone].name,
            *np.nanpercentile(np.array(apart, float)[:, vertices], [50, 95]),
            float(np.sqrt(np.nanmean(np.square(differences)[:, vertices]))),
            100 * (numbers[:, None] == numbers)[both].mean(),
        ])  # fmt: skip
    header = ["Bone", "Median shift, mm", "95th percentile", "Thickness RMS, mm", "Same region, %"]
    print_table("The same knee mirrored and moved; and two people", header, rows)
    print(f"\nA region's mean less the table's: {np.mean(errors):.3f} (SD {np.std(errors):.3f}) mm")


if __name__ == "__main__":
    main()
