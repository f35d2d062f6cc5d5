"""Train the box finders and the classifiers of `logismos` (paper, sections III-A, B and E)."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kneecart.anatomy.labelled_bones import LabelledBone
from kneecart.anatomy.population import BoneModel
from kneecart.anatomy.template import joint_end
from kneecart.image.intensity import signal_level
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.io.model_file import Model
from kneecart.labels.structures import FEMUR, PLATES_OF, STRUCTURES
from kneecart.learning.boosting import AdaBoost
from kneecart.learning.forest import RandomForest
from kneecart.learning.libraries import import_scikit_learn
from kneecart.methods.base import TrainingCase
from kneecart.methods.bonefirst.cartilage_signal import LEARNED_TREND, estimate_cartilage_signal
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.bonefirst.settings import BoneFirstTraining
from kneecart.methods.bonefirst.training_bones import TrainingBones
from kneecart.methods.logismos import columns, presegmentation
from kneecart.methods.logismos.boxes import BoxFinder, IntegralImage
from kneecart.methods.logismos.features import extend_offsets, surface_features
from kneecart.methods.logismos.thickening import thicken_patch
from kneecart.progress import Progress, subprogress
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.profiles import points_along, sample_profiles

TREES = 16
SAMPLES = 240_000  # for one forest, over all scans
LEVEL_ERROR = 0.2  # SD of its logarithm; real cartilage is less even than simulated
NODES_PER_COLUMN = 6  # of the layer that are sampled, where a bone has columns enough
THICK_PATCHES, THICK_SHARE = 2, 0.06  # for each bone of a scan, and each one's share of samples
LabelledSamples = tuple[Array, Array]
"""Features `(nodes, features)`, and whether each node is of the class."""


def train(
    cases: Sequence[TrainingCase], settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """Train on scans whose labels have bones."""
    import_scikit_learn("ensemble")
    training = TrainingBones.of(cases, subprogress(progress, 0, 0.25))
    return learn(training, settings, seed, subprogress(progress, 0.25, 1))


def learn(
    training: TrainingBones, settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """Train on scans whose bones are already in correspondence.

    Nodes are sampled from every scan for each bone's four `Classifiers`. The box finders are
    trained only if the model is to start as the paper does.
    """
    rng, count = np.random.default_rng(seed), SAMPLES // len(training.cases)
    samples: dict[tuple[int, str], list[LabelledSamples]] = defaultdict(list)
    integrals = []
    for number, (case, knee) in enumerate(zip(training.cases, training.knees, strict=True)):
        progress(0.4 * number / len(training.knees), f"Sampling {case.name}")
        image, labels = case.load()
        scales = ScaleSpace.of(image)
        integrals.append(IntegralImage.of(scales.coarse))
        meshes = {bone: labelled.mesh for bone, labelled in knee.items()}
        levels = estimate_cartilage_signal(scales.fine, meshes, training.bones, LEARNED_TREND)
        for bone, model in training.bones.items():
            samples[bone, "rough"].append(
                _sample_rough_nodes(knee[bone], model, scales, count, rng)
            )
            cartilage = labels.with_array(mask_of(labels.array, *PLATES_OF[bone]).view(np.uint8))
            on_bone, in_layer = _sample_fine_nodes(
                knee[bone], model, image, scales, levels[bone], cartilage, count, rng
            )
            samples[bone, "surface"].append(on_bone)
            samples[bone, "layer"] += in_layer

    result = training.new_model("logismos", settings)
    for number, bone in enumerate(training.bones):
        key = STRUCTURES[bone].key
        progress(0.4 + 0.6 * number / len(training.bones), f"Training the classifiers of the {key}")
        rough, surface, layer = (
            [np.concatenate(arrays) for arrays in zip(*samples.pop((bone, name)), strict=True)]
            for name in ("rough", "surface", "layer")
        )
        few = rng.permutation(len(layer[1]))[:20_000]
        classifiers = columns.Classifiers(
            RandomForest.train(rough[0], rough[1], TREES * 3 // 4, seed),
            RandomForest.train(surface[0], surface[1], TREES, seed),
            AdaBoost.train(layer[0][few], layer[1][few], 60),
            RandomForest.train(layer[0], layer[1], TREES * 3 // 2, seed),
        )
        result.arrays.update(classifiers.as_arrays(key))
        if settings.start == "paper":
            boxes = _training_boxes(training, bone)
            result.arrays.update(BoxFinder.train(integrals, boxes, rng).as_arrays(f"{key}_box"))
            mean_box = joint_end_box(training.bones[bone].shape.mean, training.bones[bone], bone)
            result.arrays[f"{key}_scale"] = np.mean(
                np.ptp(boxes, axis=1) / np.ptp(mean_box, axis=0)
            )
            result.arrays[f"{key}_place"] = (boxes - _training_boxes(training, FEMUR)).mean((0, 1))
    return result


def joint_end_box(mesh: Mesh, model: BoneModel, bone: int) -> Array:
    """Give the lowest and highest corner, `(2, 3)` in mm, around a bone's end at the joint."""
    end = mesh.vertices[joint_end(model.shape.mean, bone)]
    return np.array([end.min(0), end.max(0)])


def _training_boxes(training: TrainingBones, bone: int) -> Array:
    return np.array(
        [joint_end_box(knee[bone].mesh, training.bones[bone], bone) for knee in training.knees]
    )


def _draw_balanced(
    features: Array, hit: Array, weights: Array, count: int, rng: np.random.Generator
) -> LabelledSamples:
    """Keep all hits, and draw misses by their weights, to about `count` samples in all."""
    chances = np.where(hit, 1, weights / weights[~hit].sum() * (count - hit.sum()))
    kept = rng.random(hit.shape) < chances
    return features[kept], hit[kept]


def _sample_rough_nodes(
    labelled: LabelledBone,
    model: BoneModel,
    scales: ScaleSpace,
    count: int,
    rng: np.random.Generator,
) -> LabelledSamples:
    """Sample nodes on lines through the true surface, as askew and misplaced as at a start."""
    vertices = rng.choice(np.flatnonzero(labelled.seen), count // 5)
    directions = normalise(labelled.mesh.normals[vertices] + rng.normal(0, 0.2, (len(vertices), 3)))
    nodes = presegmentation.STEP * np.arange(-18, 19)
    shifts = rng.uniform(-0.3, 0.3, (len(vertices), 1))
    lines = points_along(
        labelled.mesh.vertices[vertices] + shifts * directions, directions, extend_offsets(nodes)
    )
    mean = model.shape.mean
    taken_for = mean.tree.query(mean.vertices[vertices] + rng.normal(0, 2.5, (len(vertices), 3)))[1]
    level = np.exp(rng.normal(0, 0.1, len(vertices)))
    features = surface_features(scales, lines, presegmentation.STEP, level, model, taken_for)
    away = np.broadcast_to(np.abs(nodes), features.shape[:2])
    return _draw_balanced(features, away == 0, (away > 0.7).astype(float), count, rng)


def _sample_fine_nodes(
    labelled: LabelledBone, model: BoneModel, image: Volume, scales: ScaleSpace, level: Array,
    cartilage: Volume, count: int, rng: np.random.Generator,
) -> tuple[LabelledSamples, list[LabelledSamples]]:  # fmt: skip
    """Sample nodes about the bone's surface, and nodes in the layer over it, thickened or not.

    A smoothed copy of the true surface stands in for the pre-segmentation, and noise on the
    cartilage's signal and the bone's offsets for the errors of their estimates.
    """
    smooth = labelled.mesh.with_vertices(labelled.mesh.smoothed(labelled.mesh.vertices, 3))
    lines = columns.trace_columns(smooth)
    offsets = ((labelled.mesh.vertices - smooth.vertices) * smooth.normals).sum(1)
    level = level * np.exp(rng.normal(0, LEVEL_ERROR, len(level)))
    likely = labelled.seen * (1 + 3 * model.cover)
    vertices = rng.choice(len(likely), count // 4, p=likely / likely.sum())
    features = columns.bone_features(scales, lines, level, model, vertices)
    away = np.abs(columns.NODES[: columns.BONE_NODES] - offsets[vertices, None])
    surface = _draw_balanced(features, away <= columns.STEP / 2, 1 / (0.5 + away), count, rng)
    offsets += rng.normal(0, 0.15, len(offsets))

    def sample_layer(scan: ScaleSpace, mask: Volume, among: Array, most: int) -> LabelledSamples:
        chosen = rng.permutation(among)[: most // NODES_PER_COLUMN]
        values = columns.layer_features(scan, lines, level, model, chosen, offsets)
        inside = sample_profiles(mask, lines[chosen, columns.EXTRA : -columns.EXTRA]) > 0.5
        near = np.flatnonzero(columns.NODES - offsets[chosen, None] > -columns.DEEPEST)
        kept = rng.permutation(near)[:most]
        return values.reshape(inside.size, -1)[kept], inside.ravel()[kept]

    vertices = columns.find_candidate_vertices(model)
    vertices = vertices if len(vertices) else np.flatnonzero(labelled.seen)[::20]
    layer = [sample_layer(scales, cartilage, vertices, count)]
    for _ in range(THICK_PATCHES):
        if patch := thicken_patch(labelled, image, cartilage, rng):
            thick = ScaleSpace.of(patch.image, signal_level(image))
            most = max(round(THICK_SHARE * count), NODES_PER_COLUMN)
            layer.append(sample_layer(thick, patch.cartilage, patch.vertices, most))
    return surface, layer
