"""The numbers of a region (Eckstein et al. 2006)."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.quantiles import weighted_quantiles
from kneecart.image.volume import Array
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import PLATE_REGION, SUBREGIONS, region_number

Values = dict[str, float | None]
"""One region's measures by name, in the units of `MEASURES`; `None` where there is no value."""


@dataclass(frozen=True)
class Measure:
    """A measure's name in the field, its unit, and what it is."""

    name: str
    unit: str
    title: str
    decimals: int


MEASURES = {
    measure.name: measure
    for measure in (
        Measure("VC", "mm3", "cartilage volume", 1),
        Measure("tAB", "cm2", "total area of subchondral bone", 3),
        Measure("cAB", "cm2", "the part of tAB that cartilage covers", 3),
        Measure("dABp", "%", "the share of tAB without cartilage", 2),
        Measure("AC", "cm2", "area of the cartilage surface", 3),
        Measure("VCtAB", "mm", "VC over tAB", 3),
        Measure("ThCtAB", "mm", "mean thickness over tAB, bare bone counting as 0", 3),
        Measure("ThCcAB", "mm", "mean thickness over cAB", 3),
        Measure("ThCmax", "mm", "mean of the thickest 1 % of cAB", 3),
    )
}
MENISCUS_MEASURES = {
    measure.name: measure
    for measure in (
        Measure("V", "mm3", "the meniscus's volume", 1),
        Measure("extrusion", "mm", "how far its body's edge lies beyond the tibial plate", 2),
        Measure("coverage", "%", "the share of the tibial plate that lies under it", 2),
        Measure("height_anterior", "mm", "the greatest height of its anterior horn", 2),
        Measure("height_body", "mm", "the greatest height of its body", 2),
        Measure("height_posterior", "mm", "the greatest height of its posterior horn", 2),
    )
}
ALL_MEASURES = MEASURES | MENISCUS_MEASURES
MENISCUS_REGIONS = ("MM", "LM")
OF_TAB = ("tAB", "dABp", "VCtAB", "ThCtAB")
COMPARTMENTS = {"MFTC": ("MT", "cMF"), "LFTC": ("LT", "cLF")}
SUMMED = ("ThCtAB", "ThCcAB")
_MAIN = ("FC", "MT", "LT", "P", "TrF", "cMF", "cLF", "pMF", "pLF", *COMPARTMENTS)
REGIONS = (*_MAIN, *(name for parts in SUBREGIONS.values() for name in parts if name not in _MAIN))


def region_masks(plate: int, measured: PlateMap) -> dict[str, Array]:
    """Mark, by name, the vertices of the whole plate and, if it has a layout, of its regions."""
    layout = measured.subchondral.layout
    masks: dict[str, Array] = {PLATE_REGION[plate]: np.ones(len(measured.subchondral.extent), bool)}
    for name, parts in SUBREGIONS[plate].items():
        if layout:
            masks[name] = np.isin(layout.regions, [region_number(part) for part in parts])
    return masks


def plate_values(plate: int, measured: PlateMap) -> dict[str, Values]:
    """Compute the measures of a plate and of each of its regions, by region.

    Without a layout tAB is unknown, so the measures that need it are `None`.
    """
    values = {
        name: _measure_region(measured, mask)
        for name, mask in region_masks(plate, measured).items()
    }
    if measured.subchondral.layout is None:
        values[PLATE_REGION[plate]].update(dict.fromkeys(OF_TAB))
    return values


def compartment_values(values: dict[str, Values]) -> dict[str, Values]:
    """Compute MFTC and LFTC: the summed thicknesses of a tibial plate and the femur opposite."""
    result: dict[str, Values] = {}
    for name, regions in COMPARTMENTS.items():
        pairs = {measure: [values[region][measure] for region in regions] for measure in SUMMED}
        result[name] = {m: None if a is None or b is None else a + b for m, (a, b) in pairs.items()}
    return result


def _measure_region(plate_map: PlateMap, region: Array) -> Values:
    """Sum and average over a region's vertices, each weighted by its area and its share in tAB."""
    cartilage, share = plate_map.cartilage, plate_map.subchondral.extent * region
    bone_areas, outer_areas = (
        plate_map.subchondral.mesh.areas * share * cartilage.covered,
        cartilage.surface_areas * share,
    )
    total_area, covered = float(plate_map.subchondral.mesh.areas @ share), float(bone_areas.sum())
    volume = float(cartilage.volumes @ region)
    values: Values = dict.fromkeys(MEASURES)
    values.update(
        VC=volume, tAB=total_area / 100, cAB=covered / 100, AC=float(outer_areas.sum()) / 100
    )
    mean = 0.0
    if covered and outer_areas.any():
        mean = (
            float(
                np.average(cartilage.thickness, weights=bone_areas)
                + np.average(cartilage.thickness_from_surface, weights=outer_areas)
            )
            / 2
        )
        thickness, areas = cartilage.thickness[bone_areas > 0], bone_areas[bone_areas > 0]
        thickest = thickness >= weighted_quantiles(thickness, areas, [0.99])[0]
        values.update(
            ThCcAB=mean,
            ThCmax=float(np.average(thickness, weights=areas * thickest)),
        )
    if total_area:
        bare = max(100 * (1 - covered / total_area), 0)
        values.update(dABp=bare, VCtAB=volume / total_area, ThCtAB=mean * covered / total_area)
    return values
