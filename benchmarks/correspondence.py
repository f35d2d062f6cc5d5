"""Correspondences and shape models of the plates of the ten real training label maps."""

import time
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from measuring import FOLDER, label_maps, print_table, read_upright

from kneecart.image.volume import Array
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.aam.atlases import Atlas, make_plate_atlases
from kneecart.methods.aam.registration import register
from kneecart.shape.correspondence import correspond
from kneecart.shape.quality import evaluate_shape_model
from kneecart.shape.surfaces import extract_surface

WARP_HEIGHT, WARP_WIDTH = 3.0, 18.0  # mm


def recovery_error(atlas: Atlas, seed: int) -> float:
    """How far correspondence misses a known warp: the mean over the vertices, in mm.

    The plate is warped by one random plane wave along each axis, and matched with itself unwarped.
    """
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 1 / WARP_WIDTH, (3, 3)), rng.uniform(0, 6, 3)

    def warp(points: Array) -> Array:
        return points + WARP_HEIGHT * np.sin(points @ waves + phases)

    reference, target = extract_surface(atlas.binary, 1.4, 0.35), atlas.surface()
    found = correspond(reference, target.with_vertices(warp(target.vertices)))
    return float(np.linalg.norm(found.mesh.vertices - warp(reference.vertices), axis=1).mean())


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
def main(data: Path) -> None:
    """Print the table."""
    labelled = ((file.name, read_upright(file)) for file in label_maps(data, "train"))
    knees = {name: make_plate_atlases(labels, labels) for name, labels in labelled}
    rows = []
    for plate in PLATES:
        atlases = {name: plates[plate] for name, plates in knees.items()}
        with patch.object(time, "perf_counter", time.process_time):
            found = register(atlases, plate)
        table = np.array([row[1:] for row in found.rows() if row[0] != found.reference], float)
        errors = [recovery_error(atlases[name], n) for n, name in enumerate(found.matches)]
        quality = evaluate_shape_model(
            [match.correspondence.mesh.vertices for match in found.matches.values()]
        )[4]
        rows.append([
            STRUCTURES[plate].key, len(found.matches), *table[:, :2].mean(0), table[:, 3].min(),
            table[:, 4].max(), np.mean(errors), quality.compactness, quality.generalisation,
            quality.specificity,
        ])  # fmt: skip
    header = "Plate,Atlases,Surface mm,Landmarks mm,Least Jacobian,Most CPU s,Known warp mm"
    print_table(
        "With five modes",
        [*header.split(","), "Compactness", "Generalisation", "Specificity"],
        rows,
    )


if __name__ == "__main__":
    main()
