"""How often a doubtful place lies at an error of the outline, against a place taken by chance.

A vertex's error is the volume by which the cartilage differs from the reference around it, over the
bone's area there. A hit is a place within the tenth of the knee that has the largest errors. Errors
are also planted in the results, to see whether they are listed.
"""

import runpy
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import SimpleITK as sitk
from measuring import FOLDER, print_table
from scipy import ndimage
from scipy.spatial import KDTree

import kneecart
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.structures import FC, LTC, MTC, PC, STRUCTURES
from kneecart.shape.pose import transform_points

KNEES = 6
BLUR, RADIUS = 2.0, 4.0  # mm; of the errors, and of a planted one
KINDS = {FC: (FC,), MTC: (MTC, LTC), LTC: (MTC, LTC), PC: (PC,)}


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
) -> list[object]:
    """The number of places, their hits, their mean error, and the whole knee's."""
    points, errors = vertex_errors(measured, found, truth, slices)
    places = np.reshape([place.point for place in measured.places], (-1, 3))
    places = places[np.isin(found.grid.indices(places)[:, 0].round(), slices)]
    there = errors[KDTree(points).query(places)[1]]
    mean = f"{there.mean():.2f}" if len(there) else "-"
    return [len(there), int(np.sum(there > np.quantile(errors, 0.9))), mean, f"{errors.mean():.2f}"]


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
    scan: kneecart.Scan, truth: Array | None, slices: range | None, seed: int
) -> list[object]:
    """One row. `truth` holds the reference labels of the `slices`, by default of all."""
    result = kneecart.segment(scan)
    found, measured = result.labels, kneecart.measure(result, image=scan)
    row: list[object] = ["-"] * 4
    if truth is not None:
        slices, whole = slices or range(len(found.array)), found.array.copy()
        whole[slices] = truth
        row = score_places(measured, found, whole, slices)
    labels, centres = plant_errors(measured, found, seed)
    places = kneecart.measure(replace(result, labels=labels, doubts={}), image=scan).places
    for centre in centres:
        near = (
            n for n, p in enumerate(places, 1) if np.linalg.norm(p.point - centre) < 1.5 * RADIUS
        )
        row.append(next(near, "missed"))
    return row


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("cohort", type=FOLDER)
def main(shared: Path, cohort: Path) -> None:
    """Print the table."""
    rows: list[list[object]] = []
    for seed, path in enumerate(sorted(cohort.glob("test/images/*"))[:KNEES]):
        truth = sitk.GetArrayFromImage(sitk.ReadImage(cohort / "test" / "labels" / path.name))
        rows.append([path.stem, *score_scan(kneecart.read_scan(path), truth, None, seed)])
    sys.path.insert(0, str(shared / "bench"))
    real = runpy.run_path(str(shared / "bench" / "real.py"))
    with tempfile.TemporaryDirectory() as folder:
        dess = real["Bench"](None, folder).dess
    slab = sitk.ReadImage(shared / "data" / "real" / "oai_slab.nii.gz")
    scan, middle = real["set_into_knee"](slab, dess, real["SLAB_TO_DESS"])
    truth = sitk.GetArrayFromImage(sitk.ReadImage(shared / "data/real/oai_slab_labels.nii.gz"))
    inner = range(middle.start + 2, middle.stop - 2)
    rows.append(["real slab", *score_scan(kneecart.read_scan(scan), truth[2:-2], inner, 6)])
    rows.append(["real DESS", *score_scan(kneecart.read_scan(dess), None, None, 7)])
    header = ["Scan", "Places", "Hits", "Error there, mm", "Anywhere, mm"]
    print_table("Doubtful places", [*header, "Rank of bare patch", "Of dent", "Of bump"], rows)


if __name__ == "__main__":
    main()
