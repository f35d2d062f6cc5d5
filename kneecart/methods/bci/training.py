"""Train the profile models and the affine start of `bci`."""

from collections.abc import Sequence

import numpy as np

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.anatomy.population import BoneModel, as_model
from kneecart.anatomy.template import joint_end
from kneecart.image.volume import Array
from kneecart.io.model_file import Model
from kneecart.labels.structures import FEMUR, STRUCTURES
from kneecart.localise.template import pattern
from kneecart.methods.base import TrainingCase
from kneecart.methods.bci.active_shape import STEPS, ProfileModel, profile_arrays, windows
from kneecart.methods.bci.interface import Interface, interfaces_of
from kneecart.methods.bci.thickness import learn_weights
from kneecart.methods.bonefirst.scales import Scales
from kneecart.methods.bonefirst.settings import BoneFirstTraining
from kneecart.methods.bonefirst.training_bones import TrainingBones
from kneecart.progress import Progress, subprogress
from kneecart.shape.alignment import similarity
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import transform_points


def train(
    examples: Sequence[TrainingCase], settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """From scans whose labels have bones."""
    return learn(
        TrainingBones.of(examples, subprogress(progress, 0, 0.7)),
        settings,
        seed,
        subprogress(progress, 0.7, 1),
    )


def learn(
    study: TrainingBones, settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """From scans whose bones are in correspondence."""
    femur = study.bones[FEMUR].shape.mean
    end = joint_end(femur, FEMUR)
    frames = [
        similarity(knee[FEMUR].mesh.vertices[end], femur.vertices[end]) for knee in study.knees
    ]
    patterns, truths, rng = [], [], np.random.default_rng(seed)
    interfaces: list[Interface] = []
    samples: dict[int, list[list[Array]]] = {bone: [] for bone in study.bones}
    for number, (example, knee) in enumerate(zip(study.examples, study.knees, strict=True)):
        progress(number / len(study.knees), f"Sampling {example.name}")
        image, _ = example.load()
        scales = Scales.of(image)
        patterns.append(pattern(image, frames[number]))
        meshes = {bone: own.mesh for bone, own in knee.items()}
        interfaces += interfaces_of(meshes, _without(study, number), scales.fine).values()
        for bone, own in knee.items():
            truths.append(own.thickness)
            samples[bone].append([_profiles(scales, n, own.mesh, rng) for n in range(len(STEPS))])

    model = Model("bci", parts={"population": as_model(study.bones)})
    model.values["starts_from_outline"] = settings.start == "network"
    model.arrays["search_weights"] = learn_weights(interfaces, truths, rng)
    if settings.start == "paper":
        model.arrays["template"] = np.mean(patterns, axis=0)
    for bone, own_model in study.bones.items():
        key, mean = STRUCTURES[bone].key, own_model.shape.mean
        seen = np.array([knee[bone].seen for knee in study.knees])
        levels = [
            ProfileModel.of(mean, on, off, seen)
            for on, off in np.moveaxis(np.array(samples[bone]), 0, 2)
        ]
        model.arrays.update(profile_arrays(levels, key))
        placed = [
            transform_points(f, k[bone].mesh.vertices)
            for f, k in zip(frames, study.knees, strict=True)
        ]
        model.arrays[f"{key}_pose"] = similarity(mean.vertices, np.mean(placed, axis=0))
    return model


def _profiles(scales: Scales, level: int, mesh: Mesh, rng: np.random.Generator) -> Array:
    """Each vertex's profile, and one from somewhere beside it."""
    normals = smoothed_normals(mesh)
    offsets = STEPS[level] * rng.uniform(1, 6, len(normals)) * rng.choice([-1, 1], len(normals))
    places = mesh.vertices, mesh.vertices + offsets[:, None] * normals
    return np.array([windows(scales, level, points, normals, 0)[:, 0] for points in places])


def _without(study: TrainingBones, scan: int) -> dict[int, BoneModel]:
    """The cartilage of the other knees: a model that holds a knee's own would seem too good."""
    others = study.knees[:scan] + study.knees[scan + 1 :]
    return {
        b: BoneModel.on(own.shape, [knee[b] for knee in others]) for b, own in study.bones.items()
    }
