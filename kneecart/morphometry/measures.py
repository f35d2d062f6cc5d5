"""The numbers of a region (Eckstein et al. 2006)."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import PARTS, WHOLE, number_of

Values = dict[str, float | None]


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
OF_TAB = ("tAB", "dABp", "VCtAB", "ThCtAB")
COMPARTMENTS = {"MFTC": ("MT", "cMF"), "LFTC": ("LT", "cLF")}
SUMMED = ("ThCtAB", "ThCcAB")
_MAIN = ("FC", "MT", "LT", "P", "TrF", "cMF", "cLF", "pMF", "pLF", *COMPARTMENTS)
REGIONS = (*_MAIN, *(name for parts in PARTS.values() for name in parts if name not in _MAIN))


def region_masks(plate: int, measured: PlateMap) -> dict[str, Array]:
    """The vertices of the whole plate and, if it has a layout, of each of its regions."""
    layout = measured.ground.layout
    masks: dict[str, Array] = {WHOLE[plate]: np.ones(len(measured.ground.extent), bool)}
    for name, parts in PARTS[plate].items():
        if layout:
            masks[name] = np.isin(layout.regions, [number_of(part) for part in parts])
    return masks


def plate_values(plate: int, measured: PlateMap) -> dict[str, Values]:
    """Of each of `region_masks`."""
    values = {name: _values(measured, mask) for name, mask in region_masks(plate, measured).items()}
    if measured.ground.layout is None:
        values[WHOLE[plate]].update(dict.fromkeys(OF_TAB))
    return values


def compartment_values(values: dict[str, Values]) -> dict[str, Values]:
    """The sums of two opposite plates' thicknesses."""
    result: dict[str, Values] = {}
    for name, regions in COMPARTMENTS.items():
        pairs = {measure: [values[region][measure] for region in regions] for measure in SUMMED}
        result[name] = {m: None if a is None or b is None else a + b for m, (a, b) in pairs.items()}
    return result


def _values(own: PlateMap, region: Array) -> Values:
    cartilage, share = own.cartilage, own.ground.extent * region
    under, over = own.ground.mesh.areas * share * cartilage.covered, cartilage.surface_areas * share
    total, covered = float(own.ground.mesh.areas @ share), float(under.sum())
    volume = float(cartilage.volumes @ region)
    values: Values = dict.fromkeys(MEASURES)
    values.update(VC=volume, tAB=total / 100, cAB=covered / 100, AC=float(over.sum()) / 100)
    mean = 0.0
    if covered and over.any():
        mean = (
            float(
                np.average(cartilage.thickness, weights=under)
                + np.average(cartilage.back, weights=over)
            )
            / 2
        )
        top = cartilage.thickness >= np.quantile(
            cartilage.thickness, 0.99, weights=under, method="inverted_cdf"
        )
        values.update(
            ThCcAB=mean, ThCmax=float(np.average(cartilage.thickness, weights=under * top))
        )
    if total:
        bare = max(100 * (1 - covered / total), 0)
        values.update(dABp=bare, VCtAB=volume / total, ThCtAB=mean * covered / total)
    return values
