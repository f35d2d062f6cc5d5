"""How often a doubtful place lies at an error of the outline, against a place taken by chance.

A vertex's error is the volume by which the cartilage differs from the reference around it, over the
bone's area there. A hit is a place within the tenth of the knee that has the largest errors. Errors
are also planted in the results, to see whether they are listed.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import SimpleITK as sitk
from measuring import FOLDER, print_table
from real_scans import real_dess, real_slab
from scipy import ndimage
from scipy.spatial import KDTree

import kneecart
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.structures import FC, LTC, MTC, PC, STRUCTURES
from kneecart.shape.pose import transform_points

KNEES = 6
BLUR, RADIUS = 2.0, 4.0  # mm; of the errors, and of a planted one
KINDS = {FC: (FC,), MTC: (MTC, LTC), LTC: (MTC, LTC), PC: (PC,)}


class Hits(NamedTuple):
    """One knee's error in mm at each of its places, how many are hits, and all its errors."""

    errors: Array
    found: int
    anywhere: Array


def vertex_errors(
    measured: kneecart.Measurement, found: Volume, truth: Array, slices: range
) -> tuple[Array, Array]:
    """The positions and errors in mm of the plates' vertices within some of the scan's slices."""
    points, errors = [], []
    for plate, plate_map in measured.maps.items():
        mesh = plate_map.subchondral.mesh.moved(measured.to_patient)
        wrong = mask_of(found.array, *KINDS[plate]) != mask_of(truth, *KINDS[plate])
        nearest = mesh.tree.query(found.with_array(wrong).points_of(1))[1]
        volumes = np.bincount(nearest, minlength=len(mesh.vertices)) * found.grid.voxel_volume
        seen = np.isin(found.grid.indices(mesh.vertices)[:, 0].round(), slices)
        sums = mesh.smoothed(
            np.column_stack([volumes, mesh.areas]) * seen[:, None], mesh.rounds_for(BLUR)
        )
        used = seen & ((plate_map.subchondral.extent >= 0.5) | plate_map.cartilage.covered)
        points.append(transform_points(measured.to_patient, plate_map.middles[used]))
        errors.append(sums[used, 0] / sums[used, 1])
    return np.vstack(points), np.concatenate(errors)


def score_places(
    measured: kneecart.Measurement, found: Volume, truth: Array, slices: range
) -> Hits:
    """Hold the places within some of the scan's slices against the errors there."""
    points, errors = vertex_errors(measured, found, truth, slices)
    places = np.reshape([place.point for place in measured.places], (-1, 3))
    places = places[np.isin(found.grid.indices(places)[:, 0].round(), slices)]
    there = errors[KDTree(points).query(places)[1]]
    return Hits(there, int(np.sum(there > np.quantile(errors, 0.9))), errors)


def plant_errors(measured: kneecart.Measurement, found: Volume, seed: int) -> tuple[Volume, Array]:
    """A bare patch, a dent and a bump of 1.5 mm, each 8 mm across, at random in three plates."""
    labels, rng, centres = found.with_array(found.array.copy()), np.random.default_rng(seed), []
    for kind, plate in zip(
        ("bare", "dent", "bump"), rng.permutation(list(measured.maps)), strict=False
    ):
        plate_map = measured.maps[plate]
        vertex = rng.choice(np.flatnonzero(plate_map.cartilage.thickness > 2))
        centre = transform_points(measured.to_patient, plate_map.middles[vertex])
        part = labels.crop(labels.grid.box_around(centre[None], 3 * RADIUS))
        at = part.grid.points(np.moveaxis(np.indices(part.grid.shape), 0, -1)) - centre
        normal = measured.to_patient[:3, :3] @ plate_map.subchondral.mesh.normals[vertex]
        disc = np.linalg.norm(np.cross(at, normal), axis=-1) < RADIUS
        disc &= np.abs(at @ normal) < 1.5 * RADIUS
        bone = part.array == STRUCTURES[plate].bone
        outside = ~bone & (part.array != plate)
        if kind == "bump":
            near = ndimage.distance_transform_edt(part.array != plate, part.grid.spacing) <= 1.5
            part.array[disc & near & outside] = plate
        else:
            shallow = ndimage.distance_transform_edt(~outside, part.grid.spacing) <= 1.5
            part.array[disc & (part.array == plate) & (shallow | (kind == "bare"))] = 0
        centres.append(centre)
    return labels, np.array(centres)


def score_scan(
    scan: kneecart.Scan, truth: Array | None, slices: slice, seed: int
) -> tuple[Hits | None, list[bool]]:
    """The hits, if `truth` labels the `slices`; and which planted errors are listed."""
    result = kneecart.segment(scan)
    found, measured, hits = result.labels, kneecart.measure(result, image=scan), None
    if truth is not None:
        whole = found.array.copy()
        whole[slices] = truth
        hits = score_places(measured, found, whole, range(len(whole))[slices])
    labels, centres = plant_errors(measured, found, seed)
    places = kneecart.measure(replace(result, labels=labels, doubts={}), image=scan).places
    return hits, [
        any(np.linalg.norm(place.point - centre) < 1.5 * RADIUS for place in places)
        for centre in centres
    ]


def pooled(scores: list[tuple[Hits | None, list[bool]]]) -> list[str]:
    """The cells of one row, for several scans together."""
    planted = np.sum([listed for _, listed in scores], 0)
    listed = f"{', '.join(map(str, planted))} of {len(scores)}"
    if not (known := [hits for hits, _ in scores if hits]):
        return ["-", "-", "-", "-", listed]
    errors = np.concatenate([hits.errors for hits in known])
    return [
        f"{sum(hits.found for hits in known)} of {len(errors)}",
        f"{errors.mean():.2f}" if len(errors) else "-",
        f"{np.mean([hits.anywhere.mean() for hits in known]):.2f}",
        f"{max(hits.anywhere.max() for hits in known):.2f}",
        listed,
    ]


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("cohort", type=FOLDER)
def main(shared: Path, cohort: Path) -> None:
    """Print the table."""
    simulated, everywhere = [], slice(None)
    for seed, path in enumerate(sorted(cohort.glob("test/images/*"))[:KNEES]):
        truth = sitk.GetArrayFromImage(sitk.ReadImage(cohort / "test" / "labels" / path.name))
        simulated.append(score_scan(kneecart.read_scan(path), truth, everywhere, seed))
    slab, scored, truth = real_slab(shared)
    scores = {
        "Simulated knees": simulated,
        "Real slab": [score_scan(kneecart.read_scan(slab), truth, scored, KNEES)],
        "Real DESS": [
            score_scan(kneecart.read_scan(real_dess(shared)), None, everywhere, KNEES + 1)
        ],
    }
    header = ["Scans", "Hits", "Error there, mm", "Anywhere", "Largest", "Bare, dent, bump"]
    print_table("Doubtful places", header, ([name, *pooled(own)] for name, own in scores.items()))


if __name__ == "__main__":
    main()
