"""Training scans with their bones in correspondence."""

from collections.abc import Sequence
from dataclasses import dataclass

from kneecart.anatomy.labelled_bones import LabelledBone, labelled_bones
from kneecart.anatomy.population import BoneModel
from kneecart.errors import KneeCartError
from kneecart.labels.structures import BONES
from kneecart.methods.base import TrainingCase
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
