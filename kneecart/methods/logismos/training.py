"""Train the box finders and the classifiers of `logismos`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kneecart.anatomy.labelled_bones import LabelledBone
from kneecart.anatomy.population import BoneModel, as_model
from kneecart.anatomy.template import joint_end
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.io.model_file import Model
from kneecart.labels.structures import FEMUR, PLATES_OF, STRUCTURES
from kneecart.learning.boosting import Boosted
from kneecart.learning.forest import Forest
from kneecart.learning.libraries import scikit_learn
from kneecart.methods.base import TrainingCase
from kneecart.methods.bonefirst.scales import Scales, cartilage_levels
from kneecart.methods.bonefirst.settings import BoneFirstTraining
from kneecart.methods.bonefirst.training_bones import TrainingBones
from kneecart.methods.logismos import columns, presegmentation
from kneecart.methods.logismos.boxes import BoxFinder, Integral
from kneecart.methods.logismos.features import sampled_offsets, surface_features
from kneecart.progress import Progress, subprogress
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.profiles import along, profiles

TREES = 16
SAMPLES = 240_000  # for one forest, over all scans
Drawn = tuple[Array, Array]


def train(
    examples: Sequence[TrainingCase], settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """From scans whose labels have bones."""
    scikit_learn("ensemble")
    return learn(
        TrainingBones.of(examples, subprogress(progress, 0, 0.25)),
        settings,
        seed,
        subprogress(progress, 0.25, 1),
    )


def learn(
    study: TrainingBones, settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """From scans whose bones are in correspondence."""
    rng, count = np.random.default_rng(seed), SAMPLES // len(study.examples)
    drawn: dict[tuple[int, str], list[Drawn]] = defaultdict(list)
    integrals = []
    for number, (example, knee) in enumerate(zip(study.examples, study.knees, strict=True)):
        progress(0.4 * number / len(study.knees), f"Sampling {example.name}")
        image, labels = example.load()
        scales = Scales.of(image)
        integrals.append(Integral.of(scales.coarse))
        meshes = {bone: own.mesh for bone, own in knee.items()}
        levels = cartilage_levels(
            scales.fine, meshes, {b: own.cover for b, own in study.bones.items()}
        )
        for bone, model in study.bones.items():
            drawn[bone, "rough"].append(_rough(knee[bone], model, scales, count, rng))
            cartilage = labels.with_array(mask_of(labels.array, *PLATES_OF[bone]).view(np.uint8))
            on_bone, in_layer = _fine(
                knee[bone], model, scales, levels[bone], cartilage, count, rng
            )
            drawn[bone, "surface"].append(on_bone)
            drawn[bone, "layer"].append(in_layer)

    result = Model("logismos", parts={"population": as_model(study.bones)})
    result.values["starts_from_outline"] = settings.start == "network"
    for number, bone in enumerate(study.bones):
        key = STRUCTURES[bone].key
        progress(0.4 + 0.6 * number / len(study.bones), f"Training the classifiers of the {key}")
        rough, surface, layer = (
            [np.concatenate(own) for own in zip(*drawn.pop((bone, name)), strict=True)]
            for name in ("rough", "surface", "layer")
        )
        few = rng.permutation(len(layer[1]))[:20_000]
        learned = columns.Classifiers(
            Forest.fitted(rough[0], rough[1], TREES * 3 // 4, seed),
            Forest.fitted(surface[0], surface[1], TREES, seed),
            Boosted.fitted(layer[0][few], layer[1][few], 60),
            Forest.fitted(layer[0], layer[1], TREES * 3 // 2, seed),
        )
        result.arrays.update(learned.as_arrays(key))
        if settings.start == "paper":
            boxes = _boxes(study, bone)
            result.arrays.update(BoxFinder.fitted(integrals, boxes, rng).as_arrays(f"{key}_box"))
            own = box_of(study.bones[bone].shape.mean, study.bones[bone], bone)
            result.arrays[f"{key}_scale"] = np.mean(np.ptp(boxes, axis=1) / np.ptp(own, axis=0))
            result.arrays[f"{key}_place"] = (boxes - _boxes(study, FEMUR)).mean((0, 1))
    return result


def box_of(mesh: Mesh, model: BoneModel, bone: int) -> Array:
    """The corners around a bone's end at the joint."""
    end = mesh.vertices[joint_end(model.shape.mean, bone)]
    return np.array([end.min(0), end.max(0)])


def _boxes(study: TrainingBones, bone: int) -> Array:
    return np.array([box_of(knee[bone].mesh, study.bones[bone], bone) for knee in study.knees])


def _balanced(
    features: Array, hit: Array, weights: Array, count: int, rng: np.random.Generator
) -> Drawn:
    """All hits, and misses by their weights, about `count` in all."""
    chances = np.where(hit, 1, weights / weights[~hit].sum() * (count - hit.sum()))
    kept = rng.random(hit.shape) < chances
    return features[kept], hit[kept]


def _rough(
    own: LabelledBone, model: BoneModel, scales: Scales, count: int, rng: np.random.Generator
) -> Drawn:
    """Lines through the true surface, as askew and out of place as a start leaves them."""
    vertices = rng.choice(np.flatnonzero(own.seen), count // 5)
    directions = normalise(own.mesh.normals[vertices] + rng.normal(0, 0.2, (len(vertices), 3)))
    nodes = presegmentation.STEP * np.arange(-18, 19)
    shifts = rng.uniform(-0.3, 0.3, (len(vertices), 1))
    lines = along(
        own.mesh.vertices[vertices] + shifts * directions, directions, sampled_offsets(nodes)
    )
    mean = model.shape.mean
    taken_for = mean.tree.query(mean.vertices[vertices] + rng.normal(0, 2.5, (len(vertices), 3)))[1]
    level = np.exp(rng.normal(0, 0.1, len(vertices)))
    features = surface_features(scales, lines, presegmentation.STEP, level, model, taken_for)
    away = np.broadcast_to(np.abs(nodes), features.shape[:2])
    return _balanced(features, away == 0, (away > 0.7).astype(float), count, rng)


def _fine(
    own: LabelledBone,
    model: BoneModel,
    scales: Scales,
    level: Array,
    cartilage: Volume,
    count: int,
    rng: np.random.Generator,
) -> tuple[Drawn, Drawn]:
    """Nodes about the bone's surface, and in the layer over it."""
    smooth = own.mesh.with_vertices(own.mesh.smoothed(own.mesh.vertices, 3))
    lines = columns.lines_of(smooth)
    offsets = ((own.mesh.vertices - smooth.vertices) * smooth.normals).sum(1)
    level = level * np.exp(rng.normal(0, 0.04, len(level)))
    likely = own.seen * (1 + 3 * model.cover)
    vertices = rng.choice(len(likely), count // 4, p=likely / likely.sum())
    features = columns.bone_features(scales, lines, level, model, vertices)
    away = np.abs(columns.NODES[: columns.BONE_NODES] - offsets[vertices, None])
    surface = _balanced(features, away <= columns.STEP / 2, 1 / (0.5 + away), count, rng)

    vertices = columns.candidate_vertices(model)
    vertices = vertices if len(vertices) else np.flatnonzero(own.seen)[::20]
    offsets += rng.normal(0, 0.15, len(offsets))
    features = columns.layer_features(scales, lines, level, model, vertices, offsets)
    inside = profiles(cartilage, lines[vertices, columns.EXTRA : -columns.EXTRA]) > 0.5
    heights = columns.NODES - offsets[vertices, None]
    near = np.flatnonzero((heights > -0.6) & (heights < model.thickness[vertices, None] + 4.5))
    kept = rng.permutation(near)[:count]
    return surface, (features.reshape(inside.size, -1)[kept], inside.ravel()[kept])
