"""Train a `bci` model: the bones' profiles, the affine start, and the edge search's scores."""

from collections.abc import Sequence

import numpy as np

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.anatomy.population import BoneModel
from kneecart.anatomy.template import joint_end
from kneecart.image.volume import Array
from kneecart.io.model_file import Model
from kneecart.labels.structures import FEMUR, STRUCTURES
from kneecart.learning.stored import list_as_arrays
from kneecart.localise.template import compute_pattern
from kneecart.methods.base import TrainingCase
from kneecart.methods.bci.interface import extract_interfaces
from kneecart.methods.bci.profiles import STEPS, ProfileModel, sample_shifted_profiles
from kneecart.methods.bci.thickness import learn_scores
from kneecart.methods.bonefirst.cartilage_signal import LEARNED_TREND
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.bonefirst.settings import BoneFirstTraining
from kneecart.methods.bonefirst.training_bones import TrainingBones
from kneecart.progress import Progress, subprogress
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import transform_points


def train(
    cases: Sequence[TrainingCase], settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """Train on scans whose labels have bones."""
    training = TrainingBones.of(cases, subprogress(progress, 0, 0.7))
    return learn(training, settings, seed, subprogress(progress, 0.7, 1))


def learn(
    training: TrainingBones, settings: BoneFirstTraining, seed: int, progress: Progress
) -> Model:
    """Train on scans whose bones are already in correspondence.

    The template for the affine start, and each bone's usual pose, lie in the frame of the mean
    femur.
    """
    femur = training.bones[FEMUR].shape.mean
    end = joint_end(femur, FEMUR)
    frames = [
        fit_similarity(knee[FEMUR].mesh.vertices[end], femur.vertices[end])
        for knee in training.knees
    ]
    patterns, interfaces, rng = [], [], np.random.default_rng(seed)
    samples: dict[int, list[list[Array]]] = {bone: [] for bone in training.bones}
    for number, (case, knee) in enumerate(zip(training.cases, training.knees, strict=True)):
        progress(number / len(training.knees), f"Sampling {case.name}")
        image, _ = case.load()
        scales = ScaleSpace.of(image)
        patterns.append(compute_pattern(image, frames[number]))
        meshes = {bone: labelled.mesh for bone, labelled in knee.items()}
        others = _models_without(training, number)
        interfaces.append(extract_interfaces(meshes, others, scales.fine, LEARNED_TREND))
        for bone, labelled in knee.items():
            samples[bone].append(
                [_sample_on_and_beside(scales, n, labelled.mesh, rng) for n in range(len(STEPS))]
            )

    model = training.new_model("bci", settings)
    if settings.start == "paper":
        model.arrays["template"] = np.mean(patterns, axis=0)
    for bone, bone_model in training.bones.items():
        key, mean = STRUCTURES[bone].key, bone_model.shape.mean
        truths = [knee[bone].thickness for knee in training.knees]
        scores = learn_scores([of_scan[bone] for of_scan in interfaces], truths, rng)
        model.arrays.update(list_as_arrays(scores, f"{key}_edge"))
        seen = np.array([knee[bone].seen for knee in training.knees])
        levels = [
            ProfileModel.of(mean, on, off, seen)
            for on, off in np.moveaxis(np.array(samples[bone]), 0, 2)
        ]
        model.arrays.update(list_as_arrays(levels, key))
        placed = [
            transform_points(frame, matched[bone].mesh.vertices)
            for frame, matched in zip(frames, training.knees, strict=True)
        ]
        model.arrays[f"{key}_pose"] = fit_similarity(mean.vertices, np.mean(placed, axis=0))
    return model


def _sample_on_and_beside(
    scales: ScaleSpace, level: int, mesh: Mesh, rng: np.random.Generator
) -> Array:
    """Sample each vertex's profile, and one 1 to 6 steps off it: `(2, vertices, SAMPLES)`."""
    normals = smoothed_normals(mesh)
    offsets = STEPS[level] * rng.uniform(1, 6, len(normals)) * rng.choice([-1, 1], len(normals))
    places = mesh.vertices, mesh.vertices + offsets[:, None] * normals
    return np.array(
        [sample_shifted_profiles(scales, level, points, normals, 0)[:, 0] for points in places]
    )


def _models_without(training: TrainingBones, scan: int) -> dict[int, BoneModel]:
    """Model the cartilage of all knees but one: a model that holds a knee fits it too well."""
    others = training.knees[:scan] + training.knees[scan + 1 :]
    return {
        bone: BoneModel.on(model.shape, [knee[bone] for knee in others])
        for bone, model in training.bones.items()
    }
