"""Measure an upright right knee, and say why what cannot be measured is left empty."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from kneecart.bones.labelled import poses_of_bones
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.measures import (
    MEASURES,
    REGIONS,
    Values,
    compartment_values,
    plate_values,
)
from kneecart.morphometry.plates import PlateMap, grounds_of
from kneecart.morphometry.regions import PARTS, WHOLE
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.thickness import Cartilage
from kneecart.progress import Progress
from kneecart.scan import Finding, thick_slices
from kneecart.structures import BONES, PLATES, PLATES_OF, STRUCTURES
from kneecart.volume import Volume, bounding_box, mask_of

SMALLEST_BONE = 2000.0  # mm3
SOME_OFF_BONE, MOST_OFF_BONE = 0.03, 0.15
WIDEST_CUT = 15.0  # mm2 of a plate in the first or last sagittal slice; a rim has less


@dataclass(frozen=True)
class Survey:
    """A knee's plate volumes, the bones that can be measured on, and why others cannot."""

    labels: Volume
    volumes: dict[int, float | None]
    bones: dict[int, Bone] = field(default_factory=dict)
    reasons: dict[int, Finding] = field(default_factory=dict)
    """By plate."""

    @classmethod
    def of(cls, labels: Volume, progress: Progress, unnamed: Collection[int] = ()) -> "Survey":
        """Find each bone's surface and fit its model. The labels cannot hold the `unnamed`."""
        counts = (
            np.bincount(labels.array[labels.array > 0], minlength=len(STRUCTURES) + 1)
            * labels.grid.voxel_volume
        )
        edges = (
            np.bincount(labels.array[..., [0, -1]].ravel(), minlength=len(STRUCTURES) + 1)
            * labels.grid.spacing[:2].prod()
        )
        if counts.any():
            labels = labels.part(bounding_box(labels.array > 0, 6 / labels.grid.spacing))
        survey, usable = cls(labels, {plate: float(counts[plate]) for plate in PLATES}), []
        for bone, plates in PLATES_OF.items():
            name = STRUCTURES[bone].name
            if not counts[list(plates)].any():
                survey.volumes.update(dict.fromkeys(plates))
                survey.explain(
                    plates,
                    f"no-cartilage-{name}",
                    f"The labels hold no cartilage on the {name}: it is worn away, or was not "
                    "outlined. It is not measured.",
                )
            elif thick := thick_slices(labels.grid):
                survey.explain(plates, thick.code, thick.message)
            elif counts[bone] < SMALLEST_BONE:
                survey.explain(
                    plates,
                    f"no-{name}",
                    f"The labels hold no {name}. Areas, thickness and regions are measured on "
                    "the bone, so its cartilage gets only a volume. Give the scan, and the "
                    "bones are found in it.",
                )
            else:
                usable.append(bone)
        for plate in (plate for plate in PLATES if survey.volumes[plate] is not None):
            if plate in unnamed:
                message = (
                    f"The labels do not name the {STRUCTURES[plate].name}. It is not measured."
                )
                survey.volumes[plate] = None
                survey.explain((plate,), f"unnamed-{STRUCTURES[plate].key}", message)
            elif edges[plate] > WIDEST_CUT:
                survey.cut_off(plate)
        for number, (bone, pose) in enumerate(poses_of_bones(labels, usable).items()):
            progress(number / len(BONES), f"Fitting the {STRUCTURES[bone].name}")
            survey.bones[bone] = Bone.of(labels, bone, pose)
        return survey

    def explain(self, plates: tuple[int, ...], code: str, message: str) -> None:
        """Note why these plates lack some measures."""
        self.reasons.update(dict.fromkeys(plates, Finding(code, message)))

    def cut_off(self, plate: int) -> None:
        """Part of a plate is no measure of it."""
        structure, self.volumes[plate] = STRUCTURES[plate], None
        message = f"Part of the {structure.name} or of its bone is cut off. It is not measured."
        self.explain((plate,), f"partial-{structure.key}", message)

    def mask(self, plate: int) -> Volume:
        """One plate's voxels."""
        return self.labels.with_array(mask_of(self.labels.array, plate))

    def accepted(self, maps: Mapping[int, PlateMap]) -> dict[int, PlateMap]:
        """The maps that can be trusted. The others get a reason."""
        kept = {}
        for plate, own in maps.items():
            if (volume := self.volumes[plate]) is None:
                continue
            structure = STRUCTURES[plate]
            bone = self.bones[structure.bone]
            off_bone = own.cartilage.off_bone * (volume > 100)
            where = f"{off_bone:.0%} of the {structure.name} does not lie on its bone"
            if bone.has_its_shape and bone.cuts_off(plate):
                self.cut_off(plate)
            elif off_bone > MOST_OFF_BONE:
                self.explain(
                    (plate,), f"off-bone-{structure.key}", f"{where}, so it gets only a volume."
                )
            else:
                kept[plate] = own
                if off_bone > SOME_OFF_BONE:
                    self.explain(
                        (plate,),
                        f"gap-{structure.key}",
                        f"{where}, and counts as denuded. Check the bone there.",
                    )
                if own.ground.layout is None:
                    name = STRUCTURES[structure.bone].name
                    self.explain(
                        (plate,),
                        f"no-fit-{name}",
                        f"The shape model does not fit the {name}, so tAB and the regions on it "
                        "are unknown.",
                    )
        return kept

    def values(self, maps: Mapping[int, PlateMap]) -> dict[str, Values]:
        """Every region's measures, with `None` for those that cannot be had."""
        values: dict[str, Values] = {}
        for plate in PLATES:
            values |= {name: dict.fromkeys(MEASURES) for name in (WHOLE[plate], *PARTS[plate])}
            if plate in maps:
                values |= plate_values(plate, maps[plate])
            values[WHOLE[plate]]["VC"] = self.volumes[plate]
        values |= compartment_values(values)
        return {name: values[name] for name in REGIONS}

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Each reason once."""
        return tuple(dict.fromkeys(self.reasons.values()))


def maps_of(survey: Survey, settings: MeasureSettings, progress: Progress) -> dict[int, PlateMap]:
    """Of the plates that can be measured."""
    maps: dict[int, PlateMap] = {}
    for number, (label, bone) in enumerate(survey.bones.items()):
        progress(number / len(BONES), f"Measuring the cartilage on the {STRUCTURES[label].name}")
        layers = {plate: Cartilage.on(bone.mesh, survey.mask(plate)) for plate in PLATES_OF[label]}
        grounds = grounds_of(
            bone, {p: own.covered for p, own in layers.items()}, settings.femoral_cut
        )
        maps |= {plate: PlateMap(grounds[plate], own) for plate, own in layers.items()}
    return survey.accepted(maps)
