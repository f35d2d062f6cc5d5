"""The few places of a knee at which a reader should look first.

Three kinds are listed together, worst first: what the findings speak of, cartilage that lies off
its bone, and the peaks of the cues that any outline gives (see `cues`).
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.masks import connected_components
from kneecart.image.threads import in_threads
from kneecart.image.volume import Array, Volume
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding, FindingKind, Severity
from kneecart.labels.structures import FEMUR, STRUCTURES
from kneecart.morphometry.cues import Cues, find_cues
from kneecart.morphometry.knee import MeasurableKnee
from kneecart.morphometry.measures import region_masks
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.morphometry.withholding import region_at
from kneecart.shape.pose import transform_points

MOST_PLACES = 12  # a reader needs about five seconds for each
APART = 10.0  # mm; one view shows both of two places that are nearer
LEAST_WEIGHT = 0.4  # under this, a cue's peak is no likelier an error than its surroundings
OF_A_FINDING = 1.5  # the weight of a place that a finding names, which few cues reach
SMALLEST_STRAY, STRAY_BEYOND = 10.0, 2.0  # mm3, and mm over the plate's surface
REASONS = {
    FindingKind.WITHHELD: "The values of this region are withheld, as the outline may be off",
    FindingKind.CUT_OFF: "The edge of the scan, or of the labels, cuts the plate",
    FindingKind.NARROW: "The bones nearly touch, so either plate may be worn away",
}


@dataclass(frozen=True)
class Place:
    """A doubtful place."""

    point: Array
    """`(x, y, z)` in LPS mm."""
    plate: int
    region: str
    """The smallest region that holds it."""
    reason: str
    weight: float
    """How doubtful it is: roughly the mm by which the outline may be off."""

    def __str__(self) -> str:
        return f"{STRUCTURES[self.plate].name.capitalize()}, {self.region}: {self.reason}"

    def moved(self, matrix: Array) -> "Place":
        """Carried along by a 4 x 4 transform."""
        return replace(self, point=transform_points(matrix, self.point))

    def to_json(self) -> dict[str, Any]:
        """As it stands in the JSON files."""
        return {
            "point": self.point.round(1).tolist(),
            "plate": STRUCTURES[self.plate].key,
            "region": self.region,
            "reason": self.reason,
            "weight": round(self.weight, 2),
        }


def find_places(
    knee: MeasurableKnee, maps: Mapping[int, PlateMap], plates: Collection[int],
    image: Volume | None, doubts: Doubts, findings: Collection[Finding],
) -> list[Place]:  # fmt: skip
    """List the doubtful places of some `plates`, worst first. All lie in the space of `knee`."""
    sparse = knee.labels.downsample(1)

    def places_on(plate: int) -> list[Place]:
        measured, doubt = maps.get(plate), doubts.get(plate)
        bone = knee.bones.get(STRUCTURES[plate].bone)
        cues = measured and bone and find_cues(measured, bone, image, doubt)
        view = _PlateView(plate, sparse, measured, cues or None)
        own = [f for f in findings if f.structure == plate and f.severity != Severity.NOTE]
        return spread_out(
            [
                *view.at_holes(doubt.holes if doubt else np.empty((0, 5))),
                *view.at_findings(own, knee),
                *view.at_strays(),
            ],
            view.at_peaks(),
        )

    places = [place for found in in_threads(places_on, plates) for place in found]
    return sorted(places, key=lambda place: -place.weight)[:MOST_PLACES]


def spread_out(named: list[Place], peaks: Iterable[Place]) -> list[Place]:
    """All `named` places, and those of the `peaks` that do not lie at one of them."""
    return named + [
        peak
        for peak in peaks
        if all(np.linalg.norm(peak.point - place.point) > APART / 2 for place in named)
    ]


def find_peaks(points: Array, weights: Array, least: float = LEAST_WEIGHT) -> Iterator[int]:
    """The indices of the heaviest points `(n, 3)`, in that order, each `APART` from the others."""
    left = weights.copy()
    for _ in range(MOST_PLACES):
        if left[best := int(left.argmax())] < least:
            return
        yield best
        left[np.linalg.norm(points - points[best], axis=1) < APART] = -np.inf


@dataclass(frozen=True)
class _PlateView:
    """One plate, with its map and cues if it could be measured on its bone."""

    plate: int
    labels: Volume
    measured: PlateMap | None
    cues: Cues | None

    def at_peaks(self) -> Iterator[Place]:
        if self.measured and self.cues:
            points, total = self.measured.middles[self.cues.vertices], self.cues.total
            for peak in find_peaks(points, total):
                yield self._place(points[peak], self.cues.reason_at(peak), total[peak])

    def at_holes(self, holes: Array) -> Iterator[Place]:
        for *centre, radius, depth in holes:
            reason = f"A patch {2 * radius:.0f} mm across may be a hole, outlined as cartilage"
            yield self._place(np.array(centre), reason, OF_A_FINDING + depth)

    def at_strays(self) -> Iterator[Place]:
        """Pieces of the plate that do not lie on the bone, and so are in no thickness."""
        mask = self.labels.array == self.plate
        if not (self.measured and mask.any()):
            return
        points, mesh = self.labels.points_of(self.plate), self.measured.subchondral.mesh
        away, nearest = mesh.tree.query(points, eps=0.1)
        beyond = away > self.measured.cartilage.thickness[nearest] + STRAY_BEYOND
        mask[mask] = beyond
        pieces, sizes = connected_components(mask)
        volumes = sizes * self.labels.grid.voxel_volume
        for piece in np.argsort(-volumes)[:3]:
            if piece and volumes[piece] >= SMALLEST_STRAY:
                reason = f"{volumes[piece]:.0f} mm3 of the outlined cartilage lie off the bone"
                point = _most_central(points[beyond][pieces[mask] == piece])
                yield self._place(point, reason, 0.3 * np.cbrt(volumes[piece]))

    def at_findings(self, findings: Iterable[Finding], knee: MeasurableKnee) -> Iterator[Place]:
        """One place for each kind of finding. Suspected holes have places of their own."""
        for kind, finding in {finding.kind: finding for finding in findings}.items():
            if kind != FindingKind.SUSPECTED_HOLE and len(point := self._point_of(finding, knee)):
                reason = REASONS.get(kind, finding.message.removesuffix("."))
                yield self._place(point, reason, OF_A_FINDING)

    def _point_of(self, finding: Finding, knee: MeasurableKnee) -> Array:
        """Where a finding shows best. It is empty for a plate with neither voxels nor a map."""
        voxels = self.labels.points_of(self.plate)
        if len(voxels) and finding.kind == FindingKind.CUT_OFF:
            grid = knee.labels.grid
            indices = grid.indices(voxels)
            to_edge = (np.minimum(indices, grid.shape - indices - 1) * grid.spacing).min(1)
            return _most_central(voxels[to_edge < to_edge.min() + 1])
        if len(voxels) and finding.kind == FindingKind.NARROW and FEMUR in knee.bones:
            return voxels[KDTree(self.labels.points_of(FEMUR)).query(voxels)[0].argmin()]
        if self.measured and self.cues:
            regions = region_masks(self.plate, self.measured)
            # The smallest of the finding's regions, as a larger one is withheld for their sake.
            named = [regions[name][self.cues.vertices] for name in finding.regions]
            within = np.sum(named, 0) if named else 0
            best = np.lexsort((self.cues.total, within + 0 * self.cues.total))[-1]
            return self.measured.middles[self.cues.vertices[best]]
        return _most_central(voxels) if len(voxels) else np.empty(0)

    def _place(self, point: Array, reason: str, weight: float) -> Place:
        measured, plate = self.measured, self.plate
        region = region_at(point, plate, measured) if measured else PLATE_REGION[plate]
        return Place(point, plate, region, f"{reason}.", float(weight))


def _most_central(points: Array) -> Array:
    return points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
