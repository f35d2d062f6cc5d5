"""Measure both menisci of a knee, and say why what cannot be measured is left empty."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kneecart.anatomy.labelled_bones import fit_bone_poses
from kneecart.image.masks import crop_to_mask, main_components
from kneecart.image.volume import Array, Volume
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import LM, LTC, MENISCI, MM, MTC, STRUCTURES, TIBIA
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.knee import SMALLEST_BONE, MeasurableKnee
from kneecart.morphometry.measures import MENISCUS_MEASURES, Values
from kneecart.morphometry.menisci.mapping import MeniscusMap
from kneecart.morphometry.menisci.plateau import TibialPlate, tibial_plate
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.quality.preprocessing import thick_slices
from kneecart.shape.mesh import nearest_among
from kneecart.shape.pose import transform_points

PLATE_UNDER = {MM: MTC, LM: LTC}
USUAL_VOLUME = (700.0, 5500.0)  # mm3; nine in ten have 1,500 to 3,300
SMALLEST_PIECE = 20.0  # mm3; a speck beside the meniscus must not pass for its edge
FARTHEST = 15.0  # mm from its plate; the horns' roots and an extruded body lie within 12
MOST_MARGIN_MISSING = 0.25  # of the middle fifth, as where the labels hold too short a tibia
MOST_ASTRAY = 0.15  # of its volume


@dataclass(frozen=True)
class Menisci:
    """The menisci's measures by region (`MM`, `LM`), their maps by label, and the findings."""

    values: dict[str, Values]
    maps: dict[int, MeniscusMap] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def measure_menisci(
    knee: MeasurableKnee, plates: Mapping[int, PlateMap], withheld: Iterable[Finding] = ()
) -> Menisci:
    """Measure each meniscus as far as the labels allow.

    `plates` are the cartilage's maps, and `withheld` says which of their regions are in doubt. A
    meniscus has no record of doubt of its own, and is withheld where its whole plate is.
    Labels without any meniscus are usual, and give empty values without a finding.
    """
    result = Menisci({STRUCTURES[label].key: dict.fromkeys(MENISCUS_MEASURES) for label in MENISCI})
    masks = {label: knee.mask(label) for label in MENISCI}
    if any(mask.array.any() for mask in masks.values()):
        doubtful = {name for f in withheld if f.kind == FindingKind.WITHHELD for name in f.regions}
        survey = _Survey(knee, plates, doubtful, result)
        for label, mask in masks.items():
            survey.measure(label, mask)
    return result


@dataclass(frozen=True)
class _Survey:
    """What both menisci are measured with, and the result that they fill in."""

    knee: MeasurableKnee
    plates: Mapping[int, PlateMap]
    doubtful: Collection[str]
    result: Menisci

    @cached_property
    def tibia(self) -> Bone | None:
        """The knee has fitted it already, unless it bears no cartilage."""
        labels = self.knee.labels
        if TIBIA in self.knee.bones:
            return self.knee.bones[TIBIA]
        if np.count_nonzero(labels.array == TIBIA) * labels.grid.voxel_volume < SMALLEST_BONE:
            return None
        return Bone.of(labels, TIBIA, fit_bone_poses(labels, [TIBIA])[TIBIA])

    def measure(self, label: int, mask: Volume) -> None:
        """Fill in one meniscus's values, map and findings."""
        name, values = STRUCTURES[label].name, self.result.values[STRUCTURES[label].key]
        if not mask.array.any():
            message = f"The labels hold no {name}: it is gone, or was not outlined."
            self._leave_empty(FindingKind.MISSING, label, f"{message} It is not measured.")
            return
        mask = crop_to_mask(mask)
        points = mask.points_of(1)
        if any(cut.holds(points).any() for cut in self.knee.cuts):
            message = f"The edge of the scan cuts the {name}. It is not measured."
            self._leave_empty(FindingKind.CUT_OFF, label, message)
            return
        if PLATE_REGION[PLATE_UNDER[label]] in self.doubtful:
            plate_name = STRUCTURES[PLATE_UNDER[label]].name
            message = (
                f"The values of the {name} are withheld, like those of the cartilage under it. "
                f"Check both; once the {plate_name} is edited or accepted, they are measured."
            )
            self._leave_empty(FindingKind.WITHHELD, label, message)
            return
        values["V"] = volume = len(points) * mask.grid.voxel_volume
        self._check_volume(label, volume)
        if (plate := self._plate_under(label)) and (body := self._on_plate(label, mask, plate)):
            self.result.maps[label] = MeniscusMap.of(body, plate)
            values.update(self.result.maps[label].values())
            if values["extrusion"] is None:
                message = f"The body of the {name} is gone or not outlined, so it has no extrusion."
                self._leave_empty(FindingKind.NO_BODY, label, message)

    def _plate_under(self, label: int) -> TibialPlate | None:
        """The plate to measure against, or `None` with the reason noted."""
        plate, only = PLATE_UNDER[label], f"so the {STRUCTURES[label].name} gets only a volume."
        cut_off = {f.structure for f in self.knee.findings if f.kind == FindingKind.CUT_OFF}
        if thick_slices(grid := self.knee.labels.grid):
            message = f"Slices of {grid.spacing.max():.2g} mm do not show its edges, {only}"
            self._leave_empty(FindingKind.THICK_SLICES, label, message)
        elif self.tibia is None:
            message = f"The labels hold no tibia, {only} Give the scan, and it is found there."
            self._leave_empty(FindingKind.NO_BONE, TIBIA, message)
        elif not self.tibia.has_its_shape:
            message = f"The shape model does not fit the tibia, {only}"
            self._leave_empty(FindingKind.NO_FIT, TIBIA, message)
        else:
            if plate not in cut_off and not self.tibia.cuts_off(plate):
                found = tibial_plate(self.tibia, plate, self.plates.get(plate))
                if np.isnan(found.margin).mean() <= MOST_MARGIN_MISSING:
                    return found
            message = f"Part of the tibial plateau is cut off, {only}"
            self._leave_empty(FindingKind.CUT_OFF, label, message)
        return None

    def _on_plate(self, label: int, mask: Volume, plate: TibialPlate) -> Volume | None:
        """The mask without specks and strays, or `None`, with the reason, if too little is left."""
        kept: Array = main_components(
            mask.array, smallest_voxels=SMALLEST_PIECE / mask.grid.voxel_volume
        )
        points = transform_points(np.linalg.inv(plate.frame), mask.with_array(kept).points_of(1))
        # Every tenth vertex is enough for so wide a limit.
        away = nearest_among(plate.points[::10], points)[0] > FARTHEST
        kept[kept] = ~away
        if kept.any() and away.mean() <= MOST_ASTRAY:
            return mask.with_array(kept)
        fault = (
            f"lies by {away.mean():.0%} off its tibial plate" if away.any() else "is only specks"
        )
        message = f"The {STRUCTURES[label].name} {fault}, so it gets only a volume."
        self._leave_empty(FindingKind.OFF_BONE, label, message)
        return None

    def _check_volume(self, label: int, volume: float) -> None:
        low, high = USUAL_VOLUME
        if not low <= volume <= high:
            size = FindingKind.SMALL if volume < low else FindingKind.LARGE
            message = (
                f"The {STRUCTURES[label].name} is unusually {size}: {volume / 1000:.1f} cm3, "
                f"against {low / 1000:g} to {high / 1000:g}."
            )
            self.result.findings.append(Finding(size, message, label))

    def _leave_empty(self, kind: FindingKind, structure: int, message: str) -> None:
        self.result.findings.append(Finding(kind, message, structure, withholds=True))
