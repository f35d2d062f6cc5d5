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
    """The examples, each one's bones, and the models of those."""

    examples: Sequence[TrainingCase]
    knees: list[dict[int, LabelledBone]]
    bones: dict[int, BoneModel]

    @classmethod
    def of(cls, examples: Sequence[TrainingCase], progress: Progress) -> "TrainingBones":
        """Of the bones that every example has."""
        if len(examples) < FEWEST_SCANS:
            raise KneeCartError(f"A shape model needs at least {FEWEST_SCANS} labelled scans.")
        present = [bone for bone in BONES if all(bone in e.structures for e in examples)]
        knees = []
        for number, example in enumerate(examples):
            progress(number / len(examples), f"Matching the bones of {example.name}")
            knees.append(labelled_bones(example.load()[1], present))
        return cls(
            examples, knees, {b: BoneModel.of([knee[b] for knee in knees], b) for b in present}
        )
