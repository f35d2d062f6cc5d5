"""One map's measures in every region and meniscus, and what should be said about them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.map_measures import map_measures, map_values
from kneecart.morphometry.measures import COMPARTMENTS, Values
from kneecart.morphometry.regions import PLATE_REGION, SUBREGIONS, region_number
from kneecart.morphometry.voxel_places import VoxelPlaces
from kneecart.relaxometry.partial_volume import Samples

WHOLLY_COVERED = 0.99
TOO_MIXED = 0.1  # the mean `Samples.mixing` of a region's weighted voxels
TOO_FEW = 0.02  # the share of a region's voxels on which its mean in effect rests


@dataclass(frozen=True)
class RegionVoxels:
    """A region's voxels with one map's values. All arrays are `(n,)`; see `Samples`."""

    values: Array
    weights: Array
    layers: Array
    covered: Array
    mixing: Array

    @classmethod
    def of(cls, samples: Samples, places: VoxelPlaces) -> "RegionVoxels":
        """Weight a whole structure's voxels, so that those of mixed tissue do not count."""
        weights = samples.weights(places.regions.astype(int) * 3 + places.layers)
        return cls(samples.values, weights, places.layers, samples.covered, samples.mixing)

    def is_mixed(self) -> bool:
        """Whether hardly any are pure. Some must be valid."""
        weights = self.weights / self.weights.sum()
        effective_share = 1 / (weights @ weights * len(weights))
        return bool(weights @ self.mixing > TOO_MIXED or effective_share < TOO_FEW)

    def select(self, chosen: Array) -> "RegionVoxels":
        """Those that a boolean array marks."""
        return RegionVoxels(*(array[chosen] for array in vars(self).values()))

    def joined(self, other: "RegionVoxels") -> "RegionVoxels":
        """Those of both regions."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return RegionVoxels(*map(np.concatenate, pairs))


def divide_structure(label: int, whole: RegionVoxels, numbers: Array) -> dict[str, RegionVoxels]:
    """The voxels of a plate or meniscus and of its regions, given their `region_number`s `(n,)`."""
    regions = {PLATE_REGION.get(label, STRUCTURES[label].key): whole}
    for name, parts in SUBREGIONS.get(label, {}).items():
        regions[name] = whole.select(np.isin(numbers, [region_number(part) for part in parts]))
    return regions


def measure_regions(
    name: str, voxels: Mapping[str, RegionVoxels], table: Mapping[str, Values]
) -> tuple[dict[str, Values], list[Finding]]:
    """The map's measures for each region of `table`, which holds the regions' other measures.

    A region whose other measures are all empty is cut off, in doubt or rejected, and stays empty.
    A compartment's measures are those of its tibial and femoral voxels together.
    """
    regions = {
        region: own
        for region, own in voxels.items()
        if len(own.values) and any(value is not None for value in table.get(region, {}).values())
    }
    for compartment, (tibial, femoral) in COMPARTMENTS.items():
        if tibial in regions and femoral in regions:
            regions[compartment] = regions[tibial].joined(regions[femoral])
    regions = {region: regions[region] for region in table if region in regions}
    values: dict[str, Values] = {
        region: {measure.name: None for measure in map_measures(name)} for region in table
    }
    for region, own in regions.items():
        values[region] = map_values(name, own.values, own.weights, own.layers)
    return values, _findings(name, regions, values)


def _findings(
    name: str, regions: Mapping[str, RegionVoxels], values: Mapping[str, Values]
) -> list[Finding]:
    shares = {region: float(own.covered.mean()) for region, own in regions.items()}
    partial = {r: f"{r} ({share:.0%})" for r, share in shares.items() if share < WHOLLY_COVERED}
    empty = [region for region in regions if values[region][name] is None]
    mixed = [region for region, own in regions.items() if region not in empty and own.is_mixed()]
    findings = []
    if partial:
        message = (
            f"The map {name} covers only a part of these regions, and their values are of that "
            f"part: {', '.join(partial.values())}."
        )
        findings.append(Finding(FindingKind.MAP_PARTIAL, message, regions=tuple(partial)))
    if empty:
        message = f"The map {name} has too few valid voxels for a mean in {', '.join(empty)}."
        findings.append(Finding(FindingKind.MAP_INVALID, message, None, tuple(empty), True))
    if mixed:
        message = (
            f"The voxels of the map {name} are so large that hardly any lies wholly within these "
            f"regions. Their values rest on the few purest: {', '.join(mixed)}."
        )
        findings.append(Finding(FindingKind.MAP_MIXED, message, regions=tuple(mixed)))
    return findings
