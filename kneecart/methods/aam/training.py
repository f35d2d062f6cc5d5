"""Train an `aam` model: atlases, correspondence, then appearance (thesis figure 6.3)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.aam.appearance import AppearanceModel, build_pyramid, learn_appearance
from kneecart.methods.aam.atlases import Atlas, make_plate_atlases
from kneecart.methods.aam.joint import learn_joint_model
from kneecart.methods.aam.landmarks import sort_landmarks
from kneecart.methods.aam.registration import Registration, register
from kneecart.methods.aam.settings import AamTraining
from kneecart.methods.base import TrainingCase, check_reference
from kneecart.methods.knn import training as knn
from kneecart.progress import Progress, subprogress

FEWEST_SCANS = 3


@dataclass(frozen=True)
class PlateAtlases:
    """One plate's atlases in correspondence, with their pyramids and the landmarks' vertices."""

    registration: Registration
    pyramids: dict[str, list[Volume]]
    landmarks: Array

    def learn_model(
        self, rng: np.random.Generator, without: Collection[str] = ()
    ) -> AppearanceModel:
        """Learn the appearance model, `without` the named atlases if at least two remain."""
        matches = self.registration.matches
        names = [name for name in matches if name not in without]
        names = names if len(names) > 1 else list(matches)
        meshes = [matches[name].correspondence.mesh for name in names]
        return learn_appearance(
            meshes, [self.pyramids[knee] for knee in names], self.landmarks, rng
        )


def train(
    cases: Sequence[TrainingCase], settings: AamTraining, seed: int, progress: Progress
) -> Model:
    """Train each plate's appearance model, and the k-NN model whose result they are fitted to."""
    plates = match_atlases(cases, settings, subprogress(progress, 0, 0.45))
    classifier = knn.train(cases, settings, seed, subprogress(progress, 0.45, 0.95))
    progress(0.95, "Learning the appearance")
    return build_model(plates, classifier, np.random.default_rng(seed))


def build_model(
    plates: Mapping[int, PlateAtlases], classifier: Model, rng: np.random.Generator,
    without: Collection[str] = (),
) -> Model:  # fmt: skip
    """Learn the appearance models and the joint model, and pack them with the k-NN `classifier`.

    The knees that `without` names are left out. The joint model learns from those knees that gave
    an atlas of every plate.
    """
    model = Model("aam", parts={"knn": classifier})
    model.values["starts_from_outline"] = classifier.values["starts_from_outline"]
    model.values["plates"] = {}
    for plate, atlases in plates.items():
        key = STRUCTURES[plate].key
        model.arrays.update(atlases.learn_model(rng, without).as_arrays(key))
        model.values["plates"][key] = {
            "atlases": len(atlases.registration.matches),
            "too_worn": len(atlases.registration.left_out),
        }
    matches = {plate: atlases.registration.matches for plate, atlases in plates.items()}
    whole = set.intersection(*map(set, matches.values())) - set(without)
    knees = [
        {plate: own[name].correspondence.mesh for plate, own in matches.items()}
        for name in sorted(whole)
    ]
    if joint := learn_joint_model(knees):
        model.arrays.update(joint.as_arrays())
    return model


def match_atlases(
    cases: Sequence[TrainingCase], settings: AamTraining, progress: Progress
) -> dict[int, PlateAtlases]:
    """Make the atlases of every plate that the labels hold, and put them in correspondence.

    A user's landmarks replace the automatic ones of the plates that they lie on.
    """
    if len(cases) < FEWEST_SCANS:
        raise KneeCartError(
            f"An appearance model needs at least {FEWEST_SCANS} labelled scans, not {len(cases)}."
        )
    check_reference(settings.reference, [case.name for case in cases])
    atlases: dict[int, dict[str, Atlas]] = {p: {} for p in PLATES if p in cases[0].structures}
    for number, case in enumerate(cases):
        progress(0.3 * number / len(cases), f"Building the atlases of {case.name}")
        for plate, atlas in make_plate_atlases(*case.load(), settings.closing).items():
            atlases.get(plate, {})[case.name] = atlas
    plates, given = {}, sort_landmarks(settings.landmarks, settings.reference, atlases)
    for number, (plate, plate_atlases) in enumerate(atlases.items()):
        step = subprogress(
            subprogress(progress, 0.3, 1), number / len(atlases), (number + 1) / len(atlases)
        )
        registration = register(plate_atlases, plate, settings.reference, progress=step)
        landmarks = registration.vertices_of(given.get(plate, {}))
        pyramids = {name: build_pyramid(plate_atlases[name]) for name in registration.matches}
        plates[plate] = PlateAtlases(registration, pyramids, landmarks)
    return plates
