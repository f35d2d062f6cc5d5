"""Measure an upright right knee, and say why what cannot be measured is left empty."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kneecart.anatomy.common_mesh import common_bones
from kneecart.anatomy.labelled_bones import fit_bone_poses
from kneecart.anatomy.limits import structure_volumes
from kneecart.anatomy.mean_knee import mean_knee
from kneecart.anatomy.population import builtin_bones
from kneecart.image.threads import in_threads
from kneecart.image.volume import Volume, bounding_box, mask_of
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import PLATES, PLATES_OF, STRUCTURES
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.cuts import MARGIN, Cut, cut_regions, find_cuts
from kneecart.morphometry.measures import (
    MEASURES,
    REGIONS,
    Values,
    compartment_values,
    plate_values,
    region_masks,
)
from kneecart.morphometry.plates import PlateMap, find_subchondral_areas
from kneecart.morphometry.regions import PLATE_REGION, SUBREGIONS
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.thickness import Cartilage
from kneecart.progress import Progress
from kneecart.quality.preprocessing import thick_slices

SMALLEST_BONE = 2000.0  # mm3
SOME_OFF_BONE, MOST_OFF_BONE = 0.03, 0.15
WIDEST_CUT = 15.0  # mm2 of a plate in the first or last sagittal slice; a rim has less


@dataclass(frozen=True)
class MeasurableKnee:
    """A knee's plate volumes, the bones that can be measured on, and why others cannot."""

    labels: Volume
    volumes: dict[int, float | None]
    """Each plate's volume in mm3, or `None` if it is not measured at all."""
    bones: dict[int, Bone] = field(default_factory=dict)
    reasons: dict[int, Finding] = field(default_factory=dict)
    """By plate, why it lacks some measures or needs a look."""
    cuts: Sequence[Cut] = ()
    cut_in_part: dict[int, Finding] = field(default_factory=dict)
    """By plate, the regions that the field of view cuts, where it leaves others whole."""

    @classmethod
    def of(
        cls, labels: Volume, progress: Progress, unnamed: Collection[int] = ()
    ) -> "MeasurableKnee":
        """Decide what can be measured in a label map, and fit the bones that it is measured on.

        `unnamed` are the plates for which the labels' numbering has no label. Their absence is no
        loss of cartilage, so they are left empty.
        """
        volumes = 1000 * structure_volumes(labels)
        cut_areas = (
            np.bincount(labels.array[..., [0, -1]].ravel(), minlength=len(STRUCTURES) + 1)
            * labels.grid.spacing[:2].prod()
        )
        cuts = find_cuts(labels)
        if volumes.any():
            labels = labels.crop(bounding_box(labels.array > 0, MARGIN / labels.grid.spacing))
        knee = cls(labels, {plate: float(volumes[plate]) for plate in PLATES}, cuts=cuts)
        usable = []
        for bone, plates in PLATES_OF.items():
            name = STRUCTURES[bone].name
            if not volumes[list(plates)].any():
                knee.volumes.update(dict.fromkeys(plates))
                knee.explain(
                    plates,
                    FindingKind.NO_CARTILAGE,
                    f"The labels hold no cartilage on the {name}: it is worn away, or was not "
                    "outlined. It is not measured.",
                    bone,
                )
            elif thick := thick_slices(labels.grid):
                knee.explain(plates, thick.kind, thick.message)
            elif volumes[bone] < SMALLEST_BONE:
                knee.explain(
                    plates,
                    FindingKind.NO_BONE,
                    f"The labels hold no {name}. Areas, thickness and regions are measured on "
                    "the bone, so its cartilage gets only a volume. Give the scan, and the "
                    "bones are found in it.",
                    bone,
                )
            else:
                usable.append(bone)
        for plate in (plate for plate in PLATES if knee.volumes[plate] is not None):
            if plate in unnamed:
                message = (
                    f"The labels do not name the {STRUCTURES[plate].name}. It is not measured."
                )
                knee.volumes[plate] = None
                knee.explain((plate,), FindingKind.UNNAMED, message, plate)
            elif cut_areas[plate] > WIDEST_CUT:
                knee.cut_off(plate)
        progress(0, "Fitting the bones")
        poses = fit_bone_poses(labels, usable)
        builtin_bones()  # loaded once, and not by each thread
        bones = in_threads(lambda bone: Bone.of(labels, bone, poses[bone]), poses)
        knee.bones.update(zip(poses, bones, strict=True))
        return knee

    def copy(self) -> "MeasurableKnee":
        """A knee on the same labels and bones, whose volumes and findings are its own."""
        volumes, reasons, cut = dict(self.volumes), dict(self.reasons), dict(self.cut_in_part)
        return replace(self, volumes=volumes, reasons=reasons, cut_in_part=cut)

    def explain(
        self, plates: tuple[int, ...], kind: FindingKind, message: str, structure: int | None = None
    ) -> None:
        """Note why these plates lack some measures, or with `GAP` why they count as denuded."""
        finding = Finding(kind, message, structure, withholds=kind != FindingKind.GAP)
        self.reasons.update(dict.fromkeys(plates, finding))

    def cut_off(self, plate: int) -> None:
        """Leave a plate unmeasured because only a part of it is in the labels."""
        structure, self.volumes[plate] = STRUCTURES[plate], None
        message = f"Part of the {structure.name} or of its bone is cut off. It is not measured."
        self.explain((plate,), FindingKind.CUT_OFF, message, plate)

    def leave_out(self, finding: Finding) -> None:
        """Leave unmeasured the plate that a finding is about."""
        if plate := finding.structure:
            self.volumes[plate], self.reasons[plate] = None, finding

    def cut_off_regions(self, plate: int, regions: tuple[str, ...]) -> None:
        """Leave unmeasured the regions of a plate that are only partly in the labels."""
        message = (
            f"The edge of the scan cuts the {STRUCTURES[plate].name}, so these are not measured: "
            f"{', '.join(regions)}."
        )
        self.cut_in_part[plate] = Finding(FindingKind.CUT_OFF, message, plate, regions, True)

    def mask(self, plate: int) -> Volume:
        """One plate's voxels."""
        return self.labels.with_array(mask_of(self.labels.array, plate))

    def accepted(self, maps: Mapping[int, PlateMap]) -> dict[int, PlateMap]:
        """Keep the maps that can be trusted, and note a reason for each of the others.

        A map is dropped if its plate is cut off, or if over `MOST_OFF_BONE` of the plate's volume
        does not lie on the bone.
        """
        kept = {}
        for plate, plate_map in maps.items():
            if (volume := self.volumes[plate]) is None:
                continue
            structure = STRUCTURES[plate]
            bone = self.bones[structure.bone]
            off_bone = plate_map.cartilage.off_bone * (volume > 100)
            where = f"{off_bone:.0%} of the {structure.name} does not lie on its bone"
            cut = cut_regions(self.labels, plate, plate_map, self.cuts)
            all_cut = len(cut) == len(region_masks(plate, plate_map))
            if all_cut or (bone.has_its_shape and bone.cuts_off(plate)):
                self.cut_off(plate)
            elif off_bone > MOST_OFF_BONE:
                self.explain(
                    (plate,), FindingKind.OFF_BONE, f"{where}, so it gets only a volume.", plate
                )
            else:
                kept[plate] = plate_map
                if cut:
                    self.cut_off_regions(plate, cut)
                if off_bone > SOME_OFF_BONE:
                    self.explain(
                        (plate,),
                        FindingKind.GAP,
                        f"{where}, and counts as denuded. Check the bone there.",
                        plate,
                    )
                if plate_map.subchondral.layout is None:
                    name = STRUCTURES[structure.bone].name
                    self.explain(
                        (plate,),
                        FindingKind.NO_FIT,
                        f"The shape model does not fit the {name}, so tAB and the regions on it "
                        "are unknown.",
                        structure.bone,
                    )
        return kept

    def values(self, maps: Mapping[int, PlateMap]) -> dict[str, Values]:
        """Compute every region's measures, with `None` for those that cannot be had."""
        values: dict[str, Values] = {}
        for plate in PLATES:
            values |= {
                name: dict.fromkeys(MEASURES) for name in (PLATE_REGION[plate], *SUBREGIONS[plate])
            }
            if plate in maps:
                values |= plate_values(plate, maps[plate])
            values[PLATE_REGION[plate]]["VC"] = self.volumes[plate]
        for finding in self.cut_in_part.values():
            values |= {name: dict.fromkeys(MEASURES) for name in finding.regions}
        values |= compartment_values(values)
        return {name: values[name] for name in REGIONS}

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The reasons for all that is left empty, each once although plates may share one."""
        notes = self.reasons, self.cut_in_part  # by plate, since threads add them in any order
        return tuple(dict.fromkeys(note[plate] for note in notes for plate in sorted(note)))


def load_anatomy() -> None:
    """Load the models that measuring needs. They stay loaded, so this can be done ahead of it."""
    mean_knee()
    for model in *builtin_bones().values(), *common_bones().values():
        _ = model.for_fitting.modes_by_vertex


def map_plates(
    knee: MeasurableKnee, settings: MeasureSettings, progress: Progress
) -> dict[int, PlateMap]:
    """Map thickness, tAB and regions onto the bone, for each plate that can be measured."""

    def plates_on(bone: Bone) -> dict[int, PlateMap]:
        layers = {p: Cartilage.on(bone.mesh, knee.mask(p)) for p in PLATES_OF[bone.label]}
        areas = find_subchondral_areas(
            bone, {p: layer.covered for p, layer in layers.items()}, settings.femoral_cut
        )
        return {plate: PlateMap(areas[plate], layer) for plate, layer in layers.items()}

    progress(0, "Measuring the cartilage")
    by_bone = in_threads(plates_on, knee.bones.values())
    return knee.accepted({plate: maps[plate] for maps in by_bone for plate in maps})
