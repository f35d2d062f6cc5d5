"""Turn real label maps, cut holes into them and thin them, and see what `measure` makes of it."""

from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, label_maps, print_table, read_upright
from scipy.spatial.transform import Rotation

from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume, bounding_box
from kneecart.labels.structures import FC, LTC, MTC, STRUCTURES
from kneecart.morphometry.knee import MeasurableKnee, map_plates
from kneecart.morphometry.measures import Values
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import PLATE_REGION, region_number
from kneecart.morphometry.scores import SCORED
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.visits.together import measure_together
from kneecart.morphometry.visits.visit import Visit
from kneecart.progress import silent

HOLE_RADIUS, THINNING = 7.0, 0.3  # mm
THINNED = {"ccMF": FC, "cMT": MTC, "aLT": LTC}
BOUNDS = {
    "Turned: the plate that moves most, mm": 0.04,
    "Turned: the subregion that moves most, mm": 0.1,
    "A hole in the middle, share of its area": 0.15,
    "A hole at the margin, share of its area": 0.15,
    "Thinning, measured apart, mm": 0.07,
    "Elsewhere, measured apart, mm": 0.07,
    "Thinning, compared, mm": 0.07,
    "Elsewhere, compared, mm": 0.07,
}


def measured(
    knee: MeasurableKnee, labels: Array | None = None
) -> tuple[dict[str, Values], dict[int, PlateMap]]:
    """The regions' values and the plates' maps, of the knee or of other `labels` on its bones.

    A change of the cartilage moves no bone, so their surfaces need not be found again.
    """
    volume = knee.labels if labels is None else knee.labels.with_array(labels)
    knee = MeasurableKnee(volume, dict(knee.volumes), knee.bones)
    maps = map_plates(knee, MeasureSettings(), silent)
    return knee.values(maps), maps


def changes(after: dict[str, Values], before: dict[str, Values], names: list[str]) -> Array:
    """The change of ThCtAB in each of the named regions, in mm."""
    return np.array(
        [[visit[name]["ThCtAB"] for name in names] for visit in (after, before)], float
    ).T @ [1, -1]


def turned(labels: Volume, rng: np.random.Generator) -> Volume:
    """The labels turned by 20 degrees about a random axis, and resampled at their voxel size."""
    axis, motion = rng.standard_normal(3), np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(
        20 * axis / np.linalg.norm(axis), degrees=True
    ).as_matrix()
    moved = Volume(labels.array, motion @ labels.affine)
    grid = Grid.covering(moved.downsample(3).points_of(*STRUCTURES), labels.grid.spacing, margin=3)
    return resample(moved, grid, nearest=True)


def holes_found(knee: MeasurableKnee, at_margin: bool, rng: np.random.Generator) -> list[float]:
    """Cut one hole into each plate, and give the share of its area that is measured as denuded."""
    (before, maps), labels, areas = measured(knee), knee.labels.array.copy(), {}
    for plate, plate_map in maps.items():
        mesh, covered = plate_map.subchondral.mesh, plate_map.cartilage.covered
        depth = mesh.distance_along(plate_map.subchondral.extent < 0.5)
        places = covered & (
            (depth < 1) if at_margin else (depth > min(HOLE_RADIUS + 3, depth.max() - 1))
        )
        hole = (
            np.linalg.norm(
                mesh.vertices - mesh.vertices[rng.choice(np.flatnonzero(places))], axis=1
            )
            < HOLE_RADIUS
        )
        labels[labels == plate] *= ~hole[mesh.tree.query(knee.labels.points_of(plate))[1]]
        areas[PLATE_REGION[plate]] = (mesh.areas * plate_map.subchondral.extent)[
            hole & covered
        ].sum() / 100
    bare = [
        {n: (values[n]["tAB"] or 0) - (values[n]["cAB"] or 0) for n in areas}
        for values in (measured(knee, labels)[0], before)
    ]
    return [(bare[0][name] - bare[1][name]) / area for name, area in areas.items()]


def thinning_errors(knee: MeasurableKnee) -> list[Array]:
    """Thin three subregions, and give the errors of the measured change in mm.

    They are those three's errors and the largest in any other subregion: first from measuring each
    visit alone, then from measuring both on one bone as `compare` does.
    """
    (before, maps), labels = measured(knee), knee.labels.array.copy()
    for name, plate in THINNED.items():
        ground, box = maps[plate].subchondral, bounding_box(labels == plate, 6)
        mask = labels[box] == plate
        points = knee.labels.grid.crop(box).points(np.argwhere(mask))
        nearest = ground.mesh.tree.query(points)[1]
        under_surface = maps[plate].cartilage.thickness[nearest] - ground.mesh.distances(points)
        region = np.isin(ground.layout.regions if ground.layout else [], region_number(name))
        # As many voxels as a layer of that thickness holds, those nearest to the surface first.
        volume = THINNING * (maps[plate].cartilage.surface_areas * ground.extent)[region].sum()
        order = np.argsort(np.where(region[nearest], under_surface, np.inf))
        labels[box][
            tuple(np.argwhere(mask)[order[: round(volume / knee.labels.grid.voxel_volume)]].T)
        ] = 0
    later = MeasurableKnee(knee.labels.with_array(labels), dict(knee.volumes), knee.bones)
    after, later_maps = measured(later)
    together = measure_together([Visit(knee, maps), Visit(later, later_maps)], silent)
    paired = [visit.knee.values(visit.maps) for visit in together.visits]
    others, errors = [name for name in SCORED if name not in THINNED], []
    for first, second in ((before, after), paired):
        errors.append(changes(second, first, list(THINNED)) + THINNING)
        errors.append(np.abs(changes(second, first, others)).max())
    return errors


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
def main(data: Path) -> None:
    """Print the table, of the 23 people to test on."""
    rng, errors = np.random.default_rng(0), []
    for file in label_maps(data, "test"):
        labels = read_upright(file)
        knee = MeasurableKnee.of(labels, silent)
        plain, other = (
            measured(knee)[0],
            measured(MeasurableKnee.of(turned(labels, rng), silent))[0],
        )
        turning = [
            np.abs(changes(other, plain, names)).max()
            for names in (list(PLATE_REGION.values()), list(SCORED))
        ]
        holes = [np.subtract(holes_found(knee, margin, rng), 1) for margin in (False, True)]
        errors.append([*turning, *holes, *thinning_errors(knee)])
    rows = []
    for (name, bound), of_knees in zip(BOUNDS.items(), zip(*errors, strict=True), strict=True):
        found = np.hstack(of_knees)
        within = f"{np.sum(np.abs(found) <= bound)} of {len(found)}"
        rows.append([name, bound, within, *np.percentile(found, [50, 0, 100])])
    print_table("Errors", ["Check", "Aim", "Within it", "Median", "Least", "Largest"], rows)


if __name__ == "__main__":
    main()
