"""Add the measures of maps such as T2 to a knee's measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import mirroring
from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.findings import Finding, merge_findings
from kneecart.labels.structures import MENISCI, PLATES
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.voxel_places import VoxelPlaces
from kneecart.progress import Progress
from kneecart.relaxometry.partial_volume import nearest_values, sample_map
from kneecart.relaxometry.placing import check_covers, register_map
from kneecart.report.map_views import overlay_of
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.measure.map_regions import RegionVoxels, divide_structure, measure_regions
from kneecart.workflows.measure.named_maps import NamedMap, check_unit, no_map, valid_values
from kneecart.workflows.measure.result import Measurement

AROUND = 8.0  # mm of the labels around the cartilage, by which a map is registered
MARGIN = 15.0  # mm of a map that are kept around those, for the registration to search


@dataclass(frozen=True)
class PlacedMaps:
    """Maps by name on the upright right knee, cut to the joint and NaN where they are not valid."""

    volumes: dict[str, Volume]
    findings: list[Finding]


def place_maps(
    knee: LabelledKnee, maps: Mapping[str, NamedMap], settings: MeasureSettings, progress: Progress
) -> PlacedMaps:
    """Lay maps onto a knee's labels. One that misses them or is in the wrong unit is refused."""
    placed = PlacedMaps({}, [])
    for number, (name, given) in enumerate(maps.items()):
        progress(number / len(maps), f"Placing the map {name}")
        try:
            placed.volumes[name], findings = _place_map(name, given, knee, settings.longest_time)
        except KneeCartError as error:
            if not given.optional:
                raise
            findings = [no_map(name, error)]
        placed.findings.extend(findings)
    return placed


def _place_map(
    name: str, given: NamedMap, knee: LabelledKnee, longest_time: float
) -> tuple[Volume, list[Finding]]:
    soft = mask_of(knee.labels.array, *PLATES, *MENISCI)
    if not soft.any():
        raise KneeCartError("The labels hold no cartilage and no meniscus to measure a map in.")
    labels = knee.labels.crop(bounding_box(soft, AROUND / knee.labels.grid.spacing))
    points = labels.points_of(*PLATES, *MENISCI)[::7]
    volume = given.volume.moved(mirroring(knee.side) @ knee.rotation)
    check_covers(name, volume, points)
    volume = volume.crop(volume.grid.box_around(labels.grid.corners, MARGIN))
    valid, findings = valid_values(name, volume, longest_time), list(given.findings)
    if given.may_have_moved:
        scan = knee.image and knee.image.moved(mirroring(knee.side))
        motion, of_motion = register_map(name, valid, labels, scan)
        volume, valid, findings = volume.moved(motion), valid.moved(motion), findings + of_motion
    check_unit(name, nearest_values(volume, points)[0], longest_time)
    if np.isnan(nearest_values(valid, points)[0]).all():
        raise KneeCartError(
            f"The map {name} does not cover the knee: it has no valid value in the cartilage."
        )
    return valid.crop(valid.grid.box_around(labels.grid.corners)), findings


def with_map_measures(result: Measurement, maps: PlacedMaps) -> Measurement:
    """The measurement with each map's measures, its values on the bones, and its overlay."""
    findings = list(maps.findings)
    if not maps.volumes:
        return replace(result, findings=merge_findings(result.findings, findings))
    masks = _structure_masks(result.labels)
    places = {
        label: VoxelPlaces.in_meniscus(mask)
        if label in MENISCI
        else VoxelPlaces.in_plate(mask, result.maps.get(label))
        for label, mask in masks.items()
    }
    values = {region: dict(row) for region, row in result.values.items()}
    vertex_maps: dict[str, dict[int, Array]] = {}
    for name, volume in maps.volumes.items():
        regions: dict[str, RegionVoxels] = {}
        for label, mask in masks.items():
            whole = RegionVoxels.of(sample_map(volume, mask), places[label])
            regions |= divide_structure(label, whole, places[label].regions)
            if places[label].vertices is not None:
                on_bone = places[label].on_bone(result.maps[label], whole.values, whole.weights)
                for ending, array in on_bone.items():
                    vertex_maps.setdefault(name + ending, {})[label] = array
        measured, of_regions = measure_regions(name, regions, result.values)
        for region, row in measured.items():
            values[region] |= row
        findings += of_regions
    return replace(
        result,
        values=values,
        findings=merge_findings(result.findings, findings),
        vertex_maps=result.vertex_maps | vertex_maps,
        overlays=tuple(overlay_of(*named, values) for named in maps.volumes.items()),
    )


def _structure_masks(labels: Volume) -> dict[int, Volume]:
    masks = {label: labels.array == label for label in (*PLATES, *MENISCI)}
    return {
        label: labels.with_array(mask).crop(bounding_box(mask))
        for label, mask in masks.items()
        if mask.any()
    }
