"""The built-in `logismos`, `bci` or `atlas`, as it is and with one departure from its paper undone.

Each variant is scored by Dice on the real OAI slab, and on the first six simulated test knees.
The models are not trained again for a variant.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import SimpleITK as sitk
from measuring import FOLDER, print_table
from real_scans import real_slab

from kneecart.anatomy.population import bone_models
from kneecart.image.masks import dice
from kneecart.image.orientation import upright
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.io.label_files import read_labels
from kneecart.io.model_file import Model
from kneecart.io.scan_files import read_scan
from kneecart.labels.structures import BONES_AND_PLATES, FC, FEMUR, LTC, MTC, PC, TIBIA
from kneecart.methods.atlas import method as atlas
from kneecart.methods.atlas.settings import AtlasSettings
from kneecart.methods.base import Knee
from kneecart.methods.bci import active_shape, interface, tissues
from kneecart.methods.bci import method as bci
from kneecart.methods.bonefirst.cartilage_signal import estimate_cartilage_signal
from kneecart.methods.bonefirst.rasterising import rasterise_surfaces
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.bonefirst.settings import BciSettings, LogismosSettings
from kneecart.methods.logismos import joint
from kneecart.methods.logismos import method as logismos
from kneecart.progress import silent
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.shape.mesh import Mesh, dot
from kneecart.workflows.models import load_model
from kneecart.workflows.segment.placing import place_knee

GROUPS = {"femur": [FEMUR], "tibia": [TIBIA], "FC": [FC], "TC": [MTC, LTC], "PC": [PC]}
UNLABELLED, KNEES = 255, 6
Variants = Iterator[tuple[str, Array]]  # each one's name and labels
Change = AbstractContextManager[Any]


def logismos_variants(knee: Knee, model: Model) -> Variants:
    """All but the last share one set of columns."""

    def solved(columns: dict[int, Any]) -> Array:
        graph = joint.JointGraph.of(columns, LogismosSettings())
        surfaces = graph.surfaces(graph.solve())
        return rasterise_surfaces(surfaces, BONES_AND_PLATES, knee.image.grid, keep=False).labels

    columns = logismos.find_columns(knee, model, silent)
    yield "As it is", solved(columns)
    for name, value in (("PULL", 0), ("REGION_WEIGHT", 1), ("SMOOTHING", 0), ("OUTER_STEPS", 1)):
        with patch.object(joint, name, value):
            yield f"{name} = {value}", solved(columns)
    yield "One level", solved(logismos.find_columns(knee, with_one_level(model), silent))


def bci_variants(knee: Knee, model: Model) -> Variants:
    """The default search, and then the paper's, as it is and changed in one step."""
    bones, scales = bone_models(model.submodel("population")), ScaleSpace.of(knee.image)

    def searched(meshes: dict[int, Mesh], model: Model, search: Any) -> Array:
        image = knee.image if search == "paper" else scales.fine
        surfaces = bci.add_cartilage(meshes, bones, image, model, BciSettings(search))
        return rasterise_surfaces(surfaces, BONES_AND_PLATES, knee.image.grid, keep=False).labels

    meshes = bci.segment_bones(knee, model, bones, scales, silent)
    yield "As it is", searched(meshes, model, "learned")
    yield "One level", searched(meshes, with_one_level(model), "learned")
    with patch.object(active_shape, "RELAXATIONS", ()):
        stiff = bci.segment_bones(knee, model, bones, scales, silent)
    yield "Bones held to the shape model", searched(stiff, model, "learned")

    level = estimate_cartilage_signal(knee.image, meshes, bones, "constant")[FEMUR][0]
    found = interface.extract_interfaces(meshes, bones, scales.fine, "constant")
    changes: dict[str, Change] = {
        "The paper's search": nullcontext(),
        "... with tissues from voxels": tissues_from_voxels(knee.image, found, level),
    }
    for name, change in changes.items():
        with change:
            yield name, searched(meshes, model, "paper")


def atlas_variants(knee: Knee, model: Model) -> Variants:
    """Only the default: each run is a whole registration."""
    yield "As it is", atlas.segment(knee, model, AtlasSettings(), silent).labels


def with_one_level(model: Model) -> Model:
    """The model, with the same level of the cartilage's signal all over the knee."""
    return replace(model, values={**model.values, "trend": "constant"})


def tissues_from_voxels(image: Volume, found: dict[int, Any], level: float) -> Change:
    """Fit the mixture to the voxels up to 6.5 mm over the interfaces, of which 1 in 27 suffices."""
    values = []
    for own in found.values():
        crop = image.crop(image.grid.box_around(own.mesh.vertices[own.vertices], 6.5))
        voxels = 3 * np.argwhere(np.ones(crop.array[::3, ::3, ::3].shape, bool))
        points = crop.grid.points(voxels)
        away, nearest = own.mesh.tree.query(points, distance_upper_bound=6.5)
        over = np.flatnonzero(np.isfinite(away) & np.isin(nearest, own.vertices))
        up = dot(points[over] - own.mesh.vertices[nearest[over]], own.mesh.normals[nearest[over]])
        values.append(crop.array[tuple(voxels[over[up > 0]].T)] / level)
    refine, signal = tissues.refine_cartilage_signal, np.concatenate(values)
    return patch.object(interface, "refine_cartilage_signal", lambda _, *a: refine(signal, *a))


def labelled_slab(shared: Path) -> tuple[sitk.Image, Array]:
    """The slab amid another knee, and labels on that whole grid."""
    scan, scored, labels = real_slab(shared)
    truth = np.full(scan.GetSize()[::-1], UNLABELLED, np.uint8)
    truth[scored] = labels
    return scan, truth


def score(source: Path | sitk.Image, truth: Array, model: Model) -> dict[str, list[float]]:
    """Each variant's Dice in the `GROUPS`. `truth` lies on the scan's grid."""
    scan = read_scan(source)
    signal = scan.volume.with_array(preprocess_signal(scan.volume)[0])
    placed = place_knee(scan, signal, model, None, None)
    truth = upright(signal.with_array(truth), placed.side, placed.rotation).array
    labelled, masks = truth != UNLABELLED, [mask_of(truth, *group) for group in GROUPS.values()]
    variants = {"logismos": logismos_variants, "bci": bci_variants, "atlas": atlas_variants}
    return {
        name: [
            dice(mask_of(labels, *group) & labelled, mask)
            for group, mask in zip(GROUPS.values(), masks, strict=True)
        ]
        for name, labels in variants[model.method](placed.knee, model)
    }


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.argument("cohort", type=FOLDER)
@click.argument("method", type=click.Choice(["logismos", "bci", "atlas"]))
def main(shared: Path, cohort: Path, method: str) -> None:
    """Print the tables."""
    model = load_model(method, None)
    rows = ([name, *own[:-1]] for name, own in score(*labelled_slab(shared), model).items())
    print_table("The real slab", ["Variant", *list(GROUPS)[:-1]], rows)
    knees = [
        score(scan, read_labels(cohort / "test" / "labels" / scan.name).volume.array, model)
        for scan in sorted(cohort.glob("test/images/*"))[:KNEES]
    ]
    rows = ([name, *np.mean([knee[name] for knee in knees], axis=0)] for name in knees[0])
    print_table("Simulated knees, mean", ["Variant", *GROUPS], rows)


if __name__ == "__main__":
    main()
