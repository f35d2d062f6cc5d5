"""From labelled scans to each plate's appearance model (thesis figure 6.3)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.aam.appearance import Appearance, learn_appearance, pyramid
from kneecart.methods.aam.atlases import Atlas, atlases_of
from kneecart.methods.aam.registration import Registration, register
from kneecart.methods.aam.settings import AamTraining
from kneecart.methods.base import TrainingCase
from kneecart.methods.knn import training as knn
from kneecart.progress import Progress, subprogress

FEWEST_SCANS = 3
LANDMARK_REACH = 5.0  # mm from a plate


@dataclass(frozen=True)
class PlateAtlases:
    """One plate's atlases in correspondence."""

    registration: Registration
    pyramids: dict[str, list[Volume]]
    landmarks: Array

    def appearance(self, rng: np.random.Generator, without: Collection[str] = ()) -> Appearance:
        """The model of all atlases, or of the others if two remain."""
        matches = self.registration.matches
        names = [name for name in matches if name not in without]
        names = names if len(names) > 1 else list(matches)
        meshes = [matches[name].correspondence.mesh for name in names]
        return learn_appearance(meshes, [self.pyramids[n] for n in names], self.landmarks, rng)


def train(
    examples: Sequence[TrainingCase], settings: AamTraining, seed: int, progress: Progress
) -> Model:
    """The appearance models, and the k-NN model whose result they start from."""
    plates = corresponded(examples, settings, subprogress(progress, 0, 0.45))
    classifier = knn.train(examples, settings, seed, subprogress(progress, 0.45, 0.95))
    progress(0.95, "Learning the appearance")
    return model_of(plates, classifier, np.random.default_rng(seed))


def model_of(plates: dict[int, PlateAtlases], classifier: Model, rng: np.random.Generator) -> Model:
    """The model file's contents."""
    model = Model("aam", parts={"knn": classifier})
    model.values["starts_from_outline"] = classifier.values["starts_from_outline"]
    model.values["plates"] = {}
    for plate, own in plates.items():
        key = STRUCTURES[plate].key
        model.arrays.update(own.appearance(rng).as_arrays(key))
        model.values["plates"][key] = {
            "atlases": len(own.registration.matches),
            "too_worn": len(own.registration.left_out),
        }
    return model


def corresponded(
    examples: Sequence[TrainingCase], settings: AamTraining, progress: Progress
) -> dict[int, PlateAtlases]:
    """Build the atlases of every plate that the labels hold, and match them."""
    if len(examples) < FEWEST_SCANS:
        raise KneeCartError(
            f"An appearance model needs at least {FEWEST_SCANS} labelled scans, not "
            f"{len(examples)}."
        )
    names = [example.name for example in examples]
    if settings.reference not in ("", *names):
        raise UsageError(f"The reference is one of {', '.join(names)}; not '{settings.reference}'.")
    if settings.landmarks is not None and not settings.reference:
        raise UsageError("Name the reference that the landmarks lie on.")
    atlases: dict[int, dict[str, Atlas]] = {p: {} for p in PLATES if p in examples[0].structures}
    for number, example in enumerate(examples):
        progress(0.3 * number / len(examples), f"Building the atlases of {example.name}")
        for plate, atlas in atlases_of(*example.load(), settings.closing).items():
            atlases.get(plate, {})[example.name] = atlas
    plates = {}
    for number, (plate, own) in enumerate(atlases.items()):
        step = subprogress(
            subprogress(progress, 0.3, 1), number / len(atlases), (number + 1) / len(atlases)
        )
        registration = register(own, plate, settings.reference, progress=step)
        landmarks = registration.landmark_vertices
        if settings.landmarks is not None:
            surface = registration.matches[settings.reference].correspondence.mesh
            away, vertices = surface.tree.query(settings.landmarks)
            landmarks = (
                vertices[away < LANDMARK_REACH] if (away < LANDMARK_REACH).any() else landmarks
            )
        pyramids = {name: pyramid(own[name]) for name in registration.matches}
        plates[plate] = PlateAtlases(registration, pyramids, landmarks)
    return plates
