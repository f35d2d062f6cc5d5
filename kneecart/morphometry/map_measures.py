"""The measures that a map such as T2 gives each region: their names, units and statistics."""

import re
from collections.abc import Iterable

import numpy as np

from kneecart.image.quantiles import weighted_quantiles
from kneecart.image.volume import Array
from kneecart.morphometry.measures import ALL_MEASURES, Measure, Values

STATISTICS = {
    "": "mean {}",
    "_median": "median {}",
    "_sd": "SD of {} between voxels",
    "_deep": "mean {} of the half next to the bone",
    "_superficial": "mean {} of the half next to the joint",
    "_valid": "the share of voxels that have a valid {}",
}
"""The endings of a map's measures, and their titles."""
NAMED_AS_DECAY = re.compile(r"(?i)t2(?!\d)|t1[_-]?r")  # T2, T2star, T1rho
NAMED_AS_TIME = re.compile(r"(?i)t[12](?!\d)")
FEWEST_VOXELS = 10  # valid ones, for a mean
LEAST_VALID = 10.0  # % of a region


def map_measures(name: str) -> list[Measure]:
    """The measures of a map. One named as a relaxation time is in ms; others have no unit."""
    unit, decimals = ("ms", 2) if NAMED_AS_TIME.search(name) else ("", 6)
    return [
        Measure(name + ending, "%", title.format(name), 2)
        if ending == "_valid"
        else Measure(name + ending, unit, title.format(name), decimals)
        for ending, title in STATISTICS.items()
    ]


def map_of(measure: str) -> str:
    """The name of the map that a measure is of: `T2` for `T2_deep`."""
    return re.sub(f"({'|'.join(STATISTICS)})$", "", measure)


def map_names(measures: Iterable[str]) -> list[str]:
    """The maps that these measures are of, each once and in their order."""
    return [name[: -len("_valid")] for name in dict.fromkeys(measures) if name.endswith("_valid")]


def measure_named(name: str) -> Measure:
    """The record of any measure: of the cartilage, a meniscus or a map."""
    if name in ALL_MEASURES:
        return ALL_MEASURES[name]
    return next(measure for measure in map_measures(map_of(name)) if measure.name == name)


def map_values(name: str, values: Array, weights: Array, layers: Array) -> Values:
    """Compute a region's measures of one map, from its voxels' values and weights `(n,)`.

    A value is NaN where it is not valid. `layers` is 1 for a deep voxel, 2 for a superficial one,
    and 0 where that is not known. Too few valid voxels give only their share.
    """
    result: Values = {measure.name: None for measure in map_measures(name)}
    if not len(values):
        return result
    valid = ~np.isnan(values)
    result[f"{name}_valid"] = share = 100 * float(valid.mean())
    if share < LEAST_VALID or valid.sum() < FEWEST_VOXELS:
        return result
    values, weights, layers = values[valid].astype(float), weights[valid], layers[valid]
    result[name] = mean = float(np.average(values, weights=weights))
    result[f"{name}_median"] = float(weighted_quantiles(values, weights, [0.5])[0])
    result[f"{name}_sd"] = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
    for number, ending in enumerate(("_deep", "_superficial"), 1):
        if (layer := layers == number).sum() >= FEWEST_VOXELS / 2:
            result[name + ending] = float(np.average(values[layer], weights=weights[layer]))
    return result
