"""Add the measures of maps such as T2 to a knee's measurement."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import mirroring
from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.findings import Finding, merge_findings
from kneecart.labels.structures import MENISCI, PLATES
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.voxel_places import VoxelPlaces
from kneecart.progress import Progress
from kneecart.relaxometry.partial_volume import sample_map
from kneecart.relaxometry.placing import check_covers, register_map
from kneecart.report.map_views import overlay_of
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.measure.map_regions import RegionVoxels, divide_structure, measure_regions
from kneecart.workflows.measure.named_maps import NamedMap, check_unit, valid_values
from kneecart.workflows.measure.result import Measurement

AROUND = 8.0  # mm of the labels around the cartilage, by which a map is registered
MARGIN = 15.0  # mm of a map that are kept around those, for the registration to search


def place_maps(
    knee: LabelledKnee, maps: Mapping[str, NamedMap], settings: MeasureSettings, progress: Progress
) -> dict[str, NamedMap]:
    """Lay maps onto the upright right knee, cut to the joint and with NaN where they are not valid.

    A map that misses the knee or is in the wrong unit is refused, before the bones are fitted.
    """
    if not maps:
        return {}
    soft = mask_of(knee.labels.array, *PLATES, *MENISCI)
    if not soft.any():
        raise KneeCartError("The labels hold no cartilage and no meniscus to measure a map in.")
    labels = knee.labels.crop(bounding_box(soft, AROUND / knee.labels.grid.spacing))
    points = labels.downsample(1).points_of(*PLATES, *MENISCI)
    scan = knee.image and knee.image.moved(mirroring(knee.side))
    placed = {}
    for number, (name, given) in enumerate(maps.items()):
        progress(number / len(maps), f"Placing the map {name}")
        volume = given.volume.moved(mirroring(knee.side) @ knee.rotation)
        check_covers(name, volume, points)
        volume = volume.crop(volume.grid.box_around(labels.grid.corners, MARGIN))
        valid = valid_values(name, volume, settings.longest_time)
        motion: Array = np.eye(4)
        findings: list[Finding] = []
        if given.may_have_moved:
            motion, findings = register_map(name, valid, labels, scan)
        check_unit(name, volume.moved(motion), points, settings.longest_time)
        placed[name] = NamedMap(valid.moved(motion), (*given.findings, *findings), False)
    return placed


def with_map_measures(result: Measurement, maps: Mapping[str, NamedMap]) -> Measurement:
    """The measurement with each placed map's measures, its values on the bones, and its overlay."""
    if not maps:
        return result
    masks = _structure_masks(result.labels)
    places = {
        label: VoxelPlaces.in_meniscus(mask)
        if label in MENISCI
        else VoxelPlaces.in_plate(mask, result.maps.get(label))
        for label, mask in masks.items()
    }
    values = {region: dict(row) for region, row in result.values.items()}
    findings: list[Finding] = []
    vertex_maps: dict[str, dict[int, Array]] = {}
    for name, placed in maps.items():
        regions: dict[str, RegionVoxels] = {}
        for label, mask in masks.items():
            whole = RegionVoxels.of(sample_map(placed.volume, mask), places[label])
            regions |= divide_structure(label, whole, places[label].regions)
            if places[label].vertices is not None:
                on_bone = places[label].on_bone(result.maps[label], whole.values, whole.weights)
                for ending, array in on_bone.items():
                    vertex_maps.setdefault(name + ending, {})[label] = array
        if all(np.isnan(voxels.values).all() for voxels in regions.values()):
            raise KneeCartError(
                f"The map {name} does not cover the knee: it has no valid value in the cartilage."
            )
        measured, of_regions = measure_regions(name, regions, result.values)
        for region, row in measured.items():
            values[region] |= row
        findings += [*placed.findings, *of_regions]
    return replace(
        result,
        values=values,
        findings=merge_findings(result.findings, findings),
        vertex_maps=result.vertex_maps | vertex_maps,
        overlays=tuple(overlay_of(name, placed.volume, values) for name, placed in maps.items()),
    )


def _structure_masks(labels: Volume) -> dict[int, Volume]:
    masks = {label: labels.array == label for label in (*PLATES, *MENISCI)}
    return {
        label: labels.with_array(mask).crop(bounding_box(mask))
        for label, mask in masks.items()
        if mask.any()
    }
