"""A result and its reference as `measure` sees them: their thickness, regions and maps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side, mirroring
from kneecart.image.threads import in_threads
from kneecart.image.volume import Array, Volume, bounding_box, mask_of, voxels_in
from kneecart.labels.compartments import upright_labels
from kneecart.labels.frame import rotation_to_upright
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, LTC, MTC, PLATES
from kneecart.localise.side import side_of_labels
from kneecart.morphometry.agreement import compare_masks
from kneecart.morphometry.common_maps import CommonMaps, to_common_mesh
from kneecart.morphometry.cuts import with_standard_margin
from kneecart.morphometry.knee import MeasurableKnee, map_plates
from kneecart.morphometry.measures import Values, region_masks
from kneecart.morphometry.plates import PlateMap, with_common_meshes
from kneecart.morphometry.positioning import PositioningErrors, mean_errors
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent
from kneecart.shape.pose import transform_points
from kneecart.workflows.evaluate.result import LOAD_BEARING, Scores

Errors = Mapping[int, PositioningErrors]
"""By plate, in the patient's space."""
SAME_PLACE = 1.0  # mm between the vertices of two meshes of one bone


@dataclass(frozen=True)
class Measured:
    """A label map as an upright right knee, with its plates' maps and its regions' measures."""

    labels: Volume
    plates: dict[int, PlateMap]
    values: dict[str, Values]


@dataclass(frozen=True)
class MeasuredPair:
    """Both label maps, turned alike. The regions that they are scored in are the reference's."""

    found: Measured
    truth: Measured
    matrix: Array
    """4 x 4, from the patient's space to that of the upright right knee."""

    @classmethod
    def of(cls, found: Volume, truth: Volume, side: Side | None) -> "MeasuredPair | None":
        """Measure two label maps on one grid; `None` if the reference has no bones or no side.

        `side` serves where the reference's anatomy does not show it.
        """
        if not mask_of(truth.array, *BONES).any():
            return None
        rotation = rotation_to_upright(standard := with_standard_margin(truth))
        try:
            shown = side_of_labels(standard.moved(rotation), None, side)
        except KneeCartError:
            return None

        def measure(labels: Volume) -> Measured:
            own = standard if labels is truth else with_standard_margin(labels)
            cropped = upright_labels(own.moved(rotation), shown)
            knee = MeasurableKnee.of(cropped, silent)
            plates = map_plates(knee, MeasureSettings(), silent)
            plates = with_common_meshes(plates, knee.bones) if labels is truth else plates
            whole = upright_labels(labels.moved(rotation), shown)
            return Measured(whole, plates, knee.values(plates))

        measured, reference = in_threads(measure, [found, truth])
        return cls(measured, reference, mirroring(shown) @ rotation)

    def thickness_scores(self, labels: Collection[int]) -> Scores:
        """The error of the mean thickness (ThCtAB) over the plates among these labels."""
        return self._thickness_scores([PLATE_REGION[p] for p in PLATES if p in labels])

    def load_bearing_scores(self, scored: Collection[int], errors: Errors) -> dict[str, Scores]:
        """Score the `scored` plates' load-bearing regions (Öztürk 2016, chapter 7).

        A voxel belongs to the region of the nearest point of the reference's bone. A region that
        `measure` leaves empty for the reference, such as one that the scan cuts, is left out.
        """
        scores, grid = {}, self.truth.labels.grid
        for plate, plate_map in self.truth.plates.items():
            regions = {
                name: vertices
                for name, vertices in region_masks(plate, plate_map).items()
                if name in LOAD_BEARING and self.truth.values[name]["ThCtAB"] is not None
            }
            if plate not in scored or not regions:
                continue
            found, truth = (knee.labels.array == plate for knee in (self.found, self.truth))
            box = bounding_box(found | truth)
            found, truth = found[box], truth[box]
            either, tree = found | truth, plate_map.subchondral.mesh.tree
            nearest = tree.query(grid.crop(box).points(voxels_in(either)), eps=0.05)[1]
            on_plate = self._upright_errors(plate, errors)
            for name, vertices in regions.items():
                within = np.zeros_like(either)
                within[either] = vertices[nearest]
                if within.any():
                    scores[name] = compare_masks(found, truth, grid, within)
                    scores[name] |= self._thickness_scores([name])
                    if on_plate:
                        inside = vertices[tree.query(on_plate.points)[1]]
                        scores[name] |= mean_errors([on_plate.only(inside)])
        return scores

    def error_maps(self, scored: Collection[int], errors: Errors) -> CommonMaps:
        """The signed errors on the common mesh. Empty if the reference cannot be laid onto it."""
        plates = {plate: its for plate, its in self.truth.plates.items() if plate in scored}
        arrays: dict[str, dict[int, Array]] = {"bone": {}, "surface": {}, "thickness": {}}
        for plate, plate_map in plates.items():
            vertices = plate_map.subchondral.mesh.vertices
            if on_plate := self._upright_errors(plate, errors):
                away, nearest = KDTree(on_plate.points).query(vertices)
                for name in ("bone", "surface"):
                    values = getattr(on_plate, name)[nearest]
                    arrays[name][plate] = np.where(away < SAME_PLACE, values, np.nan)
            if found := self.found.plates.get(plate):
                thickness = found.cartilage.thickness[
                    found.subchondral.mesh.tree.query(vertices)[1]
                ]
                arrays["thickness"][plate] = thickness - plate_map.cartilage.thickness
        maps = to_common_mesh(plates, arrays, self.truth.values)
        return maps if any(np.isfinite(maps[name]).any() for name in arrays) else {}

    def _upright_errors(self, plate: int, errors: Errors) -> PositioningErrors | None:
        """A plate's errors on the upright knee. Those of merged tibial plates serve for each."""
        found = errors.get(plate) or (errors.get(TC) if plate in (MTC, LTC) else None)
        return found and replace(found, points=transform_points(self.matrix, found.points))

    def _thickness_scores(self, regions: list[str]) -> Scores:
        """Over several regions, each counts by its tAB. Empty if one has no thickness."""
        means = []
        for knee in (self.found, self.truth):
            rows = [(knee.values[name]["ThCtAB"], knee.values[name]["tAB"]) for name in regions]
            thickness, areas = np.array(rows, float).reshape(-1, 2).T
            means.append(thickness @ areas / areas.sum() if regions else np.nan)
        if np.isnan(error := float(means[0] - means[1])):
            return {}
        return {"thickness_error_mm": error, "abs_thickness_error_mm": abs(error)}
