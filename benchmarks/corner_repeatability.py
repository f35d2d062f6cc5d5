"""How many interest points of real femoral cartilage shapes come back after turning or scaling."""

from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, print_table
from scipy.spatial.transform import Rotation

import kneecart
from kneecart.filters.overlap import overlap_of_points
from kneecart.filters.separable import smooth
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume, bounding_box

SPACING, TOLERANCE, POINTS = 0.5, 1.5, 50
CHANGES = {
    "Shifted only": (0, 1.0), "Turned 10 degrees": (10, 1.0), "Turned 30 degrees": (30, 1.0),
    "Turned 45 degrees": (45, 1.0), "Scaled by 0.8": (0, 0.8), "Scaled by 1.25": (0, 1.25),
}  # fmt: skip
DETECTORS = ("harris", "harris-intensity", "log")


def points_of(shape: Volume, change: Array, rng: np.random.Generator) -> dict[str, Array]:
    """Each detector's strongest points on the changed shape, carried back to the unchanged one."""
    matrix = np.eye(4)
    matrix[:3] = np.c_[change, rng.random(3)]
    moved = Volume(shape.array, matrix @ shape.affine)
    grid = Grid.covering(
        moved.with_array(moved.array > 0.5).downsample(1).points_of(1), SPACING, margin=8
    )
    grid.affine[:3, 3] += rng.random(3) * SPACING
    mask = Volume(resample(moved, grid).array > 0.5, grid.affine)
    equal_counts = {"range_threshold": 0, "most_points": POINTS}
    found = {
        name: kneecart.corners(mask, settings={"detector": name, **equal_counts}).points
        for name in DETECTORS
    }
    return {
        name: (points - matrix[:3, 3]) @ np.linalg.inv(change).T for name, points in found.items()
    }


@click.command(help=__doc__)
@click.argument("labels", type=FOLDER)
@click.option("--knees", default=5)
def main(labels: Path, knees: int) -> None:
    """Print the mean (SD) share of points with a partner within the tolerance."""
    rng = np.random.default_rng(0)
    shares: dict[tuple[str, str], list[float]] = {
        (change, name): [] for change in CHANGES for name in DETECTORS
    }
    for file in sorted(labels.glob("*_00m.nii.gz"))[:knees]:
        volume = kneecart.read_scan(file).volume
        plate = volume.with_array(volume.array == 2).crop(bounding_box(volume.array == 2, 4))
        shape = plate.with_array(smooth(plate.array, 0.3, plate.grid.spacing))
        unchanged = points_of(shape, np.eye(3), rng)
        for change, (degrees, scale) in CHANGES.items():
            axis = rng.normal(size=3)
            turn = Rotation.from_rotvec(
                degrees * axis / np.linalg.norm(axis), degrees=True
            ).as_matrix()
            for name, points in points_of(shape, scale * turn, rng).items():
                shares[change, name].append(
                    overlap_of_points(unchanged[name], points, TOLERANCE).dice
                )
    rows = [
        [
            c,
            *(
                f"{np.mean(shares[c, n]):.2f} ({np.std(shares[c, n], ddof=1):.2f})"
                for n in DETECTORS
            ),
        ]
        for c in CHANGES
    ]
    print_table("Repeatability", ["Change", *DETECTORS], rows)


if __name__ == "__main__":
    main()
