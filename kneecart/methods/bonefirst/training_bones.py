"""Training scans with their bones in correspondence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kneecart.anatomy.labelled_bones import LabelledBone, labelled_bones
from kneecart.anatomy.population import BoneModel, as_model
from kneecart.errors import KneeCartError
from kneecart.io.model_file import Model
from kneecart.labels.structures import BONES, BONES_AND_PLATES, PLATES, STRUCTURES
from kneecart.methods.base import TrainingCase
from kneecart.methods.bonefirst.cartilage_signal import LEARNED_TREND
from kneecart.methods.bonefirst.settings import BoneFirstTraining
from kneecart.progress import Progress

FEWEST_SCANS = 2


@dataclass(frozen=True)
class TrainingBones:
    """The training cases, their bones as corresponding meshes, and the models of those."""

    cases: Sequence[TrainingCase]
    knees: list[dict[int, LabelledBone]]
    """For each case, its bones by their labels."""
    bones: dict[int, BoneModel]
    """Each bone's shape model, with its cartilage's cover and thickness."""

    @classmethod
    def of(cls, cases: Sequence[TrainingCase], progress: Progress) -> "TrainingBones":
        """Match the template with each bone that every case has, and learn those bones' models."""
        if len(cases) < FEWEST_SCANS:
            raise KneeCartError(f"A shape model needs at least {FEWEST_SCANS} labelled scans.")
        present = [bone for bone in BONES if all(bone in other.structures for other in cases)]
        knees = []
        for number, case in enumerate(cases):
            progress(number / len(cases), f"Matching the bones of {case.name}")
            knees.append(labelled_bones(case.load()[1], present))
        return cls(cases, knees, {b: BoneModel.of([knee[b] for knee in knees], b) for b in present})

    def new_model(self, method: str, settings: BoneFirstTraining) -> Model:
        """Start a model with what both methods keep: the bones' models, and how to use them."""
        labelled = [p for p in PLATES if any(p in case.structures for case in self.cases)]
        values = {
            "starts_from_outline": settings.start == "network",
            "trend": LEARNED_TREND,
            "plates": [STRUCTURES[plate].key for plate in labelled],
        }
        return Model(method, values=values, parts={"population": as_model(self.bones)})


def known_structures(model: Model, bones: Collection[int]) -> tuple[int, ...]:
    """Give a model's `bones`, and those of their plates that any training scan had.

    A plate that was never labelled cannot be found, and must not pass for one that is worn away. A
    model that lists no plates knows all.
    """
    known = [label for label in BONES_AND_PLATES if STRUCTURES[label].bone in bones]
    if "plates" in model.values:
        plates = model.values["plates"]
        known = [label for label in known if label in bones or STRUCTURES[label].key in plates]
    return tuple(known)
