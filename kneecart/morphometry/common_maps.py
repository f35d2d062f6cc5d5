"""Carry a knee's values from its own bones onto the common mesh."""

from collections.abc import Mapping

import numpy as np

from kneecart.anatomy.common_mesh import vertex_count, vertex_ranges
from kneecart.image.volume import Array
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.measures import Values
from kneecart.morphometry.plates import PlateMap, SubchondralArea
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.shape.mesh import Mesh, dot

CommonMaps = dict[str, Array]
"""Named values `(vertices, ...)` on the common mesh of the whole knee; see `vertex_ranges`."""
COLUMNS = {"position": (3,)}  # every other map has one value at a vertex
FARTHEST = 4.0  # mm from the bone; the fitted mesh passes under bumps, but not by more
NEIGHBOURS = 6
BLEND = 0.4  # mm; the SD of the neighbours' weights, about half their spacing


def to_common_mesh(
    plates: Mapping[int, PlateMap],
    arrays: Mapping[str, Mapping[int, Array]],
    table: Mapping[str, Values],
) -> CommonMaps:
    """Read off a knee's values at the vertices of the common mesh.

    `arrays` holds, by name and then by plate, values `(n, ...)` on that plate's own mesh. The
    result has the same names, and `region` with each vertex's `region_number`, or 0 outside tAB.
    Values are NaN outside tAB, and in the regions whose thickness `table` leaves empty.
    """
    regions = np.zeros(vertex_count(), np.uint8)
    maps = {
        name: np.full((vertex_count(), *COLUMNS.get(name, ())), np.nan, np.float32)
        for name in arrays
    }
    for plate, plate_map in plates.items():
        area = plate_map.subchondral
        if area.layout is None or area.common is None:
            continue
        vertices, neighbours, weights = _neighbours(area, area.common)
        vertices += vertex_ranges()[STRUCTURES[plate].bone].start
        regions[vertices] = area.layout.regions[neighbours[:, 0]]
        for name, by_plate in arrays.items():
            if plate in by_plate:
                maps[name][vertices] = _blend(by_plate[plate][neighbours], weights)
    empty = [name for name in UNDIVIDED_REGIONS if table.get(name, {}).get("ThCtAB") is None]
    for values in maps.values():
        values[in_regions(regions, empty)] = np.nan
    return maps | {"region": regions}


def in_regions(numbers: Array, names: list[str]) -> Array:
    """Mark the vertices whose region `numbers` are those of these undivided regions."""
    return np.isin(["", *UNDIVIDED_REGIONS], names)[numbers]


def _neighbours(area: SubchondralArea, common: Mesh) -> tuple[Array, Array, Array]:
    """Find the common vertices in tAB, and the bone's vertices around each with their weights.

    Returns their indices `(m,)`, and two arrays `(m, NEIGHBOURS)` with the nearest first.
    """
    mesh, inside = area.mesh, area.extent >= 0.5
    away, nearest = mesh.tree.query(common.vertices, distance_upper_bound=FARTHEST)
    vertices = np.flatnonzero(np.isfinite(away))
    points, nearest = common.vertices[vertices], nearest[vertices]
    normals = mesh.normals[nearest]
    on_bone = points + dot(mesh.vertices[nearest] - points, normals)[:, None] * normals
    away, neighbours = mesh.tree.query(on_bone, NEIGHBOURS)
    kept = inside[neighbours[:, 0]] & (dot(normals, common.normals[vertices]) > 0)
    weights = np.exp((away[:, :1] ** 2 - away**2) / (2 * BLEND**2)) * inside[neighbours]
    return vertices[kept], neighbours[kept], weights[kept]


def _blend(values: Array, weights: Array) -> Array:
    """Average `(m, NEIGHBOURS, ...)` over those with a value. It is NaN if the nearest has none."""
    known = np.isfinite(values)
    total, weight = (
        np.einsum("mk,mk...->m...", weights, summed)
        for summed in (np.where(known, values, 0), known)
    )
    return np.where(known[:, 0], total / np.maximum(weight, 1), np.nan)
